"""The ways in which an audit ends: its exit codes, and the errors raised on purpose."""

import errno
import re

PASSED, FINDING, BAD_INPUT, NOT_AUDITED, INTERRUPTED = 0, 1, 2, 3, 130


# Two code points that Unicode keeps for a program's own use.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"


def cell(text: object) -> str:
    """Mark the part of an InputError's message that quotes the data."""
    return f"{_OPEN}{str(text).replace(_CLOSE, '')}{_CLOSE}"


class InputError(ValueError):
    """The data, formula or options cannot be used. The message names the cause and the remedy.

    `shared` is the message for a report that others may read, without the cells that it quotes.
    """

    def __init__(self, message: str) -> None:
        super().__init__(re.sub(f"[{_OPEN}{_CLOSE}]", "", message))
        self.marked = message
        self.shared = re.sub(f"{_OPEN}[^{_CLOSE}]*{_CLOSE}", "[not shown]", message)


class NoInteraction(InputError):
    """Among several models, such a one is only counted."""


class FitError(RuntimeError):
    """A model could not be fitted to usable input. The message says why and what to try."""


class NotConverged(FitError):
    def __str__(self) -> str:
        return (
            "A fit did not converge. Simplify the random effects, rescale extreme values, or try "
            "the family's usual link."
        )


class CompleteSeparation(FitError):
    def __str__(self) -> str:
        return (
            "The predictors separate the outcomes: every row is predicted perfectly, so "
            "coefficients run to infinity and their tests mean nothing. Remove the predictor that "
            "gives the outcome away."
        )


class TooFewRows(FitError):
    def __str__(self) -> str:
        return "There are too few rows to fit curves beside the model. Drop some controls."


def described(error: Exception) -> InputError:
    """Any failure in words. A library's own message may quote the data."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, FitError):
        return InputError(str(error))
    if isinstance(error, MemoryError):
        return InputError(
            "The audit ran out of memory. Audit fewer terms or checks, or lower --max-k."
        )
    if is_disk_full(error):
        return InputError("The disk is full, so the output is incomplete. Free some space.")
    return InputError(
        f"interaudit failed unexpectedly ({type(error).__name__}: {cell(error)}). Please report "
        "it, with the traceback that INTERAUDIT_DEBUG=1 prints."
    )


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (
        errno.ENOSPC,
        getattr(errno, "EDQUOT", -1),
    )

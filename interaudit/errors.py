"""The ways in which an audit ends: its exit codes, and the errors raised on purpose."""

PASSED, FINDING, BAD_INPUT, NOT_AUDITED, INTERRUPTED = 0, 1, 2, 3, 130


class InputError(ValueError):
    """The data, formula or options cannot be used. The message names the cause and the remedy.

    Whatever quotes the data's cells goes in `cells`, which follows it in no shared report.
    """

    def __init__(self, message: str, cells: str = "") -> None:
        super().__init__(f"{message} {cells}" if cells else message)
        self.shared = message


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


def describe_crash(error: Exception) -> str:
    if isinstance(error, FitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The audit ran out of memory. Audit fewer terms or checks, or lower --max-k."
    return (
        f"interaudit failed unexpectedly ({type(error).__name__}: {error}). Please report it, "
        "with the traceback that INTERAUDIT_DEBUG=1 prints."
    )

"""The ways in which an audit ends: its exit codes, and the two errors raised on purpose."""

PASSED, FINDING, BAD_INPUT, NOT_AUDITED, INTERRUPTED = 0, 1, 2, 3, 130


class InputError(ValueError):
    """The data, formula or options cannot be used. The message names the cause and the remedy."""


class FitError(RuntimeError):
    """A model could not be fitted to usable input. The message says why and what to try."""


def describe_crash(error: Exception) -> str:
    if isinstance(error, FitError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The audit ran out of memory. Audit fewer terms or checks, or lower --max-k."
    return (
        f"interaudit failed unexpectedly ({type(error).__name__}: {error}). Please report it, "
        "with the traceback that INTERAUDIT_DEBUG=1 prints."
    )

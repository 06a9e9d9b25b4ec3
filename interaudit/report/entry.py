"""One model's place in a report."""

from dataclasses import dataclass

from interaudit.auditing.pipeline import Audit
from interaudit.errors import InputError
from interaudit.results import Run


@dataclass(frozen=True)
class Entry:
    """A model from the config file has a `name`. One that was not audited has only an `error`."""

    name: str | None
    audit: Audit | None = None
    run: Run | None = None
    error: InputError | None = None
    # What the command would exit with for this model alone.
    code: int = 0
    lapsed: tuple[str, ...] = ()
    # For a model from the config file: its data, from the folder in which the command ran.
    path: str | None = None

"""One model's place in a report."""

from dataclasses import dataclass

from interaudit.auditing.pipeline import Findings
from interaudit.results import Run


@dataclass(frozen=True)
class Entry:
    """A model from the config file has a `name`.

    One that could not be audited has only an `error`.
    """

    name: str | None
    findings: Findings | None = None
    run: Run | None = None
    error: str | None = None

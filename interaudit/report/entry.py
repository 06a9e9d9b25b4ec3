"""What a report is made of. It holds no fits, so it is light to keep and to send."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from interaudit.auditing.pipeline import Caller, Progress
from interaudit.errors import NOT_AUDITED, PASSED, InputError
from interaudit.procedures.summary import holm
from interaudit.results import SCHEMA_VERSION, Interaction, Model, Run, Verdict

if TYPE_CHECKING:
    from interaudit.report.figures.files import FigureFiles
    from interaudit.report.html import Drawn


@dataclass(frozen=True)
class Wanted:
    """What is to be drawn from the fits of one model, the `number`th of `models`."""

    page: bool = False
    files: bool = False
    number: int = 0
    models: int = 1
    # Its data, from the folder in which the command ran.
    path: str | None = None

    def caller(self, progress: Progress | None) -> Caller:
        """For the command. Several models have a process each already."""
        return Caller(progress, self.page or self.files, may_fork=self.models == 1)


@dataclass(frozen=True)
class Entry:
    """One of several models has a `name`. One that was not audited has only an `error`."""

    name: str | None
    model: Model | None = None
    interactions: tuple[Interaction, ...] = ()
    run: Run | None = None
    # Its JSON, which spells options as the command does.
    stored: Mapping[str, Any] = field(default_factory=dict)
    error: InputError | None = None
    # What the command would exit with for this model alone.
    code: int = PASSED
    # Those of the model's notes that a reader must see, such as a lapsed acknowledgment.
    warnings: tuple[str, ...] = ()
    drawn: "Drawn | None" = None
    files: "Sequence[FigureFiles]" = ()

    @classmethod
    def failed(cls, name: str, error: InputError, code: int = NOT_AUDITED) -> "Entry":
        return cls(name, stored={"error": error.shared}, error=error, code=code)


@dataclass(frozen=True)
class Row:
    """A term among those of all models, with Holm's correction of its deciding test."""

    entry: Entry
    item: Interaction
    holm_p_value: float | None


@dataclass(frozen=True)
class Batch:
    """All that one report covers."""

    entries: Sequence[Entry]
    # The names of fits that have nothing to audit.
    without_interaction: Sequence[str] = ()
    # Whether the models come from a config file, and so pass or fail.
    is_gate: bool = False

    @property
    def is_single(self) -> bool:
        return len(self.entries) == 1 and self.entries[0].name is None

    @property
    def codes(self) -> dict[str, int]:
        return {str(entry.name): entry.code for entry in self.entries}

    @property
    def code(self) -> int:
        return max(self.codes.values(), default=PASSED)

    @cached_property
    def rows(self) -> list[Row]:
        """In the models' order."""
        terms = [(entry, item) for entry in self.entries for item in entry.interactions]
        corrected = holm([item.decisive.p_value for _, item in terms])
        return [Row(*own, p_value) for own, p_value in zip(terms, corrected, strict=True)]

    @property
    def findings_first(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: list(Verdict).index(row.item.verdict))

    @property
    def tally(self) -> dict[str, float]:
        """Of the terms with a deciding test: how many are significant, and would be by chance."""
        tested = [
            (row, row.entry.run.alpha)
            for row in self.rows
            if row.entry.run and row.holm_p_value is not None
        ]
        return {
            "tested": len(tested),
            "significant": sum(row.item.decisive.significant(alpha) for row, alpha in tested),
            "significant_after_holm": sum((row.holm_p_value or 0) < alpha for row, alpha in tested),
            "expected_by_chance": round(sum(alpha for _, alpha in tested), 10),
        }

    def document(self) -> dict[str, Any]:
        if self.is_single:
            return dict(self.entries[0].stored)
        terms = [
            {"model": row.entry.name, "term": row.item.term, "holm_p_value": row.holm_p_value}
            for row in self.rows
        ]
        return {
            "schema_version": SCHEMA_VERSION,
            "models": [{"name": entry.name, **entry.stored} for entry in self.entries],
            "without_interaction": list(self.without_interaction),
            "across_models": {**self.tally, "terms": terms},
        }

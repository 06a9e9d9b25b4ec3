"""What the wording of a check consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from interaudit.text.phrases import p_text
from interaudit.text.tables import Grid
from interaudit.verdicts.evidence import Fate, Trial


@dataclass(frozen=True)
class Wording:
    """`caveat` goes into the verdict's sentence, `remedy` into the advice, `details` into JSON."""

    message: str
    caveat: str | None = None
    remedy: str | None = None
    details: Mapping[str, object] = field(default_factory=dict)
    further_remedies: Sequence[str] = ()
    # Whether a corrected model, if there is one, does what `remedy` asks.
    mended_by_formula: bool = False
    # The alternative that was tried, as words that can follow "the term holds".
    change: str = ""


@dataclass(frozen=True)
class Section:
    """A check's own part of the HTML report."""

    heading: str
    tables: Sequence[Grid]
    before: str = ""
    after: str = ""


def told(trial: Trial, change: str, fact: str = "", remedy: str | None = None) -> Wording:
    """What became of the term under a `change`, after the `fact` that called for it."""
    outcome = (
        "cannot be estimated"
        if trial.after.p_value is None
        else {
            Fate.HOLDS: "also holds",
            Fate.TIPPED: "falls short of significance",
            Fate.LOST: "is lost",
            Fate.TURNED: "points the other way",
        }[trial.fate]
    )
    subject = "Even in the reported test, the term" if trial.ordinary else "The term"
    p_value = f" ({p_text(trial.after.p_value)})" * (trial.after.p_value is not None)
    message = f"{fact} {subject} {outcome} {change}{p_value}.".strip()
    return Wording(message, message, remedy, change=change)

"""What the wording of a check consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from interaudit.results import TermTest
from interaudit.text.phrases import listing, number, p_text
from interaudit.text.tables import Grid, statistic_text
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


@dataclass(frozen=True)
class Section:
    """A check's own part of the HTML report."""

    heading: str
    tables: Sequence[Grid]
    before: str = ""
    after: str = ""


def told(trial: Trial, where: str) -> str:
    """What became of the term `where`, as a sentence."""
    after = trial.after
    if after.p_value is None:
        return f"The term cannot be estimated {where}."
    outcome = {
        Fate.HOLDS: "also holds",
        Fate.TIPPED: "falls short of significance",
        Fate.LOST: "is lost",
        Fate.TURNED: "points the other way",
    }[trial.fate]
    change = f"{statistic_text(trial.before)} becomes {statistic_text(after).partition('= ')[2]}"
    return f"The term {outcome} {where} ({change}, {p_text(after.p_value)})."


def called_for(additions: Sequence[str], trial: Trial) -> Wording:
    those = "that" if len(additions) == 1 else "those"
    message = f"The data call for {listing(additions)}. {told(trial, f'with {those} in the model')}"
    return Wording(message, caveat=message)


def fate(before: TermTest, after: TermTest) -> str:
    """What became of a term that was lost, as the rest of a sentence about it."""
    if after.p_value is None:
        return "cannot be estimated"
    if len(before.coefficients) != 1 or len(after.coefficients) != 1:
        return f"is lost ({p_text(after.p_value)})"
    old, new = before.coefficients[0].estimate, after.coefficients[0].estimate
    return f"goes from {number(old)} to {number(new)} ({p_text(after.p_value)})"

"""What the wording of a check consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from interaudit.results import TermTest
from interaudit.text.phrases import listing, number, p_text
from interaudit.text.tables import Table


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
    tables: Sequence[Table]
    before: str = ""
    after: str = ""


def lost_to(additions: Sequence[str], before: TermTest, after: TermTest) -> Wording:
    return Wording(
        f"The data call for {listing(additions)}. With that in the model, the term "
        f"{fate(before, after)}.",
        remedy=f"Report the term both with and without {listing(additions)}.",
        mended_by_formula=True,
    )


def fate(before: TermTest, after: TermTest) -> str:
    """What became of a term that was lost, as the rest of a sentence about it."""
    if after.p_value is None:
        return "cannot be estimated"
    if len(before.coefficients) != 1 or len(after.coefficients) != 1:
        return f"is lost ({p_text(after.p_value)})"
    old, new = before.coefficients[0].estimate, after.coefficients[0].estimate
    return f"goes from {number(old)} to {number(new)} ({p_text(after.p_value)})"

"""What the wording of a check consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from interaudit.results import TermTest
from interaudit.text.phrases import listing, p_text
from interaudit.text.tables import Table


@dataclass(frozen=True)
class Wording:
    """`caveat` goes into the verdict's sentence, `remedy` into the advice, `details` into JSON."""

    message: str
    caveat: str | None = None
    remedy: str | None = None
    details: Mapping[str, object] = field(default_factory=dict)
    further_remedies: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A check's own part of the HTML report."""

    heading: str
    tables: Sequence[Table]
    before: str = ""
    after: str = ""


def lost_to(additions: Sequence[str], test: TermTest, formula: str) -> Wording:
    state = "cannot be estimated"
    if test.p_value is not None:
        state = f"has {p_text(test.p_value)}"
    return Wording(
        f"The data call for {listing(additions)} in the model, and the term then {state}.",
        remedy=f"Fit and report this model instead: {formula}",
    )

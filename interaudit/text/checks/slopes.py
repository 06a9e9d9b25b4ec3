"""The sentences of the check for missing random slopes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.text.phrases import counted, listing
from interaudit.verdicts.evidence import Finding

TITLE = "random slopes"


class SlopesDetails(TypedDict, total=False):
    allowed: list[str]
    added: list[str]
    supported: list[str]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class SlopesFinding(Finding):
    details: SlopesDetails
    # Slopes that the data support, but that would take too long to fit.
    too_large: Sequence[str] = ()
    # The clusters whose errors allow for those instead.
    standing_in: Sequence[str] = ()
    clustered: bool = False
    # Those that were added, each with its group.
    slopes: Sequence[tuple[str, str]] = ()


def word(result: SlopesFinding) -> Wording:
    if result.standing_in and result.trial:
        slopes_named = listing(result.too_large)
        fact = f"Effects differ between groups, and {slopes_named} would be too large to fit."
        return told(result.trial, f"with errors clustered by {listing(result.standing_in)}", fact)
    if result.too_large and not result.overturns:
        return Wording(
            f"The data support {listing(result.too_large)}, which is too large to fit here. Fit "
            "it on a subset of the groups."
        )
    if result.trial:
        slopes = result.slopes
        groups = {group: [own for own, of in slopes if of == group] for _, group in slopes}
        named = [f"a random slope of {listing(own)} by {group}" for group, own in groups.items()]
        return told(result.trial, f"with {listing(named)}", "Effects differ between groups.")
    if result.status is Status.NOT_RUN:
        return Wording("The model has no random effects.")
    if result.clustered:
        return Wording("The clustered errors allow for any random slope.")
    if not (allowed := result.details["allowed"]):
        return Wording("The model has every random slope that the design allows for this term.")
    further = counted(len(allowed), "further random slope")
    return Wording(f"The data do not call for the {further} that the design allows.")

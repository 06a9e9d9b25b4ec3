"""The sentences of the check for missing random slopes."""

from typing import TYPE_CHECKING

from interaudit.results import Status
from interaudit.text.checks.parts import Wording, lost_to
from interaudit.text.phrases import counted, listing, p_text

if TYPE_CHECKING:
    from interaudit.auditing.checks.slopes import Result

TITLE = "random slopes"


def word(result: "Result") -> Wording:
    details = result.details
    if result.too_large:
        return Wording(
            f"The data support {listing(result.too_large)}, which is too large to fit here. Fit "
            "it on a subset of the groups."
        )
    if result.status is Status.NOT_RUN:
        return Wording("The model has no random effects.")
    if not details["allowed"]:
        return Wording("The model has every random slope that the design allows for this term.")
    added, p_value = details["added"], p_text(details["test"].p_value)
    if result.overturns:
        return lost_to(added, result.before, details["test"])
    if result.status is Status.FLAGGED:
        return Wording(
            f"The term is lost with {listing(added)} ({p_value}), though the data do not clearly "
            "ask for that."
        )
    if not added:
        return Wording(
            f"The data show no sign of the {len(details['allowed'])} further random slopes that "
            "the design allows."
        )
    slopes = listing(added) if len(added) < 4 else counted(len(added), "random slope")
    return Wording(f"The term holds with {slopes} added ({p_value}).")

"""The sentences of the check for omitted moderation."""

from typing import TYPE_CHECKING

from interaudit.results import Status
from interaudit.text.checks.parts import Wording, lost_to
from interaudit.text.phrases import counted, p_text

if TYPE_CHECKING:
    from interaudit.auditing.checks.moderation import Result

TITLE = "omitted moderation"


def word(result: "Result") -> Wording:
    details = result.details
    if result.status is Status.NOT_RUN:
        return Wording(
            "The model lacks no product of the term's variables with a control, other than "
            "controls with too many levels to try."
        )
    if result.overturns:
        return lost_to(details["added"], details["test"], details["formula"])
    p_value = p_text(details["test"].p_value)
    if result.status is Status.FLAGGED:
        return Wording(
            f"The term is lost beside the products of its variables with the controls ({p_value}), "
            "though not beside any that the data support."
        )
    return Wording(
        f"The term holds beside {counted(len(details['products']), 'product')} of its variables "
        f"with the controls ({p_value})."
    )

"""The sentences of the check for omitted moderation."""

from dataclasses import replace
from typing import TYPE_CHECKING

from interaudit.results import Status
from interaudit.text.checks.parts import Wording, lost_to
from interaudit.text.phrases import counted, listing, p_text, percent

if TYPE_CHECKING:
    from interaudit.auditing.checks.moderation import Result

TITLE = "omitted moderation"


def word(result: "Result") -> Wording:
    details = result.details
    if result.status is Status.NOT_RUN:
        return Wording(
            "The model lacks no product of the term's variables with a control or a group's mean."
        )
    products = f"{counted(len(details['products']), 'product')} with controls, units or their means"
    if result.moderator:
        taken, by_curves = (percent(min(max(share, 0), 1)) for share in result.shares)
        return Wording(
            f"The term may stand in for others that the model omits: with {result.moderator} "
            f"moderating every control and fixed effect, {taken} of its estimate goes, and it has "
            f"{p_text(details['test'].p_value)}. Curves take {by_curves}.",
        )
    if result.overturns:
        wording = lost_to(details["added"], result.before, details["test"])
        between = " It takes differences between groups for an effect within them."
        return replace(
            wording,
            message=wording.message + between * result.between,
            caveat=f"It is also lost without curves, beside {listing(details['added'])}."
            if result.straight
            else None,
        )
    if result.straight:
        return Wording(f"None of {products} accounts for the reported estimate.")
    p_value = p_text(details["test"].p_value)
    if result.status is Status.FLAGGED:
        return Wording(
            f"The term is lost beside the products of its variables with the controls ({p_value}), "
            "though not beside any that the data support."
        )
    return Wording(f"The term holds against {products} ({p_value}).")

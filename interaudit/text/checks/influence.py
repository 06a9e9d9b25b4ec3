"""The sentences of the check for influential rows and common support."""

from typing import TYPE_CHECKING

from interaudit.results import Status
from interaudit.text.checks.parts import Wording
from interaudit.text.phrases import p_text, percent

if TYPE_CHECKING:
    from interaudit.auditing.checks.influence import Result

TITLE = "influential rows"


def word(result: "Result") -> Wording:
    support = result.support
    if result.place is not None:
        rows = f"the {result.factor} of {result.place}" if result.factor else result.place
        remedy = f"Check {rows} for errors, and report the result with and without it."
        return Wording(
            f"The term is lost without {rows} ({p_text(result.details['test'].p_value)}).",
            remedy=remedy if result.overturns else None,
        )
    if support and result.status is Status.FLAGGED:
        return Wording(
            f"Only {percent(support.share)} of rows have values of {support.variable} that occur "
            f"at every level of {support.moderator}, so the comparison rests on extrapolation."
        )
    overlapping = ", and the covariates overlap" if support else ""
    return Wording(f"No single row, handful of rows or group carries the term{overlapping}.")

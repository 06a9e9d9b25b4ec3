"""The sentences of the check for regression to the mean."""

from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.verdicts.evidence import Finding

TITLE = "regression to the mean"


class BaselineDetails(TypedDict, total=False):
    moderator: str
    time: str
    wave: str
    test: TermTest


@dataclass(frozen=True, kw_only=True)
class BaselineFinding(Finding):
    details: BaselineDetails


def word(result: BaselineFinding) -> Wording:
    if not (details := result.details):
        return Wording("No variable of the term was made from the response at one wave.")
    moderator, wave = details["moderator"], f"{details['time']} = {details['wave']}"
    fact = (
        f"The moderator {moderator} was made from the response at {wave}, noise included, so its "
        "extremes drift toward the mean at other waves even if nobody changes."
    )
    remedy = (
        f"Take {moderator} from a separate measurement that is not among the responses, or compare "
        "the change with that of a control group that was selected in the same way."
    )
    advice = remedy if result.status is Status.FLAGGED else None
    if result.trial:
        return told(result.trial, f"without the rows at {wave}", fact, advice)
    message = f"{fact} With two waves, no test can tell the term from that regression to the mean."
    return Wording(message, message, advice)

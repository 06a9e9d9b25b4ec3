"""The sentences of the check of the response's scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Reason, Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.text.phrases import listing, number, percent
from interaudit.verdicts.evidence import Edit, Fate, Finding

TITLE = "response scale"


class Pile(TypedDict):
    value: float
    share: float


class Zeros(TypedDict):
    observed: float
    expected: float


class ScaleDetails(TypedDict, total=False):
    scale: str
    test: TermTest
    formula: str
    power: float
    piles: Mapping[str, Pile]
    bounds: Mapping[str, float]
    zeros: Zeros
    chance: float
    crossover: bool


@dataclass(frozen=True, kw_only=True)
class ScaleFinding(Finding):
    details: ScaleDetails
    # The model's link, if it is not linear.
    link: str | None = None


def word(result: ScaleFinding) -> Wording:
    if result.trial is None or result.alternative is None:
        return Wording(_nothing_tried(result))
    message = told(result.trial, _where(result.details, result.trial.edit))
    if result.trial.fate is Fate.HOLDS:
        return Wording(message, message if result.adopted else None)
    if not result.adopted:
        return Wording(message, message, "Say why additivity on this scale is the question.")
    if result.alternative.reason is Reason.CENSORING:
        return Wording(message, message, "Use a measure with more range, if you can.")
    remedy = "If the scale as given is the question, say why, and add --own-scale."
    return Wording(message, message, remedy)


def _nothing_tried(result: ScaleFinding) -> str:
    if result.link:
        return f"The {result.link} link sets the scale, and the verdict is about that scale."
    if result.status is Status.NOT_RUN:
        return "An offset ties the response to its given scale."
    return "The data show no bend, floor or ceiling in the response that could make the term."


def _where(details: ScaleDetails, edit: Edit) -> str:
    family = edit.options.get("family")
    if family is None:
        return f"with {edit.response} as the response, which the data favor"
    if "chance" in details:
        return f"in a model with a guessing rate of {percent(details['chance'])}"
    if zeros := details.get("zeros"):
        part = "the chance of a positive count" if family == "binomial" else "the positive counts"
        if edit.options.get("zero_inflation"):
            part = "the counts of a zero-inflated model"
        return (
            f"in {part}, once the excess zeros ({percent(zeros['observed'])} of rows, against "
            f"{percent(zeros['expected'])} expected) are modeled apart"
        )
    if bounds := details.get("bounds"):
        ends = listing(
            f"{'below' if name == 'floor' else 'above'} {number(bound)}"
            for name, bound in bounds.items()
        )
        return f"in a truncated model, which allows for responses {ends} having been removed"
    if family != "ordinal":
        kind = "a yes/no response suggests" if family == "binomial" else "counts suggest"
        return f"on the {details['scale']} scale that {kind}"
    piles = listing(
        f"{percent(pile['share'])} of responses at the {name} of {number(pile['value'])}"
        for name, pile in details.get("piles", {}).items()
    )
    if piles:
        return f"in an ordinal model, which allows for {piles}"
    return "in an ordinal model, which lets the response's scale bend as the data suggest"

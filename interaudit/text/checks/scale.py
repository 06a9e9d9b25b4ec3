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
    remedy = "If the scale as given is the question, say why, and add --own-scale."
    if not result.adopted:
        remedy = "Say why additivity on this scale is the question."
    elif result.alternative.reason is Reason.CENSORING:
        remedy = "Use a measure with more range, if you can."
    holds, (fact, change) = (
        result.trial.fate is Fate.HOLDS,
        _cause(result.details, result.trial.edit),
    )
    return told(result.trial, change, fact, None if holds else remedy)


def _nothing_tried(result: ScaleFinding) -> str:
    if result.link:
        return f"The {result.link} link sets the scale, and the verdict is about that scale."
    if result.status is Status.NOT_RUN:
        return "An offset ties the response to its given scale."
    return "The data show no bend, floor or ceiling in the response that could make the term."


def _cause(details: ScaleDetails, edit: Edit) -> tuple[str, str]:
    """What the data show, and the model that allows for it."""
    family, bent = edit.options.get("family"), "The data favor another scale for the response."
    if family is None:
        return bent, f"with {edit.response} as the response"
    if "chance" in details:
        return "", f"in a model with a guessing rate of {percent(details['chance'])}"
    if zeros := details.get("zeros"):
        part = "the chance of a positive count" if family == "binomial" else "the positive counts"
        part = "the counts of a zero-inflated model" if edit.options.get("zero_inflation") else part
        shares = f"{percent(zeros['observed'])} of rows, against {percent(zeros['expected'])}"
        return f"There are excess zeros ({shares} expected).", f"in {part}"
    if bounds := details.get("bounds"):
        ends = listing(
            f"{'below' if name == 'floor' else 'above'} {number(bound)}"
            for name, bound in bounds.items()
        )
        return f"Responses {ends} seem to have been removed.", "in a truncated model"
    if family != "ordinal":
        kind = "yes or no" if family == "binomial" else "a count"
        return f"The response is {kind}.", f"on the {details['scale']} scale"
    piles = listing(
        f"{percent(pile['share'])} at the {name} of {number(pile['value'])}"
        for name, pile in details.get("piles", {}).items()
    )
    return f"Responses pile up: {piles}." if piles else bent, "in an ordinal model"

"""The sentences of the check of the response's scale."""

from dataclasses import replace
from typing import TYPE_CHECKING

from interaudit.results import Reason, Status
from interaudit.text.checks.parts import Wording
from interaudit.text.phrases import listing, number, p_text, percent

if TYPE_CHECKING:
    from interaudit.auditing.checks.scale import Result
    from interaudit.auditing.other_scales import Other

TITLE = "response scale"


# With a smaller p-value, a term is only short of significance.
CLEARLY_ABSENT = 0.15
NO_CROSSOVER = "It is not clearly a crossover, so some change of scale could remove it."


def word(result: "Result") -> Wording:
    wording = _of_scale(result)
    if result.overturns:
        return replace(wording, caveat=wording.message)
    told = NO_CROSSOVER
    if crossover := result.crossover:
        told = (
            f"It is a crossover, which no change of scale removes: the effect of {crossover.of} "
            f"changes sign with {listing(crossover.by)}."
        )
    return replace(wording, caveat=" ".join(filter(None, [wording.caveat, told])))


def _of_scale(result: "Result") -> Wording:
    if result.error:
        return Wording(f"The refit on another scale failed. {result.error}")
    if result.other is None:
        return Wording(_nothing_tried(result))
    where, p_value = _where(result, result.other), p_text(result.details["test"].p_value)
    if result.status is Status.PASSED:
        return Wording(f"The term also holds {where} ({p_value}).")
    if result.details["test"].p_value is None:
        message = f"The term cannot be estimated {where}."
    else:
        message = f"The term is {'reversed' if result.turned else 'lost'} {where} ({p_value})."
    remedy = _remedy(result, result.other)
    if result.overturns is Reason.SCALE:
        return Wording(
            message,
            remedy=remedy,
            mended_by_formula=result.other.kind == "power",
            further_remedies=[
                "If the scale as given is the question, say why, and add --own-scale."
            ],
        )
    if result.overturns:
        return Wording(message, remedy=remedy)
    state = (
        "reversed"
        if result.turned
        else "absent"
        if (result.details["test"].p_value or 1) > CLEARLY_ABSENT
        else "not significant"
    )
    scale = (
        f"on the {result.details['scale']} scale" if result.other.kind in PLAIN_SCALES else where
    )
    return Wording(
        message,
        caveat=f"It holds on this scale but is {state} {scale}.",
        remedy="Say why additivity on this scale is the question." if result.own_scale else remedy,
    )


PLAIN_SCALES = ("binary", "counts", "power")


def _nothing_tried(result: "Result") -> str:
    if result.link:
        return f"The {result.link} link sets the scale, and the verdict is about that scale."
    if result.offset:
        return "An offset ties the response to its given scale."
    return "The residuals show no bend in the response's scale, and it has no floor or ceiling."


def _where(result: "Result", other: "Other") -> str:
    details = result.details
    piles = listing(
        f"{percent(pile['share'])} of responses at the {name} of {number(pile['value'])}"
        for name, pile in details.get("piles", {}).items()
    )
    favor = "that the data favor" if other.favored else "that makes the residuals most normal"
    match other.kind:
        case "binary":
            return "on the log-odds scale that a yes/no response suggests"
        case "counts":
            return "on the log scale that counts suggest"
        case "power":
            return f"on the {details['scale']} scale {favor}"
        case "free":
            return f"under the transformation of the response {favor}"
        case "rating":
            steps = "in an ordinal model, which lets the response's steps be unequal"
            return f"{steps} and allows for {piles}" if piles else steps
        case "censored":
            return f"in a censored model that allows for {piles}"
        case "trimmed":
            ends = listing(
                f"{'below' if name == 'floor' else 'above'} {number(bound)}"
                for name, bound in details["bounds"].items()
            )
            return f"in a truncated model, which allows for responses {ends} having been removed"
        case "guessing":
            return f"in a model with a guessing rate of {percent(details['chance'])}"
    zeros = details["zeros"]
    part = (
        "the positive counts" if other.subject == "positive" else "the chance of a positive count"
    )
    return (
        f"in {part}, once the excess zeros ({percent(zeros['observed'])} of rows, against "
        f"{percent(zeros['expected'])} expected) are modeled apart"
    )


def _remedy(result: "Result", other: "Other") -> str:
    details = result.details
    match other.kind:
        case "binary":
            return "Audit and report the model with --family binomial."
        case "counts":
            return "Audit and report the model with --family negative-binomial."
        case "power":
            return f"Audit and report the model with {other.subject} as the response."
        case "free":
            return (
                "Cut the response into 20 or so ranges of equal size, and audit and report that "
                "with --family ordinal --link probit."
            )
        case "rating":
            return f"Audit and report the model with --family ordinal --link {other.subject}."
        case "censored":
            piles = details["piles"]
            left = f"{piles['floor']['value']:g}" if "floor" in piles else "-Inf"
            right = f"{piles['ceiling']['value']:g}" if "ceiling" in piles else "Inf"
            return (
                f"Fit {result.formula} as a censored (Tobit) model with left = {left}, right = "
                f"{right}, or use a measure with more range."
            )
        case "trimmed":
            return "Put the removed rows back, or fit a truncated regression, as R's truncreg does."
        case "guessing":
            return "Fit and report a link with that lower asymptote, such as psyphy's mafc.logit."
    return "Fit and report a hurdle or zero-inflated model, as pscl and glmmTMB do."

"""The sentences of the check of the response's scale."""

from typing import TYPE_CHECKING

from interaudit.results import Status
from interaudit.text.checks.parts import Wording
from interaudit.text.phrases import listing, number, p_text, percent

if TYPE_CHECKING:
    from interaudit.auditing.checks.scale import Result

TITLE = "response scale"


def word(result: "Result") -> Wording:
    match result.tried:
        case "link":
            return Wording(
                f"The {result.subject} link sets the scale, and the verdict is about that scale."
            )
        case "offset":
            return Wording("An offset ties the response to its given scale.")
        case "failed":
            return Wording(f"The refit on another scale failed. {result.subject}")
        case "censored":
            return _censored(result)
        case "binary":
            return _other_scale(result, "that a yes/no response suggests", "--family binomial")
        case "counts":
            return _other_scale(result, "that counts suggest", "--family negative-binomial")
    if "scale" not in result.details:
        return Wording(
            "The data favor no other power of the response, and it has no floor or ceiling."
        )
    return _other_scale(result, "that the data favor", f"{result.subject} as the response")


def _other_scale(result: "Result", why: str, how: str) -> Wording:
    scale, p_value = result.details["scale"], p_text(result.details["test"].p_value)
    if result.status is Status.PASSED:
        return Wording(f"The term also holds on the {scale} scale {why} ({p_value}).")
    state = "reversed" if result.turned else "absent"
    return Wording(
        f"The term is {state} on the {scale} scale {why} ({p_value}).",
        caveat=f"It holds on this scale but is {state} on the {scale} scale.",
        remedy=f"Say why additivity on this scale is the question, or audit again with {how}.",
    )


def _censored(result: "Result") -> Wording:
    piles, p_value = result.details["piles"], p_text(result.details["test"].p_value)
    where = listing(
        f"{percent(pile['share'])} of responses at the {name} of {number(pile['value'])}"
        for name, pile in piles.items()
    )
    if not result.overturns:
        return Wording(f"The term holds in a censored model that allows for {where} ({p_value}).")
    left = f"{piles['floor']['value']:g}" if "floor" in piles else "-Inf"
    right = f"{piles['ceiling']['value']:g}" if "ceiling" in piles else "Inf"
    return Wording(
        f"The term is lost in a censored model that allows for {where} ({p_value}).",
        remedy=f"Fit {result.subject} as a censored (Tobit) model with left = {left}, right = "
        f"{right}, or use a measure with more range.",
    )

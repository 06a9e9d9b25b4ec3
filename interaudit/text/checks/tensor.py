"""The sentences of the check for an interaction that is no product."""

from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Status
from interaudit.text.checks.parts import Wording
from interaudit.text.phrases import p_text
from interaudit.verdicts.evidence import Finding

TITLE = "non-product shape"


class TensorDetails(TypedDict, total=False):
    p_value: float
    df: int
    variance_share: float


@dataclass(frozen=True, kw_only=True)
class TensorFinding(Finding):
    details: TensorDetails
    matters: bool = False


def word(result: TensorFinding) -> Wording:
    if result.status is Status.NOT_RUN:
        return Wording(
            "There are too few rows or values to tell a curved interaction from a product."
        )
    p_value = p_text(result.details["p_value"])
    if result.status is Status.FLAGGED and result.matters:
        return Wording(
            f"The variables interact in a way that a product does not describe ({p_value}).",
            remedy="Plot the effect of each variable at several values of the others, or fit a "
            "tensor-product smooth (mgcv's ti).",
        )
    if result.status is Status.FLAGGED:
        return Wording(
            f"The interaction departs from a product ({p_value}), but by too little to matter."
        )
    return Wording(f"No interaction beyond the product is significant ({p_value}).")

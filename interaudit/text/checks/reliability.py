"""The sentences of the check for unreliable predictors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Required, TypedDict

from interaudit.results import Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.text.phrases import listing, p_text, shell_word
from interaudit.verdicts.evidence import Finding

TITLE = "reliability"


class ReliabilityDetails(TypedDict, total=False):
    variables: list[str]
    reliability: Mapping[str, float]
    test: TermTest
    retained: float
    lowest_tried: float
    tipping_point: Required[float | None]


@dataclass(frozen=True, kw_only=True)
class ReliabilityFinding(Finding):
    details: ReliabilityDetails
    # Whether the declared reliabilities are lower than the predictors' correlations allow.
    impossible: bool = False


def word(result: ReliabilityFinding) -> Wording:
    details = result.details
    if "reliability" in details:
        return _declared(result)
    names = listing(details["variables"])
    verb = "is" if len(details["variables"]) == 1 else "are"
    if "test" not in details:
        return Wording("The term's variables correlate too little for their errors to matter.")
    lowest, tipping_point = _reliability(details["lowest_tried"]), details["tipping_point"]
    if tipping_point is None:
        return Wording(
            f"The term holds if {names} {verb} measured with a reliability as low as {lowest} "
            f"({p_text(details['test'].p_value)})."
        )
    if result.status is Status.PASSED:
        return Wording(
            f"At a reliability of {_reliability(tipping_point)} the term would no longer be "
            f"significant, but most of its estimate remains down to {lowest}."
        )
    condition = (
        f"It holds only if {names} {verb} measured with reliability above "
        f"{_reliability(tipping_point)}."
    )
    options = " ".join(f"--reliability {shell_word(f'{name}=R')}" for name in details["variables"])
    return Wording(
        f"{condition} At {lowest}, curves in the true scores take most of the estimate.",
        caveat=condition,
        remedy=f"Report the reliability of {names}, and audit again with {options}.",
    )


def _reliability(value: float) -> str:
    return f"{value:.2f}".lstrip("0")


def _declared(result: ReliabilityFinding) -> Wording:
    details = result.details
    given = listing(
        f"{name} ({_reliability(value)})" for name, value in details["reliability"].items()
    )
    assert result.trial
    change = f"once the reliability of {given} is allowed for"
    if result.impossible:
        message = (
            f"At the reliability of {given}, the predictors' true scores would be perfectly "
            "correlated, and no interaction could be told from a curve."
        )
        remedy = "Check the reliabilities: they are lower than these data allow."
        return Wording(message, remedy=remedy, change=change)
    if not result.overturns:
        return told(result.trial, change)
    remedy = "Fit a latent-variable model that has the squares too, or measure more reliably."
    return told(result.trial, change, "A curve in the true scores could have produced it.", remedy)

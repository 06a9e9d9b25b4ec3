"""The sentences of the check for effects that change over time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.text.phrases import p_text
from interaudit.verdicts.evidence import Fate, Finding

TITLE = "proportional hazards"


class HazardsDetails(TypedDict, total=False):
    p_values: Mapping[str, float]
    variable: str
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class HazardsFinding(Finding):
    details: HazardsDetails


def word(result: HazardsFinding) -> Wording:
    if result.status is Status.NOT_RUN:
        return Wording("The model is no Cox model.")
    if result.trial is None:
        return Wording("No effect clearly changes over time in a way that adds to the term.")
    name = result.details["variable"]
    fact = f"The effect of {name} changes over time ({p_text(result.details['p_values'][name])})"
    change = f"in a model that is stratified by {name}"
    if result.trial.fate is Fate.HOLDS:
        return told(result.trial, change, f"{fact}.")
    fact += ", so groups that last longer see another part of it."
    return told(result.trial, change, fact, f"Describe the effect of {name} for each period.")

"""The sentences of residualization."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Check, Status, TermTest
from interaudit.text.checks.parts import Section, Wording
from interaudit.text.phrases import listing, p_number
from interaudit.text.tables import Grid, statistic_text
from interaudit.verdicts.evidence import Finding

TITLE = "residualization"


class Dependence(TypedDict):
    correlation: float
    nonlinear: float


class Residualized(TypedDict):
    residualized: str
    on: str
    method: str
    dependence_before: Dependence
    dependence_after: Dependence | None
    test: TermTest


class ResidualizationDetails(TypedDict):
    fits: list[Residualized]


@dataclass(frozen=True, kw_only=True)
class ResidualizationFinding(Finding):
    details: ResidualizationDetails
    was_significant: bool = False
    differing: Sequence[Residualized] = ()


def word(result: ResidualizationFinding) -> Wording:
    count, was = len(result.details["fits"]), result.was_significant
    if result.status is Status.NOT_RUN:
        return Wording("It needs two numeric variables in the term.")
    if not result.differing:
        state = "significant" if was else "not significant"
        return Wording(f"The term stays {state} in all {count} residualized fits.")
    where = listing(dict.fromkeys(f"{f['residualized']} on {f['on']}" for f in result.differing))
    return Wording(
        f"The term {'is lost' if was else 'appears'} in {len(result.differing)} of {count} "
        f"residualized fits ({where})."
    )


def _dependence(measure: Dependence | None) -> str:
    if measure is None:
        return "–"
    return f"{round(measure['correlation'], 2) + 0:.2f} / {measure['nonlinear']:.2f}"


def section(check: Check) -> Section:
    rows = [
        (
            f"{refit['residualized']} on {refit['on']}",
            refit["method"],
            _dependence(refit["dependence_before"]),
            _dependence(refit["dependence_after"]),
            statistic_text(refit["test"]),
            p_number(refit["test"].p_value),
        )
        for refit in check["fits"]
    ]
    header = (
        "Residualized",
        "Method",
        "Before (r / curved)",
        "After (r / curved)",
        "Statistic",
        "p",
    )
    return Section(
        "Residualization",
        [Grid(header, rows, (2, 3, 4, 5))],
        before="Your model with one covariate freed of the other, and their dependence before "
        "and after: the correlation, and the correlation allowing for curves. The directions can "
        "disagree, so this informs and never decides.",
    )

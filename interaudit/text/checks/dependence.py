"""The sentences of the check for dependent rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Required, TypedDict

from interaudit.results import TermTest
from interaudit.text.checks.parts import Wording
from interaudit.text.phrases import counted, listing, p_text, shell_word
from interaudit.verdicts.evidence import Finding

TITLE = "dependent rows"
TRIED = {
    "column": "a grouping column",
    "predictors": "rows that share their predictors",
    "time": "time",
    "place": "place",
}


class Found(TypedDict):
    kind: str
    columns: list[str]
    within: str | None
    groups: int
    correlation: float
    allowed_by: Literal["random intercepts", "clusters", "AR(1)"]


class DependenceDetails(TypedDict, total=False):
    found: Required[list[Found]]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class DependenceFinding(Finding):
    details: DependenceDetails
    # The kinds of dependence that the file gave occasion to try.
    tried: Sequence[str] = ()
    lost: bool = False
    mixed: bool = False


def word(result: DependenceFinding) -> Wording:
    found = result.details["found"]
    if not found and not result.tried:
        return Wording(
            "The file has no groups, repeated predictors, time or coordinates that the model lacks."
        )
    if not found:
        kinds = listing((TRIED[kind] for kind in result.tried), "or")
        return Wording(f"No dependence through {kinds} widens the term's error.")
    rows = listing(map(_rows, found))
    fact = f"The model takes its rows to be independent, but {rows}."
    if result.mixed:
        fact = f"Beyond the model's random effects, {rows}."
    state = "is not significant" if result.lost else "holds"
    outcome = f"The adjusted test allows for that, and the term {state}"
    return Wording(
        f"{fact} {outcome} ({p_text(result.details['test'].p_value)}).",
        caveat=f"The adjusted test allows for dependence that the model leaves out: {rows}.",
        remedy=" ".join(_remedy(own) for own in found if own["kind"] != "predictors"),
        further_remedies=[_remedy(own) for own in found if own["kind"] == "predictors"],
        mended_by_formula=True,
    )


def _rows(found: Found) -> str:
    names, size = listing(found["columns"]), f"r = {found['correlation']:.2f}"
    within = f" within {found['within']}" if found["within"] else ""
    if found["kind"] == "time":
        return f"the residuals are serially correlated along {names}{within} ({size})"
    if found["kind"] == "place":
        return f"rows that are close in {names} are alike ({size})"
    shared = f"{names}{within}" if found["kind"] == "column" else f"values of {names}"
    groups = counted(found["groups"], "group")
    if found["correlation"] < 0.005:
        return f"rows with the same {shared} are alike in their slopes ({groups})"
    return f"rows with the same {shared} are alike ({groups}, {size})"


def _remedy(found: Found) -> str:
    names, within = listing(found["columns"]), found["within"]
    if found["kind"] == "predictors":
        return (
            f"Add a column that names the people or items behind the repeated values of {names}, "
            "and give it a random intercept or cluster by it."
        )
    if found["kind"] == "column" and found["allowed_by"] != "clusters":
        return f"Add (1 | {f'{within}:{names}' if within else names}) to the model."
    if found["kind"] == "column":
        return f"Cluster the standard errors by {f'{names} within {within}' if within else names}."
    if found["kind"] == "place":
        return f"Cluster the standard errors by regions, or fit a spatial model of {names}."
    series = f" --series {shell_word(within)}" if within else ""
    return f"Fit autocorrelated residuals: --correlation ar1 --time {shell_word(names)}{series}"

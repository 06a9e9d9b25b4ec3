"""The sentences of the check for dependent rows."""

from typing import TYPE_CHECKING

from interaudit.text.checks.parts import Wording
from interaudit.text.phrases import counted, listing, p_text

if TYPE_CHECKING:
    from interaudit.auditing.checks.dependence import Found, Result

TITLE = "dependent rows"
TRIED = {
    "column": "a grouping column",
    "predictors": "rows that share their predictors",
    "time": "time",
}
MANY_SERIES = 12


def word(result: "Result") -> Wording:
    found = result.details["found"]
    if not found and not result.tried:
        return Wording("The file has no groups, repeated predictors or time that the model lacks.")
    if not found:
        kinds = listing((TRIED[kind] for kind in result.tried), "or")
        return Wording(f"No dependence through {kinds} widens the term's error.")
    rows = listing(map(_rows, found))
    fact = f"The model takes its rows to be independent, but {rows}."
    if result.mixed:
        fact = f"Beyond the model's random effects, {rows}."
    state = "is not significant" if result.lost else "holds"
    outcome = f"The adjusted test allows for that, and the term {state}"
    remedies = list(map(_remedy, found))
    return Wording(
        f"{fact} {outcome} ({p_text(result.details['test'].p_value)}).",
        caveat=f"The adjusted test allows for dependence that the model leaves out: {rows}.",
        remedy=remedies[0],
        further_remedies=[] if result.lost and "formula" in result.details else remedies[1:],
        mended_by_formula=result.lost and found[0]["kind"] == "column",
    )


def _rows(found: "Found") -> str:
    names, size = listing(found["columns"]), f"r = {found['correlation']:.2f}"
    within = f" within {found['within']}" if found["within"] else ""
    if found["kind"] == "time":
        return f"the residuals are serially correlated along {names}{within} ({size})"
    shared = f"{names}{within}" if found["kind"] == "column" else f"values of {names}"
    groups = counted(found["groups"], "group")
    facts = f"{groups}, {size}" if found["correlation"] >= 0.005 else groups
    return f"rows with the same {shared} are alike ({facts})"


def _remedy(found: "Found") -> str:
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
    if within and found["groups"] >= MANY_SERIES:
        return f"Cluster the standard errors by {within}, or fit AR(1) errors along {names}."
    form = f"form = ~ 1 | {within}" if within else ""
    return (
        f"Sort the rows by {names}, and fit autocorrelated errors, as with nlme's corAR1({form})."
    )

"""Dependence that the formula leaves out. It is settled before the tests, and told here."""

from interaudit.auditing.case import Case
from interaudit.auditing.settling import Allowance, sharings_of
from interaudit.model.smooths import Ranks
from interaudit.results import Status
from interaudit.text.checks.dependence import DependenceDetails, DependenceFinding, Found
from interaudit.verdicts.evidence import Finding, Skip, Skipped


def blank(ranks: Ranks) -> DependenceDetails:
    return {"found": []}


def run(case: Case) -> Finding:
    if case.study.outcome.units.survey:
        return Skipped(Skip.BY_DESIGN)
    if not case.allowances:
        kinds = dict.fromkeys(sharing.kind for sharing in case.model.once(sharings_of))
        return DependenceFinding(details={"found": []}, tried=list(kinds))
    details = DependenceDetails(found=list(map(_found, case.allowances)), test=case.test)
    if case.formula_alone:
        details["formula"] = case.formula_alone
    return DependenceFinding(
        status=Status.FLAGGED,
        details=details,
        lost=not case.test.significant(case.alpha),
        mixed=case.given.study.outcome.mixed,
    )


def _found(allowance: Allowance) -> Found:
    sharing, options = allowance.sharing, allowance.edit.options
    return Found(
        kind=sharing.kind,
        columns=list(sharing.columns),
        within=sharing.within.name if sharing.within else None,
        groups=sharing.units.count if sharing.units else 1,
        correlation=allowance.correlation,
        allowed_by="clusters"
        if "cluster" in options
        else "AR(1)"
        if options
        else "random intercepts",
    )

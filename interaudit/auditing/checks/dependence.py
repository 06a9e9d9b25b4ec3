"""Dependence that the formula leaves out. It is settled before the verdict, and told here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Required, TypedDict

from interaudit.auditing.case import Case
from interaudit.model.smooths import Ranks
from interaudit.procedures.allowance import Source
from interaudit.results import Status, TermTest
from interaudit.verdicts.evidence import Finding


class Found(TypedDict):
    kind: str
    columns: list[str]
    within: str | None
    groups: int
    correlation: float
    allowed_by: Literal["random intercepts", "clusters"]


class Details(TypedDict, total=False):
    found: Required[list[Found]]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    # The kinds of dependence that the file gave occasion to try.
    tried: Sequence[str] = ()
    lost: bool = False
    mixed: bool = False


def blank(ranks: Ranks) -> Details:
    return {"found": []}


def run(case: Case) -> Finding:
    sources = case.fits.sources
    if not sources:
        kinds = list(dict.fromkeys(sharing.kind for sharing in case.fits.sharings))
        return Result(status=Status.PASSED, details={"found": []}, tried=kinds)
    details = Details(found=list(map(_found, sources)), test=case.measured.adjusted)
    if case.intercepts:
        details["formula"] = case.formula_with([])
    return Result(
        status=Status.FLAGGED,
        details=details,
        lost=not case.measured.adjusted.significant(case.alpha),
        mixed=case.two_step.study.outcome.mixed,
    )


def _found(source: Source) -> Found:
    sharing = source.sharing
    return Found(
        kind=sharing.kind,
        columns=list(sharing.columns),
        within=sharing.within.name if sharing.within else None,
        groups=sharing.units.count if sharing.units else 1,
        correlation=source.correlation,
        allowed_by="clusters" if source.robust else "random intercepts",
    )

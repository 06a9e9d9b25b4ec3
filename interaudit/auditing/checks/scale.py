"""Does the term depend on a bent response: its scale, its family, its bounds or its zeros?"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.other_scales import Details, Other, other_scale
from interaudit.errors import FitError, InputError
from interaudit.procedures.crossover import Crossover, find_crossover
from interaudit.procedures.responses import find_piles
from interaudit.results import Reason, Status, TermTest
from interaudit.support.tally import Tally
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding, flagged_if

__all__ = ["Details", "Result", "run"]


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    crossover: Crossover | None
    other: Other | None = None
    # The model's link, if it is not linear, and the message of a refit that failed.
    link: str | None = None
    offset: bool = False
    error: str | None = None
    turned: bool = False
    own_scale: bool = False
    formula: str = ""


def run(case: Case) -> Finding:
    if (model := case.standing) is None:
        return case.not_standing()
    outcome, options, crossover = case.study.outcome, case.fits.options, None
    with suppress(InputError):  # a model may have no prediction where it has no data
        crossover = find_crossover(case.study, model, case.alpha)
    linear = outcome.family.linear
    result = Result(
        status=Status.PASSED if linear and not outcome.offset.any() else Status.NOT_RUN,
        details={"crossover": crossover is not None},
        crossover=crossover,
        link=None if linear else outcome.family.link,
        offset=bool(outcome.offset.any()),
        own_scale=options.own_scale,
        formula=str(case.study.formula.tree),
    )
    try:
        other = other_scale(case, model)
    except FitError as error:
        # Only a bend that is known to be there makes the check one that must finish.
        known = linear and find_piles(Tally(outcome.values, outcome.counts))
        if known or (options.chance and not (options.own_scale or crossover)):
            raise
        return replace(result, status=Status.NOT_RUN, error=str(error))
    if other is None:
        return result
    test = case.test(other.refit)
    return replace(
        result,
        status=flagged_if(case.lost_in(other.refit)),
        details={**result.details, **other.details, "test": test},
        other=replace(other, refit=None),
        response=other.subject if other.kind == "power" else None,
        turned=test.significant(case.alpha),
        overturns=_reason(case, other, test, crossover is not None),
    )


def _reason(case: Case, other: Other, test: TermTest, crossover: bool) -> Reason | None:
    if not case.lost_in(other.refit):
        return None
    if other.kind == "censored":
        return Reason.CENSORING
    # Scales differ in their units, so it is the estimate over its error that must fall.
    left = np.sqrt((test.f_statistic or 0) / (case.measured.adjusted.f_statistic or 1))
    if crossover or not other.favored:
        return None
    if left > 1 - thresholds.SCALE_FALL and not test.significant(case.alpha):
        return None
    if "piles" in other.details:
        return Reason.CENSORING
    return None if case.fits.options.own_scale else Reason.SCALE

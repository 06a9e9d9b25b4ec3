"""Unreliable predictors: could a curve in their true scores have made the term?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Required, TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.model.calibration import Calibration, measured_variables
from interaudit.model.smooths import Ranks
from interaudit.procedures.adjusted import TermFit, adjust
from interaudit.procedures.target import isolate
from interaudit.procedures.two_step import additive_block
from interaudit.results import Reason, Status, TermTest
from interaudit.support.arrays import (
    Array,
)
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

# True scores with less variance of their own than this are as good as one variable.
LEAST_ROOM = 0.05


class Details(TypedDict, total=False):
    variables: list[str]
    reliability: Mapping[str, float]
    test: TermTest
    retained: float
    lowest_tried: float
    tipping_point: Required[float | None]


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    # Whether the declared reliabilities are lower than the predictors' correlations allow.
    impossible: bool = False


def blank(ranks: Ranks) -> Details:
    return {"tipping_point": None}


def run(case: Case) -> Finding:
    if (model := case.standing) is None:
        return case.not_standing()
    if case.fits.options.reliability:
        return _declared(case, measured_variables(case.study, case.fits.options.reliability))
    if not case.smoothed:
        return Skipped(Skip.NO_NUMERIC_VARIABLE)
    details = Details(variables=case.smoothed, tipping_point=None)
    if not _related(case):
        return Result(status=Status.PASSED, details=details)
    calibration, ones = _calibration(case, case.smoothed), np.ones(len(case.smoothed))
    grid = np.arange(round(100 * thresholds.USUAL_RELIABILITY), 101) / 100
    grid = grid[[*(calibration.room(value * ones) >= LEAST_ROOM for value in grid[:-1]), True]]
    lowest = _calibrated(case, calibration, grid[0] * ones)
    retained = model.retained_in(lowest) if lowest else 0.0
    details.update(
        {"lowest_tried": float(grid[0]), "test": case.test(lowest), "retained": retained}
    )
    if not case.lost_in(lowest):
        return Result(status=Status.PASSED, details=details)
    lost, holds = 0, len(grid) - 1
    while holds - lost > 1:
        middle = (lost + holds) // 2
        if case.lost_in(_calibrated(case, calibration, grid[middle] * ones)):
            lost = middle
        else:
            holds = middle
    details["tipping_point"] = float(grid[lost])
    return Result(status=flagged_if(retained < thresholds.MOST_OF_TERM), details=details)


def _declared(case: Case, reliability: Mapping[str, float]) -> Result:
    details = Details(
        variables=list(reliability), reliability=case.fits.options.reliability, tipping_point=None
    )
    if not reliability:
        return Result(status=Status.PASSED, details={**details, "test": case.measured.adjusted})
    calibration, values = _calibration(case, list(reliability)), np.array([*reliability.values()])
    possible = calibration.room(values) > 0
    refit = _calibrated(case, calibration, values) if possible else None
    lost = case.lost_in(refit)
    return Result(
        status=flagged_if(lost),
        details={**details, "test": case.test(refit)},
        overturns=Reason.RELIABILITY if lost else None,
        impossible=not possible,
    )


def _related(case: Case) -> bool:
    """Whether a numeric variable of the term is correlated with another, as no design's are."""
    study = case.study
    for name, other in permutations(case.target.variables, 2):
        if name in study.lines:
            columns = (
                study.block_of(case.target.variables[other]).standardized(study.counts).columns
            )
            correlations = np.average(study.lines[name].columns * columns, 0, study.counts)
            if np.linalg.norm(correlations) > thresholds.UNRELATED:
                return True
    return False


def _calibration(case: Case, names: Sequence[str]) -> Calibration:
    effects = case.two_step.effects
    exact = [block for name, blocks in effects.items() if name not in names for block in blocks]
    return Calibration(case.study, names, additive_block(case.study, exact))


def _calibrated(case: Case, calibration: Calibration, reliabilities: Array) -> TermFit | None:
    assert case.adjusted is not None
    if (reliabilities == 1).all():
        return case.adjusted.model
    study = calibration.at(reliabilities)
    smooths = case.two_step.smooths.for_other(
        study.variables, case.fits.options.k, calibration.names
    )
    adjusted = adjust(study, isolate(study, case.target.term), smooths, case.adjusted.model.fit)
    return adjusted.model if adjusted else None

"""Unreliable predictors: could a curve in their true scores have made the term?"""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from interaudit.auditing.case import Case
from interaudit.model.calibration import Calibration, measured_variables
from interaudit.model.smooths import Ranks
from interaudit.procedures.adjusted import TermFit, adjust
from interaudit.procedures.summary import opposes, summarize_fits
from interaudit.procedures.target import isolate
from interaudit.procedures.two_step import additive_block, main_effects
from interaudit.results import Reason
from interaudit.support.arrays import (
    Array,
)
from interaudit.text.checks.reliability import ReliabilityDetails, ReliabilityFinding
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import (
    Alternative,
    Edit,
    Fate,
    Finding,
    Skip,
    Skipped,
    Trial,
    flagged_if,
)
from interaudit.verdicts.thresholds import MOST_OF_TERM

# True scores with less variance of their own than this are as good as one variable.
LEAST_ROOM = 0.05
# The least that a published scale is expected to reach.
USUAL_RELIABILITY = 0.7
# Below this correlation, errors in two variables turn next to nothing of a curve into a product.
UNRELATED = 0.03


def blank(ranks: Ranks) -> ReliabilityDetails:
    return {"tipping_point": None}


def run(case: Case) -> Finding:
    if declared := case.model.options.reliability:
        return _declared(case, measured_variables(case.study, declared))
    if not case.smoothed:
        return Skipped(Skip.NO_NUMERIC_VARIABLE)
    details = ReliabilityDetails(variables=case.smoothed, tipping_point=None)
    if not _related(case):
        return ReliabilityFinding(details=details)
    calibrations, ones = _calibrations(case, case.smoothed), np.ones(len(case.smoothed))
    grid = np.arange(round(100 * USUAL_RELIABILITY), 101) / 100
    grid = grid[[*(calibrations[0].room(value * ones) >= LEAST_ROOM for value in grid[:-1]), True]]
    fits = _calibrated(case, calibrations, grid[0] * ones)
    lowest, retained = _trial(case, fits), case.fits[0].retained_in(fits[0]) if fits else 0.0
    details.update({"lowest_tried": float(grid[0]), "test": lowest.after, "retained": retained})
    if lowest.fate is Fate.HOLDS:
        return ReliabilityFinding(details=details)
    lost, holds = 0, len(grid) - 1
    while holds - lost > 1:
        middle = (lost + holds) // 2
        if _trial(case, _calibrated(case, calibrations, grid[middle] * ones)).fate is Fate.HOLDS:
            holds = middle
        else:
            lost = middle
    details["tipping_point"] = float(grid[lost])
    return ReliabilityFinding(status=flagged_if(retained < MOST_OF_TERM), details=details)


def _declared(case: Case, reliability: Mapping[str, float]) -> ReliabilityFinding:
    """The one alternative that cannot be typed, so it is refitted here."""
    calibrations, values = _calibrations(case, list(reliability)), np.array([*reliability.values()])
    possible = not reliability or calibrations[0].room(values) > 0
    trial = _trial(case, _calibrated(case, calibrations, values) if possible else [])
    return ReliabilityFinding(
        status=flagged_if(trial.fate is not Fate.HOLDS),
        details={
            "variables": list(reliability),
            "reliability": case.model.options.reliability,
            "tipping_point": None,
        },
        # The calibrated test overcorrects skewed scores, so it decides only against the term.
        alternative=Alternative(Reason.RELIABILITY, (), binding=trial.fate is not Fate.HOLDS),
        trial=trial,
        impossible=not possible,
    )


def _trial(case: Case, fits: Sequence[TermFit]) -> Trial:
    after = summarize_fits(fits, case.alpha)
    fate = rules.fate(case.test, after, opposes(case.test, fits), case.alpha)
    return Trial(Edit(), None, case.test, after, fate)


def _related(case: Case) -> bool:
    """Whether a numeric variable of the term is correlated with another, as no design's are."""
    study = case.study
    for name, other in permutations(case.target.variables, 2):
        if name in study.lines:
            columns = (
                study.block_of(case.target.variables[other]).standardized(study.counts).columns
            )
            correlations = np.average(study.lines[name].columns * columns, 0, study.counts)
            if np.linalg.norm(correlations) > UNRELATED:
                return True
    return False


def _calibrations(case: Case, names: Sequence[str]) -> list[Calibration]:
    """One for each imputation."""
    found = []
    for study in (own.study for own in case.each):
        exact = [b for name, own in main_effects(study).items() if name not in names for b in own]
        found.append(Calibration(study, names, additive_block(study, exact)))
    return found


def _calibrated(case: Case, calibrations: Sequence[Calibration], values: Array) -> list[TermFit]:
    if (values == 1).all():
        return case.fits
    fits = []
    for own, calibration in zip(case.each, calibrations, strict=True):
        study, smooths = calibration.at(values), own.model.ranks.two_step.smooths
        smooths = smooths.for_other(study.variables, own.model.options.k)
        # Without declared reliabilities it only informs, and large data keep their variances.
        held = study.large and not own.model.options.reliability
        target, start = isolate(study, case.term), own.fits[0].fit
        if not (adjusted := adjust(study, target, smooths, start, hold_variances=held)):
            return []
        fits.append(adjusted.model)
    return fits

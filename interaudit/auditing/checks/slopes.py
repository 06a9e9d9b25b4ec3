"""Missing random slopes: does the term survive letting its effects differ between groups?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np
from scipy.special import chdtrc

from interaudit.auditing.case import Case
from interaudit.engine.fitted import Fit
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.linalg import orthonormalize, standardize
from interaudit.formula.terms import label
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.target import lower_terms
from interaudit.results import Reason, Status, TermTest
from interaudit.support import limits
from interaudit.support.arrays import Array, by_row, constant_within, group_sums
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding

AFFORDABLE_OPERATIONS = 2e10


class Details(TypedDict, total=False):
    allowed: list[str]
    added: list[str]
    supported: list[str]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    before: TermTest = field(default_factory=TermTest)
    # Slopes that the data support, but that would take too long to fit.
    too_large: Sequence[str] = ()


@dataclass(frozen=True)
class Slope:
    factor: GroupFactor
    effect: str
    columns: Array
    p_value: float
    highest: bool

    def __str__(self) -> str:
        return f"(0 + {self.effect} | {self.factor.name})"


def run(case: Case) -> Finding:
    grouping = case.study.outcome.grouping
    factors = [factor for factor in grouping.random if not factor.stand_in] if grouping else []
    if grouping is None or not factors:
        return Result(status=Status.NOT_RUN, details={})
    # A missing slope inflates the reported test even where robust errors already doubt the term.
    if case.adjusted is None or not case.stands:
        return case.not_standing()
    model = case.adjusted.model
    allowed = [s for factor in factors for s in _allowed_slopes(case, model.fit, factor)]
    if not allowed:
        return Result(status=Status.PASSED, details={"allowed": [], "added": []})

    def refit_with(slopes: list[Slope]) -> TermFit | None:
        if not slopes:
            return model
        extended = Grouping(_with_slopes(grouping, slopes), grouping.active)
        return model.refit(replace(model.fit.outcome, grouping=extended))

    added, left_out = _worth_fitting(grouping, allowed)
    refit = refit_with(added)
    supported = [slope for slope in added if slope.p_value < case.alpha]
    names = list(map(str, supported))
    details = Details(
        allowed=list(map(str, allowed)),
        added=list(map(str, added)),
        supported=names,
        test=case.test(refit),
    )
    if added and case.lost_in(refit):
        fewer = refit if len(supported) == len(added) else refit_with(supported)
        if not supported or not case.lost_in(fewer):
            return Result(status=Status.FLAGGED, details=details)
        details.update(
            {"added": names, "test": case.test(fewer), "formula": case.formula_with(names)}
        )
        return Result(
            status=Status.FLAGGED,
            details=details,
            overturns=Reason.RANDOM_SLOPE,
            additions=names,
            before=case.measured.adjusted,
        )
    if too_large := [str(slope) for slope in left_out if slope.p_value < case.alpha]:
        return Result(status=Status.NOT_RUN, details=details, unfinished=True, too_large=too_large)
    return Result(status=Status.PASSED, details=details)


def _worth_fitting(grouping: Grouping, allowed: list[Slope]) -> tuple[list[Slope], list[Slope]]:
    """The slopes that the data hint at: those that can be afforded, and the others."""
    levels = {False: thresholds.SLOPE_WORTH_FITTING, True: thresholds.HIGHEST_SLOPE_WORTH_FITTING}
    wanted = [slope for slope in allowed if slope.p_value < levels[slope.highest]]
    budget = max(AFFORDABLE_OPERATIONS, 5 * _operations(grouping.factors))
    added, left_out = list[Slope](), list[Slope]()
    # The slope of all that varies within a group sets the term's error, so it goes in first.
    for slope in sorted(wanted, key=lambda slope: (not slope.highest, slope.p_value)):
        affordable = _operations(_with_slopes(grouping, [*added, slope])) <= budget
        (added if affordable else left_out).append(slope)
    return added, left_out


def _allowed_slopes(case: Case, fit: Fit, factor: GroupFactor) -> list[Slope]:
    study = case.study
    varying = {
        name: atoms
        for name, atoms in case.target.variables.items()
        if not constant_within(factor.codes, study.block_of(atoms).columns).all()
    }
    whole = tuple(atom for atoms in varying.values() for atom in atoms)
    slopes, held = [], factor.values
    for term in [*lower_terms(varying), whole] if varying else []:
        columns = standardize(study.block_of(term).columns, study.counts)
        basis = orthonormalize(np.hstack([np.ones((study.rows, 1)), held, columns]), study.counts)
        new = int(basis.kept[-columns.shape[1] :].sum())
        width = held.shape[1] + new
        if (
            new
            and width <= limits.RANDOM_COLUMNS_PER_GROUP
            and (width * factor.levels < study.observations or not fit.outcome.family.has_scale)
        ):
            columns = np.ascontiguousarray(basis.columns[:, -new:])
            slopes.append(
                Slope(
                    factor,
                    label(term),
                    columns,
                    _score_test(fit, factor.codes, columns),
                    term == whole,
                )
            )
            held = np.hstack([held, columns])
    return slopes


def _score_test(fit: Fit, codes: Array, columns: Array) -> float:
    """Whether the groups' residual slopes spread more than their rows' noise would make them."""
    weights = fit.row_covariance.weights
    means = group_sums(codes, by_row(weights, columns)) / group_sums(codes, weights)[:, None]
    scores = by_row(weights * fit.residuals, columns - means[codes])
    expected = group_sums(codes, fit.outcome.each(scores.T**2).T)
    if not expected.any():
        return 1.0
    freedom = expected.sum() ** 2 / (expected**2).sum()
    return float(chdtrc(freedom, freedom * (group_sums(codes, scores) ** 2).sum() / expected.sum()))


def _with_slopes(grouping: Grouping, slopes: list[Slope]) -> list[GroupFactor]:
    return [
        factor.extended([slope.columns for slope in slopes if slope.factor is factor])
        for factor in grouping.factors
    ]


def _operations(factors: list[GroupFactor]) -> float:
    """The rough cost of one REML step, were the factors crossed."""
    lead, *rest = sorted((factor.levels * factor.width for factor in factors), reverse=True)
    return float(lead + sum(rest)) * sum(rest) ** 2

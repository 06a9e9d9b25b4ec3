"""Missing random slopes: does the term survive letting its effects differ between groups?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from interaudit.auditing.case import Case
from interaudit.engine.fitted import Fit
from interaudit.engine.grouping import GroupFactor
from interaudit.engine.linalg import orthonormalize, standardize
from interaudit.formula.terms import Term, label
from interaudit.formula.values import Factor
from interaudit.model.fixed_effects import LEAST_GROUPS
from interaudit.model.groupings import as_cluster
from interaudit.model.study import Study
from interaudit.procedures.target import lower_terms
from interaudit.results import Reason, Status
from interaudit.support import limits
from interaudit.support.arrays import Array, by_row, crossed, group_sums, nested_in, same_groups
from interaudit.text.checks.slopes import SlopesFinding
from interaudit.verdicts.evidence import Alternative, Edit, Finding

AFFORDABLE_OPERATIONS = 2e10


@dataclass(frozen=True, eq=False)
class Slope:
    factor: GroupFactor
    effect: str
    columns: Array
    p_value: float
    highest: bool
    categorical: bool

    @property
    def apart(self) -> str:
        """With one variance of its own, and no correlations."""
        return f"(1 | {self.factor.name}:{self.effect})" if self.categorical else str(self)

    def __str__(self) -> str:
        return f"(0 + {self.effect} | {self.factor.name})"


def run(case: Case) -> Finding:
    outcome, fit = case.study.outcome, case.fits[0].fit
    factors = (
        [own for own in outcome.grouping.random if not own.stand_in] if outcome.grouping else []
    )
    if outcome.grouping is None or not factors:
        return SlopesFinding(status=Status.NOT_RUN, details={})
    # Clustered errors already allow for the slopes of any group within a cluster.
    clusters = outcome.units.clusters
    open_factors = [f for f in factors if not any(nested_in(f.codes, c.codes) for c in clusters)]
    allowed = [slope for factor in open_factors for slope in _allowed_slopes(case, fit, factor)]
    supported = [slope for slope in allowed if slope.p_value < case.alpha]
    added = _affordable(outcome.grouping.factors, supported)
    too_large = [str(slope) for slope in supported if slope not in added]
    correlated = Edit(slopes=tuple((slope.effect, slope.factor.name) for slope in added))
    edits = [correlated, Edit(tuple(slope.apart for slope in added))]
    if any(_correlations(factor, added) > factor.levels for factor in factors):
        edits.reverse()
    standing_in = _outermost(factors) if too_large else ()
    if standing_in:
        edits, added = [Edit(options={"cluster": standing_in})], []
    unfinished = bool(too_large) and not standing_in
    return SlopesFinding(
        status=Status.NOT_RUN if unfinished else Status.PASSED,
        details={
            "allowed": list(map(str, allowed)),
            "added": list(map(str, added)),
            "supported": list(map(str, supported)),
            "test": case.test,
        },
        alternative=Alternative(Reason.RANDOM_SLOPE, edits) if added or standing_in else None,
        unfinished=unfinished,
        too_large=too_large,
        clustered=not open_factors,
        slopes=correlated.slopes,
        standing_in=standing_in,
    )


def _outermost(factors: Sequence[GroupFactor]) -> tuple[str, ...]:
    """Clusters that hold all groups, and so allow for any slope. There can be two at most."""
    outer: list[GroupFactor] = []
    for factor in sorted(factors, key=lambda factor: factor.levels):
        outer += [factor] * (not any(nested_in(factor.codes, own.codes) for own in outer))
    enough = len(outer) <= 2 and outer[0].levels >= LEAST_GROUPS
    return tuple(as_cluster(own.name) for own in outer) * enough


def _affordable(factors: Sequence[GroupFactor], wanted: Sequence[Slope]) -> list[Slope]:
    budget, added = max(AFFORDABLE_OPERATIONS, 5 * _operations(factors, [])), list[Slope]()
    # The slope of all that varies within a group sets the term's error, so it goes in first.
    for slope in sorted(wanted, key=lambda slope: (not slope.highest, slope.p_value)):
        added += [slope] * (_operations(factors, [*added, slope]) <= budget)
    return [slope for slope in wanted if slope in added]


def _allowed_slopes(case: Case, fit: Fit, factor: GroupFactor) -> list[Slope]:
    study = case.study
    varying = study.varying_within(case.term, factor.codes)
    whole = tuple(atom for atoms in varying.values() for atom in atoms)
    slopes, held = [], factor.values
    for term in [*lower_terms(varying), whole] if varying else []:
        if _is_stratum(study, factor, term):
            continue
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
                    all(isinstance(study.value(atom), Factor) for atom in term),
                )
            )
            held = np.hstack([held, columns])
    return slopes


def _is_stratum(study: Study, factor: GroupFactor, term: Term) -> bool:
    """Whether Error() has the slope already."""
    if not study.strata or not all(isinstance(study.value(atom), Factor) for atom in term):
        return False
    cells = crossed(factor.codes, study.groups_of([term])[0].codes)
    return any(same_groups(cells, own.codes) for own in study.groups_of(study.formula.strata))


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


def _width(factor: GroupFactor, slopes: Sequence[Slope]) -> int:
    return factor.width + sum(own.columns.shape[1] for own in slopes if own.factor is factor)


def _correlations(factor: GroupFactor, slopes: Sequence[Slope]) -> int:
    """With the variances. Fewer groups than this cannot estimate them."""
    return (width := _width(factor, slopes)) * (width + 1) // 2


def _operations(factors: Sequence[GroupFactor], slopes: Sequence[Slope]) -> float:
    """The rough cost of one REML step, were the factors crossed."""
    sizes = [factor.levels * _width(factor, slopes) for factor in factors]
    return float(sum(sizes)) * (sum(sizes) - max(sizes)) ** 2

"""Dependence between rows that a model leaves out: finding it.

With P the map from a response to its weighted residuals, c a term's estimator and e the residuals,
each way of grouping the rows gets two sums of squares over its groups:

    level:  Σ (Σ Py)², which a variance between groups raises;
    term:   Σ (Σ c·e)², which anything that the groups add to the term's variance raises.

Both are set against the same sums for a few responses drawn from the model itself, so they hold
beside any random effects, fixed effects and clusters that it has. Dependence counts only if it is
significant and also widens the term's error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from interaudit.engine.covariance.calibrated import Calibrated
from interaudit.engine.covariance.estimate import f_tail
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import independent_root
from interaudit.engine.units import Clusters
from interaudit.formula.terms import Term
from interaudit.model.fixed_effects import LEAST_GROUPS
from interaudit.model.groupings import model_groups
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.sharing import Sharing
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.target import bent_product
from interaudit.support.arrays import (
    Array,
    by_row,
    constant_within,
    frozen,
    group_sums,
    nested_in,
    row_products,
    same_groups,
)
from interaudit.support.caching import cached_property, while_alive

# The levels that all candidates share. A column of labels is a grouping on its face, and a needless
# random intercept costs little. Repeated predictors and time have only the residuals to show.
GROUPING_LEVEL, UNNAMED_LEVEL = 0.1, 0.01
# Dependence that adds a smaller share to the term's variance leaves false alarms under 7%.
WIDER_VARIANCE = 0.15
# In a large survey, the cells of two ratings always differ a little. People or items differ more.
LEAST_LIKENESS = 0.03
# Neighbors that are this alike, a correlation of about twice as much, count as labels do.
LIKE_NEIGHBORS = 0.1
# A column whose trend leaves less of the residuals was made from them.
LEFT_BY_TREND = 0.05
LEAST_PROBES, MOST_PROBES, PROBE_CELLS = 4, 32, 2_000_000
GROUPS_PER_CURVE, TREND_DEGREE, MOST_LABELS = 8, 4, 50


@dataclass(frozen=True)
class _Excess:
    """A sum of squares over groups, beside each group's mean square under the model."""

    observed: float
    expected: Array
    probes: int

    @classmethod
    def of(cls, codes: Array, scores: Sequence[Array]) -> "_Excess":
        squares = sum(group_sums(codes, part) ** 2 for part in scores)
        assert isinstance(squares, np.ndarray)
        return cls(float(squares[:, 0].sum()), squares[:, 1:].mean(axis=1), squares.shape[1] - 1)

    @property
    def amount(self) -> float:
        return self.observed - float(self.expected.sum())

    @property
    def squared_sizes(self) -> float:
        return float(self.expected @ self.expected) / (1 + 2 / self.probes)

    @property
    def size(self) -> float:
        """The excess, roughly in its own standard errors."""
        return float(self.amount / np.sqrt(self.squared_sizes + 1e-300))

    @property
    def variance(self) -> float:
        """The groups' variance that would give the excess, over the noise variance squared."""
        return self.amount / max(self.squared_sizes, 1e-300)

    def p_value(self, fitted_columns: int = 0) -> float:
        total = float(self.expected.sum())
        if total < 1e-9:
            return 1.0
        groups = min(total**2 / self.squared_sizes, len(self.expected))
        freedom = max(groups - fitted_columns, 1)
        return float(f_tail(np.array(self.observed / total), freedom, freedom * self.probes))


def probe_scores(fitted: Fit) -> Array:
    """(n, 1 + b): Py for the response, and for b responses that the model would give."""
    outcome, rng = fitted.outcome, np.random.default_rng(0)
    rows = len(outcome.values)
    count = int(np.clip(PROBE_CELLS // rows, LEAST_PROBES, MOST_PROBES))
    signs = outcome.units.signs(rows, count, rng)
    if outcome.units.clusters:
        noise = fitted.marginal_residuals
    elif outcome.correlation:
        noise = np.sqrt(fitted.scale / outcome.weights)
        signs[np.argsort(fitted.residuals)] = signs.copy()
        signs = outcome.correlation.color(signs)
    else:  # signs go by the residuals' rank, so that the order of the rows does not matter
        noise = Calibrated().of(fitted).noise * np.sqrt(outcome.each(np.ones(rows)))
        signs[np.argsort(fitted.residuals)] = signs.copy()
    probes = by_row(noise, signs)
    if fitted.point is not None and not outcome.units.clusters:
        covariance = fitted.point.row_covariance
        for factor, root in zip(covariance.grouping.factors, covariance.roots, strict=True):
            effects = root @ rng.standard_normal((factor.levels, factor.width, count))
            for values, own in zip(factor.values.T, effects.swapaxes(0, 1), strict=True):
                probes += by_row(np.sqrt(fitted.scale) * values, own[factor.codes])
    return fitted.project(np.column_stack([fitted.response, probes]))


def correlation_within(fitted: Fit, codes: Array) -> float:
    """That of the residuals of two rows in one group."""
    outcome, counts = fitted.outcome, fitted.outcome.frequencies
    residuals = np.sqrt(outcome.each(fitted.row_covariance.weights)) * fitted.residuals
    squares, sizes = counts @ residuals**2, np.bincount(codes, counts)
    products = (np.bincount(codes, counts * residuals) ** 2).sum() - squares
    return float(np.clip(products / (sizes @ (sizes - 1)) / (squares / counts.sum()), -1, 1))


@dataclass(frozen=True)
class DependenceSearch:
    """For one term in one model. `scores` gives the fit's `probe_scores`."""

    study: Study
    fitted: Fit
    scores: Callable[[], Array]
    term: Term
    smooths: Smooths
    sharings: Sequence[Sharing]

    @property
    def best(self) -> Sharing | None:
        """The model's own units come first, then those that the term compares."""
        strengths = {own: self.strength(own) for own in self.eligible if self.estimator.size}
        units = {groups.name for groups in model_groups(self.study)}

        def merit(sharing: Sharing) -> tuple[bool, bool, float]:
            is_own = sharing.units is not None and sharing.units.name in units
            strength = strengths[sharing] / (2 if sharing.kind == "predictors" else 1)
            return is_own, sharing.kind == "column" and self.is_between(sharing.groups[0]), strength

        return max(filter(strengths.get, strengths), key=merit, default=None)

    @cached_property
    def estimator(self) -> Array:
        """With columns of unit variance."""
        outcome = self.study.outcome
        estimator = self.fitted.estimator(hypothesis_of(self.study, self.term).contrasts)
        errors = Calibrated(even=outcome.mixed and not outcome.units.clusters).of(self.fitted)
        covariance = errors.covariance(estimator)
        return frozen(estimator @ independent_root(covariance, np.diag(covariance))[0])

    @cached_property
    def eligible(self) -> list[Sharing]:
        return list(filter(self._is_eligible, self.sharings))

    @property
    def candidates(self) -> int:
        return len(self.eligible)

    @cached_property
    def _weights(self) -> Array:
        return self.fitted.row_covariance.weights

    @cached_property
    def _levers(self) -> Array:
        return self.fitted.row_covariance.levers(self.estimator)

    @cached_property
    def _noise_variance(self) -> float:
        fitted = self.fitted
        if fitted.outcome.family.has_scale or fitted.outcome.mixed:
            return fitted.scale
        return float(self._weights @ fitted.residuals**2) / fitted.outcome.observations

    def is_between(self, groups: Clusters) -> bool:
        return bool(constant_within(groups.codes, self._term_columns).all())

    @cached_property
    def _term_columns(self) -> Array:
        return self.study.block_of(self.term).columns

    def strength(self, sharing: Sharing) -> float:
        """How many standard errors the groups' variance is from zero; 0 if it does not count."""
        if not self._judged(sharing, self.scores(), 0):
            return 0.0
        # Curves, a bent interaction and the effect of a measure also make rows alike.
        columns = self._innocent_columns(sharing)
        between = int(constant_within(sharing.groups[0].codes, columns).sum())
        scores, left = self._scores_beside(columns)
        made = sharing.trend is not None and left < LEFT_BY_TREND
        return 0.0 if made else self._judged(sharing, scores, between)

    def _is_eligible(self, sharing: Sharing) -> bool:
        study, groups = self.study, sharing.groups[0]
        clusters, random = study.outcome.units.clusters, study.random_groups
        if any(nested_in(sharing.groups[-1].codes, own.codes) for own in clusters):
            return False
        if sum(not nested_in(own.codes, groups.codes) for own in clusters) > 1:
            return False
        if groups.made_up:
            present = [*study.formula.groups, *(a for term in study.spec.clusters for a in term)]
            functions = ("stretch",) if sharing.kind == "time" else ("tile", "ranges")
            if any(atom.is_call(*functions) for atom in present):
                return False
            # A slope of time is the slopes check's matter.
            own = {str(study.variables.by_name[v].node) for v in study.variables.of_term(self.term)}
            grows = sharing.within and any(sharing.within.name == own.name for own in random)
            return sharing.declared or not (grows and sharing.columns[0] in own)
        if any(same_groups(groups.codes, own.codes) for own in random):
            return False
        effects = study.groups_of(study.unit_effects) if clusters else []
        if any(nested_in(own.codes, groups.codes) for own in effects):  # the moderation check's
            return False
        return self.is_between(groups) or (not sharing.measure and groups.count >= LEAST_GROUPS)

    def _judged(self, sharing: Sharing, scores: Array, fitted_columns: int) -> float:
        # The model's own scores are the same for all terms.
        levels = while_alive(
            [scores, sharing],
            lambda: [_Excess.of(own.codes, [scores]) for own in sharing.groups],
            "levels",
        )
        alike = self._are_alike(sharing, levels, fitted_columns)
        # A column of labels can also mark groups that differ in their slopes alone.
        if not alike and (sharing.kind != "column" or sharing.within):
            return 0.0
        needed = GROUPING_LEVEL if alike else UNNAMED_LEVEL / self.candidates
        pulls = [by_row(column, scores) for column in self._levers.T]
        for groups, level in zip(sharing.groups, levels, strict=True):
            widening = self._widening_by_intercepts(groups, level) if alike else 0.0
            term = _Excess.of(groups.codes, pulls)
            if term.p_value() * len(levels) < needed:
                widening = max(widening, term.amount)
            if widening / len(pulls) > WIDER_VARIANCE:
                return max(levels[0].size * alike, term.size, 1e-3)
        return 0.0

    def _are_alike(self, sharing: Sharing, levels: Sequence[_Excess], fitted_columns: int) -> bool:
        """Whether the groups' levels differ, by as much as their kind must show."""
        typical = float(np.mean(self.study.outcome.each(self._weights)))
        likeness = levels[0].variance * self._noise_variance * typical
        if sharing.groups[0].made_up:
            plain = likeness > LIKE_NEIGHBORS
            # Numbers that are sorted by condition make long stretches alike too, but not neighbors.
            if not sharing.declared and levels[0].p_value() > GROUPING_LEVEL:
                return False
        else:
            plain = sharing.kind == "column"
            if likeness < LEAST_LIKENESS and (sharing.within or not plain):
                return False
        needed = (GROUPING_LEVEL if plain else UNNAMED_LEVEL) / self.candidates
        between = fitted_columns + self._between_columns(sharing.groups[0])
        p_value = min(level.p_value(between) for level in levels) * len(levels)
        return p_value < (GROUPING_LEVEL if sharing.declared else needed)

    def _widening_by_intercepts(self, groups: Clusters, level: _Excess) -> float:
        shared = (group_sums(groups.codes, self.estimator) ** 2).sum()
        alone = self.study.outcome.each((self.estimator**2).sum(axis=1)).sum()
        return float(level.variance * self._noise_variance**2 * (shared - alone))

    def _between_columns(self, groups: Clusters) -> int:
        fixed = self.study.fixed.columns
        few = groups.count < 20 * fixed.shape[1]
        return int(constant_within(groups.codes, fixed).sum()) if few else 0

    def _innocent_columns(self, sharing: Sharing) -> Array:
        study, groups = self.study, sharing.groups[0]
        count = max(groups.count // GROUPS_PER_CURVE, 1)
        if groups.made_up:  # few independent values lie behind a slow series
            count = max(sharing.groups[:3][-1].count // GROUPS_PER_CURVE, 1)
        parts = [curve.columns[:, :count] for curve in self.smooths.curves.values()]
        parts.append(bent_product(study, self.smooths, self.term, 1, groups.count / 4))
        if sharing.kind == "predictors":
            blocks = [study.block_of(study.variables.by_name[n].atoms[:1]) for n in sharing.columns]
            pairs = [a.standardized().times(b.standardized()) for a, b in combinations(blocks, 2)]
            parts += [own.columns for own in pairs] * (
                sum(own.width for own in pairs) <= groups.count / 4
            )
        if sharing.labels is not None and sharing.labels.max() < min(groups.count / 4, MOST_LABELS):
            parts.append(1.0 * (sharing.labels[:, None] == np.arange(sharing.labels.max() + 1)))
        if sharing.trend is not None and not self.is_between(groups):
            ranks = 2 * sharing.trend / sharing.trend.max() - 1
            degree = int(np.clip(sharing.trend.max() // 3, 1, TREND_DEGREE))
            trend = np.polynomial.legendre.legvander(ranks, degree)[:, 1:]
            scores = ndtri((sharing.trend + 1.5) / (sharing.trend.max() + 2))[:, None]
            parts += [
                trend,
                scores,
                row_products(trend[:, :2], self._levers),
            ]
        return np.hstack([np.ones((study.rows, 1)), *parts])

    def _scores_beside(self, columns: Array) -> tuple[Array, float]:
        """And the share of the residuals that those columns leave."""
        scores, (left, mixing) = self.scores(), self.fitted.beyond(columns)
        rest = scores - left @ (mixing.T @ (columns.T @ scores))
        kept = (1 / self._weights) @ rest**2 / ((1 / self._weights) @ scores**2)
        rest[:, 1:] *= np.sqrt(kept[0] / kept[1:].mean())  # the probes' noise held those columns
        return rest, float(kept[0])

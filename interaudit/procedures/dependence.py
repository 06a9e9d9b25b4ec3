"""Dependence between rows that a model leaves out: finding it.

With P the map from a response to its weighted residuals, c a term's estimator and e the residuals,
each way of grouping the rows gets two sums of squares over its groups:

    level:  Σ (Σ Py)², which a variance between groups raises;
    term:   Σ (Σ c·e)², which anything that the groups add to the term's variance raises.

Both are set against the same sums for a few responses drawn from the model itself, so they hold
beside any random effects, fixed effects and clusters that it has. Dependence counts only if it is
significant and also widens the term's error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
from scipy.special import ndtri

from interaudit.engine.covariance.estimate import f_tail
from interaudit.engine.covariance.even import EvenErrors
from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.linalg import independent_root, standardize
from interaudit.engine.units import Clusters
from interaudit.formula.terms import Term
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.sharing import Sharing, model_groups
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.allowance import AllowingModel, extended, is_absorbed
from interaudit.support.arrays import (
    Array,
    by_row,
    constant_within,
    group_sums,
    nested_in,
    row_products,
    same_groups,
)
from interaudit.support.caching import Once, cached_property
from interaudit.verdicts import thresholds

MOST_SOURCES = 3
GROUPS_PER_CURVE, TREND_DEGREE = 8, 4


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


@dataclass(frozen=True)
class _Search:
    """For one term in one model. `estimator` has columns of unit variance."""

    model: AllowingModel
    term: Term
    smooths: Smooths
    estimator: Array
    sharings: Sequence[Sharing]

    @cached_property
    def eligible(self) -> list[Sharing]:
        return list(filter(self._is_eligible, self.sharings))

    @property
    def candidates(self) -> int:
        return len(self.eligible)

    @cached_property
    def _weights(self) -> Array:
        return self.model.working.row_covariance.weights

    @cached_property
    def _noise_variance(self) -> float:
        fitted = self.model.working
        if fitted.outcome.family.has_scale or fitted.outcome.mixed:
            return fitted.scale
        return float(self._weights @ fitted.residuals**2) / fitted.outcome.observations

    def is_between(self, groups: Clusters) -> bool:
        return bool(constant_within(groups.codes, self._term_columns).all())

    @cached_property
    def _term_columns(self) -> Array:
        return self.model.study.block_of(self.term).columns

    def strength(self, sharing: Sharing) -> float:
        """How many standard errors the groups' variance is from zero; 0 if it does not count."""
        if not self._judged(sharing, self.model.scores, 0):
            return 0.0
        # Curves, a bent interaction and the effect of a measure also make rows alike.
        columns = self._innocent_columns(sharing)
        between = int(constant_within(sharing.groups[0].codes, columns).sum())
        return self._judged(sharing, self._scores_beside(columns), between)

    def _is_eligible(self, sharing: Sharing) -> bool:
        study, groups = self.model.study, sharing.groups[0]
        outcome, within = study.outcome, sharing.within
        clusters, random = outcome.units.clusters, [f.codes for f in study.random_groups]
        if any(nested_in(sharing.groups[-1].codes, own.codes) for own in clusters):
            return False
        if sum(not nested_in(own.codes, groups.codes) for own in clusters) > 1:
            return False
        if sharing.kind == "time":  # a slope of time is the slopes check's matter
            sources = {
                str(study.variables.by_name[v].node) for v in study.variables.of_term(self.term)
            }
            grows = within is not None and any(within.codes is codes for codes in random)
            timed = any(source.sharing.kind == "time" for source in self.model.sources)
            return not timed and (sharing.declared or not (grows and sharing.columns[0] in sources))
        if any(same_groups(groups.codes, codes) for codes in random):
            return False
        if clusters and is_absorbed(study, groups):  # that is the moderation check's
            return False
        if self.is_between(groups):
            return True
        if sharing.measure or any(source.robust for source in self.model.sources):
            return False
        return groups.count >= thresholds.LEAST_GROUPS and not _cut_from(groups, outcome.values)

    def _judged(self, sharing: Sharing, scores: Array, fitted_columns: int) -> float:
        levels = [_Excess.of(groups.codes, [scores]) for groups in sharing.groups]
        alike = self._are_alike(sharing, levels, fitted_columns)
        # A column of labels can also mark groups that differ in their slopes alone.
        if not alike and (sharing.kind != "column" or sharing.within):
            return 0.0
        needed = thresholds.GROUPING_LEVEL if alike else thresholds.UNNAMED_LEVEL / self.candidates
        residuals = by_row(1 / self._weights, scores)
        pulls = [by_row(column, residuals) for column in self.estimator.T]
        for groups, level in zip(sharing.groups, levels, strict=True):
            widening = self._widening_by_intercepts(groups, level) if alike else 0.0
            term = _Excess.of(groups.codes, pulls)
            if term.p_value() * len(levels) < needed:
                widening = max(widening, term.amount)
            if widening / len(pulls) > thresholds.WIDER_VARIANCE:
                return max(levels[0].size * alike, term.size, 1e-3)
        return 0.0

    def _are_alike(self, sharing: Sharing, levels: Sequence[_Excess], fitted_columns: int) -> bool:
        """Whether the groups' levels differ, by as much as their kind must show."""
        typical = float(np.mean(self.model.study.outcome.each(self._weights)))
        likeness = levels[0].variance * self._noise_variance * typical
        if sharing.kind == "time":
            plain = likeness > thresholds.LIKE_NEIGHBORS
            # Numbers that are sorted by condition make long stretches alike too, but not neighbors.
            if not sharing.declared and levels[0].p_value() > thresholds.GROUPING_LEVEL:
                return False
        else:
            plain = sharing.kind == "column"
            if likeness < thresholds.LEAST_LIKENESS and (sharing.within or not plain):
                return False
        needed = (
            thresholds.GROUPING_LEVEL if plain else thresholds.UNNAMED_LEVEL
        ) / self.candidates
        between = fitted_columns + self._between_columns(sharing.groups[0])
        p_value = min(level.p_value(between) for level in levels) * len(levels)
        return p_value < (thresholds.GROUPING_LEVEL if sharing.declared else needed)

    def _widening_by_intercepts(self, groups: Clusters, level: _Excess) -> float:
        shared = (group_sums(groups.codes, self.estimator) ** 2).sum()
        alone = self.model.study.outcome.each((self.estimator**2).sum(axis=1)).sum()
        return float(level.variance * self._noise_variance**2 * (shared - alone))

    def _between_columns(self, groups: Clusters) -> int:
        fixed = self.model.study.fixed.columns
        few = groups.count < 20 * fixed.shape[1]
        return int(constant_within(groups.codes, fixed).sum()) if few else 0

    def _innocent_columns(self, sharing: Sharing) -> Array:
        study, groups = self.model.study, sharing.groups[0]
        count = max(groups.count // GROUPS_PER_CURVE, 1)
        if sharing.kind == "time":  # few independent values lie behind a slow series
            count = max(sharing.groups[:3][-1].count // GROUPS_PER_CURVE, 1)
        parts = [curve.columns[:, :count] for curve in self.smooths.curves.values()]
        margins = [
            np.hstack([study.lines[name].columns, self.smooths.curve(name).columns[:, :1]])
            if name in study.lines
            else study.block_of(atoms).columns
            for name, atoms in study.variables.of_term(self.term).items()
        ]
        if np.prod([margin.shape[1] for margin in margins]) <= groups.count / 4:
            parts.append(reduce(row_products, [standardize(margin) for margin in margins]))
        if sharing.trend is not None and not self.is_between(groups):
            ranks = 2 * sharing.trend / sharing.trend.max() - 1
            degree = int(np.clip(sharing.trend.max() // 3, 1, TREND_DEGREE))
            trend = np.polynomial.legendre.legvander(ranks, degree)[:, 1:]
            scores = ndtri((sharing.trend + 1.5) / (sharing.trend.max() + 2))[:, None]
            parts += [
                trend,
                scores,
                row_products(trend[:, :2], by_row(1 / self._weights, self.estimator)),
            ]
        return np.hstack([np.ones((study.rows, 1)), *parts])

    def _scores_beside(self, columns: Array) -> Array:
        scores, (left, mixing) = self.model.scores, self.model.working.beyond(columns)
        rest = scores - left @ (mixing.T @ (columns.T @ scores))
        kept = (1 / self._weights) @ rest**2 / ((1 / self._weights) @ scores**2)
        rest[:, 1:] *= np.sqrt(kept[0] / kept[1:].mean())  # the probes' noise held those columns
        return np.asarray(rest)


def find_dependence(
    model: AllowingModel,
    term: Term,
    sharings: Sequence[Sharing],
    smooths: Smooths,
    known: Once,
) -> AllowingModel:
    """Add the strongest source until none is left. Terms share the models that are `known`."""
    contrasts = hypothesis_of(model.study, term).contrasts
    left = list(sharings)
    while left and len(model.sources) < MOST_SOURCES:
        estimator = model.working.estimator(contrasts)
        robust = model.study.outcome.units.clusters or not model.study.outcome.mixed
        covariance = (Jackknife if robust else EvenErrors)(model.working).covariance(estimator)
        whitener = independent_root(covariance, np.diag(covariance))[0]
        if not whitener.size:
            break
        search = _Search(model, term, smooths, estimator @ whitener, left)
        strengths = [search.strength(sharing) for sharing in search.eligible]
        if not any(strengths):
            break
        best = search.eligible[_best(model.study, search.eligible, strengths)]
        left = [sharing for sharing in left if sharing is not best]
        between = search.is_between(best.groups[0])
        key = (*model.key, (best.key, between))
        model = known(key, partial(_keyed, model, best, between, key))
    return model


def _keyed(
    model: AllowingModel, sharing: Sharing, between: bool, key: tuple[object, ...]
) -> AllowingModel:
    return replace(extended(model, sharing, between), key=key)


def _best(study: Study, sharings: Sequence[Sharing], strengths: Sequence[float]) -> int:
    """The model's own units come first, and a named column before the predictors that it shares."""
    units = {groups.name for groups in model_groups(study)}

    def merit(index: int) -> tuple[bool, float]:
        sharing, strength = sharings[index], strengths[index]
        is_own = strength > 0 and sharing.units is not None and sharing.units.name in units
        return is_own, strength / (2 if sharing.kind == "predictors" else 1)

    return max(range(len(sharings)), key=merit)


def _cut_from(groups: Clusters, response: Array) -> bool:
    """Whether the groups are ranges of the response, such as grades."""
    low, high = np.full(groups.count, np.inf), np.full(groups.count, -np.inf)
    np.minimum.at(low, groups.codes, response)
    np.maximum.at(high, groups.codes, response)
    order = np.lexsort((high, low))
    return bool((low[order][1:] >= high[order][:-1]).all())

"""Dependence between rows that a model leaves out: finding it, and allowing for it.

With P the map from a response to its weighted residuals, c a term's estimator and e the residuals,
each way of grouping the rows gets two sums of squares over its groups:

    level:  Σ (Σ Py)², which a variance between groups raises;
    term:   Σ (Σ c·e)², which anything that the groups add to the term's variance raises.

Both are set against the same sums for a few responses drawn from the model itself, so they hold
beside any random effects, fixed effects and clusters that it has. Dependence counts only if it is
significant and also widens the term's error.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.special import ndtri

from interaudit.engine.covariance.estimate import f_tail
from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.fit import Fit, fit
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.linalg import independent_root, standardize
from interaudit.engine.outcome import Outcome
from interaudit.engine.units import Clusters, Units
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term
from interaudit.model.sharing import Sharing, model_groups
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.support.arrays import (
    Array,
    by_row,
    constant_within,
    group_sums,
    nested_in,
    row_products,
)
from interaudit.verdicts import thresholds

MOST_SOURCES = 3
LEAST_PROBES, MOST_PROBES, PROBE_CELLS = 4, 32, 2_000_000
GROUPS_PER_CURVE, TREND_DEGREE = 8, 4
# Where errors are clustered along one series, it is cut into at least this many stretches.
LEAST_STRETCHES = 12
# More crossed effects than this make every refit slow, so clusters stand in.
AFFORDABLE_CROSSED = 1_500


@dataclass(frozen=True)
class Source:
    """Dependence that was found, and whether clusters or random intercepts allow for it."""

    sharing: Sharing
    clustered: bool
    # Whether the errors are clustered, be it beside random intercepts.
    robust: bool
    # That of neighbors in time, or of two rows of a group.
    correlation: float


@dataclass(frozen=True)
class Model:
    """The user's model with the `sources` found so far. `working` is its fit."""

    study: Study
    working: Fit
    sources: tuple[Source, ...] = ()
    key: tuple[object, ...] = ()

    @cached_property
    def scores(self) -> Array:
        """(n, 1 + b): Py for the response, and for b responses that the model would give."""
        fitted, outcome = self.working, self.working.outcome
        rows, rng = len(outcome.values), np.random.default_rng(0)
        count = int(np.clip(PROBE_CELLS // rows, LEAST_PROBES, MOST_PROBES))
        signs = outcome.units.signs(rows, count, rng)
        if outcome.units.clusters:
            noise = fitted.marginal_residuals
        else:  # signs go by the residuals' rank, so that the order of the rows does not matter
            noise = Jackknife(fitted).noise * np.sqrt(outcome.each(np.ones(rows)))
            signs[np.argsort(fitted.residuals)] = signs.copy()
        probes = by_row(noise, signs)
        if fitted.point is not None and not outcome.units.clusters:
            covariance = fitted.point.row_covariance
            for factor, root in zip(covariance.grouping.factors, covariance.roots, strict=True):
                effects = root @ rng.standard_normal((factor.levels, factor.width, count))
                for values, own in zip(factor.values.T, effects.swapaxes(0, 1), strict=True):
                    probes += by_row(np.sqrt(fitted.scale) * values, own[factor.codes])
        return fitted.project(np.column_stack([fitted.response, probes]))

    def allowing(self, source: Source) -> "Model":
        outcome = _allowing(self.study, source)
        working = fit(outcome, [self.study.fixed], start=self.working)
        return Model(replace(self.study, outcome=outcome), working, (*self.sources, source))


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

    model: Model
    term: Term
    smooths: Smooths
    estimator: Array
    candidates: int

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
        if not self._is_eligible(sharing) or not self._judged(sharing, self.model.scores, 0):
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
        if any(nested_in(groups.codes, c) and nested_in(c, groups.codes) for c in random):
            return False
        if clusters and _is_absorbed(study, groups):  # that is the moderation check's
            return False
        if self.is_between(groups):
            return True
        if sharing.measure or any(source.robust for source in self.model.sources):
            return False
        return groups.count >= thresholds.LEAST_GROUPS and not _cut_from(groups, outcome.values)

    def _judged(self, sharing: Sharing, scores: Array, fitted_columns: int) -> float:
        residuals, unit = by_row(1 / self._weights, scores), self._noise_variance
        pulls = [by_row(column, residuals) for column in self.estimator.T]
        levels = [_Excess.of(groups.codes, [scores]) for groups in sharing.groups]
        first = levels[0]
        typical = unit * float(np.mean(self.model.study.outcome.each(self._weights)))
        likeness = first.amount * typical / max(first.squared_sizes, 1e-300)
        plain = sharing.kind == "column" or (
            sharing.kind == "time" and likeness > thresholds.LIKE_NEIGHBORS
        )
        level = (thresholds.GROUPING_LEVEL if plain else thresholds.UNNAMED_LEVEL) / self.candidates
        level = thresholds.GROUPING_LEVEL if sharing.declared else level
        between = fitted_columns + self._between_columns(sharing.groups[0])
        found = min(own.p_value(between) for own in levels) * len(levels) < level
        slight = likeness < thresholds.LEAST_LIKENESS
        is_label = sharing.kind == "column" and sharing.within is None
        if sharing.kind == "predictors" or (sharing.kind == "column" and sharing.within):
            found = found and not slight
        if not (found or is_label):
            return 0.0
        for groups, own in zip(sharing.groups, levels, strict=True):
            variance = own.amount * unit**2 / max(own.squared_sizes, 1e-300)
            shared = (group_sums(groups.codes, self.estimator) ** 2).sum()
            alone = self.model.study.outcome.each((self.estimator**2).sum(axis=1)).sum()
            widening = variance * (shared - alone) if found else 0.0
            term = _Excess.of(groups.codes, pulls)
            needed = (
                thresholds.GROUPING_LEVEL if found else thresholds.UNNAMED_LEVEL / self.candidates
            )
            if term.p_value() * len(levels) < needed:
                widening = max(widening, term.amount)
            if widening / len(pulls) > thresholds.WIDER_VARIANCE:
                sizes = (
                    excess.amount / np.sqrt(excess.squared_sizes + 1e-300)
                    for excess in (first, term)
                )
                return max(*sizes, 1e-3) if found else term.amount / np.sqrt(term.squared_sizes)
        return 0.0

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
    model: Model,
    term: Term,
    sharings: Sequence[Sharing],
    smooths: Smooths,
    known: dict[tuple[object, ...], Model],
) -> Model:
    """Add the strongest source until none is left. Terms share the models that are `known`."""
    contrasts = model.study.contrasts(term)[0]
    left = list(sharings)
    while left and len(model.sources) < MOST_SOURCES:
        estimator, rows = model.working.estimator(contrasts), model.working.row_covariance
        errors = Jackknife(model.working)
        robust = model.study.outcome.units.clusters or not model.study.outcome.mixed
        covariance = (
            errors.covariance(estimator)
            if robust
            else model.working.scale * rows.covariance(estimator)
        )
        whitener = independent_root(covariance, np.diag(covariance))[0]
        if not whitener.size:
            break
        search = _Search(model, term, smooths, estimator @ whitener, len(sharings))
        strengths = [search.strength(sharing) for sharing in left]
        if not any(strengths):
            break
        best = left.pop(_best(model.study, left, strengths))
        between = search.is_between(best.groups[0])
        key = (*model.key, (best.key, between))
        if key not in known:
            known[key] = replace(_extended(model, best, between), key=key)
        model = known[key]
    return model


def _best(study: Study, sharings: Sequence[Sharing], strengths: Sequence[float]) -> int:
    """The model's own units come first, and a named column before the predictors that it shares."""
    units = {groups.name for groups in model_groups(study)}

    def merit(index: int) -> tuple[bool, float]:
        sharing, strength = sharings[index], strengths[index]
        holder = sharing.within if sharing.kind == "time" else sharing.groups[0]
        is_own = strength > 0 and holder is not None and holder.name in units
        return is_own, strength / (2 if sharing.kind == "predictors" else 1)

    return max(range(len(sharings)), key=merit)


def _extended(model: Model, sharing: Sharing, between: bool) -> Model:
    """Random intercepts use the data better. Clusters cover what they miss, or replace them."""
    study, correlation = model.study, _correlation(model.working, sharing)
    if _takes_random_effects(study, sharing):
        # Stretches only approximate a serial process, and intercepts leave out the groups' slopes.
        clusters = _clusters(sharing)
        robust = (sharing.kind == "time" or not between) and all(
            nested_in(own.codes, clusters.codes) for own in study.random_groups
        )
        with suppress(FitError, InputError):
            return model.allowing(Source(sharing, False, robust, correlation))
    return model.allowing(Source(sharing, True, True, correlation))


def _takes_random_effects(study: Study, sharing: Sharing) -> bool:
    outcome, groups = study.outcome, sharing.groups[0]
    if outcome.units.clusters or study.spec.options.weight_type == "sampling":
        return False
    if not outcome.family.is_likelihood or (study.absorbed and not outcome.family.linear):
        return False
    repeated = constant_within(groups.codes, outcome.values[:, None]).all()
    return not (repeated or _is_absorbed(study, groups))


def _is_absorbed(study: Study, groups: Clusters) -> bool:
    return any(nested_in(own.codes, groups.codes) for own in study.groups_of(study.unit_effects))


def _allowing(study: Study, source: Source) -> Outcome:
    outcome, sharing = study.outcome, source.sharing
    if source.robust:
        new = _clusters(sharing)
        kept = [own for own in outcome.units.clusters if not nested_in(own.codes, new.codes)]
        outcome = replace(outcome, units=Units((*kept[:1], new)))
    if source.clustered:
        return outcome
    ones, timed, series = np.ones((study.rows, 1)), sharing.kind == "time", sharing.within
    added = [
        replace(
            GroupFactor.of_blocks(own.name, own.codes, [ones]),
            stand_in=timed or source.robust or series is not None,
        )
        for own in sharing.groups
    ]
    known = [own.name for own in model_groups(study)]
    if timed and series and series.count >= thresholds.LEAST_UNITS and series.name not in known:
        added.append(
            replace(
                GroupFactor.of_blocks(series.name, series.codes, [ones]), stand_in=source.robust
            )
        )
    before = outcome.grouping
    grouping = Grouping([*before.factors, *added], before.active) if before else Grouping(added)
    if grouping.rest_size > max(AFFORDABLE_CROSSED, 2 * before.rest_size if before else 0):
        raise InputError("Too many crossed effects.")
    return replace(outcome, grouping=grouping)


def _clusters(sharing: Sharing) -> Clusters:
    """For time, the longest stretches that are many: whole series if they can be."""
    if sharing.kind != "time":
        return sharing.groups[0]
    longest_first = filter(None, [sharing.within, *reversed(sharing.groups)])
    return next((own for own in longest_first if own.count >= LEAST_STRETCHES), sharing.groups[0])


def _cut_from(groups: Clusters, response: Array) -> bool:
    """Whether the groups are ranges of the response, such as grades."""
    low, high = np.full(groups.count, np.inf), np.full(groups.count, -np.inf)
    np.minimum.at(low, groups.codes, response)
    np.maximum.at(high, groups.codes, response)
    order = np.lexsort((high, low))
    return bool((low[order][1:] >= high[order][:-1]).all())


def _correlation(fitted: Fit, sharing: Sharing) -> float:
    """That of the residuals of two rows in one of the finest groups."""
    outcome, codes = fitted.outcome, sharing.groups[0].codes
    counts = np.ones(len(codes)) if outcome.counts is None else outcome.counts
    residuals = np.sqrt(outcome.each(fitted.row_covariance.weights)) * fitted.residuals
    squares, sizes = counts @ residuals**2, np.bincount(codes, counts)
    products = (np.bincount(codes, counts * residuals) ** 2).sum() - squares
    return float(np.clip(products / (sizes @ (sizes - 1)) / (squares / counts.sum()), -1, 1))

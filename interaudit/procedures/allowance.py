"""A model that allows for dependence between its rows, by random intercepts or by clusters."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.outcome import Outcome
from interaudit.engine.units import Clusters, Units
from interaudit.errors import FitError, InputError
from interaudit.model.sharing import Sharing, model_groups
from interaudit.model.study import Study
from interaudit.support.arrays import (
    Array,
    by_row,
    constant_within,
    nested_in,
)
from interaudit.support.caching import cached_property
from interaudit.verdicts import thresholds

LEAST_PROBES, MOST_PROBES, PROBE_CELLS = 4, 32, 2_000_000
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
class AllowingModel:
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

    def allowing(self, source: Source) -> "AllowingModel":
        outcome = _allowing(self.study, source)
        working = fit(outcome, [self.study.fixed], start=self.working)
        return AllowingModel(replace(self.study, outcome=outcome), working, (*self.sources, source))


def extended(model: AllowingModel, sharing: Sharing, between: bool) -> AllowingModel:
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
    return not (repeated or is_absorbed(study, groups))


def is_absorbed(study: Study, groups: Clusters) -> bool:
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
    if grouping.linked_size > max(AFFORDABLE_CROSSED, 2 * before.linked_size if before else 0):
        raise InputError("Too many crossed effects.")
    return replace(outcome, grouping=grouping)


def _clusters(sharing: Sharing) -> Clusters:
    """For time, the longest stretches that are many: whole series if they can be."""
    if sharing.kind != "time":
        return sharing.groups[0]
    longest_first = filter(None, [sharing.within, *reversed(sharing.groups)])
    return next((own for own in longest_first if own.count >= LEAST_STRETCHES), sharing.groups[0])


def _correlation(fitted: Fit, sharing: Sharing) -> float:
    """That of the residuals of two rows in one of the finest groups."""
    outcome, codes = fitted.outcome, sharing.groups[0].codes
    counts = outcome.frequencies
    residuals = np.sqrt(outcome.each(fitted.row_covariance.weights)) * fitted.residuals
    squares, sizes = counts @ residuals**2, np.bincount(codes, counts)
    products = (np.bincount(codes, counts * residuals) ** 2).sum() - squares
    return float(np.clip(products / (sizes @ (sizes - 1)) / (squares / counts.sum()), -1, 1))

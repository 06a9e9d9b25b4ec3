"""A term's effects on the response's own scale, as records."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.estimates import interval
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.pooling import pool, pool_jointly
from interaudit.engine.families.likelihood import Support
from interaudit.model.places import levels_of
from interaudit.procedures.effects import EffectGrid, differences
from interaudit.procedures.response_scale import AverageEffects, Predicting, average_effects
from interaudit.results import AverageEffect, Effects, Interval, Pair, ResponseScale
from interaudit.support.arrays import Array

SCALES = {
    Support.SHARES: "probability",
    Support.COUNTS: "expected count",
    Support.ORDERED: "mean category",
}


def on_response_scale(case: Case, deciding: Case, grid: EffectGrid) -> ResponseScale | None:
    """None where the link is no other scale, and for hazards, which have no baseline here."""
    study, family, variables = case.study, case.study.outcome.family, case.target.variables
    if family.link == "identity" or family.support is Support.EVENTS:
        return None
    levels = levels_of(study, grid.focal, variables[grid.focal])
    found = [
        [average_effects(make(own), grid.focal, levels, grid.by, grid.cells) for own in each.each]
        for make, each in ((_reported, case), (_adjusted, deciding))
    ]
    compared = differences(levels)[2] if levels else [None]
    shape = len(grid.further), len(grid.places), len(compared)
    units = np.eye(math.prod(shape)).reshape(*shape, -1)

    def both(mixing: Array) -> list[Interval]:
        return [interval(pool(_each(own, mixing[None])), case.alpha) for own in found]

    at, changes = [], []
    for (row, within), (column, contrast) in product(enumerate(grid.within), enumerate(compared)):
        own = units[row, :, column]
        for place, unit in zip(grid.places, own, strict=True):
            at.append(AverageEffect(place.value, contrast, within, *both(unit)))
        if len(own) > 1:
            last = grid.places[-1].value
            changes.append(AverageEffect(last, contrast, within, *both(own[-1] - own[0])))
    if not changes:
        return ResponseScale(SCALES.get(family.support, "mean"), tuple(at))
    # Each level of a moderator is set against its first, and a number's last value.
    others = units[:, 1:] if levels_of(study, grid.by[0], variables[grid.by[0]]) else units[:, -1:]
    tested = (others - units[:, :1]).reshape(-1, units.shape[-1])
    p_value = changes[0].adjusted.p_value
    return ResponseScale(
        SCALES.get(family.support, "mean"),
        tuple(at),
        Pair(changes[0].reported, changes[0].adjusted),
        tuple(changes),
        pool_jointly(_each(found[1], tested)).p_value if len(tested) > 1 else p_value,
        deciding.study.outcome.mixed,
    )


def beside_verdict(effects: Effects | None, claimed: bool, alpha: float) -> Effects | None:
    """Marks where the scales disagree. A term of more variables is no second difference."""
    if not (effects and (response := effects.response) and response.difference):
        return effects
    differs, (first, *_, last) = (response.p_value or 0) < alpha, effects.at
    both = response.difference.adjusted.estimate * (
        last.adjusted.estimate - first.adjusted.estimate
    )
    turned = differs and effects.is_one_change and both < 0
    disagrees = not first.within and (differs != claimed or turned)
    return replace(effects, response=replace(response, disagrees=disagrees))


def _each(imputations: Sequence[AverageEffects], mixing: Array) -> list[Estimate]:
    return [own.estimate(mixing.T) for own in imputations]


def _reported(case: Case) -> Predicting:
    study, reported = case.given.study, case.given.reported
    fit, laplace = reported.working, reported.maximum and reported.maximum.laplace
    # Beside dummies or thresholds, a user's fit has no intercept of ours.
    if study.absorbed or fit.outcome.family.support is Support.ORDERED:
        reported = replace(reported, own=None)

    def errors(contrasts: Array, direct: Array | None) -> Estimate:
        found = reported.estimate(contrasts)
        further = 0 if direct is None else fit.scale * fit.row_covariance.covariance(direct)
        return replace(found, covariance=found.covariance + further)

    coefficients = reported.own.values if reported.own else reported.coefficients
    if laplace:
        rest = fit.outcome.offset + laplace.mode.effects
        return Predicting(study, fit, laplace.family, coefficients, rest, errors)
    rest = fit.linear_predictor - fit.fixed_part
    return Predicting(study, fit, fit.outcome.family, coefficients, rest, errors)


def _adjusted(case: Case) -> Predicting:
    model, fit = case.fits[0], case.fits[0].fit

    def errors(contrasts: Array, direct: Array | None) -> Estimate:
        return model.errors.estimate(fit.estimator(contrasts) + (0 if direct is None else direct))

    rest = fit.linear_predictor - fit.fixed_part
    return Predicting(case.study, fit, fit.outcome.family, fit.coefficients, rest, errors)

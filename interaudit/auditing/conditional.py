"""A term's conditional effects under the reported and the adjusted model, as records."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np

from interaudit import results
from interaudit.auditing.case import Case
from interaudit.engine.blocks import Block, Layout
from interaudit.engine.covariance.estimate import Estimate, t_critical
from interaudit.engine.covariance.pooling import pool
from interaudit.engine.families.likelihood import Likelihood, Support
from interaudit.errors import FitError, InputError
from interaudit.model.places import Place, asked_places, levels_of, places_of
from interaudit.model.settings import axis_of, central_range
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.effects import EffectWeights, effects_of
from interaudit.results import Band, Effect, EffectCurve, Interval
from interaudit.support.arrays import Array, constant_within
from interaudit.support.caching import cached_property

# Low, middle and high: a standard deviation apart for a normal moderator, and always in the data.
SHARES = (0.16, 0.5, 0.84)
GRID, FINE_GRID = 21, 2_001
MOST_EFFECTS = 48
RATIOS = {"logit": "odds ratio", "cloglog": "hazard ratio"}


@dataclass(frozen=True)
class _Fitted:
    """A fit in each imputation: its columns, and its errors for combinations of them."""

    layouts: Sequence[Layout]
    errors: Sequence[Callable[[Array], Estimate]]


@dataclass(frozen=True)
class _EffectTable:
    """Effects in the order (further moderators, the moderator's places and grid, contrasts)."""

    effects: Sequence[EffectWeights]
    model: _Fitted

    @cached_property
    def _contrasts(self) -> list[Array]:
        pairs = zip(self.effects, self.model.layouts, strict=True)
        return [effects.contrasts(layout) for effects, layout in pairs]

    def single(self, index: int) -> Estimate:
        pairs = zip(self.model.errors, self._contrasts, strict=True)
        return pool([errors(own[:, [index]]) for errors, own in pairs])

    def along(self, indices: Array) -> tuple[Array, Array]:
        """Many effects with their covariance. They span few directions, and only those cost."""
        estimates = []
        for errors, own in zip(self.model.errors, self._contrasts, strict=True):
            basis, sizes, mixing = np.linalg.svd(own[:, indices], full_matrices=False)
            kept = sizes > 1e-7 * sizes[0]
            estimates.append(errors(basis[:, kept]).transformed(mixing[kept].T * sizes[kept]))
        found = pool(estimates)
        return found.values, found.covariance


def conditional_effects(case: Case, flexible: bool) -> results.Effects | None:
    """Of the chosen variable, or of the term's first whose effect the model determines."""
    names, asked = list(case.target.variables), case.model.options.focal
    study = case.study
    chosen = [name for name in names if study.variables.is_called(name, asked)] or sorted(
        names, key=lambda name: bool(asked_places(study, name, case.target.variables[name]))
    )
    if case.adjusted is None or len(names) < 2:
        return None
    for focal in (name for name in chosen if not _is_absorbed(case, name)):
        with suppress(FitError, InputError, np.linalg.LinAlgError):
            if found := _effects(case, focal, [n for n in names if n != focal], flexible):
                return found
    return None


def _is_absorbed(case: Case, name: str) -> bool:
    study = case.study
    axis = axis_of(study, name)[:, None]
    return any(
        constant_within(own.codes, axis).all() for own in study.groups_of(study.unit_effects)
    )


def _effects(case: Case, focal: str, by: Sequence[str], flexible: bool) -> results.Effects | None:
    study, variables, cases = case.study, case.target.variables, case.each

    def shown(name: str, shares: Sequence[float]) -> list[Place]:
        atoms = variables[name]
        return asked_places(study, name, atoms) or places_of(study, name, atoms, shares)

    places, further = shown(by[0], SHARES), list(product(*(shown(n, SHARES[::2]) for n in by[1:])))
    numeric = levels_of(study, by[0], variables[by[0]]) is None
    grid = np.linspace(*central_range(study, by[0]), GRID) if numeric else np.empty(0)
    positions = [*(place.position for place in places), *grid]
    if len(places) * len(further) * study.block_of(variables[focal]).width > MOST_EFFECTS:
        return None
    cells = np.array([[p, *(own.position for own in rest)] for rest in further for p in positions])
    effects = [effects_of(own.study, case.target.term, focal, by, cells) for own in cases]
    if not _is_determined(case, effects[0]):
        return None
    models = case.fits
    reported = _Fitted(
        [c.given.study.fixed.layout for c in cases], [c.given.reported.estimate for c in cases]
    )
    tables = [_EffectTable(effects, model) for model in (reported, _adjusted(models))]
    compared: list[str | None] = [
        f"{level} vs {first}" for level, first in effects[0].compared
    ] or [None]
    index = np.arange(len(cells) * len(compared)).reshape(len(further), len(positions), -1)
    if numeric:  # where the points came to lie
        grid = (
            effects[0]
            .points.smoothed(by[0])
            .reshape(len(cells), -1)[len(places) : len(positions), 0]
        )
    bent = _flexible(case, models[0], focal, by[0]) if flexible and len(by) == 1 else None
    bent_table = _EffectTable(effects[:1], _adjusted([bent])) if bent else None

    ratio = _ratio_name(study.outcome.family)
    found, curves = [], []
    for (row, rest), (column, contrast) in product(enumerate(further), enumerate(compared)):
        within = {name: place.value for name, place in zip(by[1:], rest, strict=True)}
        own = index[row, :, column]
        singles = [[table.single(i) for i in own[: len(places)]] for table in tables]
        for place, at, *pair in zip(places, own, *singles, strict=False):
            other = bent_table.single(at) if bent_table and not numeric else None
            found.append(_effect(place, pair, other, contrast, within, case.alpha, ratio))
        if numeric:
            alongs = [table.along(own[len(places) :]) for table in (*tables, bent_table) if table]
            bands = _bands(grid, alongs, singles, case.alpha)
            curves.append(EffectCurve(contrast, within, tuple(grid.tolist()), *bands))
    significant = curves[0].adjusted.significant if len(curves) == 1 else None
    return results.Effects(focal, by[0], tuple(found), significant, ratio, tuple(curves))


def _ratio_name(family: Likelihood) -> str | None:
    if family.support is Support.EVENTS:
        return "hazard ratio"
    if family.link != "log":
        return RATIOS.get(family.link)
    return "rate ratio" if family.support in (Support.COUNTS, Support.RATES) else "ratio of means"


def _adjusted(models: Sequence[TermFit]) -> _Fitted:
    return _Fitted([model.fit.layout for model in models], [model.estimate_of for model in models])


def _is_determined(case: Case, effects: EffectWeights) -> bool:
    """Where columns were dropped as aliased, an effect may depend on which ones."""
    study = case.given.study
    if (kept := study.orthonormal.kept).all():
        return True
    wanted = effects.contrasts(study.design_block.layout)
    estimator = case.given.reported.working.estimator(effects.contrasts(study.fixed.layout))
    gaps = study.design.matrix[:, ~kept].T @ estimator - wanted[~kept]
    return bool((np.abs(gaps).max(axis=1) <= 1e-4 * np.abs(wanted).max()).all())


def _flexible(case: Case, model: TermFit, focal: str, by: str) -> TermFit | None:
    """The adjusted fit, with each variable's curve free to change with the other."""
    study, smooths = case.study, case.two_step.smooths

    def margins(name: str) -> list[Block]:
        if name in case.smoothed:
            return [study.lines[name], smooths.curve(name).select(slice(0, 4))]
        return [study.block_of(case.target.variables[name]).standardized(study.counts)]

    products = [a.times(b) for a, b in product(margins(focal), margins(by))][1:]
    return model.widened(ridges=products)


def _interval(estimate: Estimate, alpha: float) -> Interval:
    value, reach = estimate.values[0], t_critical(alpha, estimate.freedom) * estimate.errors[0]
    return Interval(float(value), float(value - reach), float(value + reach))


def _effect(
    place: Place,
    pair: Sequence[Estimate],
    flexible: Estimate | None,
    contrast: str | None,
    within: dict[str, float | str],
    alpha: float,
    ratio: str | None,
) -> Effect:
    reported, adjusted = (_interval(estimate, alpha) for estimate in pair)
    ratios = [
        Interval(*np.exp(np.clip([own.estimate, own.low, own.high], -700, 700)).tolist())
        if ratio
        else None
        for own in (reported, adjusted)
    ]
    bent = _interval(flexible, alpha) if flexible else None
    return Effect(place.value, reported, adjusted, contrast, within, ratios[0], ratios[1], bent)


def _bands(
    grid: Array,
    alongs: Sequence[tuple[Array, Array]],
    singles: Sequence[Sequence[Estimate]],
    alpha: float,
) -> list[Band]:
    """Reported, adjusted and perhaps flexible, on the least freedom of their single effects."""
    reported, adjusted = (t_critical(alpha, min(e.freedom for e in part)) for part in singles)
    pairs = zip(alongs, (reported, adjusted, adjusted), strict=False)
    return [_band(grid, *along, critical) for along, critical in pairs]


def _band(grid: Array, values: Array, covariance: Array, critical: float) -> Band:
    """With the Johnson–Neyman region, found on a finer grid between the points."""
    fine = np.linspace(grid[0], grid[-1], FINE_GRID)
    mixing = np.array([np.interp(fine, grid, unit) for unit in np.eye(len(grid))]).T
    errors = np.sqrt(np.einsum("fg,fg->f", mixing @ covariance, mixing).clip(0))
    inside = np.abs(mixing @ values) > critical * errors
    edges = np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2)
    reach = critical * np.sqrt(np.diag(covariance).clip(0))
    estimate, low, high = (tuple(own.tolist()) for own in (values, values - reach, values + reach))
    return Band(estimate, low, high, tuple((float(fine[a]), float(fine[b - 1])) for a, b in edges))

"""The effect of one variable at given values of others, as combinations of a fit's coefficients.

A number's effect is its slope, averaged over the same values of it wherever the moderators stand,
so that a curve alone gives the same effect everywhere. A factor's are its levels less its first.
Other variables that interact with it stand at their mean, or count equally at each level.

An expression of several columns, such as I(z / u) or ave(z, id), is a variable of its own, as a
stored column would be. It does not move with z, as it would in emmeans.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from interaudit.engine.blocks import Layout
from interaudit.errors import InputError
from interaudit.formula.functions import column_names
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.moderators import equal_bins
from interaudit.model.places import Place, asked_places, levels_of
from interaudit.model.points import Points
from interaudit.model.prediction import predictions
from interaudit.model.settings import axis_of, set_to
from interaudit.model.study import Study
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

AVERAGED_VALUES = 24
STEP = 1e-4  # of a variable's deviation
MOST_POINTS = 200_000


@dataclass(frozen=True)
class EffectGrid:
    """Where a focal variable's effect is wanted: at the places of `by`'s first, and of the rest.

    If the focal variable is among the rest, its slope is taken there.
    """

    term: Term
    focal: str
    by: Sequence[str]
    places: Sequence[Place]
    further: Sequence[Sequence[Place]] = ((),)
    # The place whose effect is taken off the others'.
    against: Place | None = None

    @property
    def cells(self) -> Array:
        return np.array(
            [[p.position for p in (own, *rest)] for rest in self.further for own in self.places]
        )

    @property
    def within(self) -> list[dict[str, float | str]]:
        pairs = (zip(self.by[1:], rest, strict=True) for rest in self.further)
        return [{name: place.value for name, place in own} for own in pairs]


@dataclass(frozen=True)
class EffectWeights:
    """`weights` turn predictions at the points into (cells, contrasts) effects."""

    points: Points
    # (contrasts, points of a cell)
    weights: Array
    # Each contrast's levels, unless the variable is a number.
    compared: Sequence[str | None]
    # Where other variables stand. None is each level equally.
    held: Mapping[str, float | str | None]

    def contrasts(self, layout: Layout) -> Array:
        """(p, cells · contrasts), the contrasts varying fastest."""
        return predictions(layout, self.points, self.weights)


def effects_of(study: Study, grid: EffectGrid) -> EffectWeights:
    focal, cells = grid.focal, grid.cells
    others = _held(study, grid.term, [focal], grid.by)
    levels = levels_of(study, focal, study.variables.of_term(grid.term)[focal])
    values, weights, compared = differences(levels) if levels else _slope(study, focal)
    if local := focal in grid.by:
        values, weights = step_of(study, focal) * np.array([-1, 1]), np.array([[-1.0, 1.0]])
    sides, signs = cells[:, None], np.ones(1)
    if grid.against:
        sides, signs = np.stack([cells, cells], axis=1), np.array([1, -1])
        sides[:, 1, 0] = grid.against.position
    settings = _crossed(grid.by, sides.reshape(-1, len(grid.by)), others, len(values))
    count = len(settings[grid.by[0]])
    settings[focal] = np.resize(values, count) + (settings[focal] if local else 0)
    points = set_to(study, np.zeros(count, dtype=np.intp), settings)
    if not levels:  # the steps as they came out, on the variable's own scale
        steps = np.diff(points.smoothed(focal)[: len(values)].reshape(-1, 2), axis=1).repeat(2)
        moves = steps != 0  # pmax(x, 0) stands still at its bound
        if not moves.any():
            raise InputError(f"{focal} has no slope.")
        shares = weights * moves / (np.abs(weights) @ moves / 2)
        weights = shares / np.where(moves, steps, 1)
    around = count // len(cells) // len(signs) // len(values)
    spread = np.kron(signs.repeat(around) / around, weights)
    return EffectWeights(points, spread, compared, _values(others))


def means_of(
    study: Study,
    term: Term,
    names: Sequence[str],
    cells: Sequence[Sequence[Place]],
    mixing: Array | None = None,
) -> EffectWeights:
    """The predictions in some cells, or (cells, d) differences between them.

    Differences need only the variables that interact with these. Means need all.
    """
    others = _held(study, term, names, names, everything=mixing is None)
    settings = _crossed(names, np.array([[p.position for p in own] for own in cells]), others, 1)
    around = (count := len(settings[names[0]])) // len(cells)
    mean = np.full((1, around), 1 / around)
    points = set_to(study, np.zeros(count, dtype=np.intp), settings)
    weights = mean if mixing is None else np.kron(mixing.T, mean)
    return EffectWeights(points, weights, [None], _values(others))


def _crossed(
    names: Sequence[str], cells: Array, others: Mapping[str, Sequence[Place]], repeats: int
) -> dict[str, Array]:
    """Each cell with each combination of the others' places, that many times in a row."""
    if len(cells) * math.prod(map(len, others.values())) * repeats > MOST_POINTS:
        raise InputError("The model has too many other factors to average over.")
    grid = np.array(list(product(*([own.position for own in o] for o in others.values()))))
    cell, other, _ = np.indices((len(cells), len(grid), repeats)).reshape(3, -1)
    return dict(zip([*names, *others], [*cells[cell].T, *grid[other].T], strict=True))


def differences(levels: Sequence[Place]) -> tuple[Array, Array, list[str | None]]:
    """The levels' positions, each contrast's weights, and its name. Two numbers give a slope."""
    first, count = levels[0], len(levels)
    weights = np.eye(count)[1:] - np.eye(count)[0]
    positions = np.array([level.position for level in levels])
    if isinstance(first.value, str):
        return positions, weights, [f"{level.value} vs {first.value}" for level in levels[1:]]
    return positions, weights / (float(levels[1].value) - first.value), [None]


def step_of(study: Study, name: str) -> float:
    """Half of the distance over which a slope is taken. A jump has none, so it gets a long one."""
    stepped = any(isinstance(study.value(a), Factor) for a in study.variables.by_name[name].atoms)
    return Tally(axis_of(study, name), study.population).deviation() * (0.5 if stepped else STEP)


def _slope(study: Study, name: str) -> tuple[Array, Array, list[str | None]]:
    x, step = Tally(axis_of(study, name), study.population), step_of(study, name)
    bins = equal_bins(x, AVERAGED_VALUES)
    sizes = np.bincount(bins, x.counts)
    centers = np.bincount(bins, x.values if x.counts is None else x.values * x.counts) / sizes
    values = (centers[:, None] + [-step, step]).ravel()
    return values, np.outer(sizes / sizes.sum(), [-1, 1]).reshape(1, -1), [None]


def _held(
    study: Study, term: Term, moved: Sequence[str], placed: Sequence[str], everything: bool = False
) -> dict[str, Sequence[Place]]:
    """The places of the other variables that interact with the `moved` ones, or of all."""
    others, held = dict[str, Sequence[Place]](), hypothesis_of(study, term).held
    terms = study.formula.fixed.terms if everything else study.interactions
    for variables in map(study.variables.of_term, terms):
        if everything or not set(moved).isdisjoint(variables):
            for name in set(variables) - {*moved, *placed}:
                asked = asked_places(study, name, variables[name])
                places = asked if len(asked) == 1 else levels_of(study, name, variables[name])
                others[name] = held.get(name) or places or [Place(at := _at_mean(study, name), at)]
    return dict(sorted(others.items()))


def _values(others: Mapping[str, Sequence[Place]]) -> dict[str, float | str | None]:
    return {name: own[0].value if len(own) == 1 else None for name, own in others.items()}


def _at_mean(study: Study, name: str) -> float:
    """Where the variable is when its one column is at its mean, as emmeans puts it."""
    node, evaluator = study.variables.by_name[name].node, study.sample.evaluator
    first, *others = column_names(node)
    if others or isinstance(column := evaluator.columns[first], Factor):
        return Tally(axis_of(study, name), study.population).mean()
    mean = np.array([np.average(column[evaluator.rows], weights=study.population)])
    return float(study.points(np.zeros(1, dtype=np.intp), {first: mean}).smoothed(name)[0])

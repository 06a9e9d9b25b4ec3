"""The effect of one variable at given values of others, as combinations of a fit's coefficients.

A number's effect is its slope, averaged over the same values of it wherever the moderators stand,
so that a curve alone gives the same effect everywhere. A factor's are its levels less its first.
Other variables that interact with it stand at their mean, or count equally at each level.
"""

from collections.abc import Sequence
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
class EffectWeights:
    """`weights` turn predictions at the points into (cells, contrasts) effects."""

    points: Points
    # (contrasts, points of a cell)
    weights: Array
    # For a factor, the level of each contrast and the one that it is set against.
    compared: Sequence[tuple[str, str]]

    def contrasts(self, layout: Layout) -> Array:
        """(p, cells · contrasts), the contrasts varying fastest."""
        return predictions(layout, self.points, self.weights)


def effects_of(
    study: Study, term: Term, focal: str, moderators: Sequence[str], cells: Array
) -> EffectWeights:
    """`cells` has a row of the moderators' positions for each place where the effect is wanted."""
    others = _other_moderators(study, term, focal, moderators)
    levels = levels_of(study, focal, study.variables.of_term(term)[focal])
    values, weights, compared = _differences(levels) if levels else _slope(study, focal)
    around = np.prod([len(own) for own in others.values()], dtype=float)
    if len(cells) * around * len(values) > MOST_POINTS:
        raise InputError(
            f"The effect of {focal} depends on too many other factors to average over."
        )
    grid = np.array(list(product(*others.values()))).reshape(int(around), len(others))
    cell, other, own = np.indices((len(cells), len(grid), len(values))).reshape(3, -1)
    settings = {
        **dict(zip(moderators, cells[cell].T, strict=True)),
        **dict(zip(others, grid[other].T, strict=True)),
        focal: values[own],
    }
    points = set_to(study, np.zeros(len(cell), dtype=np.intp), settings)
    if not levels:  # the steps as they came out, on the variable's own scale
        steps = np.diff(points.smoothed(focal)[: len(values)].reshape(-1, 2), axis=1).repeat(2)
        moves = steps != 0  # pmax(x, 0) stands still at its bound
        if not moves.any():
            raise InputError(f"{focal} has no slope.")
        shares = weights * moves / (np.abs(weights) @ moves / 2)
        weights = shares / np.where(moves, steps, 1)
    spread = np.tile(weights, len(grid)) / len(grid)
    return EffectWeights(points, spread, compared)


def _differences(levels: Sequence[Place]) -> tuple[Array, Array, list[tuple[str, str]]]:
    first, count = levels[0], len(levels)
    weights = np.eye(count)[1:] - np.eye(count)[0]
    positions = np.array([level.position for level in levels])
    if isinstance(first.value, str):
        return positions, weights, [(str(level.value), first.value) for level in levels[1:]]
    return positions, weights / (float(levels[1].value) - first.value), []


def _slope(study: Study, name: str) -> tuple[Array, Array, list[tuple[str, str]]]:
    x, variable = Tally(axis_of(study, name), study.population), study.variables.by_name[name]
    bins = equal_bins(x, AVERAGED_VALUES)
    sizes = np.bincount(bins, x.counts)
    centers = np.bincount(bins, x.values if x.counts is None else x.values * x.counts) / sizes
    stepped = any(isinstance(study.value(atom), Factor) for atom in variable.atoms)
    step = x.deviation() * (0.5 if stepped else STEP)  # a jump has no slope
    values = (centers[:, None] + [-step, step]).ravel()
    return values, np.outer(sizes / x.size, [-1, 1]).reshape(1, -1), []


def _other_moderators(
    study: Study, term: Term, focal: str, moderators: Sequence[str]
) -> dict[str, Array]:
    others, held = {}, hypothesis_of(study, term).held
    for variables in map(study.variables.of_term, study.interactions):
        for name in set(variables) - {focal, *moderators} if focal in variables else ():
            asked = asked_places(study, name, variables[name])
            places = asked if len(asked) == 1 else levels_of(study, name, variables[name])
            positions = [place.position for place in held.get(name, places) or ()]
            others[name] = np.array(positions or [_at_mean(study, name)])
    return dict(sorted(others.items()))


def _at_mean(study: Study, name: str) -> float:
    """Where the variable is when its one column is at its mean, as emmeans puts it."""
    node, evaluator = study.variables.by_name[name].node, study.sample.evaluator
    first, *others = column_names(node)
    if others or isinstance(column := evaluator.columns[first], Factor):
        return Tally(axis_of(study, name), study.population).mean()
    mean = np.array([np.average(column[evaluator.rows], weights=study.population)])
    return float(study.points(np.zeros(1, dtype=np.intp), {first: mean}).smoothed(name)[0])

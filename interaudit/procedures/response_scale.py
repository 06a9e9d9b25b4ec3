"""A variable's average effect on the response's own scale, with its moderators set for all rows.

Each row keeps its other predictors, its offset and its groups' effects. Errors come by the delta
method, so they take the rows as given.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.families.likelihood import Likelihood, Support
from interaudit.engine.families.submodels import WithSubmodels
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import SET_ASIDE
from interaudit.engine.shape_covariance import ShapeCovariance
from interaudit.model.places import Place
from interaudit.model.settings import axis_of, set_to
from interaudit.model.study import Study
from interaudit.procedures.effects import differences, step_of
from interaudit.support.arrays import Array

# Of more rows, a sample is taken that is spread evenly over their predictions.
MOST_ROWS, LEAST_ROWS, MOST_POINTS = 5_000, 500, 60_000


@dataclass(frozen=True)
class Predicting:
    """A fit, with the coefficients and the rest of η that its estimates come from."""

    study: Study
    fit: Fit
    family: Likelihood
    coefficients: Array
    rest: Array
    # For combinations of the coefficients, with any further (n, d) weights of the response.
    errors: Callable[[Array, Array | None], Estimate]


@dataclass(frozen=True)
class AverageEffects:
    """(d,) effects, with their slopes in the coefficients, in absorbed effects and in the shape."""

    model: Predicting
    values: Array
    in_coefficients: Array
    in_rows: Array | None
    in_shape: Array

    def estimate(self, mixing: Array) -> Estimate:
        """Of (d, c) combinations. Dummies and shape follow the coefficients, and add their own."""
        fit, contrasts = self.model.fit, self.in_coefficients @ mixing
        rows, direct, further = fit.row_covariance, None, np.zeros((mixing.shape[1],) * 2)
        if isinstance(rows, ShapeCovariance):
            weights, further = rows.of_shape(self.in_shape @ mixing)
            contrasts, rows = contrasts - fit.columns.cross(weights), rows.base
        if self.in_rows is not None:
            scaled = rows.unweighted(self.in_rows @ mixing)
            direct = rows.weighted(scaled - rows.less_absorbed(scaled))
            contrasts = contrasts - fit.columns.cross(direct)
        found = self.model.errors(contrasts, direct)
        return replace(found, values=mixing.T @ self.values, covariance=found.covariance + further)


def average_effects(
    model: Predicting, focal: str, levels: Sequence[Place] | None, by: Sequence[str], cells: Array
) -> AverageEffects:
    """In each of the moderators' `cells`, a slope or each level less the first."""
    study, family, absorbed = model.study, model.family, bool(model.study.absorbed)
    most = int(np.clip(MOST_POINTS / len(cells) / len(levels or range(2)), LEAST_ROWS, MOST_ROWS))
    rows, shares = _averaged_rows(model, study.rows if absorbed else most)
    if levels:
        positions, weights, _ = differences(levels)
        values = positions.repeat(len(rows))
    else:
        steps = step_of(study, focal) * np.array([[-1], [1]])
        values, weights = (axis_of(study, focal)[rows] + steps).ravel(), np.array([[-1.0, 1.0]])
    repeated, found = np.tile(rows, weights.shape[1]), []
    for cell in cells:
        settings = {name: np.full(len(values), at) for name, at in zip(by, cell, strict=True)}
        points = set_to(study, repeated, {**settings, focal: values})
        own = shares
        if not levels:  # the steps as they came out, since none leaves the data's range
            steps = np.diff(points.smoothed(focal).reshape(2, -1), axis=0)[0]
            own = np.divide(shares, steps, out=0 * shares, where=steps != 0)
        if isinstance(family, WithSubmodels) and study.submodel:
            family = replace(family, columns=study.submodel.layout.at(points))
        columns, sums = model.fit.layout.at(points), np.kron(weights, own)
        mean, slope, in_shape = family.expectation(
            columns @ model.coefficients + model.rest[repeated]
        )
        in_rows = (sums * slope).reshape(len(sums), -1, len(rows)).sum(axis=1) if absorbed else []
        found.append((sums @ mean, (sums * slope) @ columns, in_rows, sums @ in_shape))
    effects, *slopes = (np.concatenate(part).T for part in zip(*found, strict=True))
    return AverageEffects(model, effects, slopes[0], slopes[1] if absorbed else None, slopes[2])


def _averaged_rows(model: Predicting, most: int) -> tuple[Array, Array]:
    """Rows with their shares. A row of trials counts by them, and a certain one is unmoved."""
    study, outcome = model.study, model.fit.outcome
    weights = outcome.frequencies if study.population is None else study.population
    separated = np.zeros(study.rows, dtype=bool) if outcome.separated is None else outcome.separated
    if outcome.family.support is Support.SHARES:
        weights = outcome.weights / np.where(separated, SET_ASIDE, 1)
    rows, shares = np.arange(study.rows), weights / weights.sum()
    if study.rows > most:
        order = np.argsort(model.fit.linear_predictor)
        rows = order[np.searchsorted(np.cumsum(shares[order]), (np.arange(most) + 0.5) / most)]
        shares = np.full(most, 1 / most)
    return rows, shares * ~separated[rows]

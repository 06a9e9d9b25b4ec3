"""The fit of a linear model to a response, or to another family's working response."""

from dataclasses import replace

import numpy as np

from interaudit.engine import reml
from interaudit.engine.fitted import Fit, FitColumns
from interaudit.engine.outcome import Outcome
from interaudit.engine.risk_sets import RiskCovariance
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.shape_covariance import ShapeCovariance
from interaudit.engine.smoothing import Penalized, Search, Solution
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.errors import NotConverged, TooFewRows
from interaudit.support.arrays import Array, Columns

LOOSEST = 1.0


def fit_working(
    outcome: Outcome,
    design: FitColumns,
    response: Array,
    weights: Array,
    theta: Array | None,
    search: Search,
) -> Fit:
    if outcome.correlation and not outcome.mixed:  # such a model absorbs nothing
        return _solved(
            outcome, design, response, RowCovariance(weights, outcome.correlation), search
        )
    if outcome.grouping is None or not outcome.mixed:
        return _solved(outcome, design, response, row_covariance(weights, outcome.grouping), search)
    level, everything = _centered(design.columns, response, weights)
    data = reml.CrossProducts.of(
        everything,
        weights,
        design.fixed,
        design.sizes,
        _scale(outcome),
        outcome.grouping,
        outcome.correlation,
    )
    data = replace(data, restricted=outcome.restricted, observations=outcome.observations)
    if design.tolerance == np.inf and theta is not None:
        point, converged = reml.RemlPoint(data, theta, search), True
    else:
        point, converged = reml.minimize(data, theta, search, min(design.tolerance, LOOSEST))
    _require_freedom(point.penalized)
    solution = _restored(point.solution, level, converged)
    return Fit(
        outcome,
        design.columns,
        design.layout,
        response,
        point.row_covariance,
        point.penalized,
        solution,
        point,
    )


def _solved(
    outcome: Outcome, design: FitColumns, response: Array, rows: RowCovariance, search: Search
) -> Fit:
    """The fit under a covariance that is known."""
    level, everything = _centered(design.columns, response, rows.weights)
    gram, raw = rows.grams(everything)
    count = outcome.observations - rows.absorbed_rank
    penalized = Penalized(
        gram[:-1, :-1], raw[:-1], design.fixed, design.sizes, count, _scale(outcome)
    )
    _require_freedom(penalized)
    solution = _restored(penalized.solve(gram[:-1, -1], gram[-1, -1], search), level)
    return Fit(outcome, design.columns, design.layout, response, rows, penalized, solution, None)


def _scale(outcome: Outcome) -> float | None:
    return None if outcome.family.has_scale else 1.0


def _centered(columns: Columns, response: Array, weights: Array) -> tuple[float, Columns]:
    """The response less the first column, usually the intercept: a large mean eats precision."""
    first = columns.blocks[0][:, 0]
    level = (weights * first) @ response / ((weights * first) @ first)
    return float(level), Columns([*columns.blocks, response - level * first])


def _restored(solution: Solution, level: float, converged: bool = True) -> Solution:
    if not (converged and solution.converged and np.isfinite(solution.coefficients).all()):
        raise NotConverged
    coefficients = solution.coefficients.copy()
    coefficients[0] += level
    return replace(solution, coefficients=coefficients)


def fit_coupled(
    outcome: Outcome,
    design: FitColumns,
    eta: Array,
    rows: RiskCovariance,
    search: Search,
    last: Fit | None,
) -> Fit:
    """The working response is η plus the step that V⁻¹ turns into the score."""
    scores = outcome.weights * outcome.values - rows.weights
    guess = None if last is None else (last.outcome.offset + last.response - eta)[:, None]
    response = eta - outcome.offset + rows.lifted(scores[:, None], guess)[:, 0]
    return _solved(outcome, design, response, rows, search)


def with_free_shape(
    held: Fit, design: FitColumns, eta: Array, settled: bool
) -> tuple[Fit, Array, float]:
    """The fit with the family's shape free too, that shape's Newton step, and the step's gain.

    A `settled` shape is the likeliest already, and only its uncertainty is added.
    """
    outcome, family = held.outcome, held.outcome.family
    if (terms := family.shape_terms(outcome.values, eta, outcome.weights)) is None:
        return held, np.zeros_like(family.shape), 0.0
    rows = ShapeCovariance(held.row_covariance, terms)
    mean = rows.scores.sum(axis=0)
    if settled:
        mean = -rows.loadings.T @ (rows.weights * held.residuals)
    response = held.response - rows.loadings @ mean
    search = Search(spreads=held.solution.spreads)
    free = replace(_solved(outcome, design, response, rows, search), point=held.point)
    step = mean + rows.effects(response - free.fixed_part)
    return free, rows.to_shape @ step, float(step @ step)


def fit_at(
    outcome: Outcome,
    design: FitColumns,
    eta: Array,
    residuals: Array,
    weights: Array,
    theta: Array,
    spreads: Array,
) -> Fit:
    """The working linear model of a mixed fit whose variances, smoothness and shape are known."""
    working, search = eta - outcome.offset + residuals, Search(spreads=spreads)
    design = replace(design, tolerance=np.inf)
    held = fit_working(outcome, design, working, weights, theta, search)
    return with_free_shape(held, design, eta, settled=True)[0]


def _require_freedom(penalized: Penalized) -> None:
    if penalized.freedom < 1 and penalized.scale is None:
        raise TooFewRows

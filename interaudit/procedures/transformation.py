"""How well a linear model fits other scales of its response.

A scale g has the deviance n·log(squares left of g(y)) − 2·Σ log g′(y). The given scale gets the
benefit of the doubt: its interaction may bend, and its noise may have any shape and a spread that
changes with the level. None of these alone speaks for another scale. A bent response ties them to
each other, and wins by explaining them all at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from interaudit.procedures.adjusted import TermFit
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

KNOTS = ndtr(np.linspace(-2.4, 2.4, 11))
# What a further column and a changing spread pay in deviance. The spread also pays for each row,
# since straight pieces only approximate its rival.
COLUMN_COST, SPREAD_COST, SPREAD_COST_BY_ROW = 4, 12, 0.02
# A likelihood-ratio test at 1%.
CLEARLY_BETTER = 6.63
ROWS_PER_PIECE, SHAPED_ROWS = 5, 20_000


@dataclass(frozen=True)
class Power:
    """`typed` has {} for the response, to which `shift` is added."""

    name: str
    typed: str
    exponent: float
    shift: float = 0.0

    def takes(self, y: Array) -> bool:
        least = y.min()
        return bool(least == 0 if self.shift else least > 0 or (least == 0 and self.exponent > 0))

    def of(self, y: Array) -> tuple[Array, Array]:
        """The values, and the logarithm of their slope."""
        logs = np.log((y + self.shift).clip(1e-3 * y[y > 0].min()))
        values = np.exp(self.exponent * logs) / self.exponent if self.exponent else logs
        return values, (self.exponent - 1) * logs


POWERS = (
    Power("log", "log({})", 0),
    Power("log", "log1p({})", 0, shift=1),
    Power("square-root", "sqrt({})", 0.5),
    Power("reciprocal", "I(-1/{})", -1),
    Power("squared", "I({}^2)", 2),
)


@dataclass(frozen=True)
class Rescaling:
    """The standardized response on one scale, and the model's deviances there."""

    values: Array
    log_slopes: Array
    residuals: Array
    # With normal noise of one size, and with what else this scale is allowed.
    normal: float
    deviance: float
    # By how much it must beat another scale: clearly, or else by what the term gains beyond chance.
    margin: float
    power: Power | None = None


@dataclass(frozen=True)
class Rescalings:
    """`powers` beat the given scale under normal noise, the best first.

    `free` is the rising function that leaves the most normal noise."""

    given: Rescaling
    powers: list[Rescaling]
    free: Rescaling
    # Whether the spread on the given scale changes with the level.
    uneven: bool


def rescalings(model: TermFit, bent: Array) -> Rescalings:
    """`bent` are the columns of an interaction that is no straight product."""
    fitted, y = model.fit, model.fit.outcome.values
    counts, spread = fitted.outcome.counts, _untied(y, fitted.linear_predictor)
    rows, given = fitted.penalized.freedom, _rescaling(model, spread, np.zeros(len(y)))
    roots = np.sqrt(fitted.outcome.each(fitted.outcome.weights))
    by_bend, residuals = _bent(model, given, bent)
    noise = Tally(roots * residuals, counts)
    by_spread, even = _evened(noise, given.values - residuals)
    gain = by_bend + by_spread + _gain_by_shape(even) - SPREAD_COST_BY_ROW * (by_spread > 0)
    given = replace(given, deviance=given.normal - rows * gain)
    powers = []
    for power in (power for power in POWERS if power.takes(y)):
        if (own := _rescaling(model, *power.of(spread))).normal < given.normal:
            by_shape = by_spread and rows * _gain_by_shape(Tally(roots * own.residuals, counts))
            powers.append(replace(own, deviance=own.normal - by_shape, power=power))
    powers.sort(key=lambda own: own.normal + own.margin)
    best = powers[0] if powers else given
    values, slopes, freedom = _free_function(Tally(best.values, counts), fitted.project)
    free = _rescaling(model, values, slopes + best.log_slopes)
    return Rescalings(
        given, powers, replace(free, deviance=free.normal + 2 * freedom), by_spread > 0
    )


def implied_share(model: TermFit, scale: Rescaling) -> float:
    """How much of the estimate would arise if effects only added up on that scale."""
    latent, order = model.without_term(scale.values) - scale.residuals, np.argsort(scale.values)
    grid = np.linspace(latent.min(), latent.max(), 200)
    noise = np.quantile(scale.residuals, np.linspace(0.01, 0.99, 50))
    means = np.interp(grid[:, None] + noise, scale.values[order], model.fit.outcome.values[order])
    return model.share_of(np.interp(latent, grid, means.mean(axis=1)))


def _untied(y: Array, fitted: Array) -> Array:
    """Equal values spread out toward their neighbors, whatever the order of the rows."""
    values, position, counts = Tally(y).distinct()
    if counts.max() == 1:
        return y
    middles = (values[1:] + values[:-1]) / 2
    first = 2 * values[0] - middles[0]
    lows = np.r_[max(first, values[0] / 2) if values[0] >= 0 else first, middles]
    highs, shares = np.r_[middles, 2 * values[-1] - middles[-1]], np.empty(len(y))
    shares[np.lexsort((fitted, y))] = np.random.default_rng(0).uniform(1e-3, 1, len(y))
    return np.where(counts[position] > 1, lows[position] + shares * (highs - lows)[position], y)


def _rescaling(model: TermFit, values: Array, log_slopes: Array) -> Rescaling:
    fitted, outcome, rows = model.fit, model.fit.outcome, model.fit.penalized.freedom
    values, log_slopes = (values - values.mean()) / values.std(), log_slopes - np.log(values.std())
    residuals, estimate = fitted.residuals_of(values), model.estimator.T @ values
    squares = max(float(values @ fitted.row_covariance.weighted(residuals)), 1e-300)
    term = estimate @ np.linalg.solve(fitted.row_covariance.covariance(model.estimator), estimate)
    normal = rows * (np.log(squares) - 2 * np.average(log_slopes, weights=outcome.counts))
    margin = min(rows * np.log1p(term / squares) - len(estimate), CLEARLY_BETTER)
    return Rescaling(values, log_slopes, residuals, normal, normal, margin)


def _bent(model: TermFit, given: Rescaling, columns: Array) -> tuple[float, Array]:
    """Each row's gain if the interaction may bend, and the residuals then."""
    fitted, left = model.fit, model.fit.beyond(columns)[0]
    weights, scores = fitted.row_covariance.weights, left.T @ given.values
    kept = 1 - scores @ scores / (given.values @ (weights * given.residuals))
    gain = -np.log(max(kept, 1e-12)) - COLUMN_COST * len(scores) / fitted.penalized.freedom
    return (gain, given.residuals - left @ scores / weights) if gain > 0 else (0.0, given.residuals)


def _evened(residuals: Tally, level: Array) -> tuple[float, Tally]:
    """Each row's gain if the spread may follow the level, and the noise without that."""
    _, position, sizes = Tally(level).distinct()
    ranks = (np.cumsum(sizes) - sizes)[position] / len(level) - 0.5
    columns, squares = np.vander(ranks, 3), residuals.values**2
    solver, logs = np.linalg.pinv(columns.T @ columns), np.full(len(level), np.log(squares.mean()))
    for _ in range(8):
        logs += (columns @ (solver @ (columns.T @ (squares / np.exp(logs) - 1)))).clip(-1, 1)
    even = Tally(residuals.values / np.exp(logs / 2), residuals.counts)
    gain = 2 * np.log(residuals.deviation() / even.deviation()) - residuals.average(logs)
    # Long tails gain more by chance.
    tails = (even.average(even.values**4) / even.average(even.values**2) ** 2 - 1) / 2
    gain -= SPREAD_COST * max(tails, 1) / residuals.size
    return (float(gain), even) if gain > 0 else (0.0, residuals)


def _gain_by_shape(residuals: Tally) -> float:
    """For each row, over normal residuals, less what as many parameters gain by chance."""
    some = residuals.where(
        np.argsort(residuals.values)[:: 1 + len(residuals.values) // SHAPED_ROWS]
    )
    weights = np.ones(len(some.values)) if some.counts is None else some.counts
    values, slopes, freedom = _free_function(
        some, lambda columns: weights[:, None] * (columns - np.average(columns, 0, weights))
    )
    gain = 2 * (
        np.log(some.deviation() / Tally(values, some.counts).deviation()) + some.average(slopes)
    )
    return float(max(gain - 2 * freedom / residuals.size, 0))


def _free_function(y: Tally, project: Callable[[Array], Array]) -> tuple[Array, Array, int]:
    """Straight pieces whose slopes θ minimize θᵀAθ/2 − Σ share·log θ; rows' log θ; df."""
    inside = KNOTS[np.minimum(KNOTS, 1 - KNOTS) * y.size >= ROWS_PER_PIECE]
    knots = np.unique([y.values.min(), *y.quantile(inside), y.values.max()])
    knots = knots[np.r_[True, np.diff(knots) > 1e-9 * np.ptp(knots)]]
    pieces = y.values[:, None].clip(knots[:-1], knots[1:])
    pieces -= pieces.mean(axis=0)
    piece = np.searchsorted(knots[1:-1], y.values)
    shares = np.bincount(piece, y.counts, len(knots) - 1).clip(0.5) / y.size
    squares = pieces.T @ project(pieces)
    slopes = np.full(len(shares), squares.sum() ** -0.5)
    for _ in range(50):
        step = np.linalg.solve(
            squares + np.diag(shares / slopes**2), shares / slopes - squares @ slopes
        )
        slopes = slopes + step / max(1, 2 * (-step / slopes).max())
        if np.abs(step / slopes).max() < 1e-4:
            break
    return pieces @ slopes, np.log(slopes)[piece], len(slopes) - 1

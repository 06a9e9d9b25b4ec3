"""The rising function of a linear model's response under which that model fits best."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox, chdtri, ndtr

from interaudit.engine.fitted import Fit
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally
from interaudit.verdicts import thresholds

POWERS = np.round(np.arange(-2, 3.01, 0.25), 2)
NAMED_POWERS = {1: "given", 0: "log", 0.5: "square-root", -1: "reciprocal", 2: "squared"}
KNOTS = ndtr(np.linspace(-2.4, 2.4, 11))
ROWS_PER_PIECE = 5


@dataclass(frozen=True)
class Transformation:
    """`power` of the response plus `shift`, or None if no power is as good as a free function."""

    values: Array
    power: float | None
    shift: float
    # How far it lowers the deviance.
    gain: float


def best_transformation(fitted: Fit) -> Transformation:
    y, counts = fitted.outcome.values, fitted.outcome.counts
    shift = 0.0 if y.min() > 0 else float(0.01 * np.ptp(y) - y.min())
    logs = np.log(y + shift)
    # A geometric mean of one makes the Jacobian vanish.
    relative = np.exp(logs - np.average(logs, weights=counts))

    def deviances(powers: Array) -> dict[float, float]:
        squares = [
            fitted.squares_left_of(_centered(boxcox(relative, p)[:, None]))[0] for p in powers
        ]
        found = fitted.penalized.freedom * np.log(np.maximum(squares, 1e-300))
        return dict(zip(powers.round(2).tolist(), found.tolist(), strict=True))

    tried = deviances(POWERS)
    tried |= deviances(
        min(tried, key=tried.__getitem__) + np.array([-0.15, -0.1, -0.05, 0.05, 0.1, 0.15])
    )
    best = min(tried, key=tried.__getitem__)
    free, deviance, freedom = _free_function(fitted, Tally(boxcox(relative, best), counts))
    if freedom and tried[best] - deviance > chdtri(freedom, thresholds.FREE_FUNCTION_LEVEL):
        return Transformation(free, None, shift, tried[1] - deviance - freedom)
    power = min(
        [*NAMED_POWERS, best], key=lambda p: tried[p] - thresholds.AS_GOOD * (p in NAMED_POWERS)
    )
    return Transformation(boxcox(relative, power), float(power), shift, tried[1] - tried[power])


def _centered(columns: Array) -> Array:
    return np.asarray(columns - columns.mean(axis=0))


def _free_function(fitted: Fit, y: Tally) -> tuple[Array, float, int]:
    """Straight pieces with slopes θ, which minimize θᵀAθ/2 − Σ share·log θ; deviance; df."""
    inside = KNOTS[np.minimum(KNOTS, 1 - KNOTS) * y.size >= ROWS_PER_PIECE]
    knots = np.unique([y.values.min(), *y.quantile(inside), y.values.max()])
    pieces = _centered(y.values[:, None].clip(knots[:-1], knots[1:]))
    # A value at a knot belongs half to each side.
    sides = [np.searchsorted(knots[1:-1], y.values, side) for side in ("left", "right")]
    shares = np.mean([np.bincount(own, y.counts, len(knots) - 1) for own in sides], 0) / y.size
    squares = pieces.T @ fitted.project(pieces)
    slopes = np.full(len(shares), squares.sum() ** -0.5)
    for _ in range(50):
        step = np.linalg.solve(
            squares + np.diag(shares / slopes**2), shares / slopes - squares @ slopes
        )
        slopes = slopes + step / max(1, 2 * (-step / slopes).max())
        if np.abs(step / slopes).max() < 1e-4:
            break
    deviance = np.log(slopes @ squares @ slopes) - 2 * shares @ np.log(slopes)
    return pieces @ slopes, float(fitted.penalized.freedom * deviance), len(slopes) - 1

"""An effect along a moderator: where it is significant, and a band that holds everywhere."""

from collections.abc import Sequence

import numpy as np

from interaudit.engine.covariance.estimate import Estimate, f_tail, t_critical
from interaudit.results import Band
from interaudit.support.arrays import Array

FINE_GRID, HALVINGS = 2_001, 40


def simultaneous_critical(covariance: Array, freedom: float, alpha: float) -> float:
    """By Hotelling's (1939) tube formula, from the angle through which the estimates turn."""
    errors = np.sqrt(np.diag(covariance).clip(1e-300))
    angle = np.arccos((np.diag(covariance, 1) / errors[:-1] / errors[1:]).clip(-1, 1)).sum()
    low = t_critical(alpha, freedom)
    high = 4 * t_critical(alpha / (1 + angle), freedom)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        square = np.array(middle**2)
        beyond = f_tail(square, 1, freedom) + angle / np.pi * f_tail(square / 2, 2, freedom)
        low, high = (middle, high) if beyond > alpha else (low, middle)
    return high


def band(
    grid: Array, along: Estimate, singles: Sequence[tuple[int, Estimate]], alpha: float
) -> Band:
    """`singles` are a table's estimates at some of the grid's points. The band agrees with them."""
    singles = sorted(singles, key=lambda pair: pair[0])
    freedom = min(own.freedom for _, own in singles)
    criticals = [
        t_critical(alpha, own.freedom) * own.errors[0] / max(along.errors[at], 1e-300)
        for at, own in singles
    ]
    widening = simultaneous_critical(along.covariance, freedom, alpha) / t_critical(alpha, freedom)
    fine = np.union1d(grid, np.linspace(grid[0], grid[-1], FINE_GRID))
    mixing = np.array([np.interp(fine, grid, unit) for unit in np.eye(len(grid))]).T
    errors = np.sqrt(np.einsum("fg,fg->f", mixing @ along.covariance, mixing).clip(0))
    reach = errors * np.interp(fine, [grid[at] for at, _ in singles], criticals)

    def beyond(limits: Array) -> tuple[tuple[float, float], ...]:
        inside = np.abs(mixing @ along.values) > limits
        edges = np.flatnonzero(np.diff(np.r_[False, inside, False])).reshape(-1, 2)
        return tuple((float(fine[first]), float(fine[end - 1])) for first, end in edges)

    half = widening * reach[np.searchsorted(fine, grid)]
    estimate, low, high = (tuple((along.values + side * half).tolist()) for side in (0, -1, 1))
    return Band(estimate, low, high, beyond(widening * reach), beyond(reach))

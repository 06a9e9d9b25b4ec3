"""Local polynomial regression with an Epanechnikov kernel, a GCV bandwidth and backfitting."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from interaudit.curves.smoothers.interface import Additive, Binned, Component, interpolation
from interaudit.support.arrays import Array, crossed

BANDWIDTHS = np.geomspace(0.02, 1.5, 12)  # as shares of the range
MAX_SWEEPS = 500


def smoother_matrix(at: Array, x: Array, weights: Array, degree: int, bandwidth: float) -> Array:
    """(len(at), len(x)) weights.

    In sparse regions the window widens until the fit is determined.
    """
    degree = min(degree, len(x) - 1)
    offsets, needed = x - at[:, None], min(degree + 1, len(x) - 1)
    reach = np.maximum(bandwidth, 1.05 * np.partition(np.abs(offsets), needed, axis=1)[:, needed])
    offsets /= reach[:, None]
    kernel = (1 - offsets**2).clip(0) * weights
    term, moments = kernel.copy(), []
    for _ in range(2 * degree + 1):
        moments.append(term.sum(axis=1))
        term *= offsets
    orders = np.arange(degree + 1)
    systems = np.array(moments).T[:, orders[:, None] + orders]
    systems[:, orders, orders] *= 1 + 1e-12
    first_row = np.linalg.inv(systems)[:, 0]
    polynomial = np.zeros_like(offsets)
    for order in orders[::-1]:
        polynomial = polynomial * offsets + first_row[:, order, None]
    return np.asarray(kernel * polynomial)


def _best_bandwidth(points: Binned, degree: int) -> tuple[float, Array]:
    tried = [
        (width, smoother_matrix(points.x, points.x, points.weights, degree, width))
        for width in np.ptp(points.x) * BANDWIDTHS
    ]
    return min(tried, key=lambda pair: points.gcv(pair[1] @ points.y, float(np.trace(pair[1]))))


def local_polynomial(degree: int) -> Callable[[Additive], dict[str, Component]]:
    def choose(data: Additive) -> dict[str, Component]:
        partials = data.partials
        tuned = {name: _best_bandwidth(points, degree) for name, points in partials.items()}
        targets = _backfit(data, {name: matrix for name, (_, matrix) in tuned.items()})
        components = {}
        for name, (bandwidth, matrix) in tuned.items():
            points, edf, fitted = partials[name], float(np.trace(matrix)), matrix @ targets[name]
            variance = points.squares(fitted) / max(points.rows - edf, 1)
            errors = np.sqrt(variance * matrix**2 @ (1 / points.weights))
            curve, error = (interpolation(points.x, values) for values in (fitted, errors))
            components[name] = Component(
                f"bandwidth {bandwidth:.3g}", curve=curve, error=error, edf=edf - 1
            )
        return components

    return choose


def _backfit(data: Additive, matrices: dict[str, Array]) -> dict[str, Array]:
    """Each variable's binned partial residuals at convergence.

    Rows that are in the same bin of every variable count as one.
    """
    partials = data.partials
    cells = reduce(crossed, (points.codes for points in partials.values()))
    weights, members = np.bincount(cells, data.weights), np.empty(cells.max() + 1, dtype=np.intp)
    members[cells] = np.arange(len(cells))
    bins = {name: points.codes[members] for name, points in partials.items()}
    targets = {name: points.y for name, points in partials.items()}
    curves = {name: matrices[name] @ targets[name] for name in partials}
    left = np.bincount(cells, data.weights * data.response)
    left -= weights * sum(curves[name][bins[name]] for name in partials)
    enough = 1e-6 * data.response.std()
    for _ in range(MAX_SWEEPS):
        change = 0.0
        for name, points in partials.items():
            targets[name] = curves[name] + np.bincount(bins[name], left) / points.weights
            curve = matrices[name] @ targets[name]
            curve -= points.weights @ curve / points.weights.sum()
            step, curves[name] = curve - curves[name], curve
            left -= weights * step[bins[name]]
            change = max(change, float(np.abs(step).max()))
        if change < enough:
            break
    return targets

"""Gaussian processes with a constant mean, tuned by restricted marginal likelihood.

The process is projected on inducing points, which makes it a ridge block for the engine. It is
exact when there are no more distinct values than inducing points.
"""

from collections.abc import Callable

import numpy as np

from interaudit.curves.smoothers.interface import Binned, Component, Function
from interaudit.support.arrays import Array, filled

LENGTHS = np.geomspace(0.01, 3, 9)  # as shares of the range
VARIANCES = np.exp(np.arange(-8, 22, 0.25))


def squared_exponential(distance: Array) -> Array:
    return np.asarray(np.exp(-(distance**2) / 2))


def matern(distance: Array) -> Array:
    """Smoothness 3/2."""
    scaled = np.sqrt(3) * np.abs(distance)
    return np.asarray((1 + scaled) * np.exp(-scaled))


def features(kernel: Function, inducing: Array, length: float) -> Function:
    """Columns whose inner products are the kernel."""
    values, vectors = np.linalg.eigh(kernel((inducing[:, None] - inducing) / length))
    useful = values > 1e-9 * values[-1]
    rotation = vectors[:, useful] / np.sqrt(values[useful])

    def build(x: Array) -> Array:
        return filled(
            np.empty((len(x), rotation.shape[1])),
            lambda rows: kernel((x[rows, None] - inducing) / length) @ rotation,
            4 * len(inducing),
        )

    return build


def restricted_deviance(columns: Array, points: Binned) -> float:
    """−2 log restricted likelihood at the best variance ratio, up to a constant."""
    both = np.column_stack([columns, points.y])
    both = np.sqrt(points.weights)[:, None] * (both - points.weights @ both / points.weights.sum())
    gram = both.T @ both
    sizes, vectors = np.linalg.eigh(gram[:-1, :-1])
    ratios = VARIANCES[:, None] / sizes[-1]
    growth = 1 + ratios * sizes.clip(0)
    left = (
        points.within
        + gram[-1, -1]
        - (ratios * (vectors.T @ gram[:-1, -1]) ** 2 / growth).sum(axis=1)
    )
    return float((np.log(growth).sum(axis=1) + (points.rows - 1) * np.log(left.clip(1e-300))).min())


def gaussian_process(kernel: Function) -> Callable[[Array, Binned, int], Component]:
    def choose(x: Array, points: Binned, detail: int) -> Component:
        inducing = points.x[
            np.unique(np.linspace(0, len(points.x) - 1, detail).round().astype(int))
        ]
        deviances: dict[float, float] = {}

        def best_of(lengths: Array) -> float:
            deviances.update(
                {
                    length: restricted_deviance(
                        features(kernel, inducing, length)(points.x), points
                    )
                    for length in lengths
                }
            )
            return min(deviances, key=deviances.__getitem__)

        length, ratio = best_of(np.ptp(x) * LENGTHS), LENGTHS[1] / LENGTHS[0]
        for root in (0.5, 0.25):
            length = best_of(length * ratio ** np.array([-root, root]))
        return Component(f"length scale {length:.3g}", ridge=features(kernel, inducing, length))

    return choose

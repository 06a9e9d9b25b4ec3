"""How strongly two variables depend on each other, in a straight line or in a curve."""

from typing import TypedDict

import numpy as np

from interaudit.engine.linalg import standardize
from interaudit.support.arrays import Array

MEASURED_ROWS = 20_000


class Dependence(TypedDict):
    correlation: float
    nonlinear: float


def dependence(x: Array, z: Array) -> Dependence:
    """The correlation, and the best that a curve in either variable correlates with the other."""
    step = -(-len(x) // MEASURED_ROWS)
    correlation = float(np.corrcoef(x, z)[0, 1])
    curved = [_curve_correlation(a[::step], b[::step]) for a, b in ((x, z), (z, x))]
    return {"correlation": correlation, "nonlinear": max(abs(correlation), *curved)}


def _curve_correlation(x: Array, z: Array) -> float:
    ordered = np.sort(x)
    ranks = (np.searchsorted(ordered, x) + np.searchsorted(ordered, x, side="right")) / len(x) - 1
    curves = standardize(np.column_stack([x, np.polynomial.legendre.legvander(ranks, 6)[:, 1:]]))
    explained = ((curves.T @ z) ** 2).sum() / (len(z) ** 2 * max(z.var(), 1e-300))
    return float(
        np.sqrt(
            np.clip(1 - (1 - explained) * (len(z) - 1) / max(len(z) - 1 - curves.shape[1], 1), 0, 1)
        )
    )

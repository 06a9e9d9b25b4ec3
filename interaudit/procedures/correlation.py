"""How strongly two variables depend on each other, in a straight line or in a curve."""

import numpy as np

from interaudit.engine.linalg import standardize
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally
from interaudit.text.checks.residualization import Dependence

MEASURED_ROWS = 20_000


def dependence(x: Array, z: Array, counts: Array | None = None) -> Dependence:
    """The correlation, and the best that a curve in either variable correlates with the other."""
    covariance = np.cov(x, z, aweights=counts)
    correlation = float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
    some = np.arange(0, len(x), -(-len(x) // MEASURED_ROWS))
    curved = [
        _curve_correlation(Tally(a, counts).where(some), b[some]) for a, b in ((x, z), (z, x))
    ]
    return {"correlation": correlation, "nonlinear": max(abs(correlation), *curved)}


def _curve_correlation(x: Tally, z: Array) -> float:
    _, position, sizes = x.distinct()
    ranks = ((2 * np.cumsum(sizes) - sizes) / x.size - 1)[position]
    polynomials = np.polynomial.legendre.legvander(ranks, 6)[:, 1:]
    curves = standardize(np.column_stack([x.values, polynomials]), x.counts)
    variance = max(Tally(z, x.counts).deviation() ** 2, 1e-300)
    explained = (np.average(curves * z[:, None], 0, x.counts) ** 2).sum() / variance
    adjusted = 1 - (1 - explained) * (x.size - 1) / max(x.size - 1 - curves.shape[1], 1)
    return float(np.sqrt(np.clip(adjusted, 0, 1)))

"""Estimates with their covariance, and their Wald test."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property


@dataclass(frozen=True)
class Estimate:
    """(d,) estimates with their covariance, tested against F with `freedom` in the denominator."""

    values: Array
    covariance: Array
    freedom: float
    # The share of both degrees of freedom that the joint test keeps.
    sphericity: float = 1.0

    @property
    def errors(self) -> Array:
        return np.asarray(np.sqrt(np.diag(self.covariance).clip(0)))

    @cached_property
    def whitener(self) -> Array:
        """(rank, d): turns the estimates into independent ones of unit variance."""
        spread = np.where(self.errors > 0, self.errors, 1)
        values, vectors = np.linalg.eigh(self.covariance / np.outer(spread, spread))
        useful = values > 1e-10
        return np.asarray((vectors[:, useful] / np.sqrt(values[useful])).T / spread)

    @property
    def rank(self) -> int:
        return len(self.whitener)

    @property
    def statistic(self) -> float:
        return float(((self.whitener @ self.values) ** 2).sum() / max(self.rank, 1))

    @property
    def p_value(self) -> float:
        freedoms = self.sphericity * self.rank, self.sphericity * self.freedom
        return float(f_tail(np.array(self.statistic), *freedoms)) if self.rank else 1.0

    def transformed(self, matrix: Array) -> "Estimate":
        return replace(
            self, values=matrix @ self.values, covariance=matrix @ self.covariance @ matrix.T
        )


def f_tail(statistic: Array, rank: float, freedom: float) -> Array:
    if np.isinf(freedom):
        return np.asarray(special.chdtrc(rank, statistic * rank))
    return np.asarray(special.fdtrc(rank, freedom, statistic))


def t_critical(alpha: float, freedom: float) -> float:
    return float(
        special.ndtri(1 - alpha / 2)
        if np.isinf(freedom)
        else special.stdtrit(freedom, 1 - alpha / 2)
    )

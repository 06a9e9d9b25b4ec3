"""The middle of every sandwich: Σ over units of (Σ over their rows of weight × residual)²."""

from dataclasses import dataclass

import numpy as np

from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array, by_row, group_sums


@dataclass(frozen=True)
class Meat:
    """(n, d) `weights` turn residuals into scores. Without `clusters`, rows are the units."""

    weights: Array
    clusters: Clusters | None
    factor: float = 1.0

    def of(self, residuals: Array) -> Array:
        """The (d, d) covariance, from (n,) residuals."""
        scores = by_row(residuals, self.weights)
        totals = scores if self.clusters is None else group_sums(self.clusters.codes, scores)
        return np.asarray(self.factor * (totals.T @ totals))

    def of_each(self, residuals: Array) -> Array:
        """(b, d, d) covariances, from the (n, b) residuals of b replicates."""
        weights, width = self.weights, self.weights.shape[1]
        if self.clusters is None:
            pairs = (weights[:, :, None] * weights[:, None, :]).reshape(len(weights), -1)
            return np.asarray(self.factor * ((residuals**2).T @ pairs)).reshape(-1, width, width)
        codes = self.clusters.codes
        totals = np.stack([group_sums(codes, by_row(column, residuals)) for column in weights.T])
        return np.asarray(self.factor * np.einsum("igb,jgb->bij", totals, totals))

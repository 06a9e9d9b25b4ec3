"""The middle of every sandwich: Σ over units of (Σ over their rows of weight × residual)²."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine.survey import Survey
from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array, Columns, by_row, group_sums


@dataclass(frozen=True)
class Slice:
    """One sum of squares. (n, d) `weights` turn residuals into scores, summed within `clusters`."""

    weights: Array
    clusters: Clusters | None
    factor: float = 1.0
    # Scores that do not come from the residuals, but through an estimated shape.
    further: Array | None = None
    # Without clusters, a row that stands for several observations is that many units.
    counts: Array | None = None
    survey: Survey | None = None

    def totals(self, scores: Array) -> Array:
        if self.survey:
            return self.survey.deviations(scores)
        assert self.clusters is not None
        return group_sums(self.clusters.codes, scores)

    def of(self, residuals: Array) -> Array:
        def scores(rows: slice, weights: Array) -> Array:
            own = by_row(residuals[rows], weights)
            return own if self.further is None else own + self.further[rows]

        def squares(rows: slice, weights: Array) -> Array:
            own = scores(rows, weights)
            own = own if self.counts is None else by_row(self.counts[rows] ** -0.5, own)
            return np.asarray(own.T @ own)

        if not (self.clusters or self.survey):
            return self.factor * Columns([self.weights]).summed(squares)
        totals = self.totals(scores(slice(None), self.weights))
        return np.asarray(self.factor * (totals.T @ totals))

    def of_each(self, residuals: Array) -> Array:
        weights, width = self.weights, self.weights.shape[1]
        if not (self.clusters or self.survey):
            pairs = (weights[:, :, None] * weights[:, None, :]).reshape(len(weights), -1)
            return np.asarray(self.factor * ((residuals**2).T @ pairs)).reshape(-1, width, width)
        totals = np.stack([self.totals(by_row(column, residuals)) for column in weights.T])
        return np.asarray(self.factor * np.einsum("igb,jgb->bij", totals, totals))


@dataclass(frozen=True)
class Meat:
    """One slice or, for two-way clusters, the sum of three.

    That sum can be too small, or no covariance at all. The larger of the one-way slices then
    stands in: where the sum is not positive definite and, if `cautious`, wherever it is smaller.
    """

    slices: Sequence[Slice]
    cautious: bool = False
    factor: float = 1.0

    def of(self, residuals: Array) -> Array:
        """The (d, d) covariance, from (n,) residuals."""
        return np.asarray(self._joined([part.of(residuals)[None] for part in self.slices])[0])

    def plain_sum(self, residuals: Array) -> Array:
        """The same with nothing standing in, so it can have negative eigenvalues."""
        return np.asarray(self.factor * sum(part.of(residuals) for part in self.slices))

    def of_each(self, residuals: Array) -> Array:
        """(b, d, d) covariances, from the (n, b) residuals of b replicates of a linear model."""
        return self._joined([part.of_each(residuals) for part in self.slices])

    def _joined(self, parts: Sequence[Array]) -> Array:
        if len(parts) == 1:
            return self.factor * parts[0]
        total, first, second = np.sum(parts, axis=0), parts[0], parts[1]
        inverse = np.linalg.pinv(first + second, hermitian=True)
        sizes = [np.einsum("bij,bji->b", inverse, part) for part in (total, first, second)]
        larger = np.where((sizes[1] > sizes[2])[:, None, None], first, second)
        usable = np.linalg.eigvalsh(total)[:, 0] > 0
        if self.cautious:
            usable &= sizes[0] >= np.maximum(sizes[1], sizes[2])
        return self.factor * np.where(usable[:, None, None], total, larger)

"""The covariance V of the rows, and products with its inverse."""

from abc import ABC, abstractmethod

import numpy as np

from interaudit.engine.correlation import Correlation
from interaudit.engine.linalg import independent_root
from interaudit.support.arrays import (
    Array,
    Columns,
    OfChunk,
    by_row,
    frozen,
    is_shared,
    kept_if_frozen,
)
from interaudit.support.caching import cached_property, while_alive


class RowCovariance:
    """Rows with precision weights, independent unless their noise has a `correlation` R.

    Wherever W stands for the noise's precision, that is then W^½ R⁻¹ W^½.
    """

    def __init__(self, weights: Array, correlation: Correlation | None = None) -> None:
        self.weights, self._equal = weights, bool((weights == 1).all())
        self.correlation = correlation

    def _scaled(self, values: Array, power: float) -> Array:
        return values if self._equal else by_row(self.weights**power, values)

    def weighted(self, values: Array) -> Array:
        """W times (n,) or (n, d) values. With equal weights it is the same array, not a copy."""
        if self.correlation is None:
            return values if self._equal else by_row(self.weights, values)
        return self._scaled(self.correlation.solve(self._scaled(values, 0.5)), 0.5)

    def unweighted(self, values: Array) -> Array:
        """W⁻¹ times the same."""
        if self.correlation is None:
            return values if self._equal else by_row(1 / self.weights, values)
        return self._scaled(self.correlation.times(self._scaled(values, -0.5)), -0.5)

    def whitened(self, values: Array) -> Array:
        """Values on the scale where the noise is independent and of one size."""
        scaled = self._scaled(values, 0.5)
        return self.correlation.whiten(scaled) if self.correlation else scaled

    def without_random_effects(self) -> "RowCovariance":
        return self

    def raw_gram(self, columns: Columns) -> Array:
        """CᵀWC. The splines' own part of it is the same in many fits."""
        shared = [block for block in columns.blocks if is_shared(block)]
        others = [block for block in columns.blocks if not is_shared(block)]
        widths = [block.shape[1] for block in columns.blocks]
        inside = np.repeat([is_shared(block) for block in columns.blocks], widths)
        if 2 * inside.sum() < columns.width:
            return self._whole_gram(columns)
        gram = np.empty((columns.width, columns.width))
        gram[np.ix_(inside, inside)] = while_alive(
            [*shared, *self.identity], lambda: self._whole_gram(Columns(shared)), "gram"
        )
        if others:
            gram[:, ~inside] = crossed = columns.cross(self.weighted(np.hstack(others)))
            gram[~inside] = crossed.T
        return gram

    @property
    def identity(self) -> tuple[object, ...]:
        """The objects that make W."""
        return None if self._equal else self.weights, self.correlation

    def _whole_gram(self, columns: Columns) -> Array:
        def gram(rows: slice, chunk: Array) -> Array:
            if self.correlation:
                return np.asarray(chunk.T @ chunk)
            scaled = chunk if self._equal else by_row(np.sqrt(self.weights[rows]), chunk)
            return np.asarray(scaled.T @ scaled)

        if self.correlation:
            columns = Columns([self.whitened(block) for block in columns.blocks])
        return columns.summed(gram)

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        """CᵀV⁻¹C, and the diagonal of CᵀWC against which to judge what is zero in it."""
        gram = self.raw_gram(columns)
        return gram, np.diag(gram)

    def within(self, values: Array) -> Array:
        """Values less their predicted group effects."""
        return values

    def less_absorbed(self, values: Array) -> Array:
        """Values less their absorbed effects, with the random ones left in."""
        return values

    def levers(self, estimator: Array) -> Array:
        """What each row's score is multiplied by in an estimate. No row's own outcome sets it."""
        return by_row(1 / self.weights, estimator)

    def shape_scores(self, estimator: Array) -> Array | None:
        """What each row adds to an estimate through the family's shape, if that is estimated."""
        return None

    def within_chunks(self, columns: Columns, mixing: Array) -> OfChunk:
        """`within` of the columns times a matrix, as a function of a chunk of their rows."""
        return lambda rows, chunk: chunk @ mixing

    def within_product(self, columns: Columns, coefficients: Array) -> Array:
        """The same for all rows at once."""
        return self.within(columns.times(coefficients))

    def residuals(self, columns: Columns, root: Array, values: Array) -> Array:
        """`within` of values less their fit. root · rootᵀ inverts the columns' cross-products."""
        fitted = columns.times(root @ (root.T @ columns.cross(self.solve(values))))
        return self.within(np.subtract(values, fitted, out=fitted))

    def estimator(self, columns: Columns, contrasts: Array) -> Array:
        """The (n, d) weights of generalized least squares for combinations of the coefficients."""
        root = independent_root(*self.grams(columns))[0]
        return self.solve_product(columns, root @ (root.T @ contrasts))

    def solve_product(self, columns: Columns, coefficients: Array) -> Array:
        """V⁻¹ times the columns times a matrix, read-only so that what follows from it is kept."""
        return frozen(self.weighted(self.within_product(columns, coefficients)))

    def solve(self, values: Array) -> Array:
        """V⁻¹ times (n,) or (n, d) values."""
        return self.weighted(self.within(values))

    def between_covariance(self, estimator: Array) -> Array:
        """The part of the covariance of an (n, d) estimator that random effects cause."""
        return np.zeros((estimator.shape[1],) * 2)

    @kept_if_frozen
    def covariance(self, estimator: Array) -> Array:
        """cᵀVc."""
        rows = estimator.T @ self.unweighted(estimator)
        return np.asarray(rows + self.between_covariance(estimator))

    @cached_property
    def group_leverage(self) -> Array:
        return np.zeros_like(self.weights)

    @property
    def absorbed_rank(self) -> int:
        """The number of independent absorbed dummies."""
        return 0


class WithShape(RowCovariance, ABC):
    """A covariance that allows for the family's shape having been estimated."""

    @abstractmethod
    def shape_part(self, values: Array) -> Array:
        """The part of (n,) values that the shape takes."""

    def within_chunks(self, columns: Columns, mixing: Array) -> OfChunk:
        within = self.within_product(columns, mixing)
        return lambda rows, chunk: within[rows]

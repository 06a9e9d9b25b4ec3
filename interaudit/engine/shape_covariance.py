"""The rows' covariance when the family's shape, such as thresholds, is estimated too.

To second order in steps Δ of η and δ of the shape, with A = W⁻¹M, the log-likelihood is

    −½ (r − Δ − Aδ)ᵀW(r − Δ − Aδ) + (s − AᵀWr)ᵀδ − ½ δᵀ(T − AᵀWA)δ,

where r are the working residuals, and s, M and T the shape's score, its cross-information with η
and its own information. So δ acts as a random effect on the columns A, with the precision
Q = T − AᵀWA = RRᵀ and a known mean. With L = AR⁻ᵀ, the rows' covariance gains LLᵀ, and everything
that holds for a linear model allows for the shape.
"""

import numpy as np

from interaudit.engine.families.likelihood import ShapeTerms
from interaudit.engine.linalg import inverse_root
from interaudit.engine.row_covariance import RowCovariance, WithShape
from interaudit.support.arrays import Array, Columns, by_row
from interaudit.support.caching import cached_property


class ShapeCovariance(WithShape):
    def __init__(self, base: RowCovariance, terms: ShapeTerms) -> None:
        super().__init__(base.weights)
        self.base, self.terms = base, terms
        columns = by_row(1 / base.weights, terms.cross)
        precision = terms.information - terms.cross.T @ columns
        # R⁻ᵀ, L, and each row's share of the known mean, all on the scale where Q is I.
        self.to_shape = inverse_root(precision + 1e-10 * np.diag(np.diag(terms.information)))[0]
        self.loadings = columns @ self.to_shape
        self.scores = (terms.scores - by_row(terms.residuals, terms.cross)) @ self.to_shape
        self._solved = base.solve(self.loadings)
        self._root = inverse_root(np.eye(len(precision)) + self.loadings.T @ self._solved)[0]

    def without_random_effects(self) -> RowCovariance:
        return ShapeCovariance(self.base.without_random_effects(), self.terms)

    def effects(self, values: Array) -> Array:
        """The predicted coefficients of L."""
        return np.asarray(self._root @ (self._root.T @ (self._solved.T @ values)))

    def shape_part(self, values: Array) -> Array:
        return np.asarray(self.loadings @ self.effects(values))

    def of_shape(self, slopes: Array) -> tuple[Array, Array]:
        """For (m, d) combinations of the shape at given coefficients: weights, and covariance."""
        standard = self._root.T @ (self.to_shape.T @ slopes)
        return self._solved @ (self._root @ standard), standard.T @ standard

    def shape_scores(self, estimator: Array) -> Array:
        return np.asarray(-self.scores @ (self.loadings.T @ estimator))

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        gram, sizes = self.base.grams(columns)
        shared = columns.cross(self._solved) @ self._root
        return gram - shared @ shared.T, sizes

    def within(self, values: Array) -> Array:
        return self.base.within(values - self.shape_part(values))

    def less_absorbed(self, values: Array) -> Array:
        return self.base.less_absorbed(values - self.shape_part(values))

    def between_covariance(self, estimator: Array) -> Array:
        return self.base.between_covariance(estimator)

    def covariance(self, estimator: Array) -> Array:
        loaded = self.loadings.T @ estimator
        return np.asarray(self.base.covariance(estimator) + loaded.T @ loaded)

    @cached_property
    def group_leverage(self) -> Array:
        return self.base.group_leverage

    @property
    def absorbed_rank(self) -> int:
        return self.base.absorbed_rank

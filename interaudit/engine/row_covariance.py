"""The covariance of the rows, V = W⁻¹ + ZΣZᵀ, and products with its inverse.

Absorbed dummies are group effects without a prior. V⁻¹ then stands for its limit, which projects
them out exactly.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from interaudit.engine.grouping import Grouping
from interaudit.engine.linalg import independent_root, inverse_root
from interaudit.support.arrays import Array, Columns, by_row


class RowCovariance:
    """Independent rows with precision weights."""

    def __init__(self, weights: Array) -> None:
        self.weights, self._equal = weights, bool((weights == 1).all())

    def weighted(self, values: Array) -> Array:
        """W times (n,) or (n, d) values. With equal weights it is the same array, not a copy."""
        return values if self._equal else by_row(self.weights, values)

    def without_random_effects(self) -> "RowCovariance":
        return self

    def raw_gram(self, columns: Columns) -> Array:
        """CᵀWC."""
        gram = np.zeros((columns.width, columns.width))
        roots = None if self._equal else np.sqrt(self.weights)
        for rows, chunk in columns.chunks():
            scaled = chunk if roots is None else by_row(roots[rows], chunk)
            gram += scaled.T @ scaled
        return gram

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

    def shape_scores(self, estimator: Array) -> Array | None:
        """What each row adds to an estimate through the family's shape, if that is estimated."""
        return None

    def within_chunks(self, columns: Columns, mixing: Array) -> Iterator[tuple[slice, Array]]:
        """`within` of the columns times a matrix, a chunk of rows at a time."""
        for rows, chunk in columns.chunks():
            yield rows, chunk @ mixing

    def estimator(self, columns: Columns, contrasts: Array) -> Array:
        """The (n, d) weights of generalized least squares for combinations of the coefficients."""
        root = independent_root(*self.grams(columns))[0]
        return self.solve(columns.times(root @ (root.T @ contrasts)))

    def solve(self, values: Array) -> Array:
        """V⁻¹ times (n,) or (n, d) values."""
        return self.weighted(self.within(values))

    def between_covariance(self, estimator: Array) -> Array:
        """The part of the covariance of an (n, d) estimator that random effects cause."""
        return np.zeros((estimator.shape[1],) * 2)

    def covariance(self, estimator: Array) -> Array:
        """cᵀVc."""
        rows = estimator.T @ (estimator if self._equal else by_row(1 / self.weights, estimator))
        return np.asarray(rows + self.between_covariance(estimator))

    @cached_property
    def group_leverage(self) -> Array:
        return np.zeros_like(self.weights)

    @property
    def absorbed_rank(self) -> int:
        """The number of independent absorbed dummies."""
        return 0


class GroupedCovariance(RowCovariance):
    """Rows that share group effects, factored by eliminating the lead factor first.

    With T = Z₁ᵀWZ₁, the lead's effects have the conditional covariance F₁F₁ᵀ = Λ(P + ΛᵀTΛ)⁻¹Λᵀ,
    level by level, where the prior precision P is 1 for random effects and 0 for absorbed ones.
    The rest get F₂F₂ᵀ in the same way from their Schur complement.
    """

    def __init__(self, weights: Array, grouping: Grouping, theta: Array) -> None:
        super().__init__(weights)
        self.grouping, self.theta = grouping, theta
        self.products = grouping.products(weights)
        self.roots = grouping.roots(theta)
        (lead_prior, rest_prior), (lead_free, rest_free) = grouping.priors, grouping.free

        lead = self.roots[0]
        if grouping.factors[0].absorbed:
            lead = lead_free[..., None]
            system = lead * self.products.lead + lead_prior[..., None]
        else:
            system = lead.T @ self.products.lead @ lead + np.eye(len(lead))
        root, self.log_determinant = inverse_root(system)
        self._lead_root = lead @ root

        self._schur = self._rest_root = self.products.rest
        if not grouping.rest_size:
            return
        coupling = self._by_level(self._lead_root.swapaxes(-1, -2), self.products.between)
        self._schur = self.products.rest - coupling.swapaxes(1, 2) @ coupling
        half_scaled = self._times_rest_roots(self._schur, transposed=True)
        system = self._times_rest_roots(half_scaled.swapaxes(1, 2), transposed=True)
        if grouping.absorbed:
            system *= rest_free * rest_free.swapaxes(1, 2)
        np.einsum("pii->pi", system)[...] += rest_prior[..., 0]
        root, rest_determinant = inverse_root(system)
        root = rest_free * root if grouping.absorbed else root
        self._rest_root = self._times_rest_roots(root, transposed=False)
        self.log_determinant += rest_determinant

    def without_random_effects(self) -> RowCovariance:
        if (absorbed := self.grouping.absorbed_part) is None:
            return RowCovariance(self.weights)
        return GroupedCovariance(self.weights, absorbed, np.empty(0))

    @staticmethod
    def _by_level(blocks: Array, values: Array) -> Array:
        """(parts, levels, q, q) blocks times (parts, levels·q, d) values."""
        if blocks.shape[-1] == 1:
            return np.asarray(blocks[..., 0] * values)
        return np.asarray(blocks @ values.reshape(*blocks.shape[:3], values.shape[-1])).reshape(
            values.shape
        )

    def _times_rest_roots(self, values: Array, transposed: bool) -> Array:
        product = np.empty(values.shape)
        for where, root in zip(self.grouping.rest_slices, self.roots[1:], strict=True):
            blocks = values[:, where].reshape(len(values), -1, len(root), values.shape[-1])
            scaled = root * blocks if len(root) == 1 else (root.T if transposed else root) @ blocks
            product[:, where] = scaled.reshape(len(values), -1, values.shape[-1])
        return product

    @cached_property
    def _lead_covariance(self) -> Array:
        return np.asarray(self._lead_root @ self._lead_root.swapaxes(-1, -2))

    def effects(self, crossed: Array) -> Array:
        """The predicted group effects of columns, from their (size, d) products ZᵀWC."""
        lead, rest = self.grouping.halves(crossed)
        between, alone = self.products.between, self._by_level(self._lead_covariance, lead)
        if not self.grouping.rest_size:
            return alone.reshape(crossed.shape)
        left = rest - between.swapaxes(1, 2) @ alone
        rest_effects = self._rest_root @ (self._rest_root.swapaxes(1, 2) @ left)
        lead_effects = alone - self._by_level(self._lead_covariance, between @ rest_effects)
        return self.grouping.join(lead_effects, rest_effects)

    def times_products(self, flat: Array) -> Array:
        """ZᵀWZ times a (size, d) array."""
        lead, rest = self.grouping.halves(flat)
        products = self.products
        return self.grouping.join(
            self._by_level(products.lead, lead) + products.between @ rest,
            products.between.swapaxes(1, 2) @ lead + products.rest @ rest,
        )

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        raw, crossed = self.raw_gram(columns), self.grouping.cross(columns, self.weighted)
        return raw - crossed.T @ self.effects(crossed), np.diag(raw)

    def within(self, values: Array) -> Array:
        return self._less(values, self.effects(self.grouping.gather(self.weighted(values))))

    def less_absorbed(self, values: Array) -> Array:
        if not self.grouping.absorbed:
            return values
        effects = self.effects(self.grouping.gather(self.weighted(values)))
        return self._less(values, by_row(self.grouping.is_absorbed, effects))

    def _less(self, values: Array, effects: Array) -> Array:
        predicted = (self.grouping.design @ effects).reshape(values.shape)
        return np.asarray(np.subtract(values, predicted, out=predicted))

    def within_chunks(self, columns: Columns, mixing: Array) -> Iterator[tuple[slice, Array]]:
        effects = self.effects(self.grouping.cross(columns, self.weighted)) @ mixing
        for rows, chunk in columns.chunks():
            yield rows, chunk @ mixing - self.grouping.design[rows] @ effects

    def between_covariance(self, estimator: Array) -> Array:
        total = super().between_covariance(estimator)
        sums = self.grouping.by_factor(self.grouping.gather(estimator))
        for factor, root, levels in zip(self.grouping.factors, self.roots, sums, strict=True):
            if not factor.absorbed:
                scaled = (root.T @ levels).reshape(-1, estimator.shape[1])
                total += scaled.T @ scaled
        return total

    @cached_property
    def _spread(self) -> Array:
        """For each lead level, the (q, q) uncertainty that the other factors pass on to it."""
        lead = self.products.lead
        passed = (self.products.between @ self._rest_root).reshape(
            *lead.shape[:3], self.grouping.rest_size
        )
        return np.asarray(np.vecdot(passed[:, :, :, None], passed[:, :, None]))

    def traces(self) -> list[Array]:
        """For each factor, the diagonal blocks of ZᵀV⁻¹Z summed over levels: d log|V| / dΣ."""
        lead = self.products.lead
        left = np.eye(lead.shape[-1]) - lead @ self._lead_covariance
        traces = [(left @ lead - left @ self._spread @ left.swapaxes(-1, -2)).sum(axis=(0, 1))]
        passed = self._schur @ self._rest_root
        for where, root in zip(self.grouping.rest_slices, self.roots[1:], strict=True):
            parts, width = len(passed), len(root)
            levels = (where.stop - where.start) // width
            own = self._schur[:, where, where].reshape(parts, levels, width, levels, width)
            rows = passed[:, where].reshape(parts, levels, width, -1)
            traces.append(np.einsum("plqlr->qr", own) - np.einsum("plqm,plrm->qr", rows, rows))
        return traces

    @cached_property
    def group_leverage(self) -> Array:
        grouping, width = self.grouping, len(self.roots[0])
        covariance = self._lead_covariance
        lead = (covariance + covariance @ self._spread @ covariance).reshape(-1, width, width)
        first, others = grouping.lead_values, grouping.rest_values
        total = np.einsum("nq,nqr,nr->n", first, lead[grouping.lead_level], first)
        if grouping.rest_size:
            rest = self._rest_root @ self._rest_root.swapaxes(1, 2)
            between = self._by_level(covariance, self.products.between @ rest)
            for matrix, rows, values, sign in (
                (between, grouping.lead_index, first, -2),
                (rest, grouping.rest_index, others, 1),
            ):
                entries = matrix.reshape(-1, grouping.rest_size)[
                    rows[:, :, None], grouping.rest_within[:, None]
                ]
                total += sign * np.einsum("nq,nqr,nr->n", values, entries, others)
        return np.asarray(self.weights * total)

    @property
    def absorbed_rank(self) -> int:
        return int(self.grouping.is_absorbed.sum())

"""The covariance of rows that share group effects, V = W⁻¹ + ZΣZᵀ.

Absorbed dummies are group effects without a prior. V⁻¹ then stands for its limit, which projects
them out exactly.

With T = Z₁ᵀWZ₁, the lead's effects have the conditional covariance F₁F₁ᵀ = Λ(P + ΛᵀTΛ)⁻¹Λᵀ, cell by
cell, where the prior precision P is 1 for random effects and 0 for absorbed ones. The rest get
F₂F₂ᵀ in the same way from their Schur complement.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from interaudit.engine.between import Between
from interaudit.engine.correlation import Correlation
from interaudit.engine.grouping import Grouping, GroupProducts
from interaudit.engine.linalg import by_cell, inverse_root, times_triangular
from interaudit.engine.row_covariance import RowCovariance
from interaudit.support.arrays import Array, Columns, OfChunk, by_row
from interaudit.support.caching import cached_property, while_alive

# Related fits have the same weights, and start at each other's variances. An entry lasts while a
# fit holds its value, and that value keeps the identities in its key alive.
_in_use: WeakValueDictionary[tuple[object, ...], "GroupedCovariance"] = WeakValueDictionary()
_products_in_use: WeakValueDictionary[tuple[int, ...], "_Weighted"] = WeakValueDictionary()


@dataclass(frozen=True)
class Eliminated:
    """What the group effects explain of CᵀWC, with the steps that ZᵀV⁻¹C needs too."""

    crossed: Array
    explained: Array
    # The rest's sums once the lead is eliminated, and its predicted effects.
    left: Array
    rest_effects: Array


class _Weighted:
    def __init__(self, weights: Array, grouping: Grouping, correlation: Correlation | None) -> None:
        self.weights, self.grouping, self.correlation = weights, grouping, correlation
        self.products = (
            grouping.correlated_products(weights, correlation)
            if correlation
            else grouping.products(weights)
        )
        self.between = Between.of(self.products.between, grouping.arrangement)


class GroupEffects(RowCovariance, ABC):
    def __init__(
        self, weights: Array, grouping: Grouping, correlation: Correlation | None = None
    ) -> None:
        super().__init__(weights, correlation)
        self.grouping = grouping

    @abstractmethod
    def effects(self, crossed: Array) -> Array:
        """The predicted group effects of columns, from their (size, d) products ZᵀWC."""

    def within(self, values: Array) -> Array:
        return self.grouping.less(values, self.effects(self.grouping.gather(self.weighted(values))))

    def within_chunks(self, columns: Columns, mixing: Array) -> OfChunk:
        shared = self.grouping.times(self.effects_of(columns))
        return lambda rows, chunk: (chunk - shared(rows)) @ mixing

    def within_product(self, columns: Columns, coefficients: Array) -> Array:
        shared = self.grouping.times(self.effects_of(columns) @ coefficients)
        return columns.times(coefficients, less=shared)

    def residuals(self, columns: Columns, root: Array, values: Array) -> Array:
        """The columns' effects are known, so only those of the values need a solve."""
        weighted, theirs = self.weighted(values), self.effects_of(columns)
        sums, shape = self.grouping.gather(weighted), (self.grouping.size, *values.shape[1:])
        crossed = columns.cross(weighted) - theirs.T @ sums.reshape(shape)
        coefficients = root @ (root.T @ crossed)
        shared = self.grouping.times(self.effects(sums).reshape(shape) - theirs @ coefficients)
        return columns.times(-coefficients, less=lambda rows: shared(rows) - values[rows])

    def effects_of(self, columns: Columns) -> Array:
        return while_alive(
            [columns, self], lambda: self.effects(self.grouping.cross(columns, self)), "effects"
        )

    @property
    def absorbed_rank(self) -> int:
        return self.grouping.absorbed_rank


class GroupedCovariance(GroupEffects):
    @staticmethod
    def of(
        weights: Array, grouping: Grouping, theta: Array, correlation: Correlation | None = None
    ) -> "GroupedCovariance":
        """The one that some fit already has, if any does."""
        key = id(weights), id(grouping), id(correlation), theta.tobytes()
        if (found := _in_use.get(key)) is None:
            found = _in_use[key] = GroupedCovariance(weights, grouping, theta, correlation)
        return found

    def __init__(
        self,
        weights: Array,
        grouping: Grouping,
        theta: Array,
        correlation: Correlation | None = None,
    ) -> None:
        super().__init__(weights, grouping, correlation)
        self.theta, self.roots = theta, grouping.roots(theta)
        key = id(weights), id(grouping), id(correlation)
        if (shared := _products_in_use.get(key)) is None:
            shared = _products_in_use[key] = _Weighted(weights, grouping, correlation)
        self._shared, self.products, self._between = shared, shared.products, shared.between
        lead_root, self.log_determinant = self._factor_lead()
        self._lead_covariance = lead_root @ lead_root.swapaxes(-1, -2)
        self._schur = self._rest_root = self.products.rest
        if grouping.arrangement.rest_size:
            self._schur = self.products.rest - self._between.gram(lead_root)
            self._rest_root, rest_determinant = self._factor_rest()
            self.log_determinant += rest_determinant

    def _factor_lead(self) -> tuple[Array, float]:
        grouping, own = self.grouping, self.grouping.arrangement
        roots = np.zeros((own.cell_size, own.cell_size))
        for at, root in zip(own.lead_slices, self.roots, strict=False):
            for start in range(at.start, at.stop, len(root)):
                roots[start : start + len(root), start : start + len(root)] = root
        shape = self.products.lead.shape[:3]
        if grouping.absorbed:
            roots = grouping.free[0].reshape(*shape, 1) * roots
        system = roots.swapaxes(-1, -2) @ self.products.lead @ roots
        np.einsum("pcii->pci", system)[...] += grouping.priors[0].reshape(shape)
        root, log_determinant = inverse_root(system)
        return roots @ root, log_determinant

    def _factor_rest(self) -> tuple[Array, float]:
        grouping, free = self.grouping, self.grouping.free[1]
        half_scaled = self._times_rest_roots(self._schur, transposed=True)
        system = self._times_rest_roots(half_scaled.swapaxes(1, 2), transposed=True)
        if grouping.absorbed:
            system *= free * free.swapaxes(1, 2)
        np.einsum("pii->pi", system)[...] += grouping.priors[1][..., 0]
        root, log_determinant = inverse_root(system)
        root = free * root if grouping.absorbed else root
        return self._times_rest_roots(root, transposed=False), log_determinant

    def _times_rest_roots(self, values: Array, transposed: bool) -> Array:
        product, own = np.empty(values.shape), self.grouping.arrangement
        for where, root in zip(own.rest_slices, self.roots[own.leading :], strict=True):
            blocks = values[:, where].reshape(len(values), -1, len(root), values.shape[-1])
            scaled = root * blocks if len(root) == 1 else (root.T if transposed else root) @ blocks
            product[:, where] = scaled.reshape(len(values), -1, values.shape[-1])
        return product

    def without_random_effects(self) -> RowCovariance:
        if (absorbed := self.grouping.absorbed_part) is None:
            return RowCovariance(self.weights, self.correlation)
        return GroupedCovariance.of(self.weights, absorbed, np.empty(0))

    def eliminate(self, crossed: Array) -> Eliminated:
        """From the (size, d) products ZᵀWC of some columns."""
        lead, rest = self.grouping.halves(crossed)
        alone, left, rest_effects = self._lead_then_rest(lead, rest)
        explained = _flat(lead).T @ _flat(alone) + _flat(left).T @ _flat(rest_effects)
        return Eliminated(crossed, explained, left, rest_effects)

    def effects(self, crossed: Array) -> Array:
        lead, rest = self.grouping.halves(crossed)
        alone, _, rest_effects = self._lead_then_rest(lead, rest)
        if not rest.size:
            return alone.reshape(crossed.shape)
        return self._joined(self._lead_covariance, lead, rest_effects, rest_effects)

    def _lead_then_rest(self, lead: Array, rest: Array) -> tuple[Array, Array, Array]:
        """The lead's effects were it alone, the sums that they leave the rest, and its effects."""
        alone = by_cell(self._lead_covariance, lead)
        left = rest - self._between.transposed_times(alone)
        return alone, left, self._rest_root @ (self._rest_root.swapaxes(1, 2) @ left)

    def solved_sums(self, found: Eliminated) -> Array:
        """ZᵀV⁻¹C."""
        rest = found.left - self._schur @ found.rest_effects
        lead = self.grouping.halves(found.crossed)[0]
        return self._joined(self._lead_left, lead, found.rest_effects, rest)

    def _joined(self, blocks: Array, lead: Array, rest_effects: Array, rest: Array) -> Array:
        """`blocks` times what the rest's effects leave of the lead's sums, and below it `rest`."""
        if rest_effects.size:
            passed = self._between.times(rest_effects)
            lead = np.subtract(lead, passed, out=passed)
        flat = np.empty((self.grouping.size, lead.shape[-1]))
        first, second = self.grouping.halves(flat)
        by_cell(blocks, lead, out=first)
        second[...] = rest
        return flat

    @cached_property
    def _lead_left(self) -> Array:
        """The share of a cell's sums that its own effects leave."""
        lead = self.products.lead
        return np.asarray(np.eye(lead.shape[-1]) - lead @ self._lead_covariance)

    def times_products(self, flat: Array) -> Array:
        """ZᵀWZ times a (size, d) array."""
        lead, rest = self.grouping.halves(flat)
        products = self.products
        return self.grouping.join(
            by_cell(products.lead, lead) + self._between.times(rest),
            self._between.transposed_times(lead) + products.rest @ rest,
        )

    def times_precision(self, flat: Array) -> Array:
        """ZᵀV⁻¹Z times a (size, d) array."""
        return self.solved_sums(self.eliminate(self.times_products(flat)))

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        raw, crossed = self.raw_gram(columns), self.grouping.cross(columns, self)
        return raw - self.eliminate(crossed).explained, np.diag(raw)

    def less_absorbed(self, values: Array) -> Array:
        if not self.grouping.absorbed:
            return values
        effects = self.effects(self.grouping.gather(self.weighted(values)))
        return self.grouping.less(values, by_row(self.grouping.is_absorbed, effects))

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
        """For each cell, the (Q, Q) uncertainty that the other factors pass on to it."""
        if not self.grouping.arrangement.rest_size:
            return np.zeros_like(self.products.lead)
        return self._between.forms(self._rest_root)

    @cached_property
    def traces(self) -> list[Array]:
        """For each factor, the diagonal blocks of ZᵀV⁻¹Z summed over levels: d log|V| / dΣ."""
        lead, left, own = self.products.lead, self._lead_left, self.grouping.arrangement
        in_cell = (left @ (lead - self._spread @ left.swapaxes(-1, -2))).sum(axis=(0, 1))
        traces = [
            _diagonal_sum(in_cell[at, at], len(root))
            for at, root in zip(own.lead_slices, self.roots, strict=False)
        ]
        passed = times_triangular(self._schur, self._rest_root, max(own.widths))
        in_part = self._schur.sum(axis=0)
        for at, root in zip(own.rest_slices, self.roots[own.leading :], strict=True):
            rows = passed[:, at].reshape(own.parts, -1, len(root), own.rest_size)
            explained = (rows @ rows.swapaxes(-1, -2)).sum(axis=(0, 1))
            traces.append(_diagonal_sum(in_part[at, at], len(root)) - explained)
        return traces

    @cached_property
    def group_leverage(self) -> Array:
        covariance, rest = self._lead_covariance, self._rest_root @ self._rest_root.swapaxes(1, 2)
        conditional = GroupProducts(
            covariance + covariance @ self._spread @ covariance,
            by_cell(-covariance, self._between.times(rest)),
            rest,
        )
        # Under correlated noise, this is exact for intercepts alone.
        precision = self.weighted(np.ones(len(self.weights))) if self.correlation else self.weights
        return np.asarray(precision * self.grouping.row_forms(conditional))


def _flat(half: Array) -> Array:
    return half.reshape(-1, half.shape[-1])


def _diagonal_sum(matrix: Array, width: int) -> Array:
    """The sum of the (width, width) blocks on the diagonal."""
    levels = len(matrix) // width
    return np.asarray(np.einsum("lqlr->qr", matrix.reshape(levels, width, levels, width)))

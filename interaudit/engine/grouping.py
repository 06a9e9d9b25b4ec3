"""The sparse design of random effects and absorbed dummies, and its weighted cross-products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from interaudit.engine.absorption import independent_levels
from interaudit.engine.arrangement import Arrangement, arrangements
from interaudit.engine.correlation import Correlation
from interaudit.engine.row_covariance import RowCovariance
from interaudit.errors import InputError
from interaudit.support import limits
from interaudit.support.arrays import (
    CHUNK_CELLS,
    Array,
    Columns,
    OfRows,
    by_row,
    filled,
    kept_if_frozen,
    nested_in,
    sparse_rows,
)
from interaudit.support.caching import cached_property, while_alive
from interaudit.support.parallel import each

NEW_SLOPE = 0.1
# Absorbed factors whose dense cross-products would have more entries, and more in proportion to
# further rows, are solved iteratively.
SPARSE_ABOVE, SPARSE_ROWS = 4_000_000, 500_000


@dataclass(frozen=True)
class GroupFactor:
    """All effects of one grouping factor: (n,) codes and (n, q) values.

    `free` marks the estimated entries of the (q, q) lower-triangular root of their covariance.
    """

    name: str
    codes: Array
    values: Array
    free: Array
    # Whether it only stands in for a correlation, so that its levels need no slopes of their own.
    stand_in: bool = False

    @classmethod
    def of_blocks(cls, name: str, codes: Array, blocks: Sequence[Array]) -> "GroupFactor":
        """Effects that are correlated within each block and independent between blocks."""
        owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return cls(name, codes, np.hstack(blocks), np.tril(owner[:, None] == owner))

    @classmethod
    def of_dummies(cls, name: str, codes: Array) -> "GroupFactor":
        return cls(name, codes, np.ones((len(codes), 1)), np.zeros((1, 1), dtype=bool))

    @property
    def absorbed(self) -> bool:
        return not self.free.any()

    @property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def width(self) -> int:
        return int(self.values.shape[1])


@dataclass(frozen=True)
class GroupProducts:
    """A symmetric matrix with the pattern of ZᵀWZ, for Q effects in a cell and m in the rest.

    `lead` is (parts, cells, Q, Q), `between` (parts, cells·Q, m), and `rest` (parts, m, m).
    """

    lead: Array
    between: Array
    rest: Array


class Grouping:
    """The design Z of all group effects, in one flat vector: the lead's, then the rest.

    `active` marks the rows that can determine an absorbed dummy. Correlated noise would link the
    lead's cells, so a factor that holds its `series` whole must lead.
    """

    def __init__(
        self,
        factors: Sequence[GroupFactor],
        active: Array | None = None,
        series: Array | None = None,
    ) -> None:
        largest_first = sorted(factors, key=lambda factor: -factor.levels * factor.width)
        if series is not None:
            largest_first.sort(key=lambda factor: not nested_in(series, factor.codes))
        codes, widths = [f.codes for f in largest_first], [f.width for f in largest_first]
        possible = arrangements(codes, widths)
        chosen = min(possible, key=lambda arrangement: arrangement.cost)
        too_large = (
            chosen.rest_size > limits.CROSSED_RANDOM_EFFECTS
            or chosen.entries > limits.CROSSED_CELLS
        )
        costly = chosen.entries > SPARSE_ABOVE * max(1, len(codes[0]) / SPARSE_ROWS)
        self.sparse = (costly or too_large) and all(factor.absorbed for factor in factors)
        if self.sparse:
            chosen = possible[0]
        elif too_large:
            raise _too_large(largest_first[0].name, chosen)
        self.factors = [largest_first[index] for index in chosen.order]
        self.random = [factor for factor in self.factors if not factor.absorbed]
        self.absorbed = [factor for factor in self.factors if factor.absorbed]
        self.active = active
        # The effects that are linked with the largest factor's, in any one part of the data.
        self.linked_size = min(own.rest_size for own in possible if own.leading == 1)
        self.arrangement = chosen
        self.lead_total = chosen.parts * chosen.lead_size
        self.size = self.lead_total + chosen.parts * chosen.rest_size
        self._values = np.hstack([factor.values for factor in self.factors])
        self._positions = chosen.positions()
        self.design = sparse_rows(self._values, self._positions, self.size)
        self.last_covariance: Any = None

        # Random effects have a prior. Absorbed dummies have none, and those that others make
        # redundant are held at zero.
        self.is_absorbed, is_held = self._absorbed_and_held()
        self.absorbed_rank = int(self.is_absorbed.sum())
        self.priors = self.halves(1.0 - self.is_absorbed[:, None])
        self.free = self.halves(1.0 - is_held[:, None])

    def _absorbed_and_held(self) -> tuple[Array, Array]:
        absorbed, dummies = np.zeros((2, self.size), dtype=bool)
        if self.absorbed:
            rows = slice(None) if self.active is None else self.active
            independent = iter(independent_levels([f.codes for f in self.absorbed], rows))
            firsts = np.cumsum([0, *(factor.width for factor in self.factors)])
            marks = self.by_factor(dummies[:, None])
            for factor, first, own in zip(self.factors, firsts, marks, strict=False):
                if factor.absorbed:
                    own[...] = True
                    absorbed[self._positions[:, first]] = next(independent)[factor.codes]
        return absorbed, dummies & ~absorbed

    @property
    def absorbed_part(self) -> "Grouping | None":
        if not self.absorbed:
            return None
        return self._parts[0] if self.random else self

    @property
    def random_part(self) -> "Grouping":
        return self._parts[1] if self.absorbed else self

    @cached_property
    def _parts(self) -> tuple["Grouping", "Grouping"]:
        return Grouping(self.absorbed, self.active), Grouping(self.random)

    def start(self) -> Array:
        return self.pack([np.eye(factor.width) for factor in self.factors])

    def continuing(self, other: "Grouping", theta: Array) -> Array | None:
        """A start from the parameters of a grouping that this one equals, or extends by slopes."""
        known = {
            id(factor.codes): root
            for factor, root in zip(other.factors, other.roots(theta), strict=True)
        }
        roots = [NEW_SLOPE * np.eye(factor.width) for factor in self.factors]
        for factor, root in zip(self.factors, roots, strict=True):
            if (old := known.get(id(factor.codes))) is None or len(old) > len(root):
                return None
            root[: len(old), : len(old)] = old
        return self.pack(roots)

    def roots(self, theta: Array) -> list[Array]:
        """Each factor's covariance root, relative to the residual scale, from the parameters."""
        roots, used = [], 0
        for factor in self.factors:
            root = np.full(factor.free.shape, float(factor.absorbed))
            root[factor.free] = theta[used : (used := used + int(factor.free.sum()))]
            roots.append(root)
        return roots

    def pack(self, matrices: Sequence[Array]) -> Array:
        """The free entries of one (q, q) matrix per factor, in the order of the parameters."""
        return np.concatenate([m[f.free] for m, f in zip(matrices, self.factors, strict=True)])

    def halves(self, flat: Array) -> tuple[Array, Array]:
        """A (size, d) array as (parts, lead_size, d) and (parts, rest_size, d)."""
        own, width = self.arrangement, flat.shape[1]
        return (
            flat[: self.lead_total].reshape(own.parts, own.lead_size, width),
            flat[self.lead_total :].reshape(own.parts, own.rest_size, width),
        )

    def join(self, lead: Array, rest: Array) -> Array:
        width = lead.shape[-1]
        return np.concatenate([lead.reshape(-1, width), rest.reshape(-1, width)])

    def by_factor(self, flat: Array) -> list[Array]:
        """Views of a (size, d) array, one (cells or parts, levels, q, d) array per factor."""
        own, (lead, rest), width = self.arrangement, self.halves(flat), flat.shape[1]
        cells = lead.reshape(own.parts * own.cells, own.cell_size, width)
        pieces = [cells[:, at] for at in own.lead_slices] + [rest[:, at] for at in own.rest_slices]
        return [
            piece.reshape(len(piece), levels, factor.width, width)
            for piece, levels, factor in zip(pieces, own.levels, self.factors, strict=True)
        ]

    def level_sums(self, left: Array, right: Array) -> list[Array]:
        """For each factor, the (q, q) sum over its levels of left · rightᵀ."""
        pairs = zip(self.by_factor(left), self.by_factor(right), strict=True)
        return [np.einsum("plqd,plrd->qr", a, b) for a, b in pairs]

    @kept_if_frozen
    def gather(self, values: Array) -> Array:
        """Zᵀ times (n,) or (n, d) values, as (size, d)."""
        return np.asarray(self._transposed @ values).reshape(self.size, -1)

    def cross(self, columns: Columns, rows: RowCovariance) -> Array:
        """ZᵀW times the columns."""

        def crossed(block: Array) -> Array:
            def compute() -> Array:
                return self.gather(rows.weighted(block))

            owners = [block, self, *rows.identity]
            return compute() if block.flags.writeable else while_alive(owners, compute, "cross")

        long = columns.rows * columns.width > 4 * CHUNK_CELLS
        return np.hstack(each(crossed, columns.blocks, long))

    def times(self, effects: Array) -> OfRows:
        """Z times (size,) or (size, d) effects."""

        def at(rows: slice) -> Array:
            own = self.design
            if rows != slice(None):
                own = sparse_rows(self._values[rows], self._positions[rows], self.size)
            return np.asarray(own @ effects)

        return at

    def less(self, values: Array, effects: Array) -> Array:
        """(n,) or (n, d) values less their (size, d) effects."""
        at = self.times(effects.reshape(self.size, *values.shape[1:]))
        if values.size <= CHUNK_CELLS:
            return np.asarray(values - at(slice(None)))
        return filled(np.empty(values.shape), lambda rows: values[rows] - at(rows), values[0].size)

    @cached_property
    def _transposed(self) -> Any:
        return self.design.T

    @cached_property
    def _designs_by_level(self) -> list[Any]:
        """For each factor, Z with a column for each effect at each of that factor's levels."""
        own, values, positions = self.arrangement, self._values, self._positions
        return [
            sparse_rows(values, positions * levels + local[:, None], self.size * levels)
            if levels > 1
            else self.design
            for levels, local in zip(own.levels, own.local, strict=True)
        ]

    def products(self, weights: Array) -> GroupProducts:
        """ZᵀWZ."""
        own = self.arrangement
        sums = [
            (design.T @ by_row(weights, factor.values)).reshape(self.size, -1)
            for design, factor in zip(self._designs_by_level, self.factors, strict=True)
        ]
        lead = np.hstack([part[: self.lead_total] for part in sums[: own.leading]])
        rest = sums[own.leading :] or [np.empty((self.size, 0))]
        return GroupProducts(
            lead.reshape(own.parts, own.cells, own.cell_size, own.cell_size),
            *self.halves(rest[0] if len(rest) == 1 else np.hstack(rest)),
        )

    def correlated_products(self, weights: Array, correlation: Correlation) -> GroupProducts:
        own, first = self.arrangement, self.lead_total
        scaled = sparse_rows(by_row(np.sqrt(weights), self._values), self._positions, self.size)
        found = correlation.gram(scaled).tocoo()
        (rows, columns), entries = found.coords, found.data
        lead, rest = np.zeros((first, own.cell_size)), np.zeros((self.size, own.rest_size))
        in_lead, in_rest = (rows < first) & (columns < first), columns >= first
        lead[rows[in_lead], columns[in_lead] % own.cell_size] = entries[in_lead]
        rest[rows[in_rest], (columns[in_rest] - first) % max(own.rest_size, 1)] = entries[in_rest]
        cells = lead.reshape(own.parts, own.cells, own.cell_size, own.cell_size)
        return GroupProducts(cells, *self.halves(rest))

    def row_forms(self, matrix: GroupProducts) -> Array:
        """zᵀMz for each row z of Z."""
        own = self.arrangement
        lead = np.zeros((self.size, own.cell_size))
        lead[: self.lead_total] = matrix.lead.reshape(self.lead_total, -1)
        columns = [lead[:, at] for at in own.lead_slices]
        columns += [
            self.join(2 * matrix.between[..., at], matrix.rest[..., at]) for at in own.rest_slices
        ]
        total = np.zeros(len(self._values))
        for design, part, factor in zip(self._designs_by_level, columns, self.factors, strict=True):
            total += np.einsum("nq,nq->n", design @ part.reshape(-1, factor.width), factor.values)
        return total


def _too_large(lead: str, arrangement: Arrangement) -> InputError:
    return InputError(
        f"The factors crossed with {lead} have {arrangement.rest_size:,} effects against its "
        f"{arrangement.lead_size:,}. The limits are {limits.CROSSED_RANDOM_EFFECTS:,} and a "
        f"product of {limits.CROSSED_CELLS:,}. Drop a factor or a random slope, or audit a subset "
        "of the groups."
    )

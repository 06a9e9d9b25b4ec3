"""The layout of random effects and absorbed dummies, and their weighted cross-products.

The factor with the most effects leads: its cross-products are small blocks on a diagonal. The
rest are dense, but only within the parts of the data that share no group, so nested factors stay
block-diagonal. Parts are padded to one size with empty levels, which change nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from interaudit.engine.absorption import independent_levels
from interaudit.errors import InputError
from interaudit.support import limits
from interaudit.support.arrays import Array, Columns

NEW_SLOPE = 0.1
SPLIT_ABOVE = 60
# Absorbed factors whose dense cross-products would have more cells are solved iteratively.
SPARSE_ABOVE = 4_000_000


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

    def extended(self, blocks: Sequence[Array]) -> "GroupFactor":
        """This factor with further blocks of effects, independent of those that it has."""
        if not blocks:
            return self
        added = self.of_blocks(self.name, self.codes, blocks)
        free = np.zeros((self.width + added.width,) * 2, dtype=bool)
        free[: self.width, : self.width], free[self.width :, self.width :] = self.free, added.free
        return GroupFactor(self.name, self.codes, np.hstack([self.values, added.values]), free)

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
    """ZᵀWZ by part: lead (parts, levels, q, q), between (parts, levels·q, m), rest
    (parts, m, m)."""

    lead: Array
    between: Array
    rest: Array


class Grouping:
    """The sparse design Z of all group effects, in one flat vector: the lead's, then the rest.

    `active` marks the rows that can determine an absorbed dummy.
    """

    def __init__(self, factors: Sequence[GroupFactor], active: Array | None = None) -> None:
        from scipy.sparse import csr_array

        self.factors = sorted(factors, key=lambda factor: -factor.levels * factor.width)
        self.sparse = False
        self._lay_out(*_split_into_parts(self.factors))
        cells = self.parts * self.rest_size * max(self.lead_size, self.rest_size)
        if cells > SPARSE_ABOVE and all(factor.absorbed for factor in factors):
            self.sparse = True
            self._lay_out(np.zeros_like(self.part), [factor.codes for factor in self.factors])
        elif self.rest_size > limits.CROSSED_RANDOM_EFFECTS or cells > limits.CROSSED_CELLS:
            raise self._too_large()
        local, sizes = self._local, self._sizes

        starts = [0, *np.cumsum([0, *sizes[1:-1]])][: len(sizes)]
        self.rest_slices = [slice(a, a + n) for a, n in zip(starts[1:], sizes[1:], strict=True)]
        within = [
            start + codes[:, None] * factor.width + np.arange(factor.width)
            for start, codes, factor in zip(starts, local, self.factors, strict=True)
        ]
        self.lead_values = self.factors[0].values
        self.lead_level = self.part * self.padded[0] + local[0]
        self.lead_index = self.part[:, None] * self.lead_size + within[0]
        self.rest_values = np.hstack(
            [self.lead_values[:, :0], *(f.values for f in self.factors[1:])]
        )
        self.rest_within = np.hstack([within[0][:, :0], *within[1:]])
        self.rest_index = self.part[:, None] * self.rest_size + self.rest_within

        self.lead_total = self.parts * self.lead_size
        self.size = self.lead_total + self.parts * self.rest_size
        index = np.hstack([self.lead_index, self.lead_total + self.rest_index])
        values = np.hstack([self.lead_values, self.rest_values])
        row_starts = np.arange(0, index.size + 1, index.shape[1])
        self.design = csr_array(
            (values.ravel(), index.ravel(), row_starts), (len(index), self.size)
        )
        self._transposed = self.design.T
        self._last: tuple[Array, GroupProducts] | None = None
        self.last_covariance: Any = None
        self.active = active
        self.random = [factor for factor in self.factors if not factor.absorbed]
        self.absorbed = [factor for factor in self.factors if factor.absorbed]

        # Random effects have a prior. Absorbed dummies have none, and those that others make
        # redundant are held at zero.
        self.is_absorbed = np.zeros(self.size, dtype=bool)
        self.is_held = np.zeros(self.size, dtype=bool)
        if self.absorbed:
            rows = slice(None) if active is None else active
            independent = iter(independent_levels([f.codes for f in self.absorbed], rows))
            firsts = np.cumsum([0, *(factor.width for factor in self.factors)])
            held = self.by_factor(self.is_held[:, None])
            for factor, first, own in zip(self.factors, firsts, held, strict=False):
                if factor.absorbed:
                    own[...] = True
                    self.is_absorbed[index[:, first]] = next(independent)[factor.codes]
            self.is_held &= ~self.is_absorbed
        self.priors = self.halves(1.0 - self.is_absorbed[:, None])
        self.free = self.halves(1.0 - self.is_held[:, None])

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

    def _lay_out(self, part: Array, local: list[Array]) -> None:
        self.part, self._local, self.parts = part, local, int(part.max()) + 1
        self.padded = [int(codes.max()) + 1 for codes in local]
        self._sizes = [
            levels * f.width for levels, f in zip(self.padded, self.factors, strict=True)
        ]
        self.lead_size, self.rest_size = self._sizes[0], sum(self._sizes[1:])

    def _too_large(self) -> InputError:
        return InputError(
            f"The factors crossed with {self.factors[0].name} have {self.rest_size:,} effects "
            f"against its {self.lead_size:,}. The limits are {limits.CROSSED_RANDOM_EFFECTS:,} "
            f"and a product of {limits.CROSSED_CELLS:,}. Drop a factor or a random slope, or "
            "audit a subset of the groups."
        )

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
        width = flat.shape[1]
        return (
            flat[: self.lead_total].reshape(self.parts, self.lead_size, width),
            flat[self.lead_total :].reshape(self.parts, self.rest_size, width),
        )

    def join(self, lead: Array, rest: Array) -> Array:
        width = lead.shape[-1]
        return np.concatenate([lead.reshape(-1, width), rest.reshape(-1, width)])

    def by_factor(self, flat: Array) -> list[Array]:
        """Views of a (size, d) array, one (parts, levels, q, d) array per factor."""
        lead, rest = self.halves(flat)
        pieces = [lead, *(rest[:, where] for where in self.rest_slices)]
        return [
            piece.reshape(self.parts, levels, factor.width, flat.shape[1])
            for piece, levels, factor in zip(pieces, self.padded, self.factors, strict=True)
        ]

    def level_sums(self, left: Array, right: Array) -> list[Array]:
        """For each factor, the (q, q) sum over its levels of left · rightᵀ."""
        pairs = zip(self.by_factor(left), self.by_factor(right), strict=True)
        return [np.einsum("plqd,plrd->qr", a, b) for a, b in pairs]

    def gather(self, values: Array) -> Array:
        """Zᵀ times (n,) or (n, d) values, as (size, d)."""
        return np.asarray(self._transposed @ values).reshape(self.size, -1)

    def cross(self, columns: Columns, weighted: Callable[[Array], Array]) -> Array:
        """ZᵀW times the columns."""
        return np.hstack([self.gather(weighted(block)) for block in columns.blocks])

    def products(self, weights: Array) -> GroupProducts:
        """The last are kept: all Gaussian fits of a study have the same weights."""
        if self._last is None or self._last[0] is not weights:
            self._last = weights, self._tally_products(weights)
        return self._last[1]

    def _tally_products(self, weights: Array) -> GroupProducts:
        width, rest = self.factors[0].width, self.rest_size

        def tally(
            rows: Array, left: Array, columns: Array, right: Array, shape: tuple[int, int]
        ) -> Array:
            cells = rows[:, :, None] * shape[1] + columns[:, None, :]
            amounts = (weights[:, None] * left)[:, :, None] * right[:, None, :]
            return np.bincount(cells.ravel(), amounts.ravel(), shape[0] * shape[1]).astype(
                float, copy=False
            )

        lead, others = (self.lead_index, self.lead_values), (self.rest_within, self.rest_values)
        return GroupProducts(
            tally(
                *lead, np.arange(width)[None], self.lead_values, (self.lead_total, width)
            ).reshape(self.parts, -1, width, width),
            tally(*lead, *others, (self.lead_total, rest)).reshape(
                self.parts, self.lead_size, rest
            ),
            tally(self.rest_index, self.rest_values, *others, (self.parts * rest, rest)).reshape(
                self.parts, rest, rest
            ),
        )


def _split_into_parts(factors: Sequence[GroupFactor]) -> tuple[Array, list[Array]]:
    """Each row's part, and each factor's level numbers within the part."""
    whole = np.zeros_like(factors[0].codes), [factor.codes for factor in factors]
    if sum(factor.levels * factor.width for factor in factors[1:]) <= SPLIT_ABOVE:
        return whole
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([0, *(factor.levels for factor in factors)])
    targets = np.concatenate([f.codes + a for f, a in zip(factors[1:], starts[1:], strict=False)])
    sources = np.tile(factors[0].codes, len(factors) - 1)
    links = coo_array((np.ones(len(sources), dtype=bool), (sources, targets)), (starts[-1],) * 2)
    parts, part_of_level = connected_components(links, directed=False)
    local = []
    for factor, start in zip(factors, starts, strict=False):
        owners = part_of_level[start : start + factor.levels]
        order = np.argsort(owners, kind="stable")
        rank = np.empty(factor.levels, dtype=np.intp)
        rank[order] = np.arange(factor.levels) - np.searchsorted(owners[order], owners[order])
        local.append(rank[factor.codes])

    def cells(codes: list[Array]) -> int:
        sizes = [(int(c.max()) + 1) * f.width for c, f in zip(codes, factors, strict=True)]
        return sum(sizes) * sum(sizes[1:])

    if parts * cells(local) >= cells(whole[1]):  # padding would cost more than splitting saves
        return whole
    return part_of_level[factors[0].codes].astype(np.intp), local

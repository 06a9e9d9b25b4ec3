"""How the effects of grouping factors are ordered, so that eliminating them is cheap.

The largest factor leads, with any that it is nested in. The lead's cross-products are small blocks
on a diagonal, one for each cell. The rest are dense, but only within the parts of the data that
share no group. Cells and parts are padded to one size with empty levels, which change nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from interaudit.engine.absorption import connected_sets
from interaudit.support.arrays import Array, nested_in
from interaudit.support.caching import cached_property

# With no more effects beside the largest factor's, any arrangement is cheap.
FEW_EFFECTS = 60
# Products with a model's columns cost about as much as this many more effects would.
COLUMN_WORK = 150


@dataclass(frozen=True)
class Arrangement:
    """The factors in an `order` whose first `leading` ones lead.

    For each row, `part` is its part, `cell` its cell within that, and `local` its level of each
    factor, numbered within the cell for the lead and within the part for the rest.
    """

    order: Sequence[int]
    leading: int
    widths: Sequence[int]
    part: Array
    cell: Array
    local: Sequence[Array]

    @cached_property
    def parts(self) -> int:
        return _count(self.part)

    @cached_property
    def cells(self) -> int:
        return _count(self.cell)

    @cached_property
    def levels(self) -> list[int]:
        return [_count(codes) for codes in self.local]

    @cached_property
    def _sizes(self) -> list[int]:
        return [levels * width for levels, width in zip(self.levels, self.widths, strict=True)]

    @cached_property
    def lead_slices(self) -> list[slice]:
        """Each lead factor's effects within a cell."""
        return _slices(self._sizes[: self.leading])

    @cached_property
    def rest_slices(self) -> list[slice]:
        """Each other factor's effects within a part."""
        return _slices(self._sizes[self.leading :])

    @cached_property
    def cell_size(self) -> int:
        return sum(self._sizes[: self.leading])

    @cached_property
    def lead_size(self) -> int:
        return self.cells * self.cell_size

    @cached_property
    def rest_size(self) -> int:
        return sum(self._sizes[self.leading :])

    @property
    def entries(self) -> int:
        """The size of the largest dense array of the rest's cross-products."""
        return self.parts * self.rest_size * max(self.lead_size, self.rest_size)

    @property
    def cost(self) -> int:
        """Roughly, the operations of one factorization and its use."""
        front, rest = self.cell_size + self.rest_size, self.rest_size
        each = self.lead_size * front * (front + COLUMN_WORK) + rest**2 * (rest + COLUMN_WORK)
        return self.parts * each

    def positions(self) -> Array:
        """(n, all widths): where each row's effects stand in the flat vector."""
        in_lead = (self.part * self.cells + self.cell) * self.cell_size
        in_rest = self.parts * self.lead_size + self.part * self.rest_size
        starts = [in_lead + at.start for at in self.lead_slices]
        starts += [in_rest + at.start for at in self.rest_slices]
        return np.column_stack(
            [
                start + local * width + effect
                for start, local, width in zip(starts, self.local, self.widths, strict=True)
                for effect in range(width)
            ]
        )


def arrangements(codes: Sequence[Array], widths: Sequence[int]) -> list[Arrangement]:
    """For factors from the largest down. The first has that one as its lead, and a single part."""
    whole = np.zeros(len(codes[0]), dtype=np.int32)

    def arranged(lead: Sequence[int], part: Array) -> Arrangement:
        order = [*lead, *(index for index in range(len(codes)) if index not in lead)]
        cell = codes[lead[-1]]
        local = [_numbered_within(codes[i], cell if i in lead else part) for i in order]
        in_order = [widths[index] for index in order]
        return Arrangement(order, len(lead), in_order, part, _numbered_within(cell, part), local)

    if (simplest := arranged([0], whole)).rest_size <= FEW_EFFECTS:
        return [simplest]
    sets = connected_sets(codes)[codes[0]]
    splits = [whole, sets] if sets.any() else [whole]
    return [
        simplest if part is whole and len(lead) == 1 else arranged(lead, part)
        for lead in _chains(codes)
        for part in splits
    ]


def _chains(codes: Sequence[Array]) -> Iterator[list[int]]:
    """The first factor, then with ever coarser ones, each of which holds the one before."""
    chain = [0]
    yield chain
    for index in sorted(range(1, len(codes)), key=lambda index: -_count(codes[index])):
        if nested_in(codes[chain[-1]], codes[index]):
            chain = [*chain, index]
            yield chain


def _numbered_within(codes: Array, outer: Array) -> Array:
    """Levels numbered from 0 within each of the outer groups that hold them."""
    if codes is outer:
        return np.zeros(len(codes), dtype=np.int32)
    if not outer.any():
        return codes.astype(np.int32)
    owners = np.zeros(_count(codes), dtype=np.intp)
    owners[codes] = outer
    order, ranks = np.argsort(owners, kind="stable"), np.empty(len(owners), dtype=np.int32)
    ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return np.asarray(ranks[codes])


def _count(codes: Array) -> int:
    return int(codes.max()) + 1


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

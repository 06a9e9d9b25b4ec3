"""Array types, and columns held in blocks so that a wide design is never copied whole."""

import math
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from itertools import accumulate, pairwise
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from interaudit.support.caching import cached_property, while_alive
from interaudit.support.parallel import in_spans

Array = NDArray[Any]
Owner = TypeVar("Owner")
# A function of some rows and of the columns at those rows.
OfChunk = Callable[[slice, Array], Array]
OfRows = Callable[[slice], Array]

QUICK_LOOK = 200
FEW_COLUMNS, FEW_BLOCKS, JOINED_CELLS = 3, 8, 4_000_000
CHUNK_CELLS = 250_000  # small enough to stay in the processor's cache


def row_chunks(rows: int, width: int) -> list[slice]:
    step = max(CHUNK_CELLS // max(width, 1), 2 * width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def filled(result: Array, at: OfRows, width: int) -> Array:
    """Set a chunk of rows at a time, so that the steps on the way need no long arrays."""

    def fill(span: Sequence[slice]) -> None:
        for rows in span:
            result[rows] = at(rows)

    in_spans(fill, row_chunks(len(result), width))
    return result


_shared: WeakValueDictionary[int, Array] = WeakValueDictionary()


def share(block: Array) -> None:
    """Marks columns that many fits have together, so that their cross-products are kept."""
    _shared[id(block)] = block


def is_shared(block: Array) -> bool:
    return id(block) in _shared


def frozen(values: Array) -> Array:
    """The same array, read-only, so that what follows from it can be kept."""
    values.flags.writeable = False
    return values


def kept_if_frozen(method: Callable[[Owner, Array], Array]) -> Callable[[Owner, Array], Array]:
    """A method's result for a read-only array is kept while the array and the instance live."""

    @wraps(method)
    def keeping(self: Owner, values: Array) -> Array:
        if values.flags.writeable:
            return method(self, values)
        return while_alive([values, self], lambda: frozen(method(self, values)), method)

    return keeping


class Columns:
    """Blocks of columns side by side, shape (rows, width), visited in chunks of rows."""

    def __init__(self, blocks: Sequence[Array]) -> None:
        self.blocks = [own if own.ndim == 2 else own.reshape(len(own), -1) for own in blocks]
        self.rows = len(blocks[0])
        self.width = sum(block.shape[1] for block in self.blocks)
        if self.rows * self.width <= CHUNK_CELLS and len(blocks) > 1:
            self.blocks = [np.hstack(self.blocks)]

    @cached_property
    def _pieces(self) -> list[Array]:
        """Many narrow blocks are joined once, if that takes little room."""
        if len(self.blocks) <= FEW_BLOCKS or self.rows * self.width > JOINED_CELLS:
            return self.blocks
        # By columns, each block is written in one piece.
        return [np.concatenate(self.blocks, 1, np.empty((self.rows, self.width), order="F"))]

    def at(self, rows: slice) -> Array:
        parts = [block[rows] for block in self._pieces]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def summed(self, of: OfChunk) -> Array:
        """The sum of a function of each chunk's rows and columns."""
        return _summed(lambda rows: of(rows, self.at(rows)), row_chunks(self.rows, self.width))

    def stacked(self, of: OfChunk, shape: Sequence[int]) -> Array:
        """A function of each chunk's rows and columns, which gives each row that shape."""
        return filled(
            np.empty((self.rows, *shape)), lambda rows: of(rows, self.at(rows)), self.width
        )

    def times(self, coefficients: Array, less: OfRows | None = None) -> Array:
        """The product with (width,) or (width, d) coefficients, `less` a function of the rows."""
        pieces, shape = self._pieces, coefficients.shape[1:]
        # Joining a chunk's blocks costs less than adding many wide products.
        joining = len(pieces) * math.prod(shape) > self.width
        ends = accumulate([self.width] if joining else [own.shape[1] for own in pieces], initial=0)
        parts = [coefficients[start:stop] for start, stop in pairwise(ends)]

        def at(rows: slice) -> Array:
            chunks = [self.at(rows)] if joining else [own[rows] for own in pieces]
            product = np.asarray(reduce(np.add, map(np.matmul, chunks, parts)))
            return np.subtract(product, less(rows), out=product) if less else product

        if self.rows * self.width <= CHUNK_CELLS:
            return at(slice(None))
        return filled(np.empty((self.rows, *shape)), at, self.width)

    def cross(self, values: Array) -> Array:
        """The transposed product with (rows,) or (rows, d) values."""
        pieces = self._pieces

        def at(rows: slice) -> Array:
            return np.concatenate([block[rows].T @ values[rows] for block in pieces])

        if values.size <= FEW_COLUMNS * self.rows:
            return at(slice(None))
        return _summed(at, row_chunks(self.rows, self.width))


def _summed(at: OfRows, chunks: Sequence[slice]) -> Array:
    return reduce(np.add, in_spans(lambda span: reduce(np.add, map(at, span)), chunks))


def by_row(factor: Array, values: Array) -> Array:
    """Multiply each row of (n,) or (n, d) values by its entry in a (n,) factor."""
    return factor.reshape(-1, *[1] * (values.ndim - 1)) * values


def row_squares(values: Array) -> Array:
    return np.asarray(np.einsum("nd,nd->n", values, values))


def group_sums(codes: Array, values: Array) -> Array:
    """Sum the rows of (n,) or (n, d) values within integer codes."""
    if values.ndim == 1:
        return np.bincount(codes, values)
    if values.shape[1] == 1:
        return np.bincount(codes, values[:, 0])[:, None]
    groups, width = int(codes.max()) + 1, values.shape[1]
    if values.size > CHUNK_CELLS / 10:
        from scipy.sparse import csc_array

        members = csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        return np.asarray(members @ values)
    cells = (codes[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), groups * width).reshape(groups, width)


def sparse_rows(values: Array, positions: Array, width: int) -> Any:
    """A sparse matrix that has (n, k) values in those columns of its n rows."""
    from scipy.sparse import csr_array

    starts = np.arange(0, positions.size + 1, positions.shape[1], dtype=np.int32)
    return csr_array(
        (values.ravel(), positions.astype(np.int32, copy=False).ravel(), starts),
        (len(positions), width),
    )


def renumbered(codes: Array) -> Array:
    """Small whole numbers as consecutive codes in the same order."""
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


def crossed(first: Array, second: Array) -> Array:
    """Consecutive codes for the pairs of two sets of codes, in the first one's order."""
    cells = first.astype(np.int64) * (int(second.max()) + 1) + second
    few = cells.max() < 4 * len(cells)
    return renumbered(cells) if few else np.unique(cells, return_inverse=True)[1]


def nested_in(inner: Array, outer: Array) -> bool:
    """Whether each group of the inner codes lies within one of the outer."""
    member = np.zeros(int(inner.max()) + 1, dtype=outer.dtype)
    member[inner] = outer
    return bool((member[inner] == outer).all())


def same_groups(first: Array, second: Array) -> bool:
    return nested_in(first, second) and nested_in(second, first)


def nearest_in(ordered: Array, values: Array) -> Array:
    """The position of the closest of some rising numbers to each value."""
    return np.asarray(np.searchsorted((ordered[1:] + ordered[:-1]) / 2, values))


def constant_within(codes: Array, values: Array) -> Array:
    """Whether each column of (n, d) values is constant within the codes."""
    member = np.zeros(int(codes.max()) + 1, dtype=np.intp)
    member[codes] = np.arange(len(codes))

    def spread(rows: slice, columns: Array) -> Array:
        return np.asarray(np.abs(columns[rows] - columns[member[codes[rows]]]).max(0, initial=0))

    # Most columns plainly vary, which a few rows show. No range exceeds twice the norm.
    some = slice(None, None, len(codes) // QUICK_LOOK + 1)
    constant = spread(some, values) <= 2e-9 * np.sqrt(row_squares(values.T))
    left = values[:, constant]
    constant[constant] = spread(slice(None), left) <= 1e-9 * np.ptp(left, axis=0)
    return np.asarray(constant)


def row_products(left: Array, right: Array) -> Array:
    """Every column of left times every column of right, left varying fastest as in R."""
    return (right[:, :, None] * left[:, None, :]).reshape(len(left), -1)


def is_binary(values: Array) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


def is_monotone_in(values: Array, other: Array) -> bool:
    """Whether values are a rising or falling function of the other variable."""
    if len(values) > QUICK_LOOK and not is_monotone_in(values[:QUICK_LOOK], other[:QUICK_LOOK]):
        return False
    order = np.argsort(other, kind="stable")
    steps = np.diff(values[order])
    return bool(
        ((steps >= 0).all() or (steps <= 0).all())
        and (steps[np.diff(other[order]) == 0] == 0).all()
    )

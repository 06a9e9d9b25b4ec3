"""B, the cross-products of the lead's effects with the rest's, and what elimination needs of it.

Where few pairs of levels occur together, as with students and their lecturers, B is mostly zeros.
"""

from functools import reduce

import numpy as np

from interaudit.engine.arrangement import Arrangement
from interaudit.engine.linalg import by_cell, times_triangular
from interaudit.support.arrays import CHUNK_CELLS, Array
from interaudit.support.parallel import each, in_spans

# Sparse products pay in a table of this many entries, if a smaller share of them is filled.
MANY_ENTRIES, MOST_FILLED = 500_000, 0.04


class Between:
    """From (parts, cells·Q, m) `entries`."""

    def __init__(self, entries: Array, arrangement: Arrangement) -> None:
        self._entries, self._arrangement = entries, arrangement

    @staticmethod
    def of(entries: Array, arrangement: Arrangement) -> "Between":
        large = arrangement.parts == 1 and entries.size > MANY_ENTRIES
        sparse = large and np.count_nonzero(entries) < MOST_FILLED * entries.size
        return (_SparseBetween if sparse else Between)(entries, arrangement)

    def times(self, values: Array) -> Array:
        return np.asarray(self._entries @ values)

    def transposed_times(self, values: Array) -> Array:
        return np.asarray(self._entries.swapaxes(1, 2) @ values)

    def gram(self, lead_root: Array) -> Array:
        """BᵀF₁F₁ᵀB, from the (parts, cells, Q, Q) blocks of F₁."""

        def gram(cells: slice) -> Array:
            coupling = by_cell(lead_root[:, cells].swapaxes(-1, -2), self._at(cells))
            return np.asarray(coupling.swapaxes(1, 2) @ coupling)

        return reduce(np.add, in_spans(lambda span: reduce(np.add, map(gram, span)), self._chunks))

    def forms(self, rest_root: Array) -> Array:
        """Each cell's (Q, Q) block of BF₂F₂ᵀBᵀ."""

        def forms(cells: slice) -> Array:
            passed = times_triangular(self._at(cells), rest_root, max(self._arrangement.widths))
            return self._paired(passed, passed)

        return np.concatenate(each(forms, self._chunks), axis=1)

    @property
    def _chunks(self) -> list[slice]:
        """A few cells at a time, so that nothing else gets as large as B."""
        own = self._arrangement
        step = max(CHUNK_CELLS // (own.parts * own.rest_size), own.rest_size) // own.cell_size + 1
        return [slice(start, start + step) for start in range(0, own.cells, step)]

    def _rows(self, cells: slice) -> slice:
        size = self._arrangement.cell_size
        return slice(cells.start * size, cells.stop * size)

    def _at(self, cells: slice) -> Array:
        return self._entries[:, self._rows(cells)]

    def _paired(self, left: Array, right: Array) -> Array:
        own = self._arrangement
        shape = own.parts, -1, own.cell_size, own.rest_size
        return np.asarray(left.reshape(shape) @ right.reshape(shape).swapaxes(-1, -2))


class _SparseBetween(Between):
    def __init__(self, entries: Array, arrangement: Arrangement) -> None:
        from scipy.sparse import csr_array

        super().__init__(entries, arrangement)
        self._sparse = csr_array(entries[0])

    def times(self, values: Array) -> Array:
        return np.asarray(self._sparse @ values[0])[None]

    def transposed_times(self, values: Array) -> Array:
        return np.asarray(self._sparse.T @ values[0])[None]

    def gram(self, lead_root: Array) -> Array:
        from scipy.sparse import bsr_array

        blocks, cells = (
            lead_root[0] @ lead_root[0].swapaxes(1, 2),
            np.arange(lead_root.shape[1] + 1),
        )
        covariance = bsr_array((blocks, cells[:-1], cells)).tocsr()
        return np.asarray((self._sparse.T.tocsr() @ (covariance @ self._sparse)).toarray())[None]

    def forms(self, rest_root: Array) -> Array:
        covariance = rest_root[0] @ rest_root[0].T

        def forms(cells: slice) -> Array:
            return self._paired(self._sparse[self._rows(cells)] @ covariance, self._at(cells))

        return np.concatenate(each(forms, self._chunks), axis=1)

"""Leaving out each cluster in turn, without refitting."""

import numpy as np

from interaudit.support.arrays import CHUNK_CELLS, Array

# It keeps a cluster that is fitted exactly from dividing by zero.
ROOM = 1 + 1e-9


class LeftOut:
    """For a hat matrix H = A Bᵀ, given as `first` and `second`."""

    def __init__(self, codes: Array, first: Array, second: Array) -> None:
        self._first, self._second = first, second
        order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
        starts, width = np.cumsum(sizes) - sizes, first.shape[1]
        self._factor, self._batches = np.sqrt(1 - 1 / len(sizes)), []
        for size in np.unique(sizes):  # clusters of one size are one batch
            members = order[starts[sizes == size, None] + np.arange(size)]
            batch = max(1, CHUNK_CELLS // (width * size))
            for rows in np.array_split(members, -(-len(members) // batch)):
                left, right = first[rows].swapaxes(1, 2), second[rows]
                own = right @ left if size < width else left @ right
                self._batches.append((rows, np.linalg.inv(ROOM * np.eye(own.shape[1]) - own)))

    def of(self, estimator: Array) -> Array:
        """(I − H_gg)⁻ᵀc_g for each cluster g; for large ones, by Woodbury's identity."""
        result = estimator.copy()
        for rows, inverse in self._batches:
            if rows.shape[1] < self._first.shape[1]:
                result[rows] = ROOM * inverse @ estimator[rows]
            else:
                sums = self._first[rows].swapaxes(1, 2) @ estimator[rows]
                result[rows] += self._second[rows] @ (inverse @ sums)
        return np.asarray(self._factor * result)

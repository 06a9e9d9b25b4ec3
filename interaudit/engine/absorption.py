"""Which dummies of several factors are independent, so that they can be absorbed exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from interaudit.support.arrays import Array, sparse_rows
from interaudit.support.caching import while_alive

MOST_PIVOTED = 2_000
ALL = slice(None)


def dummy_matrix(codes: Sequence[Array], rows: Array | slice) -> Any:
    """The sparse dummies of the factors side by side, for the given rows."""
    starts = np.cumsum([0, *(int(own.max()) + 1 for own in codes)])
    index = np.column_stack([own[rows] for own in codes]) + starts[:-1]
    return sparse_rows(np.ones(index.shape), index, starts[-1])


def connected_sets(codes: Sequence[Array], rows: Array | slice = ALL) -> Array:
    """For the levels of all factors side by side, the set of those that rows link each with."""
    if isinstance(rows, slice):  # arranging them and absorbing them both ask
        return while_alive(codes, lambda: _connected_sets(codes, rows), ("sets", repr(rows)))
    return _connected_sets(codes, rows)


def _connected_sets(codes: Sequence[Array], rows: Array | slice) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([0, *(int(own.max()) + 1 for own in codes)])
    sources = np.tile(codes[0][rows], len(codes) - 1)
    targets = np.concatenate([own[rows] + a for own, a in zip(codes[1:], starts[1:], strict=False)])
    graph = coo_array((np.ones(len(sources), dtype=bool), (sources, targets)), (starts[-1],) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def independent_levels(codes: Sequence[Array], active: Array | slice) -> list[Array]:
    """For each factor, the levels whose dummies add something on the active rows.

    The first factor keeps all its levels. Once it is eliminated, the others' cross-products fall
    into connected sets. Two factors lose one level in each set; more need a pivoted Cholesky,
    or, past its limit, are compared in pairs.
    """
    present = [np.bincount(own[active], minlength=own.max() + 1) > 0 for own in codes]
    if len(codes) == 1:
        return present
    first = len(present[0])
    sets, kept = connected_sets(codes, active)[first:], np.concatenate(present[1:])
    if len(codes) == 2:
        kept[np.unique(sets, return_index=True)[1]] = False
        return [present[0], kept]
    if np.bincount(sets).max() > MOST_PIVOTED:
        return [present[0], *(_beside_each(codes[: n + 1], active) for n in range(1, len(codes)))]
    from scipy.linalg.lapack import dpstrf
    from scipy.sparse import diags_array

    dummies = dummy_matrix(codes, active)
    products = (dummies.T @ dummies).tocsr()
    counts, between = products.diagonal().clip(1), products[:first, first:]
    left = products[first:, first:] - between.T @ diags_array(1 / counts[:first]) @ between
    kept[:] = False
    for members in np.split(np.argsort(sets, kind="stable"), np.cumsum(np.bincount(sets))[:-1]):
        if len(members):
            sizes = np.sqrt(counts[first:][members])
            block = left[members][:, members].toarray() / np.outer(sizes, sizes)
            if block.max() > 1e-9:
                _, pivots, rank, _ = dpstrf(block, tol=1e-9)
                kept[members[pivots[:rank] - 1]] = True
    return [present[0], *np.split(kept, np.cumsum([len(levels) for levels in present[1:-1]]))]


def _beside_each(codes: Sequence[Array], active: Array | slice) -> Array:
    """The last factor's levels, less those that the most similar one before it makes redundant."""
    return min((independent_levels([own, codes[-1]], active)[1] for own in codes[:-1]), key=np.sum)

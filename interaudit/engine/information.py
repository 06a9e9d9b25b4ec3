"""A deviance's derivatives in the free entries of each factor's Λ, where Σ = ΛΛᵀ.

With Δᵢ the change in the effects' covariance along entry i, G = ZᵀPZ, and u the sums ZᵀP of the
scaled residuals, the observed information is 2A − E plus Λ's own curvature, where

    Aᵢⱼ = uᵀΔᵢGΔⱼu,    Eᵢⱼ = tr(GΔᵢGΔⱼ).

The average information takes A for E. P is V⁻¹ less some whitened columns, whose sums ZᵀV⁻¹ are U.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from interaudit.engine.grouped_covariance import GroupedCovariance
from interaudit.engine.grouping import Grouping
from interaudit.support.arrays import CHUNK_CELLS, Array


def to_parameters(covariance: GroupedCovariance, slopes: Sequence[Array]) -> Array:
    """Carry derivatives in each factor's Σ over to the free entries of Λ."""
    pairs = zip(slopes, covariance.roots, strict=True)
    return covariance.grouping.pack([(slope + slope.T) @ root for slope, root in pairs])


def average_information(
    covariance: GroupedCovariance, residual: Array, slopes: Sequence[Array], columns: Array
) -> Array:
    """From u, the derivatives in each Σ, and U."""
    grouping, hessian = covariance.grouping, _along_residuals(covariance, residual, columns)
    for factor, slope, own in zip(grouping.factors, slopes, _places(grouping), strict=True):
        rows, cols = np.nonzero(factor.free)
        hessian[own, own] += (slope + slope.T)[rows][:, rows] * (cols[:, None] == cols)
    return hessian


def excess_information(
    covariance: GroupedCovariance, residual: Array, columns: Array, integrated: Array
) -> Array:
    """A − E, by which the observed information exceeds the average. E's U is `integrated`."""
    return _along_residuals(covariance, residual, columns) - _expected(covariance, integrated)


def probing_pays(grouping: Grouping) -> bool:
    """Whether E costs less than a factorization for each parameter."""
    return 3 * grouping.size < len(grouping.start()) * grouping.arrangement.rest_size


def _places(grouping: Grouping) -> list[slice]:
    counts = (int(factor.free.sum()) for factor in grouping.factors)
    return [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]


def _changes(covariance: GroupedCovariance) -> list[Array]:
    """For each factor, the (parameters, q, q) derivatives of its Σ."""
    changes = []
    for factor, root in zip(covariance.grouping.factors, covariance.roots, strict=True):
        rows, cols = np.nonzero(factor.free)
        half = np.eye(factor.width)[rows][:, :, None] * root.T[cols][:, None, :]
        changes.append(half + half.swapaxes(1, 2))
    return changes


def _along_residuals(covariance: GroupedCovariance, residual: Array, columns: Array) -> Array:
    grouping = covariance.grouping
    moves = np.zeros((grouping.size, len(covariance.theta)))
    for change, own, sums, target in zip(
        _changes(covariance),
        _places(grouping),
        grouping.by_factor(residual),
        grouping.by_factor(moves),
        strict=True,
    ):
        target[..., own] = np.tensordot(sums[..., 0], change.T, 1)
    crossed, fitted = covariance.times_products(moves), columns.T @ moves
    return np.asarray(
        crossed.T @ moves - covariance.eliminate(crossed).explained - fitted.T @ fitted
    )


def _expected(covariance: GroupedCovariance, columns: Array) -> Array:
    """G is found a few levels at a time, by its products with unit vectors."""
    grouping, changes = covariance.grouping, _changes(covariance)
    places, expected = _places(grouping), np.zeros((len(covariance.theta),) * 2)
    positions = grouping.by_factor(np.arange(grouping.size)[:, None])
    for position, own_change, own in zip(positions, changes, places, strict=True):
        width = position.shape[2]
        step = width * max(CHUNK_CELLS // (grouping.size * width), 8)
        for chosen in np.split(position.ravel(), range(step, position.size, step)):
            units = np.zeros((grouping.size, len(chosen)))
            units[chosen, np.arange(len(chosen))] = 1
            some = covariance.times_precision(units) - columns @ columns[chosen].T
            for part, change, place in zip(grouping.by_factor(some), changes, places, strict=True):
                blocks = part.reshape(-1, part.shape[2], len(chosen) // width, width)
                pairs = np.tensordot(blocks, blocks, ((0, 2), (0, 2)))
                expected[place, own] += np.tensordot(
                    np.tensordot(change, pairs, ((1, 2), (0, 2))), own_change, ((1, 2), (1, 2))
                )
    return expected

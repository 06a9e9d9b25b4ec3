"""Thin-plate regression splines in one variable (Wood 2003), as ridge-penalized columns.

The basis spans the k leading eigenvectors of the kernel |xᵢ − xⱼ|³ over the distinct values. A
product with that kernel comes from running sums, so no step is quadratic in their number.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from interaudit.engine.linalg import inverse_root
from interaudit.engine.row_covariance import RowCovariance
from interaudit.support.arrays import Array, Columns, filled, sparse_rows
from interaudit.support.caching import cached_property
from interaudit.support.tally import Tally

MAX_KNOTS = 2000  # as in mgcv
SAMPLED_POINTS = 2 * MAX_KNOTS
RUN = 32


@dataclass(frozen=True)
class Values:
    """A variable's distinct values in order, with each row's place among them and their counts."""

    distinct: Array
    position: Array
    counts: Array

    @classmethod
    def of(cls, values: Array, counts: Array | None = None) -> "Values":
        return cls(*Tally(values, counts).distinct())

    @cached_property
    def digest(self) -> bytes:
        found = hashlib.sha256()
        for part in (self.distinct, self.position, self.counts):
            found.update(np.ascontiguousarray(part).data)
        return found.digest()


class ThinPlate:
    """The k − 2 curved columns of a rank-k spline, smoothest first, with an identity penalty.

    They are uncorrelated with a straight line over the data, which callers fit unpenalized.
    """

    def __init__(self, values: Values, k: int, knots: int = MAX_KNOTS) -> None:
        distinct, counts = values.distinct, values.counts
        self._center, self._spread = distinct[len(distinct) // 2], distinct.std()
        points = self._standard(distinct)
        self._knots = points[
            np.linspace(0, len(points) - 1, min(len(points), knots)).round().astype(int)
        ]
        self._weights, curves = _curved_directions(self._knots, min(k, len(points)))
        self._line = np.zeros((2, curves.shape[1]))
        sample, shares = points, counts / counts.sum()
        if len(points) > SAMPLED_POINTS:  # taking out any nearly right line leaves the fit the same
            quantiles = (np.arange(SAMPLED_POINTS) + 0.5) / SAMPLED_POINTS
            sample, shares = (
                points[np.searchsorted(shares.cumsum(), quantiles)],
                np.full(SAMPLED_POINTS, 1 / SAMPLED_POINTS),
            )
        if len(self._knots) < len(points):
            curves = self._evaluate(sample)

        line = np.column_stack([np.ones(len(sample)), sample])
        gram = RowCovariance(shares).raw_gram(Columns([line, curves]))
        straight = np.linalg.solve(gram[:2, :2], gram[:2, 2:])
        sizes, directions = np.linalg.eigh(gram[2:, 2:] - gram[2:, :2] @ straight)
        rotation = directions[:, ::-1] / np.sqrt(sizes[-1])
        self._weights, self._line = self._weights @ rotation, straight @ rotation
        if sample is points:
            self.columns: Array = (curves @ rotation - line @ self._line)[values.position]
        else:
            self.columns = self._evaluate(points, values.position)

    def _standard(self, values: Array) -> Array:
        return np.asarray((values - self._center) / self._spread)

    def _evaluate(self, points: Array, position: Array | None = None) -> Array:
        """The curves at standardized points in rising order, or at some `position`s among them."""
        pieces = _cubic_pieces(self._knots, self._weights).swapaxes(0, 1).copy()
        pieces[:, 2:] -= self._line[::-1]
        sizes = np.diff(np.searchsorted(points, self._knots), prepend=0, append=len(points))
        firsts = np.repeat(4 * np.arange(len(pieces), dtype=np.int32), sizes)
        wanted = np.arange(len(points)) if position is None else position
        table = pieces.reshape(-1, pieces.shape[2])

        def curves(rows: slice) -> Array:
            own = wanted[rows]
            places = firsts[own, None] + np.arange(4, dtype=np.int32)
            return np.asarray(sparse_rows(_powers(points[own]), places, len(table)) @ table)

        return filled(np.empty((len(wanted), table.shape[1])), curves, table.shape[1])

    def at(self, values: Array) -> Array:
        distinct, position = np.unique(values, return_inverse=True)
        return np.asarray(self._evaluate(self._standard(distinct))[position])


def _powers(x: Array) -> Array:
    return np.stack([x * x * x, x * x, x, np.ones_like(x)], axis=-1)


def _expansion(knots: Array) -> Array:
    """The four coefficients of (x − knot)³, highest power first."""
    return np.stack([np.ones_like(knots), -3 * knots, 3 * knots**2, -(knots**2) * knots])


def _cubic_pieces(knots: Array, weights: Array) -> Array:
    """Σⱼ weightsⱼ |x − knotⱼ|³ as (4, knots + 1, d) polynomial coefficients between knots."""
    powers = _expansion(knots)
    pieces = np.empty((4, len(knots) + 1, weights.shape[1]))
    pieces[:, 0] = -powers @ weights
    np.multiply(2 * powers[:, :, None], weights, out=pieces[:, 1:])
    return np.cumsum(pieces, axis=1, out=pieces)


def _kernel(knots: Array) -> Callable[[Array], Array]:
    """Products with |xᵢ − xⱼ|³: directly within runs of knots, by their moments between runs."""
    runs = np.append(knots, np.zeros(-len(knots) % RUN)).reshape(-1, RUN)
    distances = np.abs(runs[:, :, None] - runs[:, None, :])
    near, moments = distances * distances * distances, _expansion(runs).swapaxes(0, 1)
    powers = _powers(runs)

    def times(weights: Array) -> Array:
        padded = np.zeros((runs.size, weights.shape[1]))
        padded[: len(knots)] = weights
        by_run = padded.reshape(*runs.shape, -1)
        own = moments @ by_run
        so_far = own.cumsum(axis=0)
        return np.asarray(near @ by_run + powers @ (2 * so_far - own - so_far[-1])).reshape(
            runs.size, -1
        )[: len(knots)]

    return times


@lru_cache(maxsize=4)
def _cosines(count: int, width: int) -> Array:
    return np.asarray(np.cos(np.outer((np.arange(count) + 0.5) * np.pi / count, np.arange(width))))


def _tidied(space: Array) -> Array:
    """Orthonormal columns from ones that are not far from orthogonal, at a fifth of QR's cost."""
    gram = space.T @ space
    return np.asarray(space @ inverse_root(gram + 1e-13 * np.diag(np.diag(gram)))[0])


def _curved_directions(knots: Array, k: int) -> tuple[Array, Array]:
    """Curves of unit and independent wiggliness: (knots, k − 2) kernel weights, and
    their values."""
    count, width, times_kernel = len(knots), k + max(6, k // 2), _kernel(knots)
    if count <= max(2 * RUN, width):
        space: Array = np.eye(count)
    else:
        # The eigenvalues fall with the fourth power, so subspace iteration needs few rounds.
        space = np.linalg.qr(times_kernel(_cosines(count, width)))[0]
        for _ in range(2):
            space = _tidied(times_kernel(space))
    image = times_kernel(space)
    values, vectors = np.linalg.eigh(space.T @ image)
    leading = np.argsort(-np.abs(values))[:k]
    values, vectors = values[leading], vectors[:, leading]
    constraints = vectors.T @ (space.T @ np.column_stack([np.ones(count), knots]))
    free = np.linalg.qr(constraints, mode="complete")[0][:, 2:]
    wiggliness, directions = np.linalg.eigh(free.T @ (values[:, None] * free))
    resolved = wiggliness > 1e-15 * np.abs(values[0])
    resolved[-1] = True
    rotation = vectors @ free @ (directions[:, resolved] / np.sqrt(np.abs(wiggliness[resolved])))
    return space @ rotation, image @ rotation

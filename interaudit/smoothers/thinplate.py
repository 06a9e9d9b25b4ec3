"""Thin-plate regression splines in one variable (Wood 2003), as ridge-penalized columns.

The basis spans the k leading eigenvectors of the kernel |xᵢ − xⱼ|³ over the distinct values. A
product with that kernel is four running sums, so neither building nor evaluating it is quadratic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interaudit.arrays import Array, row_chunks

MAX_KNOTS = 2000  # as in mgcv
DIRECT_KNOTS, DENSE_KNOTS = 32, 300


@dataclass(frozen=True)
class Values:
    """A variable's distinct values in order, with each row's place among them and their counts."""

    distinct: Array
    position: Array
    counts: Array

    @classmethod
    def of(cls, values: Array) -> "Values":
        return cls(*np.unique(values, return_inverse=True, return_counts=True))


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
        if len(self._knots) < len(points):
            curves = self._cubics(points)

        line = np.column_stack([np.ones(len(points)), points])
        weighted = line * counts[:, None]
        self._line = np.linalg.solve(weighted.T @ line, weighted.T @ curves)
        gram = np.zeros((curves.shape[1],) * 2)
        for rows in row_chunks(len(curves), 4 * curves.shape[1]):
            curves[rows] -= line[rows] @ self._line
            gram += curves[rows].T @ (curves[rows] * counts[rows, None])
        sizes, directions = np.linalg.eigh(gram / len(values.position))
        self._rotation = directions[:, ::-1] / np.sqrt(sizes[-1])
        for rows in row_chunks(len(curves), 4 * curves.shape[1]):
            curves[rows] = curves[rows] @ self._rotation
        self.columns: Array = curves.take(values.position, axis=0)

    def _standard(self, values: Array) -> Array:
        return np.asarray((values - self._center) / self._spread)

    @cached_property
    def _pieces(self) -> Array:
        return _cubic_pieces(self._knots, self._weights)

    def _cubics(self, points: Array) -> Array:
        curves = np.empty((len(points), self._weights.shape[1]))
        for rows in row_chunks(len(curves), 4 * curves.shape[1]):
            pieces = self._pieces.take(
                np.searchsorted(self._knots, points[rows], side="right"), axis=1
            )
            curves[rows] = _horner(pieces, points[rows])
        return curves

    def at(self, values: Array) -> Array:
        points = self._standard(values)
        return np.asarray(
            (self._cubics(points) - self._line[0] - np.outer(points, self._line[1]))
            @ self._rotation
        )


def _horner(pieces: Array, points: Array) -> Array:
    total = pieces[0].copy()
    for coefficients in pieces[1:]:
        total *= points[:, None]
        total += coefficients
    return np.asarray(total)


def _cubic_pieces(knots: Array, weights: Array) -> Array:
    """Σⱼ weightsⱼ |x − knotⱼ|³ as (4, knots + 1, d) polynomial coefficients between knots."""
    powers = np.stack([np.ones_like(knots), -3 * knots, 3 * knots**2, -(knots**2) * knots])
    pieces = np.empty((4, len(knots) + 1, weights.shape[1]))
    pieces[:, 0] = -powers @ weights
    np.multiply(2 * powers[:, :, None], weights, out=pieces[:, 1:])
    return np.cumsum(pieces, axis=1, out=pieces)


def _kernel(knots: Array) -> Callable[[Array], Array]:
    if len(knots) > DENSE_KNOTS:
        return lambda weights: _horner(_cubic_pieces(knots, weights)[:, 1:], knots)
    distances = np.abs(knots[:, None] - knots)
    return (distances * distances * distances).dot


def _curved_directions(knots: Array, k: int) -> tuple[Array, Array]:
    """Curves of unit and independent wiggliness: (knots, k − 2) kernel weights, and their values."""
    count, width, times_kernel = len(knots), k + max(6, k // 2), _kernel(knots)
    if count <= max(DIRECT_KNOTS, width):
        space: Array = np.eye(count)
    else:
        # The eigenvalues fall with the fourth power, so subspace iteration needs few rounds.
        space = np.polynomial.chebyshev.chebvander(
            np.cos((np.arange(count) + 0.5) * np.pi / count), width - 1
        )
        for _ in range(3):
            space = np.linalg.qr(times_kernel(space))[0]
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

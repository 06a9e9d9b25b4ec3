"""Thin-plate regression splines in one variable (Wood 2003), as ridge-penalized columns.

The basis spans the k leading eigenvectors of the kernel |xᵢ − xⱼ|³ over the distinct values. A
product with that kernel is four running sums, so neither building nor evaluating it is quadratic.
"""

import numpy as np

from interaudit.arrays import CHUNK_CELLS, Array

MAX_KNOTS = 2000  # as in mgcv
DIRECT_KNOTS = 64


class ThinPlate:
    """The k − 2 curved columns of a rank-k spline, smoothest first, with an identity penalty.

    They are uncorrelated with a straight line over the data, which callers fit unpenalized.
    """

    def __init__(self, values: Array, k: int, knots: int = MAX_KNOTS) -> None:
        distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
        self._center, self._spread = distinct[len(distinct) // 2], distinct.std()
        points = self._standard(distinct)
        chosen = np.linspace(0, len(points) - 1, min(len(points), knots)).round().astype(int)
        self._knots = points[chosen]
        self._pieces = _cubic_pieces(
            self._knots, _curved_directions(self._knots, min(k, len(points)))
        )

        curves, line = self._cubics(points), np.column_stack([np.ones(len(points)), points])
        weighted = line * counts[:, None]
        self._line = np.linalg.solve(weighted.T @ line, weighted.T @ curves)
        curves -= line @ self._line
        sizes, directions = np.linalg.eigh(curves.T @ (curves * counts[:, None]) / len(values))
        self._rotation = directions[:, ::-1] / np.sqrt(sizes[-1])
        self.columns: Array = (curves @ self._rotation)[position]

    def _standard(self, values: Array) -> Array:
        return np.asarray((values - self._center) / self._spread)

    def _cubics(self, points: Array) -> Array:
        curves = np.empty((len(points), self._pieces.shape[2]))
        step = max(1, CHUNK_CELLS // (4 * curves.shape[1]))
        for start in range(0, len(points), step):
            x = points[start : start + step]
            piece = self._pieces[:, np.searchsorted(self._knots, x, side="right")]
            curves[start : start + step] = _horner(piece, x)
        return curves

    def at(self, values: Array) -> Array:
        points = self._standard(values)
        return np.asarray(
            (self._cubics(points) - self._line[0] - np.outer(points, self._line[1]))
            @ self._rotation
        )


def _horner(pieces: Array, points: Array) -> Array:
    x = points[:, None]
    return np.asarray(((pieces[0] * x + pieces[1]) * x + pieces[2]) * x + pieces[3])


def _cubic_pieces(knots: Array, weights: Array) -> Array:
    """Σⱼ weightsⱼ |x − knotⱼ|³ as (4, knots + 1, d) polynomial coefficients between knots."""
    powers = np.stack([np.ones_like(knots), -3 * knots, 3 * knots**2, -(knots**2) * knots])
    pieces = np.zeros((4, len(knots) + 1, weights.shape[1]))
    np.cumsum(2 * powers[:, :, None] * weights, axis=1, out=pieces[:, 1:])
    pieces -= pieces[:, -1:] / 2
    return pieces


def _times_kernel(knots: Array, weights: Array) -> Array:
    return _horner(_cubic_pieces(knots, weights)[:, 1:], knots)


def _curved_directions(knots: Array, k: int) -> Array:
    """Kernel weights (knots, k − 2) of curves with unit and mutually independent wiggliness."""
    count, width = len(knots), k + max(6, k // 2)
    if count <= max(DIRECT_KNOTS, width):
        space = np.eye(count)
    else:
        # The eigenvalues fall with the fourth power, so subspace iteration needs few rounds.
        space = np.cos(np.outer((np.arange(count) + 0.5) * np.pi / count, np.arange(width)))
        for _ in range(3):
            space = np.linalg.qr(_times_kernel(knots, space))[0]
    values, vectors = np.linalg.eigh(space.T @ _times_kernel(knots, space))
    leading = np.argsort(-np.abs(values))[:k]
    values, vectors = values[leading], space @ vectors[:, leading]
    constraints = vectors.T @ np.column_stack([np.ones(count), knots])
    free = np.linalg.qr(constraints, mode="complete")[0][:, 2:]
    wiggliness, directions = np.linalg.eigh(free.T @ (values[:, None] * free))
    resolved = wiggliness > 1e-15 * np.abs(values[0])
    resolved[-1] = True
    return np.asarray(
        vectors @ free @ (directions[:, resolved] / np.sqrt(np.abs(wiggliness[resolved])))
    )

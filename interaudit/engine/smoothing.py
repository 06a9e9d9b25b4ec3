"""Ridge-penalized least squares on cross-products, with REML smoothness for a batch of responses.

Block j has coefficients of relative variance sinh²(tⱼ). That is quadratic near zero, where a
straight line is an ordinary minimum, and exponential far from it, so Newton's method is quick in
both places. With K and s the blocks' cross-products after the unpenalized columns, and D their
standard deviations, the criterion is log|I + DKD| + ν log(yᵀy − sᵀD(I + DKD)⁻¹Ds).
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine.linalg import ALIASED_SQUARE, independent_root, inverse_root, newton_step
from interaudit.support.arrays import Array

STRAIGHT, ROUGHEST, MODERATE = 1e-4, 15.0, 3.0
SCAN = np.arange(0, ROUGHEST, 0.5).clip(STRAIGHT)
MAX_STEPS = 100


@dataclass(frozen=True)
class Search:
    """Where the search for smoothness starts. Given `spreads`, the blocks keep those instead."""

    roughness: Array | None = None
    scan: bool = True
    spreads: Array | None = None


AFRESH = Search()


@dataclass(frozen=True)
class Solution:
    """One response's penalized fit. root · rootᵀ inverts the penalized cross-products."""

    roughness: Array
    spreads: Array
    coefficients: Array
    root: Array
    penalized_squares: float
    log_determinant: float
    block_edf: Array
    converged: bool


@dataclass(frozen=True)
class _Curved:
    """The fit of the `curved` blocks alone. `scaled_root` is D(I + DKD)^(−1/2)."""

    roughness: Array
    curved: Array
    scaled_root: Array
    squares: float
    log_determinant: float
    column_edf: Array
    converged: bool


def _times_batch(matrix: Array, batch: Array) -> Array:
    """A matrix times each of (batch, m, d), as one product. NumPy would make one for each."""
    if len(batch) == 1:
        return np.asarray(matrix @ batch)
    return np.moveaxis(np.tensordot(matrix, batch, (1, 1)), 0, 1)


def _inverse(systems: Array) -> tuple[Array, Array]:
    """Of positive definite (..., m, m) matrices, with each one's log determinant."""
    root = inverse_root(systems)[0]
    log_determinants = -2 * np.log(np.einsum("...ii->...i", root)).sum(axis=-1)
    return root @ root.swapaxes(-1, -2), log_determinants


class Penalized:
    """A design's cross-products: `fixed` unpenalized columns, then ridge blocks of given sizes.

    `count` is the sample size, and `scale` the residual variance where it is known.
    """

    def __init__(
        self,
        gram: Array,
        sizes: Array,
        fixed: int,
        blocks: Sequence[int],
        count: float,
        scale: float | None = None,
    ) -> None:
        self.fixed, self.scale = fixed, scale
        self._held: tuple[Array, Array, Array] | None = None
        self.fixed_root, self.kept, self._fixed_determinant = independent_root(
            gram[:fixed, :fixed], sizes[:fixed]
        )
        self.freedom = count - int(self.kept.sum())
        self._shared = self.fixed_root.T @ gram[:fixed, fixed:]
        left = gram[fixed:, fixed:] - self._shared.T @ self._shared

        self.owner = np.repeat(np.arange(len(blocks)), blocks)
        self._member = (self.owner[:, None] == np.arange(len(blocks))).astype(float)
        traces = np.diag(left) @ self._member
        alive = traces > ALIASED_SQUARE * (sizes[fixed:] @ self._member)
        self._block_unit = 1 / np.sqrt(np.where(alive, traces, 1))
        self.unit = (alive * self._block_unit)[self.owner]
        # The added diagonal outweighs rounding, which could otherwise make K indefinite.
        self.gram = (left + np.diag(1e-13 * sizes[fixed:])) * np.outer(self.unit, self.unit)

    def reduce(self, crossed: Array, squares: Array) -> tuple[Array, Array]:
        """Scores (batch, q, d) and sums of squares (batch,) after the unpenalized columns."""
        fixed = _times_batch(self.fixed_root.T, crossed[:, : self.fixed])
        scores = self.unit[:, None] * (
            crossed[:, self.fixed :] - _times_batch(self._shared.T, fixed)
        )
        return scores, squares - (fixed**2).sum(axis=(1, 2))

    def _only(self, blocks: Array) -> "Penalized":
        """The smaller problem without the other blocks. It serves only to choose roughness."""
        smaller, columns = copy.copy(self), blocks[self.owner]
        smaller.gram = self.gram[columns][:, columns]
        smaller.owner = (np.cumsum(blocks) - 1)[self.owner[columns]]
        smaller._member = self._member[columns][:, blocks]
        return smaller

    def holding(self, roughness: Array, held: Array) -> "Penalized":
        """The smaller problem of choosing roughness while the `held` blocks keep theirs."""
        smaller, columns = self._only(~held), held[self.owner]
        spread, system = self._system(roughness)
        smaller._held = (
            columns,
            spread[columns, None] * inverse_root(system[columns][:, columns])[0],
            self.gram[columns][:, ~columns],
        )
        passed = smaller._held[1].T @ smaller._held[2]
        smaller.gram -= passed.T @ passed
        return smaller

    def given_held(self, scores: Array, squares: Array) -> tuple[Array, Array]:
        """The whole problem's scores and sums of squares, after any held blocks."""
        if self._held is None:
            return scores, squares
        columns, root, shared = self._held
        whitened = _times_batch(root.T, scores[:, columns])
        return scores[:, ~columns] - _times_batch(
            shared.T, _times_batch(root, whitened)
        ), squares - (whitened**2).sum(axis=(1, 2))

    def misfit(self, squares: Array) -> Array:
        if self.scale is not None:
            return squares / self.scale
        return np.asarray(self.freedom * np.log(squares))

    def _system(self, roughness: Array) -> tuple[Array, Array]:
        spread = np.sinh(roughness)[..., self.owner]
        system = self.gram * spread[..., None, :]
        system *= spread[..., None]
        np.einsum("...ii->...i", system)[...] += 1
        return spread, system

    def _derivatives(
        self, roughness: Array, scores: Array, squares: Array
    ) -> tuple[Array, Array, Array]:
        """The criterion with its gradient and Hessian, for (batch, blocks) roughness."""
        spread, system = self._system(roughness)
        scaled = spread[..., None] * scores
        shrink, log_determinant = _inverse(system)
        np.negative(shrink, out=shrink)
        modes = -shrink @ scaled
        np.einsum("bii->bi", shrink)[...] += 1
        left = np.maximum(squares - (scaled * modes).sum(axis=(1, 2)), 1e-14 * squares)
        value = log_determinant + self.misfit(left)

        precision = (self.freedom / left if self.scale is None else 0 * left + 1 / self.scale)[
            :, None
        ]
        sizes = precision * ((modes**2).sum(axis=2) @ self._member)
        slope = np.einsum("bii->bi", shrink) @ self._member - sizes
        pairs = np.einsum("bid,bjd->bij", 2 * precision[..., None] * modes, modes)
        pairs -= shrink
        pairs *= shrink
        curvature = self._member.T @ pairs @ self._member
        if self.scale is None:
            curvature -= sizes[:, :, None] * sizes[:, None, :] / self.freedom
        rate = 2 / np.tanh(roughness)
        hessian = curvature * rate[:, :, None] * rate[:, None, :]
        np.einsum("bii->bi", hessian)[...] += slope * (2 + rate**2 / 2)
        return value, slope * rate, hessian

    def _scan(self, start: Array, scores: Array, squares: Array) -> Array:
        """Each block's best roughness on a grid, the others held: a start past local minima."""
        reference = start.clip(SCAN[1])
        spread, system = self._system(reference)
        root = inverse_root(system)[0]
        modes = _times_batch(root, _times_batch(root.T, spread[:, None] * scores))
        left = squares - (spread[:, None] * scores * modes).sum(axis=(1, 2))
        best = np.empty((len(scores), len(reference)))
        for block, roughness in enumerate(reference):
            own = self.owner == block
            kept, directions = np.linalg.eigh(root[own] @ root[own].T)
            sizes = (_times_batch(directions.T, modes[:, own]) ** 2).sum(axis=2)
            grid = np.append(SCAN, start[block])
            change = (np.sinh(grid) / np.sinh(roughness)) ** 2 - 1
            growth = 1 + np.outer(1 - kept.clip(0, 1), change)
            tried = np.maximum(left[:, None] - sizes @ (change / growth), 1e-14 * squares[:, None])
            best[:, block] = grid[(np.log(growth).sum(axis=0) + self.misfit(tried)).argmin(axis=1)]
        return best

    def _start(self, scores: Array, squares: Array, search: Search) -> Array:
        if search.spreads is not None:
            return np.arcsinh(search.spreads / self._block_unit).clip(STRAIGHT, ROUGHEST)[None]
        start = (
            np.full(self._member.shape[1], MODERATE)
            if search.roughness is None
            else search.roughness
        )
        return (
            self._scan(start, scores, squares) if search.scan else np.tile(start, (len(scores), 1))
        )

    def choose(
        self,
        scores: Array,
        squares: Array,
        search: Search,
        tolerance: float = 1e-7,
    ) -> tuple[Array, Array]:
        """REML roughness (batch, blocks) for each response, and whether each converged."""
        blocks = self._member.shape[1]
        if blocks == 0:
            return np.empty((len(scores), 0)), np.ones(len(scores), dtype=bool)
        roughness = self._start(scores, squares, search)
        value, gradient, hessian = self._derivatives(roughness, scores, squares)
        damping, active = np.ones(len(scores)), np.arange(len(scores))
        for _ in range(MAX_STEPS):
            moving = (roughness[active] < ROUGHEST) | (gradient[active] > 0)
            step, fall = newton_step(
                gradient[active] * moving,
                hessian[active] * moving[:, None] * moving[:, :, None],
                2.0,
            )
            going = fall * damping[active] > tolerance
            active, step = active[going], step[going]
            if not len(active):
                break
            trial = np.abs(roughness[active] + damping[active, None] * step).clip(
                STRAIGHT, ROUGHEST
            )
            found = self._derivatives(trial, scores[active], squares[active])
            better = found[0] < value[active]
            for held, new in zip(
                (roughness, value, gradient, hessian), (trial, *found), strict=True
            ):
                held[active[better]] = new[better]
            damping[active] = np.where(better, 1, damping[active] / 3)
        converged = np.ones(len(scores), dtype=bool)
        converged[active] = False
        return roughness, converged

    def coefficients(self, roughness: Array, crossed: Array, scores: Array) -> Array:
        """All coefficients (batch, p, d), from the whole problem's scores and our roughness."""
        spread, system = self._system(roughness)
        own = self.given_held(scores, np.zeros(len(scores)))[0]
        penalized = spread[..., None] * np.linalg.solve(system, spread[..., None] * own)
        if self._held is not None:  # the held blocks follow from the others by one shared solve
            (columns, root, shared), free = self._held, penalized
            penalized = np.empty_like(scores)
            penalized[:, ~columns] = free
            penalized[:, columns] = _times_batch(
                root, _times_batch(root.T, scores[:, columns] - _times_batch(shared, free))
            )
        penalized *= self.unit[:, None]
        fixed = _times_batch(self.fixed_root.T, crossed[:, : self.fixed]) - _times_batch(
            self._shared, penalized
        )
        return np.concatenate([_times_batch(self.fixed_root, fixed), penalized], axis=1)

    def solve(self, crossed: Array, squares: float, search: Search = AFRESH) -> Solution:
        """Fit one response, or the columns of (p, d) cross-products with shared smoothness."""
        scores, left = self.reduce(crossed.reshape(1, len(crossed), -1), np.array([squares]))
        left = np.maximum(left, 1e-15 * squares + 1e-300)
        if not self.owner.size:
            root, none = self.fixed_root, np.empty(0)
            fitted = root @ (root.T @ crossed)
            return Solution(
                none, none, fitted, root, float(left[0]), self._fixed_determinant, none, True
            )
        found = self._fit_curved(scores, left, search)
        columns = found.curved[self.owner]
        penalized = self.unit[columns, None] * found.scaled_root
        rank = self.fixed_root.shape[1]
        root = np.zeros((len(crossed), rank + len(penalized)))
        root[: self.fixed, :rank] = self.fixed_root
        root[: self.fixed, rank:] = -self.fixed_root @ (self._shared[:, columns] @ penalized)
        root[self.fixed :][columns, rank:] = penalized
        return Solution(
            found.roughness,
            np.sinh(found.roughness) * self._block_unit,
            root @ (root.T @ crossed),
            root,
            found.squares,
            self._fixed_determinant + found.log_determinant,
            found.column_edf @ self._member[columns],
            found.converged,
        )

    def _fit_curved(self, scores: Array, squares: Array, search: Search) -> _Curved:
        """Most controls are straight, and cost nothing until the others' fit shows a bend."""
        roughness, free = self._start(scores, squares, search)[0], search.spreads is None
        curved = roughness > 2 * STRAIGHT
        while True:
            columns, smaller, converged = curved[self.owner], self._only(curved), True
            if free:
                own = Search(roughness[curved], scan=False)
                (roughness[curved],), (converged,) = smaller.choose(
                    scores[:, columns], squares, own
                )
            spread, system = smaller._system(roughness[curved])
            inner, log_determinant = inverse_root(system)
            scaled = spread[:, None] * inner
            explained = ((scaled.T @ scores[0, columns]) ** 2).sum()
            left = float(max(squares[0] - explained, 1e-14 * squares[0]))
            if (
                not free
                or curved.all()
                or not (bending := self._bending(columns, scaled, scores[0], left)).any()
            ):
                edf = 1 - (inner**2).sum(axis=1)
                return _Curved(
                    roughness, curved, scaled, left, log_determinant, edf, bool(converged)
                )
            roughness[bending], curved = SCAN[1], curved | bending

    def _bending(self, columns: Array, root: Array, scores: Array, squares: float) -> Array:
        """The straight blocks at which the criterion falls, given the curved `columns`."""
        shared = root.T @ self.gram[columns][:, ~columns]
        left = scores[~columns] - shared.T @ (root.T @ scores[columns])
        expected = np.diag(self.gram)[~columns] - (shared**2).sum(axis=0)
        observed = (left**2).sum(axis=1) / (self.scale or squares / self.freedom)
        return np.asarray((expected - observed) @ self._member[~columns] < -1e-5)

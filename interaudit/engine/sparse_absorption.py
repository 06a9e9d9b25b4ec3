"""Absorbed dummies of several large factors, by conjugate gradients.

The largest factor is eliminated exactly. The others' effects solve S b = r, with the sparse Schur
complement S = D₂ᵀWD₂ − BᵀT⁻¹B, where T = D₁ᵀWD₁ is diagonal and B = D₁ᵀWD₂.
"""

import numpy as np

from interaudit.engine.absorption import ALL, dummy_matrix
from interaudit.engine.grouped_covariance import GroupedCovariance, GroupEffects
from interaudit.engine.grouping import Grouping
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.units import Units
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array, Columns, by_row, row_squares
from interaudit.support.caching import cached_property, while_alive
from interaudit.support.parallel import each

MAX_STEPS = 50_000
TOLERANCE = 1e-20  # in squares, relative to what the largest factor leaves of a column
LEVERAGE_PROBES, PROBE_TOLERANCE = 96, 1e-6  # their sampling error is far larger
TOGETHER = 4  # columns, which then stay in the processor's cache


class SparseAbsorption(GroupEffects):
    def __init__(self, weights: Array, grouping: Grouping) -> None:
        from scipy.sparse import diags_array

        super().__init__(weights, grouping)
        first = grouping.lead_total
        lead = grouping.factors[0].codes
        rest = dummy_matrix([factor.codes for factor in grouping.factors[1:]], ALL)
        weighted = rest if self._equal else diags_array(weights) @ rest
        sizes = grouping.gather(weights)[:, 0]
        self._inverse_sizes = 1 / sizes[:first, None]
        self._between = dummy_matrix([lead], ALL).T.tocsr() @ weighted
        self._passed = self._between.T.tocsr() @ diags_array(1 / sizes[:first])
        self._schur = (rest.T.tocsr() @ weighted - self._passed @ self._between).tocsr()
        diagonal = self._schur.diagonal()
        useful = diagonal > 1e-12 * sizes[first:]
        self._preconditioner = (useful / np.where(useful, diagonal, 1))[:, None]

    def effects(self, crossed: Array, tolerance: float = TOLERANCE) -> Array:
        lead, rest = np.split(crossed, [self.grouping.lead_total])
        left, sizes = rest - self._passed @ lead, self._preconditioner[:, 0]
        # Rounding leaves a little in the right side that no effects could explain.
        enough = np.maximum(tolerance * (sizes @ left**2), 1e-26 * (sizes @ rest**2))
        batches = [slice(at, at + TOGETHER) for at in range(0, crossed.shape[1], TOGETHER)]
        solved = each(lambda own: self._solve(left[:, own].copy(), enough[own]), batches)
        others = np.hstack([left[:, :0], *solved])
        return np.concatenate([self._inverse_sizes * (lead - self._between @ others), others])

    def effects_of(self, columns: Columns) -> Array:
        """Each solve is costly, and most blocks are in many fits."""

        def effects(block: Array) -> Array:
            def solved() -> Array:
                return self.effects(self.grouping.gather(self.weighted(block)))

            kept = not block.flags.writeable
            return while_alive([block, self], solved, "effects") if kept else solved()

        return np.hstack(each(effects, columns.blocks))

    def _solve(self, residual: Array, enough: Array) -> Array:
        solution, direction = np.zeros_like(residual), self._preconditioner * residual
        size = np.einsum("ij,ij->j", residual, direction)
        for _ in range(MAX_STEPS):
            if not (going := size > enough).any():
                return solution
            image = self._schur @ direction
            curvature = np.einsum("ij,ij->j", direction, image)
            length = going * size / np.where(curvature > 0, curvature, np.inf)
            solution += length * direction
            residual -= length * image
            scaled = self._preconditioner * residual
            last, size = size, (length > 0) * np.einsum("ij,ij->j", residual, scaled)
            direction = scaled + size / np.where(last > 0, last, 1) * direction
        raise NotConverged

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        raw, crossed = self.raw_gram(columns), self.grouping.cross(columns, self)
        explained = crossed.T @ self.effects_of(columns)
        return raw - (explained + explained.T) / 2, np.diag(raw)

    def less_absorbed(self, values: Array) -> Array:
        return self.within(values)

    @cached_property
    def group_leverage(self) -> Array:
        """Exact for the largest factor. The others' share is estimated from random probes.

        What they explain and what they leave of a probe have squares in the ratio of their
        leverage to the room that is left.
        """
        lead = self.grouping.factors[0].codes
        own = self.weights * self._inverse_sizes[lead, 0]
        rng, squares = np.random.default_rng(0), np.zeros((2, len(lead)))
        for _ in range(LEVERAGE_PROBES // 16):
            probes = by_row(self.weights**-0.5, Units().signs(len(lead), 16, rng))
            sums = self.grouping.gather(self.weighted(probes))
            by_lead = (self._inverse_sizes * sums[: self.grouping.lead_total])[lead]
            by_all = self.grouping.design @ self.effects(sums, PROBE_TOLERANCE)
            squares += [row_squares(by_all - by_lead), row_squares(probes - by_all)]
        return np.asarray(own + (1 - own) * squares[0] / squares.sum(axis=0).clip(1e-300))


def row_covariance(weights: Array, absorbed: Grouping | None) -> RowCovariance:
    """That of a model without random effects. All Gaussian fits of a study share one."""
    if absorbed is None:
        return RowCovariance(weights)
    if (last := absorbed.last_covariance) is None or not np.array_equal(last.weights, weights):
        last = absorbed.last_covariance = (
            SparseAbsorption(weights, absorbed)
            if absorbed.sparse
            else GroupedCovariance(weights, absorbed, np.empty(0))
        )
    return last

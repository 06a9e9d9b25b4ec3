"""The two-step test on a batch of responses, from their cross-products alone.

With C₁ and C₂ the columns of the two steps, a response enters as CᵀV⁻¹y and yᵀV⁻¹y. Step one
chooses its smoothness afresh and gives b. Step two then sees C₂ᵀV⁻¹(y − C₁b), and a sum of squares
of yᵀV⁻¹y − bᵀ(2C₁ᵀV⁻¹y − C₁ᵀV⁻¹C₁b).
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.covariance.estimate import Estimate, f_tail
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import ALIASED_SQUARE
from interaudit.engine.smoothing import Penalized, Search
from interaudit.procedures.two_step import TwoStep
from interaudit.support.arrays import Array, Columns
from interaudit.support.caching import cached_property

# With more spline columns, only the term's own variables choose their smoothness afresh.
FRESH_COLUMNS = 48
REML_TOLERANCE = 1e-4


@dataclass(frozen=True)
class TwoStepBatch:
    two_step: TwoStep
    # The fit whose covariance of the rows, V, the responses have.
    world: Fit
    # The term's variables, and its combinations of step two's coefficients.
    variables: Collection[str]
    contrasts: Array

    @cached_property
    def columns(self) -> Columns:
        first = self.two_step.step_one
        fixed = first.columns.blocks[0][:, : first.penalized.fixed]
        curves = [curve.columns for curve in self._curves.values()]
        return Columns([fixed, *curves, self.two_step.study.fixed.columns])

    @cached_property
    def _curves(self) -> dict[str, Block]:
        """One that is held straight has no part in any replicate."""
        idle = set(self.held) - set(self.two_step.bent)
        return {name: own for name, own in self.two_step.smooths.curves.items() if name not in idle}

    @cached_property
    def _roughness(self) -> Array:
        known = self.two_step.step_one.roughness_by_name
        return np.array([known[name] for name in self._curves])

    @cached_property
    def _grams(self) -> tuple[Array, Array]:
        gram, sizes = self.world.row_covariance.grams(self.columns)
        left = (
            np.diag(gram) > ALIASED_SQUARE * sizes
        )  # absorbed dummies leave only rounding of some
        return gram * np.outer(left, left), sizes

    @property
    def gram(self) -> Array:
        return self._grams[0]

    @cached_property
    def span(self) -> Penalized:
        """All columns of both steps, unpenalized."""
        count = self.world.outcome.observations - self.world.row_covariance.absorbed_rank
        return Penalized(*self._grams, self.columns.width, [], count)

    @property
    def _first(self) -> slice:
        return slice(0, self.columns.width - self.two_step.study.fixed.width)

    @property
    def _second(self) -> slice:
        return slice(self._first.stop, None)

    @cached_property
    def held(self) -> list[str]:
        """The variables that keep the smoothness that they have in the data."""
        curves = self.two_step.smooths.curves
        many = sum(curve.width for curve in curves.values()) > FRESH_COLUMNS
        return [name for name in curves if many and name not in self.variables]

    @cached_property
    def _is_free(self) -> Array:
        return np.array([name not in self.held for name in self._curves], dtype=bool)

    @cached_property
    def _step_one(self) -> Penalized:
        gram, sizes = self._grams
        fitted = self.two_step.step_one.penalized
        return Penalized(
            gram[self._first, self._first],
            sizes[self._first],
            fitted.fixed,
            [curve.width for curve in self._curves.values()],
            self.world.outcome.observations - self.world.row_covariance.absorbed_rank,
            fitted.scale,
        )

    @cached_property
    def _free_smooths(self) -> Penalized:
        held = ~self._is_free
        return self._step_one.holding(self._roughness, held) if held.any() else self._step_one

    @property
    def cells_each(self) -> int:
        """What one replicate's choice of smoothness holds in memory."""
        return max(self._free_smooths.gram.size, 1_000)

    @cached_property
    def _step_two(self) -> Penalized:
        fitted = self.two_step.step_two
        rows = self.world.row_covariance.without_random_effects()
        count = fitted.outcome.observations - rows.absorbed_rank
        return Penalized(*rows.grams(fitted.columns), fitted.columns.width, [], count)

    @cached_property
    def _share_within_groups(self) -> float:
        """The share of a sum of squares that predicted random effects leave to step two."""
        world = self.world
        if not world.outcome.mixed:
            return 1.0
        weighted = world.row_covariance.weighted(world.residuals)
        return float(
            weighted @ world.residuals / (weighted @ (world.working_response - world.fixed_part))
        )

    def p_values(self, crossed: Array, squares: Array) -> Array:
        """From (p, b) and (b,) cross-products. NaN where step one did not converge."""
        first = crossed[self._first]
        coefficients, converged = self._fit_step_one(first, squares)
        fitted = self.gram[self._first, self._first] @ coefficients
        squares_left = squares - (coefficients * (2 * first - fitted)).sum(axis=0)
        crossed_left = crossed[self._second] - self.gram[self._second, self._first] @ coefficients

        design = self._step_two
        whitened = design.fixed_root.T @ crossed_left
        picked = design.fixed_root.T @ self.contrasts
        unit = Estimate(np.zeros(picked.shape[1]), picked.T @ picked, np.inf)
        statistic = ((unit.whitener @ picked.T @ whitened) ** 2).sum(axis=0) / unit.rank
        freedom = np.inf
        if self._step_one.scale is None:
            freedom = design.freedom
            residual = self._share_within_groups * squares_left - (whitened**2).sum(axis=0)
            statistic /= residual / freedom
        return np.where(converged, f_tail(statistic, unit.rank, freedom), np.nan)

    def _fit_step_one(self, crossed: Array, squares: Array) -> tuple[Array, Array]:
        batch, observed = crossed.T[:, :, None], self._roughness
        scores, left = self._step_one.reduce(batch, squares)
        free, start = self._free_smooths, Search(observed[self._is_free])
        roughness, converged = free.choose(*free.given_held(scores, left), start, REML_TOLERANCE)
        return free.coefficients(roughness, batch, scores)[:, :, 0].T, converged

"""REML for the covariance of random effects, on cross-products alone.

Smoothness is profiled out at every step. Steps use the analytic gradient and the average of the
observed and expected information, which costs a few more solves and no further factorization.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine.correlation import Correlation
from interaudit.engine.grouped_covariance import GroupedCovariance
from interaudit.engine.grouping import Grouping
from interaudit.engine.information import (
    average_information,
    excess_information,
    probing_pays,
    to_parameters,
)
from interaudit.engine.linalg import newton_step, secant_update
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.smoothing import Penalized, Search
from interaudit.support.arrays import Array, Columns
from interaudit.support.caching import cached_property

MAX_STEPS = 60
RUNAWAY = 1e5  # random effects this many times the noise reproduce the response exactly
TOLERANCE = 1e-5  # in deviance: the variances are then within 0.003 of their standard errors


@dataclass(frozen=True)
class CrossProducts:
    """All that REML needs of the rows. The response is the last column of `gram` and `crossed`."""

    weights: Array
    gram: Array
    fixed: int
    blocks: Sequence[int]
    scale: float | None
    grouping: Grouping
    crossed: Array
    restricted: bool = True
    observations: int | None = None  # where that is not the number of rows
    correlation: Correlation | None = None

    @classmethod
    def of(
        cls,
        columns: Columns,
        weights: Array,
        fixed: int,
        blocks: Sequence[int],
        scale: float | None,
        grouping: Grouping,
        correlation: Correlation | None = None,
    ) -> "CrossProducts":
        rows = RowCovariance(weights, correlation)
        gram, crossed = rows.raw_gram(columns), grouping.cross(columns, rows)
        return cls(weights, gram, fixed, blocks, scale, grouping, crossed, correlation=correlation)


class RemlPoint:
    """The REML criterion and its derivatives at one value of the covariance parameters."""

    def __init__(self, data: CrossProducts, theta: Array, search: Search) -> None:
        self.data, self.theta, self.search = data, theta, search
        self.row_covariance = GroupedCovariance.of(
            data.weights, data.grouping, theta, data.correlation
        )
        self._eliminated = self.row_covariance.eliminate(data.crossed)
        gram = data.gram - self._eliminated.explained
        observations = data.observations or len(data.weights)
        count = observations - self.row_covariance.absorbed_rank
        self.penalized = Penalized(
            gram[:-1, :-1], np.diag(data.gram)[:-1], data.fixed, data.blocks, count, data.scale
        )
        if not data.restricted:
            self.penalized.freedom = observations
        self.solution = self.penalized.solve(gram[:-1, -1], gram[-1, -1], search)
        squares = self.solution.penalized_squares
        self.scale = data.scale or squares / self.penalized.freedom
        misfit = float(self.penalized.misfit(np.array(squares)))
        # Maximum likelihood integrates over the random effects alone, not over absorbed dummies.
        self._integrated = self.row_covariance
        if not data.restricted and data.grouping.absorbed and data.grouping.random:
            self._integrated = GroupedCovariance.of(data.weights, data.grouping.random_part, theta)
        self.value = self._integrated.log_determinant + misfit
        if data.restricted:
            self.value += self.solution.log_determinant

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """ZᵀV⁻¹ times the scaled residuals, and times the whitened columns."""
        solved = self.row_covariance.solved_sums(self._eliminated)
        residual = solved @ np.append(-self.solution.coefficients, 1)[:, None]
        return residual / np.sqrt(self.scale), solved[:, :-1] @ self.solution.root

    @property
    def fitted_sums(self) -> list[Array]:
        """For each factor, how fast log|CᵀV⁻¹C + S| falls with its Σ."""
        return self.data.grouping.level_sums(self._sums[1], self._sums[1])

    @cached_property
    def _balance(self) -> tuple[list[Array], list[Array]]:
        """For each factor, the expected and the observed size of its residual sums."""
        residual = self._sums[0]
        grouping, integrated = self.data.grouping, self._integrated
        pairs = zip(integrated.grouping.factors, integrated.traces, strict=True)
        traces = {id(factor): trace for factor, trace in pairs}
        expected = [traces.get(id(factor), np.ones((1, 1))) for factor in grouping.factors]
        if self.data.restricted:
            expected = [
                trace - part for trace, part in zip(expected, self.fitted_sums, strict=True)
            ]
        return expected, grouping.level_sums(residual, residual)

    @cached_property
    def _slopes(self) -> list[Array]:
        return [expected - observed for expected, observed in zip(*self._balance, strict=True)]

    @cached_property
    def gradient(self) -> Array:
        return to_parameters(self.row_covariance, self._slopes)

    @cached_property
    def scale_gradient(self) -> Array:
        """How the logarithm of the profiled residual variance moves with the parameters."""
        if self.data.scale is not None:
            return np.zeros_like(self.theta)
        return -to_parameters(self.row_covariance, self._balance[1]) / self.penalized.freedom

    @cached_property
    def hessian(self) -> Array:
        residual, columns = self._sums
        hessian = average_information(self.row_covariance, residual, self._slopes, columns)
        return hessian - self.penalized.freedom * np.outer(self.scale_gradient, self.scale_gradient)

    @cached_property
    def exact_hessian(self) -> Array:
        """The observed Hessian: directly where that is cheaper, or by differences of gradients."""
        if self._integrated is self.row_covariance and probing_pays(self.data.grouping):
            residual, columns = self._sums
            integrated = columns if self.data.restricted else columns[:, :0]
            return self.hessian + excess_information(
                self.row_covariance, residual, columns, integrated
            )
        steps = 1e-5 * np.maximum(np.abs(self.theta), 0.1)
        rows = np.array([self.moved(self.theta + step).gradient for step in np.diag(steps)])
        hessian = (rows - self.gradient) / steps[:, None]
        return np.asarray(hessian + hessian.T) / 2

    def moved(self, theta: Array) -> "RemlPoint":
        return RemlPoint(
            self.data, theta, Search(self.solution.roughness, False, self.search.spreads)
        )

    def rescaled(self) -> "RemlPoint":
        """A multiplicative step, which finds the order of magnitude of each variance at once."""
        roots = []
        for root, expected, observed in zip(self.row_covariance.roots, *self._balance, strict=True):
            ratio = np.diag(observed) / np.maximum(np.diag(expected), 1e-12)
            roots.append(np.sqrt(ratio.clip(1e-2, 1e4))[:, None] * root)
        return RemlPoint(self.data, self.data.grouping.pack(roots), Search(self.solution.roughness))


def minimize(
    data: CrossProducts, theta: Array | None, search: Search, tolerance: float = TOLERANCE
) -> tuple[RemlPoint, bool]:
    """The REML optimum, from a warm start if there is one, and whether it was reached."""
    point = RemlPoint(data, data.grouping.start() if theta is None else theta, search)
    if not len(point.theta):
        return point, True
    if theta is None:
        point = min(point, point.rescaled(), key=lambda candidate: candidate.value)
    hessian = point.hessian
    for count in range(MAX_STEPS):
        size = np.maximum(np.abs(point.theta), 0.3)
        if size.max() > RUNAWAY:
            break
        step, fall = newton_step(point.gradient * size, hessian * np.outer(size, size), 0.8)
        if fall < tolerance:
            return point, True
        step *= size
        while (trial := point.moved(point.theta + step)).value >= point.value:
            step, fall = step / 4, fall / 4
            if fall < tolerance:  # nothing left to gain above rounding error
                return point, True
        if count > 12:  # with very few groups the average information misleads
            hessian = trial.exact_hessian
        elif fall < 0.5:
            hessian = secant_update(trial.hessian, step, trial.gradient - point.gradient)
        else:
            hessian = trial.hessian
        point = trial
    return point, False

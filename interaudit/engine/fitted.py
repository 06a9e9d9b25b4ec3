"""A fitted working linear model, and what follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine import reml
from interaudit.engine.blocks import Layout
from interaudit.engine.outcome import Outcome
from interaudit.engine.row_covariance import RowCovariance, WithShape
from interaudit.engine.smoothing import Penalized, Solution
from interaudit.support.arrays import Array, Columns, frozen, row_squares
from interaudit.support.caching import cached_property


@dataclass(frozen=True)
class FitColumns:
    """A fit's columns: the unpenalized ones, then ridge blocks of the given `sizes`."""

    columns: Columns
    layout: Layout
    sizes: Sequence[int]
    # How close in deviance the variances must come to their best. If infinite, they are held.
    tolerance: float = reml.TOLERANCE

    @property
    def fixed(self) -> int:
        return self.columns.width - sum(self.sizes)


@dataclass(frozen=True)
class Fit:
    """A fitted working linear model. `response` has the offset removed."""

    outcome: Outcome
    columns: Columns
    layout: Layout
    response: Array
    row_covariance: RowCovariance
    penalized: Penalized
    solution: Solution
    point: reml.RemlPoint | None
    # How far the estimates' variances exceed those of the working model.
    inflation: float = 1.0

    @property
    def coefficients(self) -> Array:
        return self.solution.coefficients

    @property
    def estimates_shape(self) -> bool:
        return isinstance(self.row_covariance, WithShape)

    @property
    def rank(self) -> int:
        """The number of independent unpenalized columns, absorbed dummies included."""
        return int(self.penalized.kept.sum()) + self.row_covariance.absorbed_rank

    def coefficients_of(self, part: Layout) -> Array:
        """The coefficients on a block that went into this fit, however it was mixed with others."""
        return self.layout.loading(part, self.coefficients)

    def contrasts_of(self, part: Layout) -> Array:
        """The (p, width) combinations that give those coefficients."""
        return self.layout.loading(part, np.eye(self.columns.width)).T

    def edf_of(self, ridge: Layout) -> float:
        return float(self.solution.block_edf[self._ridges.index(ridge)])

    @property
    def _ridges(self) -> Sequence[Layout]:
        return self.layout.parts[len(self.layout.parts) - len(self.solution.block_edf) :]

    @property
    def roughness_by_name(self) -> dict[str, float]:
        names = [ridge.name for ridge in self._ridges]
        return dict(zip(names, self.solution.roughness.tolist(), strict=True))

    @property
    def theta(self) -> Array | None:
        return None if self.point is None else self.point.theta

    @property
    def scale(self) -> float:
        return self.penalized.scale or self.solution.penalized_squares / self.penalized.freedom

    @property
    def residual_freedom(self) -> float:
        return float(self.penalized.freedom - self.solution.block_edf.sum())

    @property
    def test_freedom(self) -> float:
        return np.inf if self.penalized.scale else max(self.residual_freedom, 1.0)

    @cached_property
    def fixed_part(self) -> Array:
        """The fitted columns alone, without group effects or the offset."""
        return self.columns.times(self.coefficients)

    @cached_property
    def residuals(self) -> Array:
        """Working residuals, given the predicted group effects."""
        return self.row_covariance.within(self.response - self.fixed_part)

    @cached_property
    def marginal_residuals(self) -> Array:
        """The same with the random effects left in."""
        if not self.outcome.mixed:
            return self.residuals
        return self.row_covariance.less_absorbed(self.response - self.fixed_part)

    @property
    def linear_predictor(self) -> Array:
        return np.asarray(self.outcome.offset + self.working_response - self.residuals)

    @property
    def working_response(self) -> Array:
        """The response without the share that a family's shape has in it."""
        rows = self.row_covariance
        if not isinstance(rows, WithShape):
            return self.response
        return np.asarray(self.response - rows.shape_part(self.response - self.fixed_part))

    @property
    def deviance(self) -> float:
        """−2 times the log-likelihood, given the predicted group effects."""
        return -2 * self.outcome.family.log_likelihood(self.linear_predictor, self.outcome)

    def covariance(self, contrasts: Array) -> Array:
        """The model-based covariance of (p, d) combinations of the coefficients."""
        whitened = self.solution.root.T @ contrasts
        return np.asarray(self.scale * whitened.T @ whitened)

    @cached_property
    def in_use(self) -> tuple[Columns, Array]:
        """The columns and their rows of the root, without the curves that came out straight."""
        root, blocks = self.solution.root, self.columns.blocks
        parts = np.split(root, np.cumsum([block.shape[1] for block in blocks[:-1]]).astype(int))
        used = [index for index, part in enumerate(parts) if index == 0 or part.any()]
        if len(used) == len(blocks):
            return self.columns, root
        return Columns([blocks[index] for index in used]), np.vstack([parts[i] for i in used])

    def estimator(self, contrasts: Array) -> Array:
        """The (n, d) weights that turn the response into those combinations."""
        columns, root = self.in_use
        return self.row_covariance.solve_product(columns, root @ (self.solution.root.T @ contrasts))

    def residuals_of(self, values: Array) -> Array:
        """What this fit, at its present smoothness, would leave of other responses."""
        return self.row_covariance.residuals(*self.in_use, values)

    def project(self, values: Array) -> Array:
        """V⁻¹ times the values less their fit."""
        return self.row_covariance.weighted(self.residuals_of(values))

    def beyond(self, columns: Array) -> tuple[Array, Array]:
        """PCM and M, where P is `project` and M whitens what the columns C add to this fit."""
        left, weights = self.project(columns), self.row_covariance.weights
        sizes = np.sqrt(
            Columns([columns]).summed(lambda rows, own: weights[rows] @ own**2).clip(1e-300)
        )
        variances, directions = np.linalg.eigh(columns.T @ left / np.outer(sizes, sizes))
        useful = variances > 1e-7
        mixing = directions[:, useful] / np.sqrt(variances[useful]) / sizes[:, None]
        return frozen(left @ mixing), mixing

    def squares_left_of(self, responses: Array) -> Array:
        """The penalized sums of squares of (n, b) responses."""
        solved = self.row_covariance.solve(responses)
        explained = ((self.solution.root.T @ self.columns.cross(solved)) ** 2).sum(axis=0)
        return np.asarray(np.einsum("nb,nb->b", responses, solved) - explained)

    @property
    def leverage(self) -> Array:
        return np.asarray(sum(self.leverages))

    @cached_property
    def leverages(self) -> tuple[Array, Array]:
        """Each row's leverage through unpenalized columns, and through curves and group effects."""
        rows, rank = self.row_covariance, self.penalized.fixed_root.shape[1]
        columns, root = self.in_use
        if rows.correlation:  # of the rows made independent
            parts = np.hsplit(rows.whitened(rows.within_product(columns, root)), [rank])
            return row_squares(parts[0]), row_squares(parts[1]) + rows.group_leverage
        whitened = rows.within_chunks(columns, root)

        def squares(where: slice, chunk: Array) -> Array:
            parts = np.hsplit(whitened(where, chunk), [rank])
            return np.column_stack([row_squares(part) for part in parts])

        own = columns.stacked(squares, [2]).T
        return rows.weights * own[0], rows.weights * own[1] + rows.group_leverage

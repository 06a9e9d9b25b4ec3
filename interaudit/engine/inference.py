"""Standard errors, degrees of freedom and Wald tests for linear functionals of the response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from interaudit.engine.fit import Fit
from interaudit.engine.linalg import independent_root
from interaudit.engine.reml import to_parameters
from interaudit.engine.row_covariance import RowCovariance
from interaudit.support.arrays import CHUNK_CELLS, Array, Columns, by_row, group_sums

SATURATED = 1e-6
# The jackknife overstates the variance where few units carry an estimate, which makes up for most
# of their lack. These multiples of the effective number hold the level (docs/error-rates.md).
ROW_CREDIT, CLUSTER_CREDIT = 4.0, 2.0


@dataclass(frozen=True)
class Estimate:
    """(d,) estimates with their covariance, tested against F with `freedom` in the denominator."""

    values: Array
    covariance: Array
    freedom: float

    @property
    def errors(self) -> Array:
        return np.asarray(np.sqrt(np.diag(self.covariance).clip(0)))

    @cached_property
    def whitener(self) -> Array:
        """(rank, d): turns the estimates into independent ones of unit variance."""
        spread = np.where(self.errors > 0, self.errors, 1)
        values, vectors = np.linalg.eigh(self.covariance / np.outer(spread, spread))
        useful = values > 1e-10
        return np.asarray((vectors[:, useful] / np.sqrt(values[useful])).T / spread)

    @property
    def rank(self) -> int:
        return len(self.whitener)

    @property
    def statistic(self) -> float:
        return float(((self.whitener @ self.values) ** 2).sum() / max(self.rank, 1))

    @property
    def p_value(self) -> float:
        return (
            float(f_tail(np.array(self.statistic), self.rank, self.freedom)) if self.rank else 1.0
        )

    def transformed(self, matrix: Array) -> "Estimate":
        return Estimate(matrix @ self.values, matrix @ self.covariance @ matrix.T, self.freedom)


def f_tail(statistic: Array, rank: float, freedom: float) -> Array:
    if np.isinf(freedom):
        return np.asarray(special.chdtrc(rank, statistic * rank))
    return np.asarray(special.fdtrc(rank, freedom, statistic))


def t_critical(alpha: float, freedom: float) -> float:
    return float(
        special.ndtri(1 - alpha / 2)
        if np.isinf(freedom)
        else special.stdtrit(freedom, 1 - alpha / 2)
    )


def satterthwaite(fit: Fit, functionals: Array, hessian: Array | None = None) -> float:
    """Degrees of freedom of model-based errors, pooled over columns as lmerTest pools them."""
    residual, point = fit.test_freedom, fit.point
    if point is None or not fit.outcome.mixed:
        return residual
    values, vectors = np.linalg.eigh(point.hessian if hessian is None else hessian)
    spread = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    variances, directions = np.linalg.eigh(fit.row_covariance.covariance(functionals))
    useful = variances > 1e-12 * variances[-1]
    whitener = directions[:, useful] / np.sqrt(variances[useful])
    sums = point.row_covariance.grouping.gather(functionals) @ whitener
    freedoms = []
    for column in sums.T[:, :, None]:
        slope = to_parameters(
            point.row_covariance, point.row_covariance.grouping.level_sums(column, column)
        )
        freedoms.append(
            1 / (1 / residual + (((slope + point.scale_gradient) @ spread) ** 2).sum() + 1e-12)
        )
    if len(freedoms) <= 1:
        return max(float(freedoms[0]), 1.0) if freedoms else residual
    if min(freedoms) <= 2:
        return 2.0
    return float(2 + len(freedoms) / sum(1 / (freedom - 2) for freedom in freedoms))


def model_based(fit: Fit, contrasts: Array, hessian: Array | None = None) -> Estimate:
    freedom = (
        satterthwaite(fit, fit.estimator(contrasts), hessian)
        if fit.outcome.mixed
        else fit.test_freedom
    )
    return Estimate(contrasts.T @ fit.coefficients, fit.covariance(contrasts), freedom)


def gls_estimator(metric: RowCovariance, columns: Columns, contrasts: Array) -> Array:
    """The (n, d) weights of generalized least squares for combinations of the coefficients."""
    root = independent_root(*metric.grams(columns))[0]
    return metric.solve(columns.times(root @ (root.T @ contrasts)))


def sandwich(scores: Array, cluster: Array | None) -> Array:
    """The sum of squares of (n, d) scores, totaled first within clusters if there are any."""
    totals = scores if cluster is None else group_sums(cluster, scores)
    return np.asarray(totals.T @ totals)


def conventional_factor(fit: Fit) -> float:
    cluster, rows = fit.outcome.cluster, fit.columns.rows
    units = rows if cluster is None else int(cluster.max()) + 1
    return units / (units - 1) * (rows - 1) / fit.penalized.freedom


def conventional_robust(fit: Fit, contrasts: Array) -> Estimate:
    """HC1 errors, clustered if the outcome is: what sandwich and Stata report."""
    cluster = fit.outcome.cluster
    residuals = fit.response - fit.fixed_part if fit.outcome.mixed else fit.residuals
    covariance = conventional_factor(fit) * sandwich(
        by_row(residuals, fit.estimator(contrasts)), cluster
    )
    freedom = fit.penalized.freedom if cluster is None else int(cluster.max())
    return Estimate(
        contrasts.T @ fit.coefficients,
        covariance,
        freedom if fit.outcome.family.has_scale else np.inf,
    )


class Jackknife:
    """Jackknife errors from one fit's residuals, for any (n, d) functionals of its response.

    Rows get HC3 and clusters their jackknife. Without clusters, random effects add their
    model-based share. The leverage of random effects and penalized curves is corrected once, not
    twice: it is shrinkage, not overfitting, and would double the variance in groups of two.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit, self.cluster = fit, fit.outcome.cluster
        marginal = self.cluster is not None and fit.outcome.mixed
        self.residuals = fit.response - fit.fixed_part if marginal else fit.residuals

    @cached_property
    def _room(self) -> Array:
        return np.asarray((1 - self.fit.leverage).clip(SATURATED))

    @cached_property
    def noise(self) -> Array:
        """Residuals scaled up to the size of the errors that they estimate."""
        if self.cluster is None:
            return self._filled / np.sqrt(self._room)
        if self.fit.outcome.mixed:
            return self.residuals
        weights = self.fit.row_covariance.weights
        left_out = self._leave_clusters_out((weights * self.residuals)[:, None])[:, 0] / weights
        return np.asarray(self.residuals + left_out) / 2

    @cached_property
    def _filled(self) -> Array:
        """A row that is fitted exactly says nothing of its noise, so it gets the typical size."""
        typical = np.sqrt(self.fit.scale * self._room / self.fit.row_covariance.weights)
        return np.where(self._room > SATURATED, self.residuals, typical)

    def left_out(self, functionals: Array) -> Array:
        """Functionals whose products with the residuals are the changes on leaving a unit out."""
        if self.cluster is not None:
            return self._leave_clusters_out(functionals)
        own_room = (1 - self.fit.leverages[1]).clip(SATURATED)
        factor = np.where(self._room > SATURATED, np.sqrt(own_room) / self._room, self._room**-0.5)
        return by_row(factor, functionals)

    def _leave_clusters_out(self, functionals: Array) -> Array:
        assert self.cluster is not None
        fit = self.fit
        whitened = fit.columns.times(fit.solution.root)
        solved = fit.row_covariance.solve(whitened)
        if not fit.outcome.mixed:
            whitened = by_row(1 / fit.row_covariance.weights, solved)
        order, sizes = np.argsort(self.cluster, kind="stable"), np.bincount(self.cluster)
        starts, width = np.cumsum(sizes) - sizes, whitened.shape[1]
        result = functionals.copy()
        for size in np.unique(sizes):  # clusters of one size are one batch
            members = order[starts[sizes == size, None] + np.arange(size)]
            for rows in np.array_split(
                members, -(-len(members) // max(1, CHUNK_CELLS // (width * max(width, size))))
            ):
                left, right = whitened[rows].swapaxes(1, 2), solved[rows]
                remaining = (1 + 1e-9) * np.eye(width) - left @ right
                result[rows] += right @ np.linalg.solve(remaining, left @ functionals[rows])
        return result * np.sqrt(1 - 1 / len(sizes))

    def scores(self, functionals: Array) -> Array:
        return by_row(
            self._filled if self.cluster is None else self.residuals, self.left_out(functionals)
        )

    def between(self, functionals: Array) -> Array:
        """The covariance that the residuals do not show."""
        if self.cluster is not None:
            return np.zeros((functionals.shape[1],) * 2)
        return self.fit.scale * self.fit.row_covariance.between_covariance(functionals)

    def covariance(self, functionals: Array) -> Array:
        return sandwich(self.scores(functionals), self.cluster) + self.between(functionals)

    def noise_covariance(self, functionals: Sequence[Array]) -> Array:
        """The covariance under errors of the size of `noise`, with no allowance for caution."""
        if self.cluster is None:
            return RowCovariance(self.noise**2).raw_gram(Columns(functionals))
        return sandwich(
            np.hstack(
                [group_sums(self.cluster, by_row(self.noise, block)) for block in functionals]
            ),
            None,
        )

    def added(self, columns: Array) -> Estimate:
        """The score test of further columns, without fitting them."""
        left = self.fit.project(columns)
        sizes = np.sqrt(
            np.einsum("n,nd,nd->d", self.fit.row_covariance.weights, columns, columns).clip(1e-300)
        )
        variances, directions = np.linalg.eigh(columns.T @ left / np.outer(sizes, sizes))
        useful = variances > 1e-7
        if not useful.any():
            return Estimate(np.zeros(1), np.zeros((1, 1)), np.inf)
        left = left @ (directions[:, useful] / np.sqrt(variances[useful]) / sizes[:, None])
        return self.estimate(left)

    def estimate(self, functionals: Array) -> Estimate:
        covariance = self.covariance(functionals)
        inflation, freedom = self.calibration(functionals)
        return Estimate(functionals.T @ self.fit.response, inflation * covariance, freedom)

    def calibration(self, functionals: Array) -> tuple[float, float]:
        """A factor for the covariance, and the degrees of freedom of its F test.

        A sandwich is only as precise as the number of units that carry the estimate. With several
        columns, its Wald statistic follows Hotelling's T² on that number.
        """
        fit, width = self.fit, functionals.shape[1]
        model = Estimate(np.zeros(width), fit.row_covariance.covariance(functionals), np.inf)
        if not model.rank:
            return 1.0, np.inf
        whitened = functionals @ model.whitener.T
        shares = np.einsum("nd,nd->n", whitened, whitened) / fit.row_covariance.weights
        del whitened
        if self.cluster is None:
            units = model.rank * (model.rank + 1) / max(2 * (shares**2).sum(), 1e-12) * ROW_CREDIT
            freedom = satterthwaite(fit, functionals)
        else:
            totals = np.bincount(self.cluster, shares)
            freedom = len(totals) - 1
            units = min(freedom, CLUSTER_CREDIT * totals.sum() ** 2 / (totals**2).sum())
        units = max(units, model.rank + 1)
        return units / (units - model.rank + 1), float(min(freedom, units - model.rank + 1))

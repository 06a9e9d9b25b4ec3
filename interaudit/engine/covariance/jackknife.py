"""The adjusted test's errors: HC3 for rows, and the jackknife for clusters.

An estimate is cᵀy for some (n, d) estimator c. Leaving out unit g changes it by
c_gᵀ(I − H_gg)⁻¹e_g, where H is the hat matrix and e are the residuals, and the covariance is the
sum of the squares of those changes.

That corrects a residual for its leverage twice, which is cautious where few rows carry an
estimate. The leverage of random effects, penalized curves and many dummies is corrected once: it
is spread over all rows, and would otherwise double the variance in groups of two.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.meat import Meat, Slice
from interaudit.engine.covariance.satterthwaite import satterthwaite
from interaudit.engine.fit import Fit
from interaudit.engine.linalg import independent_root
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.units import Clusters
from interaudit.support.arrays import CHUNK_CELLS, Array, Columns, by_row, group_sums

SATURATED = 1e-6
# The jackknife overstates the variance where few units carry an estimate, which makes up for most
# of their lack. These multiples of the effective number hold the level (docs/error-rates.md).
ROW_CREDIT, CLUSTER_CREDIT = 4.0, 2.0


class Jackknife:
    """Errors from one fit's residuals, for any estimator that is linear in its response.

    Without clusters, random effects add their model-based share.
    """

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        self.clusters = fit.outcome.units.coarsest
        self.residuals = fit.residuals if self.clusters is None else fit.marginal_residuals

    @cached_property
    def room(self) -> Array:
        return np.asarray((1 - self.fit.outcome.each(self.fit.leverage)).clip(SATURATED))

    @cached_property
    def _dummies(self) -> Array | None:
        """The many dummies that are not absorbed, orthonormal under the rows' covariance."""
        if (dummies := self.fit.outcome.dummies) is None:
            return None
        root = independent_root(*self.fit.row_covariance.grams(Columns([dummies])))[0]
        return dummies @ root if root.size else None

    @cached_property
    def dummy_leverage(self) -> Array | float:
        if self._dummies is None:
            return 0.0
        rows = self.fit.row_covariance
        return np.asarray(rows.weights * (rows.within(self._dummies) ** 2).sum(axis=1))

    @cached_property
    def noise(self) -> Array:
        """Residuals scaled up to the size of the errors that they estimate."""
        if self.clusters is None:
            return self._filled / np.sqrt(self.room)
        if self.fit.outcome.mixed:
            return self.residuals
        weights = self.fit.row_covariance.weights
        scores = (weights * self.residuals)[:, None]
        left_out = (
            self._leave_clusters_out(scores, self.clusters, self._hat_factors())[:, 0] / weights
        )
        return np.asarray(self.residuals + left_out) / 2

    @cached_property
    def _filled(self) -> Array:
        """A row that is fitted exactly says nothing of its noise, so it gets the typical size."""
        weights = self.fit.outcome.each(self.fit.row_covariance.weights)
        typical = np.sqrt(self.fit.scale * self.room / weights)
        return np.where(self.room > SATURATED, self.residuals, typical)

    def meat(self, estimator: Array) -> Meat:
        outcome, further = self.fit.outcome, self.fit.row_covariance.shape_scores(estimator)
        if self.clusters is not None:
            hat = self._hat_factors()
            slices = [
                Slice(self._leave_clusters_out(estimator, clusters, hat), clusters, sign, further)
                for sign, clusters in outcome.units.terms
                if clusters is not None
            ]
            return Meat(slices, cautious=True)
        once = (1 - outcome.each(self.fit.leverages[1] + self.dummy_leverage)).clip(SATURATED)
        factor = np.where(self.room > SATURATED, np.sqrt(once) / self.room, self.room**-0.5)
        return Meat([Slice(by_row(factor, estimator), None, 1.0, further, outcome.counts)])

    def _hat_factors(self) -> tuple[Array, Array]:
        """A and B with H = A Bᵀ, apart from the dummies' share of H."""
        fit, rows = self.fit, self.fit.row_covariance
        whitened = fit.columns.times(fit.solution.root)
        if self._dummies is not None:
            whitened -= self._dummies @ (self._dummies.T @ rows.solve(whitened))
        return rows.less_absorbed(whitened), rows.solve(whitened)

    def _leave_clusters_out(
        self, estimator: Array, clusters: Clusters, hat: tuple[Array, Array]
    ) -> Array:
        """(I − H_gg)⁻ᵀc_g for each cluster; for large ones, by Woodbury's identity."""
        whitened, solved = hat
        order, sizes = np.argsort(clusters.codes, kind="stable"), np.bincount(clusters.codes)
        starts, width = np.cumsum(sizes) - sizes, whitened.shape[1]
        result = estimator.copy()
        for size in np.unique(sizes):  # clusters of one size are one batch
            members = order[starts[sizes == size, None] + np.arange(size)]
            batch = max(1, CHUNK_CELLS // (width * size))
            for rows in np.array_split(members, -(-len(members) // batch)):
                left, right = whitened[rows].swapaxes(1, 2), solved[rows]
                if size < width:
                    remaining = (1 + 1e-9) * np.eye(size) - right @ left
                    result[rows] = (1 + 1e-9) * np.linalg.solve(remaining, estimator[rows])
                else:
                    remaining = (1 + 1e-9) * np.eye(width) - left @ right
                    result[rows] += right @ np.linalg.solve(remaining, left @ estimator[rows])
        return result * np.sqrt(1 - 1 / len(sizes))

    def covariance(self, estimator: Array) -> Array:
        if self.clusters is not None:
            return self.fit.inflation * self.meat(estimator).of(self.residuals)
        unseen = self.fit.scale * self.fit.row_covariance.between_covariance(estimator)
        return np.asarray(self.fit.inflation * (self.meat(estimator).of(self._filled) + unseen))

    def replicator(self, estimator: Array) -> Callable[[Array], Array]:
        """From (n, b) residuals of a linear model's replicates, what `estimate` would give."""
        return replace(self.meat(estimator), factor=self.calibration(estimator)[0]).of_each

    def noise_covariance(self, estimators: Sequence[Array]) -> Array:
        """The covariance under errors of the size of `noise`, with no allowance for caution."""
        if self.clusters is None:
            return RowCovariance(self.fit.outcome.each(self.noise**2)).raw_gram(Columns(estimators))
        codes = self.clusters.codes
        totals = np.hstack([group_sums(codes, by_row(self.noise, block)) for block in estimators])
        return np.asarray(totals.T @ totals)

    def added(self, columns: Array) -> Estimate:
        """The score test of further columns, without fitting them."""
        left = self.fit.beyond(columns)[0]
        return self.estimate(left) if left.size else Estimate(np.zeros(1), np.zeros((1, 1)), np.inf)

    def estimate(self, estimator: Array) -> Estimate:
        covariance = self.covariance(estimator)
        inflation, freedom = self.calibration(estimator)
        return Estimate(estimator.T @ self.fit.response, inflation * covariance, freedom)

    def calibration(self, estimator: Array) -> tuple[float, float]:
        """A factor for the covariance, and the degrees of freedom of its F test.

        A sandwich is only as precise as the number of units that carry the estimate. With several
        columns, its Wald statistic follows Hotelling's T² on that number.
        """
        fit, width = self.fit, estimator.shape[1]
        model = Estimate(np.zeros(width), fit.row_covariance.covariance(estimator), np.inf)
        if not model.rank:
            return 1.0, np.inf
        shares = ((estimator @ model.whitener.T) ** 2).sum(axis=1) / fit.row_covariance.weights
        if self.clusters is None:
            units = (
                model.rank
                * (model.rank + 1)
                / max(2 * shares @ fit.outcome.each(shares), 1e-12)
                * ROW_CREDIT
            )
            freedom = satterthwaite(fit, estimator)
        else:
            freedom = self.clusters.count - 1
            totals = [
                np.bincount(clusters.codes, shares) for clusters in fit.outcome.units.clusters
            ]
            units = min(
                freedom, *(CLUSTER_CREDIT * own.sum() ** 2 / (own**2).sum() for own in totals)
            )
        units = max(units, model.rank + 1)
        return units / (units - model.rank + 1), float(min(freedom, units - model.rank + 1))

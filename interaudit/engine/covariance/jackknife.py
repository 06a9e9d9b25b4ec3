"""The adjusted test's errors: HC3 for rows, and the jackknife for clusters.

An estimate is cᵀy for some (n, d) estimator c. Leaving out unit g changes it by
c_gᵀ(I − H_gg)⁻¹e_g, where H is the hat matrix and e are the residuals, and the covariance is the
sum of the squares of those changes.

That corrects a residual for its leverage twice, which is cautious where few rows carry an
estimate. The leverage of random effects, penalized curves and many dummies is corrected once: it
is spread over all rows, and would otherwise double the variance in groups of two.

Dummies are many from 50, or from 10 with one for every 25 rows; the cluster jackknife then holds
them fixed. With two-way clusters it never gives less than either one-way jackknife. Errors allow
for an ordinal model's thresholds, a Cox model's baseline (Lin and Wei's scores), and the models of
zeros and precision.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.left_out import LeftOut
from interaudit.engine.covariance.meat import Meat, Slice
from interaudit.engine.covariance.satterthwaite import satterthwaite
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import independent_root
from interaudit.engine.row_covariance import RowCovariance
from interaudit.support.arrays import Array, Columns, by_row, row_squares
from interaudit.support.caching import cached_property

SATURATED = 1e-6
KEPT_CELLS = 20_000_000
# The jackknife overstates the variance where few units carry an estimate, which makes up for most
# of their lack. These multiples of the effective number hold the level (docs/error-rates.md).
ROW_CREDIT, CLUSTER_CREDIT = 4.0, 2.0


class Jackknife:
    """Errors from one fit's residuals, for any estimator that is linear in its response.

    Without clusters, random effects add their model-based share.
    """

    def __init__(self, fit: Fit, factor: float = 1.0) -> None:
        self.fit, self._factor = fit, factor
        self.clusters, self.survey = fit.outcome.units.coarsest, fit.outcome.units.survey
        self.residuals = fit.residuals if self.clusters is None else fit.marginal_residuals

    @cached_property
    def room(self) -> Array:
        return np.asarray((1 - self.fit.outcome.each(self.fit.leverage)).clip(SATURATED))

    @cached_property
    def dummies(self) -> Array | None:
        """The many dummies that are not absorbed, orthonormal under the rows' covariance."""
        if (dummies := self.fit.outcome.dummies) is None:
            return None
        root = independent_root(*self.fit.row_covariance.grams(Columns([dummies])))[0]
        return dummies @ root if root.size else None

    @cached_property
    def dummy_leverage(self) -> Array | float:
        if self.dummies is None:
            return 0.0
        rows = self.fit.row_covariance
        return np.asarray(rows.weights * (rows.within(self.dummies) ** 2).sum(axis=1))

    @cached_property
    def noise(self) -> Array:
        """Residuals scaled up to the size of the errors that they estimate."""
        if self.clusters is None:
            return self._filled / np.sqrt(self.room)
        if self.fit.outcome.mixed:
            return self.residuals
        rows = self.fit.row_covariance
        scores = rows.weighted(self.residuals)[:, None]
        pairs = zip(self.fit.outcome.units.terms, self._left_out(), strict=True)
        coarsest = next(own for (_, clusters), own in pairs if clusters is self.clusters)
        left_out = rows.unweighted(coarsest.of(scores)[:, 0])
        return np.asarray(self.residuals + left_out) / 2

    @cached_property
    def _filled(self) -> Array:
        """The few rows of a tiny cell can agree by chance, and a single one always does.

        So a row in a cell of one or two adds at least the variance that the model gives it. That
        floor fades out toward cells of four.
        """
        fit, each = self.fit, self.fit.outcome.each
        own = each(fit.leverages[0] - self.dummy_leverage)
        share = np.where(self.room > SATURATED, (4 * own - 1).clip(0, 1), 1)
        least = np.sqrt(share * fit.scale / each(fit.row_covariance.weights)) / self._correction
        return np.asarray(np.copysign(np.maximum(np.abs(self.residuals), least), self.residuals))

    def meat(self, estimator: Array) -> Meat:
        outcome, further = self.fit.outcome, self.fit.row_covariance.shape_scores(estimator)
        if self.clusters is not None:
            slices = [
                Slice(own.of(estimator), clusters, sign, further, survey=self.survey)
                for (sign, clusters), own in zip(outcome.units.terms, self._left_out(), strict=True)
            ]
            return Meat(slices, cautious=True)
        corrected = by_row(self._correction, estimator)
        return Meat([Slice(corrected, None, 1.0, further, outcome.counts, self.survey)])

    @cached_property
    def _correction(self) -> Array:
        once = 1 - self.fit.outcome.each(self.fit.leverages[1] + self.dummy_leverage)
        twice = np.sqrt(once.clip(SATURATED)) / self.room
        return np.where(self.room > SATURATED, twice, 1 / np.sqrt(self.room))

    def _left_out(self) -> list[LeftOut]:
        """One for each term of the sandwich. In large data they weigh too much to keep."""
        columns = self.fit.columns
        return self._kept if columns.rows * columns.width <= KEPT_CELLS else self._leave_out()

    @cached_property
    def _kept(self) -> list[LeftOut]:
        return self._leave_out()

    def _leave_out(self) -> list[LeftOut]:
        fit, rows = self.fit, self.fit.row_covariance
        columns, root = fit.in_use
        # H = A Bᵀ, apart from the dummies' share of H.
        if self.dummies is None and not fit.outcome.mixed and not fit.estimates_shape:
            first = columns.stacked(rows.within_chunks(columns, root), root.shape[1:])
            second = rows.weighted(first)
        else:
            whitened = columns.times(root)
            if self.dummies is not None:
                whitened -= self.dummies @ (self.dummies.T @ rows.solve(whitened))
            first = rows.less_absorbed(whitened)
            second = rows.solve(whitened) if fit.outcome.mixed else rows.weighted(first)
        return [LeftOut(own.codes, first, second) for _, own in fit.outcome.units.terms if own]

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
        if not (self.clusters or self.survey):
            return RowCovariance(self.fit.outcome.each(self.noise**2)).raw_gram(Columns(estimators))
        units = Slice(self.noise, self.clusters, survey=self.survey)
        totals = np.hstack([units.totals(by_row(self.noise, block)) for block in estimators])
        return np.asarray(totals.T @ totals)

    def added(self, columns: Array) -> Estimate:
        """The score test of further columns, without fitting them."""
        left = self.fit.beyond(columns)[0]
        return self.estimate(left) if left.size else Estimate(np.zeros(1), np.zeros((1, 1)), np.inf)

    def estimate(self, estimator: Array) -> Estimate:
        covariance = self.covariance(estimator)
        inflation, freedom = self.calibration(estimator)
        return Estimate(
            estimator.T @ self.fit.response, self._factor * inflation * covariance, freedom
        )

    def calibration(self, estimator: Array) -> tuple[float, float]:
        """A factor for the covariance, and the degrees of freedom of its F test.

        A sandwich is only as precise as the number of units that carry the estimate. With several
        columns, its Wald statistic follows Hotelling's T² on that number.
        """
        fit, width = self.fit, estimator.shape[1]
        model = Estimate(np.zeros(width), fit.row_covariance.covariance(estimator), np.inf)
        if not model.rank:
            return 1.0, np.inf
        shares = Columns([estimator]).stacked(
            lambda _, chunk: row_squares(chunk @ model.whitener.T), []
        )
        shares /= fit.row_covariance.weights
        if self.clusters is None:
            units = (
                model.rank
                * (model.rank + 1)
                / max(2 * shares @ fit.outcome.each(shares), 1e-12)
                * ROW_CREDIT
            )
            left = (fit.outcome.tallied or fit.outcome.observations) - fit.rank
            freedom = min(satterthwaite(fit, estimator), max(left, 1))
        else:
            freedom = self.clusters.count - 1
            totals = [
                np.bincount(clusters.codes, shares) for clusters in fit.outcome.units.clusters
            ]
            units = min(
                freedom, *(CLUSTER_CREDIT * own.sum() ** 2 / (own**2).sum() for own in totals)
            )
        units = max(min(units, self.survey.freedom) if self.survey else units, model.rank + 1)
        return units / (units - model.rank + 1), float(min(freedom, units - model.rank + 1))

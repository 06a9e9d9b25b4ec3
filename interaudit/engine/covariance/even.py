"""Whether the noise is of one size, and the adjusted test's errors where it is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interaudit.engine.covariance.estimate import Estimate, f_tail
from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.covariance.satterthwaite import satterthwaite
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import standardize
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property

# Where the cells fit this badly, the errors rest on their residuals and no longer on the counts.
MISFIT_LEVEL = 0.05


def spread_along(errors: Jackknife, columns: Array) -> Estimate:
    """Koenker's test of whether the noise's variance changes with some columns."""
    fit, counts = errors.fit, errors.fit.outcome.counts
    squares = fit.outcome.each(fit.row_covariance.weights) * fit.residuals**2 / errors.room
    weights = fit.outcome.frequencies
    scores = (
        (weights * standardize(squares, counts).sum(axis=1))
        @ standardize(columns, counts)
        / weights.sum()
    )
    return Estimate(scores, np.eye(len(scores)) / fit.outcome.observations, np.inf)


@dataclass(frozen=True)
class _Pooled:
    fit: Fit
    unit: Array

    def of_each(self, residuals: Array) -> Array:
        room = self.fit.outcome.observations - self.fit.leverage.sum()
        variances = self.fit.row_covariance.weights @ residuals**2 / room
        return np.asarray(variances[:, None, None] * self.unit)


class EvenErrors(Jackknife):
    """One variance for all rows, as the model has it."""

    def covariance(self, estimator: Array) -> Array:
        fit = self.fit
        return np.asarray(fit.inflation * fit.scale * fit.row_covariance.covariance(estimator))

    def calibration(self, estimator: Array) -> tuple[float, float]:
        return 1.0, satterthwaite(self.fit, estimator)

    def replicator(self, estimator: Array) -> Callable[[Array], Array]:
        return _Pooled(self.fit, self.fit.row_covariance.covariance(estimator)).of_each


class TableErrors(EvenErrors):
    """Those of a small table's own observations, widened by as much as its cells fit worse."""

    @cached_property
    def _misfit(self) -> tuple[float, float]:
        """Pearson's ratio, and its degrees of freedom."""
        freedom = self.fit.outcome.observations - float(self.fit.leverage.sum())
        pearson = float(self.fit.row_covariance.weights @ self.fit.residuals**2)
        return (pearson / freedom, freedom) if freedom > 0.5 else (1.0, 1.0)

    def calibration(self, estimator: Array) -> tuple[float, float]:
        ratio, freedom = self._misfit
        clear = f_tail(np.array(ratio), freedom, np.inf) < MISFIT_LEVEL
        return max(ratio, 1.0), max(freedom, 1.0) if clear else np.inf

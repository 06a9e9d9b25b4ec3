"""Errors from each stratum's own mean square, as in a table of a split-plot analysis of variance.

Unlike a mixed model's, they are exact in a balanced design, even where a variance is negative.
"""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.even import EvenErrors
from interaudit.engine.covariance.kinds import ModelBased
from interaudit.engine.fitted import Fit
from interaudit.engine.strata import Strata
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property

LEAST_FREEDOM = 0.5


class StrataErrors(EvenErrors):
    """`sphericity` scales both degrees of freedom of a test of several columns."""

    def __init__(self, fit: Fit, strata: Strata, sphericity: float = 1.0) -> None:
        super().__init__(fit)
        self.strata, self._sphericity = strata, sphericity

    @cached_property
    def freedoms(self) -> Array:
        whitened = self.fit.columns.times(self.fit.solution.root)
        solved = self.fit.row_covariance.solve(whitened)
        used = [np.vdot(part, solved) for part in self.strata.split(whitened)]
        return np.asarray(self.strata.ranks - np.array(used)).round(6)

    @cached_property
    def parts(self) -> list[Array]:
        return self.strata.split(self.fit.marginal_residuals)

    def _covariances(self, estimator: Array) -> list[Array]:
        """A stratum that has no residuals of its own takes its variance from the mixed model."""
        return [
            residuals @ residuals / freedom * (own.T @ own)
            if freedom > LEAST_FREEDOM
            else EvenErrors.covariance(self, own)
            for own, residuals, freedom in zip(
                self.strata.split(estimator), self.parts, self.freedoms, strict=True
            )
        ]

    def covariance(self, estimator: Array) -> Array:
        return np.asarray(np.sum(self._covariances(estimator), axis=0))

    def calibration(self, estimator: Array) -> tuple[float, float]:
        """Satterthwaite's, where an estimate draws on several strata."""
        parts = self._covariances(estimator)
        whitener = Estimate(estimator[0], np.sum(parts, axis=0), np.inf).whitener
        shares = np.array([np.trace(whitener @ part @ whitener.T) for part in parts])
        spread = (shares**2 / self.freedoms.clip(1)).sum()
        return 1.0, round(float(len(whitener) ** 2 / spread), 6) if spread else np.inf

    def estimate(self, estimator: Array) -> Estimate:
        found = super().estimate(estimator)
        return replace(found, sphericity=max(self._sphericity, 1 / max(found.rank, 1)))


@dataclass(frozen=True)
class ByStrata(ModelBased):
    strata: Strata | None = None

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        assert self.strata is not None
        return StrataErrors(fit, self.strata).estimate(fit.estimator(contrasts))

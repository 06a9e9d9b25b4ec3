"""The kinds of standard error that a user's model can have. Tests and simulation share them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.meat import Meat
from interaudit.engine.covariance.satterthwaite import satterthwaite
from interaudit.engine.fit import Fit
from interaudit.support.arrays import Array

# From (n, b) responses, the (b, d, d) covariances that refits to them would have.
Replicator = Callable[[Array], Array]


class Covariance(ABC):
    """`contrasts` are (p, d) combinations of a fit's coefficients."""

    robust: ClassVar[bool]

    @abstractmethod
    def estimate(self, fit: Fit, contrasts: Array) -> Estimate: ...

    @abstractmethod
    def replicator(self, fit: Fit, contrasts: Array) -> Replicator:
        """For a linear model without random effects."""


@dataclass(frozen=True)
class ModelBased(Covariance):
    """`exact` takes a mixed model's degrees of freedom from the observed Hessian, as lmerTest."""

    robust = False
    exact: bool = False

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        freedom = fit.test_freedom
        if fit.outcome.mixed and fit.point is not None:
            hessian = fit.point.exact_hessian if self.exact else None
            freedom = satterthwaite(fit, fit.estimator(contrasts), hessian)
        return Estimate(contrasts.T @ fit.coefficients, fit.covariance(contrasts), freedom)

    def replicator(self, fit: Fit, contrasts: Array) -> Replicator:
        unit = fit.covariance(contrasts) / fit.scale / fit.penalized.freedom
        return lambda responses: fit.squares_left_of(responses)[:, None, None] * unit


@dataclass(frozen=True)
class Sandwich(Covariance):
    """HC1 errors, clustered if the outcome is: what R's sandwich and Stata report."""

    robust = True

    def meat(self, fit: Fit, contrasts: Array) -> Meat:
        rows, units = fit.columns.rows, fit.outcome.units
        count = units.count(rows)
        factor = count / (count - 1) * (rows - 1) / fit.penalized.freedom
        return Meat(fit.estimator(contrasts), units.coarsest, factor)

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        clusters = fit.outcome.units.coarsest
        freedom = fit.penalized.freedom if clusters is None else clusters.count - 1
        return Estimate(
            contrasts.T @ fit.coefficients,
            self.meat(fit, contrasts).of(fit.marginal_residuals),
            freedom if fit.outcome.family.has_scale else np.inf,
        )

    def replicator(self, fit: Fit, contrasts: Array) -> Replicator:
        meat = self.meat(fit, contrasts)
        return lambda responses: meat.of_each(fit.residuals_of(responses))

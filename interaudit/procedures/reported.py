"""The user's own model, as lm, glm, lmer with lmerTest, or glmer reports it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from interaudit.engine.fit import Fit, Outcome, fit
from interaudit.engine.inference import Estimate, conventional_robust, model_based
from interaudit.engine.maximum import Maximum, maximize
from interaudit.errors import InputError
from interaudit.support.arrays import Array

SINGULAR = 1e-3


@dataclass(frozen=True)
class Reported:
    """`working` is the fit as a linear model. A GLMM's estimates come from `maximum` instead."""

    outcome: Outcome
    columns: Array
    maximum: Maximum | None
    robust: bool

    @cached_property
    def working(self) -> Fit:
        if self.maximum is None:
            return fit(self.outcome, [self.columns])
        if self.maximum.laplace is None:
            return self.maximum.plain
        return fit(
            replace(self.maximum.laplace.outcome, family=self.maximum.family),
            [self.columns],
            start=self.maximum.plain,
        )

    @cached_property
    def _hessian(self) -> Array | None:
        point = self.working.point
        return point.exact_hessian() if point is not None and self.working.outcome.mixed else None

    @cached_property
    def _laplace_covariance(self) -> Array | None:
        if self.maximum is None or self.maximum.laplace is None:
            return None
        spread = np.eye(self.columns.shape[1])[:, self.maximum.plain.penalized.kept]
        return np.asarray(spread @ self.maximum.laplace.coefficient_covariance() @ spread.T)

    @property
    def coefficients(self) -> Array:
        return (self.maximum or self.working).coefficients

    @property
    def singular(self) -> bool:
        grouping = self.working.outcome.grouping
        theta = (
            self.maximum.laplace.theta
            if self.maximum and self.maximum.laplace
            else self.working.theta
        )
        if grouping is None or theta is None:
            return False
        return any(np.abs(np.diag(root)).min() < SINGULAR for root in grouping.roots(theta))

    def estimate(self, contrasts: Array) -> Estimate:
        values = contrasts.T @ self.coefficients
        if self.robust:
            return replace(conventional_robust(self.working, contrasts), values=values)
        if self._laplace_covariance is not None:
            return Estimate(values, contrasts.T @ self._laplace_covariance @ contrasts, np.inf)
        return model_based(self.working, contrasts, self._hessian)


def fit_reported(outcome: Outcome, columns: Array, robust: bool = False) -> Reported:
    if not outcome.family.linear:
        return Reported(outcome, columns, maximize(outcome, columns), robust)
    reported = Reported(outcome, columns, None, robust)
    if reported.working.scale < 1e-13 * reported.working.response.var():
        raise InputError(
            "The predictors reproduce the response exactly, so nothing can be tested. Check that "
            "it was not computed from them."
        )
    return reported

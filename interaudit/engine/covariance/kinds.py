"""The kinds of standard error that a user's model can have. Tests and simulation share them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.meat import Meat, Slice
from interaudit.engine.covariance.satterthwaite import satterthwaite
from interaudit.engine.families.likelihood import Support
from interaudit.engine.families.submodels import WithSubmodels
from interaudit.engine.fitted import Fit
from interaudit.support.arrays import Array, by_row

# From the (n, b) residuals of refits to b responses, their (b, d, d) covariances.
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
        return lambda residuals: (fit.row_covariance.weights @ residuals**2)[:, None, None] * unit


@dataclass(frozen=True)
class ByObservedInformation(ModelBased):
    """Those of glmmTMB and pscl, for families whose fit works with the expected information."""

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        outcome, root = fit.outcome, fit.penalized.fixed_root
        assert isinstance(outcome.family, WithSubmodels)
        on_eta, across, on_shape = outcome.family.observed_terms(
            outcome.values, fit.linear_predictor, outcome.weights
        )
        columns, wanted = fit.columns.times(root), root.T @ contrasts
        shared = columns.T @ across
        information = columns.T @ by_row(on_eta, columns)
        information -= shared @ np.linalg.pinv(on_shape, 1e-12, hermitian=True) @ shared.T
        covariance = wanted.T @ np.linalg.solve(information, wanted)
        return Estimate(contrasts.T @ fit.coefficients, covariance, np.inf)


@dataclass(frozen=True, eq=False)
class ByLevels(ModelBased):
    """nlme's errors. Each listed coefficient has the degrees of freedom of its level of grouping.

    `listed` maps the fit's coefficients to those, and a combination has the fewest of its parts'.
    """

    listed: Array = field(kw_only=True)
    freedoms: Array = field(kw_only=True)

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        sizes = np.linalg.norm(self.listed, axis=0)[:, None]
        parts = np.abs(sizes * np.linalg.solve(self.listed, contrasts))
        involved = (parts > 1e-7 * parts.max(axis=0)).any(axis=1)
        # After maximum likelihood, the variance still gets REML's divisor.
        factor = fit.penalized.freedom / (fit.outcome.observations - fit.rank)
        freedom = float(self.freedoms[involved].min(initial=fit.outcome.observations))
        return Estimate(contrasts.T @ fit.coefficients, factor * fit.covariance(contrasts), freedom)


@dataclass(frozen=True)
class Sandwich(Covariance):
    """HC1 errors, clustered if the outcome is: what R's sandwich and Stata report."""

    robust = True

    def _parameters(self, fit: Fit) -> int:
        shape = len(fit.outcome.family.shape) if fit.estimates_shape else 0
        return fit.rank + shape

    def _small_sample_factor(self, units: int, fewest: int) -> float:
        return units / (units - 1)

    def meat(self, fit: Fit, contrasts: Array) -> Meat:
        outcome, estimator = fit.outcome, fit.estimator(contrasts)
        count, further = outcome.observations, fit.row_covariance.shape_scores(estimator)
        slices, survey = [], outcome.units.survey
        for sign, clusters in outcome.units.terms:
            units = count if clusters is None else clusters.count
            factor = sign * self._small_sample_factor(units, outcome.units.count(count))
            slices.append(Slice(estimator, clusters, factor, further, outcome.counts, survey))
        return Meat(slices, factor=(count - 1) / (count - self._parameters(fit)))

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        outcome, clusters = fit.outcome, fit.outcome.units.coarsest
        freedom = (
            outcome.observations - self._parameters(fit) if clusters is None else clusters.count - 1
        )
        return Estimate(
            contrasts.T @ fit.coefficients,
            self.meat(fit, contrasts).of(fit.marginal_residuals),
            freedom if outcome.family.has_scale else np.inf,
        )

    def replicator(self, fit: Fit, contrasts: Array) -> Replicator:
        return self.meat(fit, contrasts).of_each


@dataclass(frozen=True)
class PlainSandwich(Sandwich):
    """Those of estimating equations: no small-sample factor, and normal tests."""

    def _parameters(self, fit: Fit) -> int:
        return 1

    def _small_sample_factor(self, units: int, fewest: int) -> float:
        return 1.0

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        return replace(super().estimate(fit, contrasts), freedom=np.inf)


@dataclass(frozen=True)
class ByDesign(PlainSandwich):
    """The survey package's. Each coefficient beyond the intercept costs a degree of freedom."""

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        assert fit.outcome.units.survey is not None
        freedom = max(fit.outcome.units.survey.freedom + 1 - fit.rank, 1)
        by_z = fit.outcome.family.support is Support.EVENTS
        return replace(super().estimate(fit, contrasts), freedom=np.inf if by_z else freedom)


@dataclass(frozen=True)
class PanelSandwich(Sandwich):
    """fixest's robust errors. They count `dummies` parameters for the absorbed effects."""

    dummies: int

    def _parameters(self, fit: Fit) -> int:
        return super()._parameters(fit) - fit.row_covariance.absorbed_rank + self.dummies

    def _small_sample_factor(self, units: int, fewest: int) -> float:
        return fewest / (fewest - 1)


@dataclass(frozen=True)
class PanelModelBased(Covariance):
    """fixest's default errors. Unlike glm's, they have a small-sample factor in every family."""

    robust = False
    dummies: int

    def _factor_and_freedom(self, fit: Fit) -> tuple[float, int]:
        count, family = fit.outcome.observations, fit.outcome.family
        freedom = count - fit.rank + fit.row_covariance.absorbed_rank - self.dummies
        if family.linear:
            return fit.penalized.freedom / freedom, freedom
        return 1.0 if family.shape.size else (count - 1) / freedom, freedom

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        factor, freedom = self._factor_and_freedom(fit)
        covariance, has_scale = factor * fit.covariance(contrasts), fit.outcome.family.has_scale
        return Estimate(
            contrasts.T @ fit.coefficients, covariance, freedom if has_scale else np.inf
        )

    def replicator(self, fit: Fit, contrasts: Array) -> Replicator:
        plain, factor = ModelBased().replicator(fit, contrasts), self._factor_and_freedom(fit)[0]
        return lambda residuals: factor * plain(residuals)

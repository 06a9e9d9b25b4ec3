"""The user's own model, as lm, glm, lmer with lmerTest, or glmer reports it.

Two-way clusters add the two one-way covariances and subtract their intersection's, and count the
fewer clusters. If that sum is not positive definite, the larger one-way covariance stands in. With
a bar, the model is that of fixest 0.14: errors are independent by default, fixed effects nested in
a cluster cost no degrees of freedom, and negative eigenvalues are set to zero.

Negative-binomial errors are glm.nb's, a few percent from fenegbin's. Zero-inflated and beta models
have glmmTMB's tests, from the observed information. The generalized η² takes all factors to be
manipulated.

A GLMM's errors come from the full Hessian of the Laplace deviance. glmer's own copy of it can be
off by 1%, so a large z can differ in its second decimal. For gamma, inverse-Gaussian and
non-identity Gaussian models, glmer minimizes a criterion that is not quite a likelihood, and so do
we. Our log-likelihood is then 1 higher, because lme4 includes a penalty of 2 from the AIC.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from interaudit.engine import correlated_fit
from interaudit.engine.blocks import Block
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.kinds import Covariance, ModelBased, PanelSandwich, Sandwich
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.maximum import Maximum, begun, completed
from interaudit.engine.outcome import Outcome
from interaudit.errors import InputError, NotConverged
from interaudit.model.study import LARGE_ROWS, Study
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property

SINGULAR = 1e-3
# Overdispersion is named if Pearson's ratio is this large, and significant at this level.
OVERDISPERSED, OVERDISPERSION_LEVEL = 1.5, 0.01


@dataclass(frozen=True)
class Reported:
    """`begun` is None for a linear model, unless it was fitted by maximum likelihood."""

    given: Outcome
    fixed: Block
    covariance: Covariance
    begun: Maximum | None
    # The fit as a linear model. A GLMM's estimates come from `maximum` instead.
    working: Fit
    # The map to the coefficients that the user's program lists.
    listed: Array
    # The coefficients of the user's own fit. Without degrees of freedom, it gets ours.
    own: Estimate | None = None

    @cached_property
    def maximum(self) -> Maximum | None:
        return self.begun and completed(self.begun, self.fixed, self.working)

    @property
    def outcome(self) -> Outcome:
        """For further fits: with the family's estimated shape, and separated rows set aside."""
        own = self.working.outcome
        return replace(own, restricted=True, family=own.family.past_bounds(own.values, own.weights))

    @cached_property
    def _laplace_covariance(self) -> Array | None:
        return self.maximum.laplace_covariance() if self.maximum and self.maximum.laplace else None

    @property
    def coefficients(self) -> Array:
        return (self.maximum or self.working).coefficients

    @property
    def singular(self) -> bool:
        grouping = self.working.outcome.grouping
        laplace = self.maximum.laplace if self.maximum else None
        theta = laplace.theta if laplace else self.working.theta
        if grouping is None or theta is None:
            return False
        return any(np.abs(np.diag(root)).min() < SINGULAR for root in grouping.roots(theta))

    @cached_property
    def overdispersion(self) -> float | None:
        """Pearson's ratio, where the errors rest on a fixed variance that is clearly too small."""
        working, outcome = self.working, self.working.outcome
        if self.covariance.robust or not outcome.family.can_be_overdispersed(outcome.values):
            return None
        aside = (
            0
            if outcome.separated is None
            else np.average(outcome.separated, weights=outcome.counts)
        )
        rows = outcome.observations * (1 - aside)
        freedom = max(rows - float(working.leverage.sum()), 1)
        pearson = float(working.row_covariance.weights @ working.residuals**2)
        clear = chdtrc(freedom, pearson) < OVERDISPERSION_LEVEL
        return pearson / freedom if clear and pearson > OVERDISPERSED * freedom else None

    @cached_property
    def repaired(self) -> Array | None:
        """Where a two-way covariance has negative eigenvalues, what fixest makes of it."""
        if len(self.given.units.clusters) < 2 or not isinstance(self.covariance, Sandwich):
            return None
        meat = self.covariance.meat(self.working, self.listed)
        sizes, directions = np.linalg.eigh(meat.plain_sum(self.working.marginal_residuals))
        return None if sizes[0] > 0 else (directions * sizes.clip(1e-16)) @ directions.T

    def estimate(self, contrasts: Array) -> Estimate:
        if self.own is None:
            return self.refitted(contrasts)
        found = self.own.transformed(contrasts.T)
        known = not np.isnan(found.freedom)
        return found if known else replace(found, freedom=self.refitted(contrasts).freedom)

    def refitted(self, contrasts: Array) -> Estimate:
        values = contrasts.T @ self.coefficients
        if self.covariance.robust:
            estimate = replace(self.covariance.estimate(self.working, contrasts), values=values)
            if self.repaired is None or not isinstance(self.covariance, PanelSandwich):
                return estimate
            chosen = np.linalg.lstsq(self.listed, contrasts)[0]
            return replace(estimate, covariance=chosen.T @ self.repaired @ chosen)
        if self._laplace_covariance is not None:
            return Estimate(values, contrasts.T @ self._laplace_covariance @ contrasts, np.inf)
        exact = len(self.given.values) <= LARGE_ROWS  # past that, the two informations agree
        errors = ModelBased(exact=exact) if self.covariance == ModelBased() else self.covariance
        return errors.estimate(self.working, contrasts)


def fit_reported(study: Study, wholly: bool = True) -> Reported:
    """Unless `wholly`, Laplace's fit waits until asked for: an adjusted test has no use for it."""
    outcome = study.outcome
    try:
        return _fit_reported(study, outcome, wholly)
    except NotConverged:
        family = outcome.family.past_bounds(outcome.values, outcome.weights)
        if family is outcome.family:
            raise
        return _fit_reported(study, replace(outcome, family=family), wholly)


def _fit_reported(study: Study, outcome: Outcome, wholly: bool) -> Reported:
    linear = outcome.family.linear
    by_likelihood = not linear and (outcome.family.is_likelihood or not outcome.mixed)
    options = study.spec.options
    wanted = (options.ml or by_likelihood) and not (outcome.correlation or study.is_gee)
    maximum = begun(outcome, study.fixed) if wanted else None
    # A shape that later fits hold must be the one beside the random effects.
    if maximum and outcome.family.shape.size and not maximum.plain.estimates_shape:
        maximum = completed(maximum, study.fixed)
    listed = study.orthonormal.to_original.T
    if study.formula.absorbed and study.formula.fixed.intercept:
        listed = listed[:, 1:]
    if outcome.correlation and study.is_gee:
        working = correlated_fit.by_moments(outcome, study.fixed)
    elif outcome.correlation:
        working = correlated_fit.by_likelihood(
            replace(outcome, restricted=not options.ml), [study.fixed]
        )
    elif maximum is None or linear or not outcome.mixed:
        working = maximum.plain if maximum else fit(outcome, [study.fixed])
    else:
        working = fit(maximum.outcome, [study.fixed], start=maximum.plain)
    reported = Reported(outcome, study.fixed, study.covariance, maximum, working, listed)
    if linear and reported.working.scale < 1e-13 * reported.working.response.var():
        raise InputError(
            "The predictors reproduce the response exactly, so nothing can be tested. Check that "
            "it was not computed from them."
        )
    return replace(reported, begun=reported.maximum) if wholly else reported

"""Laplace's approximation for generalized linear mixed models, equal to glmer's.

With η = offset + Xβ + Zb and b ~ N(0, Σ), Σ = ΛΛᵀ, the deviance

    D = −2 log p(y | b̂) + b̂ᵀΣ⁻¹b̂ + log|I + ΛᵀZᵀWZΛ|

is minimized over Λ, β and the family's shape together. b̂ is the conditional mode, and W holds the
Fisher weights at it. Since b̂ minimizes the first two terms, they need no derivative through it.
The determinant does. With s the score, H the leverage of the random effects and V the rows'
covariance under the observed information W̃:

    ∂ log|·| / ∂η = (∂W/∂η) H / W          at a fixed mode: `determinant_slope`
    t = V⁻¹ W̃⁻¹ ∂ log|·| / ∂η              once the mode follows: `total_slope`
    ∂D/∂β = Xᵀ(t − 2s)
    ∂D/∂Σ = Σ over levels of [ZᵀV⁻¹Z + (Zᵀt − Zᵀs)(Zᵀs)ᵀ]

Where the family has a scale, glmer finds b̂ and W with the scale at 1, and sets it to the mean
deviance in p(y | b̂) alone. That is not quite a likelihood, but it is what users have reported.
For the families that only glmmTMB has, W is the observed information, as it is there.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interaudit.engine.families.likelihood import TINY, Likelihood
from interaudit.engine.families.submodels import WithSubmodels
from interaudit.engine.grouped_covariance import GroupedCovariance
from interaudit.engine.grouping import Grouping
from interaudit.engine.information import (
    average_information,
    excess_information,
    to_parameters,
)
from interaudit.engine.outcome import Outcome
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array, Columns
from interaudit.support.caching import cached_property
from interaudit.support.parallel import WORTH_THREADS, each

MAX_MODE_STEPS, MAX_HALVINGS = 60, 30
ETA_STEP = 1e-5  # of central differences


@dataclass(frozen=True)
class Addition:
    """A term that is added to D, with its derivatives in Λ and in β."""

    value: float
    theta_slope: Array | float = 0.0
    beta_slope: Array | float = 0.0
    beta_curvature: Array | float = 0.0


@dataclass(frozen=True)
class Problem:
    """A GLMM whose parameters are laid out as [Λ's free entries, β, the family's shape]."""

    outcome: Outcome
    grouping: Grouping
    columns: Array
    # The typical size of noise in η, in which Λ is measured.
    unit: float
    penalty: Callable[[Array, Array], Addition] | None = None

    @cached_property
    def covariance_part(self) -> slice:
        return slice(0, len(self.grouping.start()))

    @cached_property
    def coefficient_part(self) -> slice:
        return slice(self.covariance_part.stop, self.covariance_part.stop + self.columns.shape[1])

    @cached_property
    def saturated(self) -> float:
        return self.outcome.family.saturated(self.outcome)

    def score_and_weights(self, family: Likelihood, eta: Array) -> tuple[Array, Array]:
        if isinstance(family, WithSubmodels):
            found, prior = family.derivatives(self.outcome.values, eta), self.outcome.weights
            own = found.observed[0][0]
            return prior * found.scores[0], prior * np.where(np.abs(own) < TINY, TINY, own)
        residuals, weights = family.working(self.outcome.values, eta, self.outcome.weights)
        return weights * residuals, weights


@dataclass(frozen=True)
class Mode:
    """The conditional mode b̂ of the random effects."""

    eta: Array
    # Zb̂, the random effects' share of η.
    effects: Array
    score: Array
    # The family's deviance at η, and b̂ᵀΣ⁻¹b̂.
    deviance: float
    penalty: float
    # The rows' covariance under the observed and under the expected information.
    observed: GroupedCovariance
    expected: GroupedCovariance


@dataclass(frozen=True)
class LaplacePoint:
    """The deviance D and its derivatives at one value of the parameters."""

    problem: Problem
    parameters: Array
    # Zb at a nearby point, where the search for the mode starts.
    nearby_effects: Array

    @property
    def theta(self) -> Array:
        return self.parameters[self.problem.covariance_part]

    @property
    def beta(self) -> Array:
        return self.parameters[self.problem.coefficient_part]

    @cached_property
    def family(self) -> Likelihood:
        shape = self.parameters[self.problem.coefficient_part.stop :]
        return self.problem.outcome.family.with_shape(shape)

    @cached_property
    def value(self) -> float:
        """Infinite where no mode can be found."""
        if (mode := self._found_mode) is None:
            return np.inf
        deviance = self._misfit(mode.deviance) + mode.penalty + mode.expected.log_determinant
        return deviance + self._addition.value

    @cached_property
    def _addition(self) -> Addition:
        penalty = self.problem.penalty
        return penalty(self.theta, self.beta) if penalty else Addition(0.0)

    @property
    def mode(self) -> Mode:
        if self._found_mode is None:
            raise NotConverged
        return self._found_mode

    def moved(self, step: Array) -> "LaplacePoint":
        return LaplacePoint(self.problem, self.parameters + step, self.mode.effects)

    def _misfit(self, deviance: float) -> float:
        """−2 log p(y | b̂)."""
        outcome = self.problem.outcome
        if not self.family.has_scale:
            return deviance - 2 * (
                self.family.saturated(outcome) if self.family.shape.size else self.problem.saturated
            )
        count = outcome.observations
        return count - 2 * self.family.with_dispersion(deviance / count).saturated(outcome)

    def _deviance(self, eta: Array) -> float:
        return self.family.deviance(self.problem.outcome.values, eta, self.problem.outcome.weights)

    def _row_covariance(self, weights: Array) -> GroupedCovariance:
        return GroupedCovariance(weights, self.problem.grouping, self.theta * self.problem.unit)

    def _slopes_in_eta(self, eta: Array) -> tuple[Array, Array]:
        """∂s/∂η and ∂W/∂η."""
        step = ETA_STEP * self.problem.unit
        up = self.problem.score_and_weights(self.family, eta + step)
        down = self.problem.score_and_weights(self.family, eta - step)
        return (up[0] - down[0]) / (2 * step), (up[1] - down[1]) / (2 * step)

    @cached_property
    def _found_mode(self) -> Mode | None:
        """Newton's method with step halving, carried out on Zb.

        Each step gives a vector `dual` with Zᵀ·dual = Σ⁻¹b, so the penalty is dual · Zb and
        needs no inverse of a Σ that may be singular.
        """
        fixed = self.problem.outcome.offset + self.problem.columns @ self.beta
        canonical = self.family.observed_information
        effects = self.nearby_effects
        if not self.family.admits(fixed + effects):
            effects = np.zeros_like(fixed)
        if not self.family.admits(fixed + effects):
            return None
        dual: Array | None = None
        objective = np.inf
        for _ in range(MAX_MODE_STEPS):
            eta = fixed + effects
            score, fisher = self.problem.score_and_weights(self.family, eta)
            if not np.isfinite(score).all():
                return None
            weights = fisher
            if not self.family.concave:
                weights = np.fmax(fisher, -1e-3 * fisher)
            elif not canonical:
                weights = np.fmax(-self._slopes_in_eta(eta)[0], 1e-3 * fisher)
            observed = self._row_covariance(weights)
            working = effects + score / weights
            left = observed.within(working)
            step = working - left - effects
            if dual is not None and weights @ step**2 < 1e-15 * len(eta):
                expected = observed if canonical else self._row_covariance(fisher)
                observed = observed if self.family.concave else expected
                penalty = float(dual @ effects)
                return Mode(eta, effects, score, self._deviance(eta), penalty, observed, expected)
            next_dual = weights * left
            for _ in range(MAX_HALVINGS):
                trial = self._deviance(eta + step) + next_dual @ (effects + step)
                if trial <= objective + 1e-8:
                    break
                if dual is None:
                    return None
                step = step / 2
                next_dual = (dual + next_dual) / 2
            effects, dual, objective = effects + step, next_dual, trial
        return None

    @cached_property
    def working_rows(self) -> GroupedCovariance:
        """At the mode, with weights that are never negative."""
        if self.family.concave:
            return self.mode.observed
        outcome = self.problem.outcome
        weights = self.family.working(outcome.values, self.mode.eta, outcome.weights)[1]
        return self._row_covariance(weights)

    @cached_property
    def determinant_slope(self) -> Array:
        mode = self.mode
        leverage = mode.expected.group_leverage / mode.expected.weights
        slope = self._slopes_in_eta(mode.eta)[1] * leverage
        if self.family.has_scale:  # the mode then minimizes another sum than the one in D
            up, down = (self._misfit(mode.deviance * (1 + side * 1e-4)) for side in (1, -1))
            slope -= 2 * mode.score * ((up - down) / (2e-4 * mode.deviance) - 1)
        return np.asarray(slope)

    @cached_property
    def total_slope(self) -> Array:
        return self.mode.observed.solve(self.determinant_slope / self.mode.observed.weights)

    @cached_property
    def _slopes_in_covariance(self) -> list[Array]:
        """∂D/∂Σ for each grouping factor."""
        grouping = self.problem.grouping
        scores = grouping.gather(self.mode.score)
        through_mode = grouping.level_sums(grouping.gather(self.total_slope) - scores, scores)
        return [a + b for a, b in zip(self.mode.expected.traces, through_mode, strict=True)]

    def _slopes_in_shape(self) -> Array:
        """Of D's first-order change, which needs no new mode."""
        mode, outcome, shape = self.mode, self.problem.outcome, self.family.shape
        leverage = mode.expected.group_leverage / mode.expected.weights
        through_mode = (self.determinant_slope - self.total_slope) / mode.observed.weights
        exact = self.family.concave and self.family.observed_information
        if exact and (terms := self.family.shape_terms(outcome.values, mode.eta, outcome.weights)):
            # W moves with the shape as their cross-information does with η: two steps serve all.
            up, down = (
                self.family.shape_terms(outcome.values, mode.eta + step, outcome.weights) or terms
                for step in (ETA_STEP, -ETA_STEP)
            )
            by_weights = (leverage @ up.cross - leverage @ down.cross) / (2 * ETA_STEP)
            return np.asarray(by_weights - 2 * terms.scores.sum(0) - through_mode @ terms.cross)

        def linearized(change: Array) -> float:
            family = self.family.with_shape(shape + change)
            score, weights = self.problem.score_and_weights(family, mode.eta)
            fitted = family.log_likelihood(mode.eta, outcome)
            return float(weights @ leverage - 2 * fitted + score @ through_mode)

        steps = self.family.shape_step * np.eye(len(shape))
        return np.array([linearized(step) - linearized(-step) for step in steps]) / (
            2 * self.family.shape_step
        )

    @cached_property
    def gradient(self) -> Array:
        return np.concatenate(
            [
                self.problem.unit * to_parameters(self.mode.expected, self._slopes_in_covariance)
                + self._addition.theta_slope,
                self.problem.columns.T @ (self.total_slope - 2 * self.mode.score)
                + self._addition.beta_slope,
                self._slopes_in_shape(),
            ]
        )

    @cached_property
    def typical_sizes(self) -> Array:
        """What steps in the parameters are measured against."""
        sizes = np.ones(len(self.parameters))
        sizes[self.problem.covariance_part] = np.maximum(np.abs(self.theta), 0.5)
        sizes[self.problem.coefficient_part] = 2 * self.problem.unit
        return sizes

    def information(self, observed: bool) -> Array:
        """The working model's for Λ: the average information, unless `observed`."""
        rows, scores = self.mode.expected, self.problem.grouping.gather(self.mode.score)
        none = scores[:, :0]
        information = average_information(rows, scores, self._slopes_in_covariance, none)
        if observed:
            information += excess_information(rows, scores, none, none)
        return self.problem.unit**2 * information

    def rough_hessian(self, observed: bool = False) -> Array:
        """Block-diagonal: the working model's information for Λ, and for β and the shape."""
        if self.family.has_scale:
            return self.exact_hessian()
        problem, mode = self.problem, self.mode
        hessian = np.eye(len(self.parameters)) * problem.outcome.observations / 4
        hessian[problem.covariance_part, problem.covariance_part] = self.information(observed)
        outcome, own = problem.outcome, problem.coefficient_part
        terms = self.family.shape_terms(outcome.values, mode.eta, outcome.weights)
        if terms is None:
            hessian[own, own] = 2 * mode.observed.grams(Columns([problem.columns]))[0]
        else:
            by_shape = terms.cross / self.working_rows.weights[:, None]
            joint = self.working_rows.grams(Columns([problem.columns, by_shape]))[0]
            hessian[own.start :, own.start :] = 2 * joint
            hessian[own.stop :, own.stop :] += 2 * (terms.information - terms.cross.T @ by_shape)
        hessian[own, own] += self._addition.beta_curvature
        return hessian

    def times_hessian(self, directions: Array) -> Array:
        """By forward differences of the gradient. All is in units of the typical sizes."""
        sizes = self.typical_sizes
        gradients = each(
            lambda direction: self.moved(1e-4 * sizes * direction).gradient,
            directions.T,
            self.mode.eta.size + self.problem.grouping.arrangement.entries > WORTH_THREADS,
        )
        return np.asarray(((np.array(gradients) - self.gradient) * sizes / 1e-4).T)

    def exact_hessian(self) -> Array:
        sizes = self.typical_sizes
        hessian = self.times_hessian(np.eye(len(sizes))) / np.outer(sizes, sizes)
        return np.asarray(hessian + hessian.T) / 2

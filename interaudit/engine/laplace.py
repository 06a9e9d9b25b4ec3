"""Laplace's approximation for generalized linear mixed models, equal to glmer's.

The deviance is −2 log p(y | b̂) + b̂ᵀΣ⁻¹b̂ + log|I + ΛᵀZᵀWZΛ| with Fisher weights W, minimized over
the covariance, the coefficients and a negative binomial's dispersion together.

Where the family has a scale, glmer finds b̂ and W with the scale at 1, and sets it to the mean
deviance in p(y | b̂) alone. That is not quite a likelihood, but it is what users have reported.
"""

from functools import cached_property

import numpy as np

from interaudit.engine.families import Family
from interaudit.engine.fit import NOT_CONVERGED, Fit, Outcome
from interaudit.engine.linalg import newton_step, secant_update
from interaudit.engine.reml import average_information, to_parameters
from interaudit.engine.row_covariance import GroupedCovariance
from interaudit.errors import FitError
from interaudit.support.arrays import Array, Columns

MAX_STEPS = 200
DIFFERENCE = 1e-5
CANONICAL = {
    ("binomial", "logit"),
    ("poisson", "log"),
    ("gamma", "inverse"),
}


class LaplacePoint:
    """The Laplace deviance at [covariance roots, coefficients, log dispersion].

    The roots are in units of the linear predictor, times `unit`.
    """

    def __init__(
        self, outcome: Outcome, columns: Array, unit: float, parameters: Array, shifts: Array
    ) -> None:
        assert outcome.grouping is not None
        self.outcome, self.columns, self.unit, self.parameters = outcome, columns, unit, parameters
        self.grouping = outcome.grouping
        count = len(self.grouping.start())
        self.theta, self.beta = parameters[:count], parameters[count : count + columns.shape[1]]
        self.family = outcome.family
        if len(parameters) > count + len(self.beta):
            self.family = self.family.with_dispersion(np.exp(parameters[-1]))
        self.value = self._find_mode(outcome.offset + columns @ self.beta, shifts)

    def _score(self, eta: Array, family: Family) -> tuple[Array, Array]:
        residuals, weights = family.working(self.outcome.values, eta, self.outcome.weights)
        return weights * residuals, weights

    def _loss(self, eta: Array) -> float:
        return self.family.deviance(
            self.outcome.values, self.family.mean(eta), self.outcome.weights
        )

    def _from_deviance(self, deviance: float) -> float:
        """−2 log p(y | b̂)."""
        y, weights = self.outcome.values, self.outcome.weights
        if not self.family.has_scale:
            return deviance - 2 * self.family.saturated(y, weights)
        return len(y) - 2 * self.family.with_dispersion(deviance / len(y)).saturated(y, weights)

    def _metric(self, weights: Array) -> GroupedCovariance:
        return GroupedCovariance(weights, self.grouping, self.theta * self.unit)

    def _find_mode(self, base: Array, shifts: Array) -> float:
        """Newton's method for the group effects, from their last shifts of the predictor."""
        canonical = (self.family.name, self.family.link) in CANONICAL
        if np.isnan(self.family.mean(base + shifts)).any():
            shifts = np.zeros_like(base)
        pull, value = None, np.inf  # pull · shifts is the penalty b̂ᵀΣ⁻¹b̂
        for _ in range(60):
            eta = base + shifts
            score, fisher = self._score(eta, self.family)
            if not np.isfinite(score).all():
                return np.inf
            weights = fisher if canonical else self._observed_weights(eta, fisher)
            self.newton = self._metric(weights)
            target = shifts + score / weights
            left = self.newton.within(target)
            step, new_pull = target - left - shifts, weights * left
            if pull is not None and weights @ step**2 < 1e-15 * len(base):
                self.eta, self.shifts, self.score = eta, shifts, score
                self.fisher = self.newton if canonical else self._metric(fisher)
                self.deviance = self._loss(eta)
                penalty = float(pull @ shifts)
                return self._from_deviance(self.deviance) + penalty + self.fisher.log_determinant
            for _ in range(30):
                trial = self._loss(eta + step) + new_pull @ (shifts + step)
                if trial <= value + 1e-8:
                    break
                if pull is None:
                    return np.inf
                step, new_pull = step / 2, (pull + new_pull) / 2
            shifts, pull, value = shifts + step, new_pull, trial
        return np.inf

    def _along(self, eta: Array) -> tuple[Array, Array]:
        """The derivatives of the score and of the Fisher weights in the linear predictor."""
        step = DIFFERENCE * self.unit
        up, down = self._score(eta + step, self.family), self._score(eta - step, self.family)
        return (up[0] - down[0]) / (2 * step), (up[1] - down[1]) / (2 * step)

    def _observed_weights(self, eta: Array, fisher: Array) -> Array:
        return np.asarray(np.fmax(-self._along(eta)[0], 1e-3 * fisher))

    @cached_property
    def _slopes(self) -> tuple[list[Array], Array, Array]:
        """Derivatives in each Σ, and the log determinant's pull on rows before and after
        the mode moves.
        """
        direct = self._along(self.eta)[1] * self.fisher.group_leverage / self.fisher.weights
        if self.family.has_scale:  # the mode then minimizes another sum than the one reported
            up, down = (self._from_deviance(self.deviance * (1 + side * 1e-4)) for side in (1, -1))
            direct -= 2 * self.score * ((up - down) / (2e-4 * self.deviance) - 1)
        total = self.newton.solve(direct / self.newton.weights)
        sums = self.grouping.gather(self.score)
        moved = self.grouping.level_sums(self.grouping.gather(total) - sums, sums)
        return [a + b for a, b in zip(self.fisher.traces(), moved, strict=True)], direct, total

    @cached_property
    def gradient(self) -> Array:
        slopes, direct, total = self._slopes
        parts = [
            self.unit * to_parameters(self.fisher, slopes),
            self.columns.T @ (total - 2 * self.score),
        ]
        if self.family.name == "negative-binomial":

            def deviance(change: float) -> float:
                family = self.family.with_dispersion(self.family.dispersion * np.exp(change))
                score, weights = self._score(self.eta, family)
                fitted = family.log_likelihood(
                    self.outcome.values, family.mean(self.eta), self.outcome.weights
                )
                determinant = weights @ (self.fisher.group_leverage / self.fisher.weights)
                return float(
                    determinant - 2 * fitted + score @ ((direct - total) / self.newton.weights)
                )

            parts.append(np.array([(deviance(1e-3) - deviance(-1e-3)) / 2e-3]))
        return np.concatenate(parts)

    def rough_hessian(self) -> Array:
        if self.family.has_scale:
            return self.exact_hessian()
        count, width = len(self.theta), len(self.beta)
        hessian = np.eye(len(self.parameters)) * len(self.eta) / 4
        sums = self.grouping.gather(self.score)
        information = average_information(self.fisher, sums, self._slopes[0], sums[:, :0])
        hessian[:count, :count] = self.unit**2 * information
        own = slice(count, count + width)
        hessian[own, own] = 2 * self.newton.grams(Columns([self.columns]))[0]
        return hessian

    @cached_property
    def units(self) -> Array:
        sizes = np.ones(len(self.parameters))
        sizes[: len(self.theta)] = np.maximum(np.abs(self.theta), 0.5)
        sizes[len(self.theta) : len(self.theta) + len(self.beta)] = 2 * self.unit
        return sizes

    def moved(self, step: Array) -> "LaplacePoint":
        return LaplacePoint(
            self.outcome, self.columns, self.unit, self.parameters + step, self.shifts
        )

    def exact_hessian(self) -> Array:
        steps = 1e-4 * self.units
        neighbors = [self.moved(step) for step in np.diag(steps)]
        if not all(np.isfinite(neighbor.value) for neighbor in neighbors):
            raise FitError(NOT_CONVERGED)
        hessian = (np.array([neighbor.gradient for neighbor in neighbors]) - self.gradient) / steps[
            :, None
        ]
        return np.asarray(hessian + hessian.T) / 2

    def coefficient_covariance(self) -> Array:
        """From the full Hessian, as glmer's default: it allows for the estimated variances."""
        scaled = self.exact_hessian() * np.outer(self.units, self.units)
        values, vectors = np.linalg.eigh(scaled)
        useful = values > 1e-6  # a variance at zero leaves its correlations without curvature
        inverse = (vectors[:, useful] / values[useful]) @ vectors[:, useful].T
        own = slice(len(self.theta), len(self.theta) + len(self.beta))
        return np.asarray(2 * (inverse * np.outer(self.units, self.units))[own, own])


def minimize_laplace(outcome: Outcome, columns: Array, plain: Fit) -> LaplacePoint:
    assert outcome.grouping is not None
    family = outcome.family
    unit = (
        float(np.sqrt(plain.scale / plain.row_covariance.weights.mean()))
        if family.has_scale
        else 1.0
    )
    extra = [np.log(max(family.dispersion / 2, 1e-3))] * (family.name == "negative-binomial")
    start = np.concatenate(
        [0.7 * outcome.grouping.start(), plain.coefficients[plain.penalized.kept], extra]
    )
    point = LaplacePoint(outcome, columns, unit, start, np.zeros(len(columns)))
    if not np.isfinite(point.value):
        raise FitError(NOT_CONVERGED)
    hessian = point.rough_hessian()
    for count in range(MAX_STEPS):
        units = point.units
        step, fall = newton_step(point.gradient * units, hessian * np.outer(units, units), 0.8)
        step *= units
        while fall > 1e-7 and (trial := point.moved(step)).value >= point.value:
            step, fall = step / 4, fall / 4
        if fall <= 1e-7:
            return point
        if count % 15 == 14:
            hessian = trial.exact_hessian()
        else:
            hessian = trial.rough_hessian() if fall > 3 else hessian
            hessian = secant_update(hessian, step, trial.gradient - point.gradient)
        point = trial
    raise FitError(NOT_CONVERGED)

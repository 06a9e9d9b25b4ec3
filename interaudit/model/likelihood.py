"""Maximum likelihood for unpenalized models: exact without random effects, Laplace's with them.

The Laplace deviance is −2 log p(y | b̂) + b̂ᵀΣ⁻¹b̂ + log|I + ΛᵀZᵀWZΛ| with Fisher weights W, as in
glmer, minimized over the covariance, the coefficients and any dispersion together.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from interaudit.arrays import Array, Columns
from interaudit.errors import FitError
from interaudit.model.families import Family
from interaudit.model.fit import NOT_CONVERGED, Fit, Outcome, fit
from interaudit.model.linalg import newton_step, secant_update
from interaudit.model.metric import GroupedMetric
from interaudit.model.reml import average_information, to_parameters

MAX_STEPS = 200
DIFFERENCE = 1e-5
LEAST_COUNT_DISPERSION = 1e-6
CANONICAL = {
    ("binomial", "logit"),
    ("poisson", "log"),
    ("gaussian", "identity"),
    ("gamma", "inverse"),
}


@dataclass(frozen=True)
class Maximum:
    """`plain` is the fit itself or, where `laplace` has the answer, the fit without random effects."""

    log_likelihood: float
    coefficients: Array
    family: Family
    parameters: int
    plain: Fit
    laplace: "LaplacePoint | None" = None


def maximize(outcome: Outcome, columns: Array) -> Maximum:
    """Fit orthonormal columns. Separation is found first, without the random effects."""
    if outcome.family.linear and outcome.mixed:
        return _maximize_gaussian(outcome, columns)
    plain = _fit_independent(replace(outcome, grouping=None) if outcome.mixed else outcome, columns)
    family, y, prior = plain.outcome.family, outcome.values, outcome.weights
    mu = family.mean(plain.linear_predictor)
    if family.has_scale:
        family = best_dispersion(family.with_dispersion(plain.scale), y, mu, prior)
    count = int(plain.penalized.kept.sum()) + plain.metric.absorbed_rank + family.has_dispersion
    if not outcome.mixed:
        return Maximum(
            family.log_likelihood(y, mu, prior), plain.coefficients, family, count, plain
        )
    try:
        point = _minimize(replace(outcome, family=family), columns, plain)
    except np.linalg.LinAlgError as error:
        raise FitError(NOT_CONVERGED) from error
    return Maximum(
        -point.value / 2, point.beta, point.family, count + len(point.theta), plain, point
    )


def _maximize_gaussian(outcome: Outcome, columns: Array) -> Maximum:
    result = fit(replace(outcome, restricted=False), [columns])
    assert result.point is not None
    rows = len(columns)
    deviance = (
        result.point.value + rows * (1 + np.log(2 * np.pi / rows)) - np.log(outcome.weights).sum()
    )
    count = (
        int(result.penalized.kept.sum()) + result.metric.absorbed_rank + len(result.point.theta) + 1
    )
    return Maximum(-float(deviance) / 2, result.coefficients, outcome.family, count, result)


def _fit_independent(outcome: Outcome, columns: Array) -> Fit:
    result = fit(outcome, [columns])
    if outcome.family.name != "negative-binomial":
        return result
    for _ in range(50):
        family = result.outcome.family
        better = best_dispersion(
            family, outcome.values, family.mean(result.linear_predictor), outcome.weights
        )
        result = fit(replace(outcome, family=better), [columns], start=result)
        if abs(better.dispersion - family.dispersion) < 1e-6 * (1 + better.dispersion):
            return result
    raise FitError(NOT_CONVERGED)


def best_dispersion(family: Family, y: Array, mu: Array, weights: Array) -> Family:
    if family.name in ("gaussian", "inverse-gaussian"):
        return family.with_dispersion(family.deviance(y, mu, weights) / len(y))
    from scipy.optimize import minimize_scalar

    def loss(logarithm: float) -> float:
        return -family.with_dispersion(np.exp(logarithm)).log_likelihood(y, mu, weights)

    bounds = np.log(family.dispersion) + np.array([-10, 10])
    if family.name == "negative-binomial":
        bounds = np.log([LEAST_COUNT_DISPERSION, 1e3])
    found = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-7})
    return family.with_dispersion(np.exp(found.x))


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
        if self.family.has_dispersion:
            self.family = self.family.with_dispersion(np.exp(parameters[-1]))
        self.value = self._find_mode(outcome.offset + columns @ self.beta, shifts)

    def _score(self, eta: Array, family: Family) -> tuple[Array, Array]:
        residuals, weights = family.working(self.outcome.values, eta, self.outcome.weights)
        weights = weights / family.dispersion if family.has_scale else weights
        return weights * residuals, weights

    def _loss(self, eta: Array) -> float:
        deviance = self.family.deviance(
            self.outcome.values, self.family.mean(eta), self.outcome.weights
        )
        return deviance / self.family.dispersion if self.family.has_scale else deviance

    def _metric(self, weights: Array) -> GroupedMetric:
        return GroupedMetric(weights, self.grouping, self.theta * self.unit)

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
                saturated = self.family.saturated(self.outcome.values, self.outcome.weights)
                return float(value - 2 * saturated + self.fisher.log_determinant)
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
        """Derivatives in each Σ, and the log determinant's pull on rows before and after the mode moves."""
        direct = self._along(self.eta)[1] * self.fisher.group_leverage / self.fisher.weights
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
        if self.family.has_dispersion:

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
        count, width = len(self.theta), len(self.beta)
        hessian = np.eye(len(self.parameters)) * len(self.eta) / (1 if self.family.has_scale else 4)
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


def _minimize(outcome: Outcome, columns: Array, plain: Fit) -> LaplacePoint:
    assert outcome.grouping is not None
    family = outcome.family
    unit = float(np.sqrt(plain.scale / plain.metric.weights.mean())) if family.has_scale else 1.0
    extra = [
        np.log(max(family.dispersion / 2, 1e-3 * (not family.has_scale)))
    ] * family.has_dispersion
    start = np.concatenate([0.7 * outcome.grouping.start(), plain.coefficients, extra])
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

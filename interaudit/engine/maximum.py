"""Maximum likelihood for unpenalized models: exact without random effects, Laplace's with them."""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.families import Family
from interaudit.engine.fit import NOT_CONVERGED, Fit, Outcome, fit
from interaudit.engine.laplace import LaplacePoint, minimize_laplace
from interaudit.errors import FitError
from interaudit.support.arrays import Array

LEAST_COUNT_DISPERSION = 1e-6


@dataclass(frozen=True)
class Maximum:
    """`plain` is the fit itself or, where `laplace` has the answer, the fit without
    random effects."""

    log_likelihood: float
    coefficients: Array
    family: Family
    parameters: int
    plain: Fit
    laplace: LaplacePoint | None = None


def maximize(outcome: Outcome, columns: Array) -> Maximum:
    """Fit orthonormal columns. Separation is found first, without the random effects."""
    if outcome.family.linear and outcome.mixed:
        return _maximize_gaussian(outcome, columns)
    plain = _fit_independent(replace(outcome, grouping=None) if outcome.mixed else outcome, columns)
    outcome = replace(plain.outcome, grouping=outcome.grouping)
    family, y, prior = outcome.family, outcome.values, outcome.weights
    mu = family.mean(plain.linear_predictor)
    if family.has_scale:
        family = best_dispersion(family.with_dispersion(plain.scale), y, mu, prior)
    count = (
        int(plain.penalized.kept.sum()) + plain.row_covariance.absorbed_rank + family.has_dispersion
    )
    if not outcome.mixed:
        return Maximum(
            family.log_likelihood(y, mu, prior), plain.coefficients, family, count, plain
        )
    kept = plain.penalized.kept
    try:
        point = minimize_laplace(replace(outcome, family=family), columns[:, kept], plain)
    except np.linalg.LinAlgError as error:
        raise FitError(NOT_CONVERGED) from error
    coefficients = np.eye(len(kept))[:, kept] @ point.beta
    return Maximum(
        -point.value / 2, coefficients, point.family, count + len(point.theta), plain, point
    )


def _maximize_gaussian(outcome: Outcome, columns: Array) -> Maximum:
    result = fit(replace(outcome, restricted=False), [columns])
    assert result.point is not None
    rows = len(columns)
    deviance = (
        result.point.value + rows * (1 + np.log(2 * np.pi / rows)) - np.log(outcome.weights).sum()
    )
    count = (
        int(result.penalized.kept.sum())
        + result.row_covariance.absorbed_rank
        + len(result.point.theta)
        + 1
    )
    return Maximum(-float(deviance) / 2, result.coefficients, outcome.family, count, result)


def _fit_independent(outcome: Outcome, columns: Array) -> Fit:
    result = fit(outcome, [columns])
    if outcome.family.name != "negative-binomial":
        return result
    for _ in range(50):
        family = result.outcome.family
        outcome = result.outcome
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

"""Fits that estimate the correlation of the noise too. All other fits hold it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import NotConverged

MAX_ALTERNATIONS, SETTLED = 100, 1e-6
# A long memory can stand in for a random intercept, so the likelihood often has two peaks.
FIRST_TRIED = (-0.4, 0.05, 0.45, 0.8, 0.97)


def by_moments(outcome: Outcome, fixed: Block) -> Fit:
    """Generalized estimating equations, which take the correlation from Pearson's residuals."""
    correlation, fitted = outcome.correlation, fit(replace(outcome, correlation=None), [fixed])
    assert correlation is not None
    for _ in range(MAX_ALTERNATIONS):
        family, eta = fitted.outcome.family, fitted.linear_predictor
        residuals, weights = fitted.residuals, fitted.outcome.weights
        if not family.linear:
            residuals, weights = family.working(outcome.values, eta, weights)
        pearson = np.sqrt(weights) * residuals
        last, correlation = (
            correlation,
            correlation.by_moments(pearson / np.mean(pearson**2) ** 0.5),
        )
        fitted = fit(replace(fitted.outcome, correlation=correlation), [fixed], start=fitted)
        if abs(correlation.value - last.value) < SETTLED:
            return fitted
    raise NotConverged


def by_likelihood(
    outcome: Outcome, fixed: Sequence[Block], ridges: Sequence[Block] = (), start: Fit | None = None
) -> Fit:
    """A linear model at the correlation that REML, or maximum likelihood, chooses."""
    from scipy.optimize import minimize_scalar

    correlation, best = outcome.correlation, (np.inf, start)
    assert correlation is not None

    def deviance(value: float) -> float:
        nonlocal best
        own = correlation.at(np.tanh(value))
        fitted = fit(replace(outcome, correlation=own), fixed, ridges, best[1])
        found = _deviance(fitted) + own.log_determinant
        best = min(best, (found, fitted), key=lambda pair: pair[0])
        return found

    low, high = correlation.bounds
    grid = np.arctanh([low, *(value for value in FIRST_TRIED if low < value), high])
    at = int(np.argmin([deviance(value) for value in grid[1:-1]]))
    minimize_scalar(deviance, bounds=grid[[at, at + 2]], options={"xatol": 1e-4})
    assert best[1] is not None
    return best[1]


def _deviance(fitted: Fit) -> float:
    if fitted.point is not None:
        return float(fitted.point.value)
    squares = np.log(fitted.solution.penalized_squares)
    if not fitted.outcome.restricted:
        return float(fitted.outcome.observations * squares)
    return float(fitted.penalized.freedom * squares + fitted.solution.log_determinant)

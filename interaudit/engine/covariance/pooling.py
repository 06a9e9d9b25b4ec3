"""Rubin's rules: one estimate from those of several imputations.

A joint test is D1, on Li, Raghunathan and Rubin's degrees of freedom with Barnard and Rubin's
correction, so its F equals mice's and its p can differ slightly.
"""

from collections.abc import Sequence

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import FitError
from interaudit.support.arrays import Array


def pool(estimates: Sequence[Estimate]) -> Estimate:
    """Each coefficient by Rubin's rules, with the least of their degrees of freedom."""
    if len(estimates) == 1:
        return estimates[0]
    mean, between = _mean_and_between(estimates)
    increases = np.diag(between) / np.diag(mean.covariance).clip(1e-300)
    freedom = _freedom(float(increases.max()), 1, len(estimates), mean.freedom)
    return Estimate(mean.values, mean.covariance + between, freedom)


def pool_jointly(estimates: Sequence[Estimate]) -> Estimate:
    """The test of all coefficients (D1), which takes imputing to have cost each the same share."""
    if len(estimates) == 1:
        return estimates[0]
    mean, between = _mean_and_between(estimates)
    increase = float(np.trace(mean.whitener @ between @ mean.whitener.T)) / max(mean.rank, 1)
    freedom = _freedom(increase, max(mean.rank, 1), len(estimates), mean.freedom)
    return Estimate(mean.values, (1 + increase) * mean.covariance, freedom, mean.sphericity)


def require_alike(names: Sequence[Sequence[str]]) -> None:
    if any(list(own) != list(names[0]) for own in names):
        raise FitError(
            "The imputations give the term different coefficients, so they cannot be pooled. "
            "Merge its rarest levels."
        )


def _mean_and_between(estimates: Sequence[Estimate]) -> tuple[Estimate, Array]:
    """The mean estimate with its mean covariance, and what imputing adds to that."""
    values = np.array([estimate.values for estimate in estimates])
    within = np.mean([estimate.covariance for estimate in estimates], axis=0)
    freedom = float(np.median([estimate.freedom for estimate in estimates]))
    between = (1 + 1 / len(values)) * np.atleast_2d(np.cov(values, rowvar=False))
    sphericity = float(np.median([estimate.sphericity for estimate in estimates]))
    return Estimate(values.mean(axis=0), within, freedom, sphericity), between


def _freedom(increase: float, width: int, count: int, complete: float) -> float:
    """Rubin's, or that of Li and others for a joint test, with Barnard and Rubin's correction."""
    increase, spread = max(increase, 1e-12), width * (count - 1)
    if width > 1 and spread > 4:
        large = 4 + (spread - 4) * (1 + (1 - 2 / spread) / increase) ** 2
    else:
        large = spread * (1 + 1 / width) * (1 + 1 / increase) ** 2 / 2
    observed = complete * (1 - 2 / (complete + 3)) / (1 + increase)
    return 1 / (1 / large + 1 / observed)

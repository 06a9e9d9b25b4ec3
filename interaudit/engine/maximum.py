"""Maximum likelihood for unpenalized models: exact without random effects, Laplace's with them."""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.laplace import LaplacePoint
from interaudit.engine.laplace_fit import coefficient_covariance, minimize_laplace
from interaudit.engine.outcome import Outcome
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array

MAX_ALTERNATIONS = 50


@dataclass(frozen=True)
class Maximum:
    log_likelihood: float
    coefficients: Array
    # With the estimated shape of its family, and any separated rows set aside.
    outcome: Outcome
    parameters: int
    # The fit itself or, where `laplace` has the answer, the fit without random effects.
    plain: Fit
    laplace: LaplacePoint | None = None

    @property
    def lacks_random_effects(self) -> bool:
        return self.outcome.mixed and not self.plain.outcome.mixed and self.laplace is None

    def laplace_covariance(self) -> Array:
        """The covariance of all coefficients, with zeros for those that were left out."""
        assert self.laplace is not None
        spread = np.eye(len(self.coefficients))[:, self.plain.penalized.kept]
        return np.asarray(spread @ coefficient_covariance(self.laplace) @ spread.T)


def maximize(outcome: Outcome, block: Block, start: Fit | None = None) -> Maximum:
    """Fit orthonormal columns. A linear mixed model begins at the variances of a `start`."""
    return completed(begun(outcome, block, start), block)


def begun(outcome: Outcome, block: Block, start: Fit | None = None) -> Maximum:
    """A generalized model is first fitted without its random effects, which finds separation."""
    if outcome.family.linear and outcome.mixed:
        return _maximize_gaussian(outcome, block, start)
    plain = _fit_independent(outcome.without_random_effects(), block)
    family = plain.outcome.family
    if family.has_scale:
        family = family.with_dispersion(plain.scale).refitted(plain.linear_predictor, plain.outcome)
    count = plain.rank + family.has_scale + len(family.shape)
    value = family.log_likelihood(plain.linear_predictor, plain.outcome)
    grouping = outcome.grouping if outcome.mixed else plain.outcome.grouping
    outcome = replace(plain.outcome, grouping=grouping, family=family)
    return Maximum(value, plain.coefficients, outcome, count, plain)


def completed(first: Maximum, block: Block, near: Fit | None = None) -> Maximum:
    """From a `near` fit, Laplace's takes half as many steps or fewer."""
    if not first.lacks_random_effects:
        return first
    outcome, plain, count = first.outcome, first.plain, first.parameters
    kept = plain.penalized.kept
    try:
        point = minimize_laplace(outcome, block.columns[:, kept], plain, near)
    except np.linalg.LinAlgError as error:
        raise NotConverged from error
    coefficients = np.eye(len(kept))[:, kept] @ point.beta
    outcome = replace(outcome, family=point.family)
    return Maximum(-point.value / 2, coefficients, outcome, count + len(point.theta), plain, point)


def _maximize_gaussian(outcome: Outcome, block: Block, start: Fit | None) -> Maximum:
    result, rows = (
        fit(replace(outcome, restricted=False), [block], start=start),
        outcome.observations,
    )
    assert result.point is not None
    precision = rows * np.average(np.log(outcome.each(outcome.weights)), weights=outcome.counts)
    constant = rows * (1 + np.log(2 * np.pi / rows)) - precision
    value = -float(result.point.value + constant) / 2
    count = result.rank + len(result.point.theta) + 1
    return Maximum(value, result.coefficients, result.outcome, count, result)


def _fit_independent(outcome: Outcome, block: Block) -> Fit:
    """Alternate between the coefficients and the family's shape."""
    result = fit(outcome, [block])
    if result.estimates_shape or not len(outcome.family.shape):
        return result
    for _ in range(MAX_ALTERNATIONS):
        outcome, family = result.outcome, result.outcome.family
        better = family.refitted(result.linear_predictor, outcome)
        result = fit(replace(outcome, family=better), [block], start=result)
        if abs(better.dispersion - family.dispersion) < 1e-6 * (1 + better.dispersion):
            return result
    raise NotConverged

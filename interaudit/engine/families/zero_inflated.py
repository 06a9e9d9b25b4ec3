"""Counts with further zeros, whose share π has a logit model. η is the log mean of the counts.

A zero is one of the further ones with the probability r, so the counts' own derivatives enter with
1 − r, and the doubt about it takes r(1 − r) times their squares off the information.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, expit, gammaln, logit, polygamma

from interaudit.engine.families.likelihood import Support
from interaudit.engine.families.negative_binomial import DISPERSION_RANGE, NegativeBinomial
from interaudit.engine.families.poisson import Poisson
from interaudit.engine.families.submodels import Derivatives, WithSubmodels
from interaudit.support.arrays import Array


def _of_counts(function: Callable[[Array], Array], y: Array) -> Array:
    """A table is quicker, where the counts are small."""
    if y.max() >= len(y):
        return function(y)
    return np.asarray(function(np.arange(y.max() + 1))[y.round().astype(int)])


@dataclass(frozen=True)
class InflatedPoisson(WithSubmodels):
    name = f"zero-inflated {Poisson.name}"
    links = ("log",)
    support = Support.COUNTS

    def first_values(self, y: Array, weights: Array) -> list[float]:
        return [logit(max(np.average(y == 0, weights=weights) / 2, 0.01))]

    def start(self, y: Array, weights: Array) -> Array:
        return np.log((y + np.average(y, weights=weights)) / 2)

    def expectation(self, eta: Array) -> tuple[Array, Array, Array]:
        share = expit(self.modeled)
        mean = (1 - share) * np.exp(eta.clip(-30, 30))
        return mean, mean, self._placed(mean, [-share, *[0 * share] * self.constants])

    def _log_counts(self, y: Array, mu: Array) -> Array:
        return np.asarray(y * np.log(mu) - mu - _of_counts(gammaln, y + 1))

    def _counts(self, y: Array, mu: Array) -> Derivatives:
        return Derivatives([y - mu], [mu], [[mu]])

    def log_densities(self, y: Array, eta: Array) -> Array:
        odds, own = self.modeled, self._log_counts(y, np.exp(eta.clip(-30, 30)))
        return np.asarray(np.where(y == 0, np.logaddexp(odds, own), own) - np.logaddexp(0, odds))

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        mu, share, zeros = np.exp(eta.clip(-30, 30)), expit(self.modeled), np.zeros(len(y))
        counts, at_zero = self._counts(y, mu), self._counts(zeros, mu).scores
        if_zero = expit(self.modeled - self._log_counts(zeros, mu))
        further = if_zero * (y == 0)
        own, doubt, usual_doubt = 1 - further, further * (1 - further), share * (1 - if_zero)

        def with_odds(parts: list[Array], of_odds: Array) -> list[Array]:
            return [parts[0], of_odds, *parts[1:]]

        pairs = zip(counts.expected, at_zero, strict=True)
        expected = [(1 - share) * e - usual_doubt * at_zero[0] * score for e, score in pairs]
        expected[0] = expected[0].clip(1e-13 * counts.expected[0])
        observed = [
            [own * part - doubt * first * s for part, s in zip(row, counts.scores, strict=False)]
            for row, first in zip(counts.observed, counts.scores, strict=True)
        ]
        across = [doubt * score for score in counts.scores]
        return Derivatives(
            with_odds([own * score for score in counts.scores], further - share),
            with_odds(expected, usual_doubt * at_zero[0]),
            [
                observed[0],
                [across[0], share * (1 - share) - doubt],
                *map(with_odds, observed[1:], across[1:]),
            ],
        )


@dataclass(frozen=True)
class InflatedNegativeBinomial(InflatedPoisson):
    """Its last parameter is the logarithm of the dispersion, beyond the least one."""

    name = f"zero-inflated {NegativeBinomial.name}"
    constants = 1

    def first_values(self, y: Array, weights: Array) -> list[float]:
        return [*super().first_values(y, weights), -1.0]

    @property
    def _size(self) -> float:
        return float(1 / (DISPERSION_RANGE[0] + np.exp(self.coefficients[-1])))

    def _rising(self, function: Callable[[Array], Array], y: Array) -> Array:
        size = np.array(self._size)
        return _of_counts(lambda own: function(own + size) - function(size), y)

    def _log_counts(self, y: Array, mu: Array) -> Array:
        size, ways = self._size, self._rising(gammaln, y) - _of_counts(gammaln, y + 1)
        return np.asarray(ways + y * np.log(mu / (mu + size)) - size * np.log1p(mu / size))

    def _counts(self, y: Array, mu: Array) -> Derivatives:
        size, total = self._size, mu + self._size
        gap, free = (y - mu) / total, 1 - DISPERSION_RANGE[0] * size
        in_size = self._rising(digamma, y) - np.log1p(mu / size) - gap
        bend = self._rising(lambda own: polygamma(1, own), y) + (mu / size + gap) / total
        score, information = -size * in_size, size * mu / total
        on_dispersion = free**2 * (score - size**2 * bend) - free * (1 - free) * score
        return Derivatives(
            [size * gap, free * score],
            [information, 0 * mu],
            [[information * (1 + gap)], [free * information * gap, on_dispersion]],
        )


ZERO_INFLATED = {Poisson.name: InflatedPoisson, NegativeBinomial.name: InflatedNegativeBinomial}

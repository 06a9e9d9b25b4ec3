"""The negative binomial distribution without its zeros: the count part of a hurdle model."""

from dataclasses import dataclass

import numpy as np

from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class PositiveCounts(NegativeBinomial):
    """η is the logarithm of the mean that the counts would have with their zeros."""

    name = "truncated-negative-binomial"
    links = ("log",)
    spellings = ("truncatednbinom2",)

    @property
    def r_source(self) -> str:
        return ""

    def above_zero(self, eta: Array) -> Array:
        return np.asarray(-np.expm1(-np.log1p(self.dispersion * self.mean(eta)) / self.dispersion))

    def expectation(self, eta: Array) -> tuple[Array, Array, Array]:
        (mu, _, in_shape), above = super().expectation(eta), self.above_zero(eta)
        lost = (1 - above) * mu / (1 + self.dispersion * mu) / above
        return mu / above, mu / above * (1 - lost), in_shape

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        eta = eta.clip(-15)  # below that, a count is 1 to within rounding
        mu, above = self.mean(eta), self.above_zero(eta)
        mean, spread = mu / above, 1 + self.dispersion * mu
        variance = (mean * (spread + mu - mean)).clip(1e-9)
        return (y - mean) * spread / variance, weights * variance / spread**2

    @np.errstate(all="ignore")
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        # The 2 keeps it positive where every count is 1.
        rows = self.unit_deviance(y, self.mean(eta)) + 2 * np.log(self.above_zero(eta)) + 2
        return float(weights @ rows)

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return super().saturated_rows(y, weights) + weights

"""The binomial distribution. The response is a share, and its weight the number of trials."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import gammaln, rel_entr, xlogy

from interaudit.engine.families.likelihood import TINY, ExponentialFamily, Support
from interaudit.engine.families.links import LINKS
from interaudit.support.arrays import Array

# As a share of the mean risk.
MARGIN = 0.2


@dataclass(frozen=True)
class Binomial(ExponentialFamily):
    name = "binomial"
    links: ClassVar[tuple[str, ...]] = ("logit", "probit", "cloglog", "log", "identity")
    spellings: ClassVar[tuple[str, ...]] = ("logistic", "logit", "bernoulli", "binary")
    support = Support.SHARES
    canonical_link = "logit"

    # Nearer than this to a bound that the link can cross, and past it, the variance is held. The
    # estimating equations stay unbiased.
    margin: float = 0.0

    def past_bounds(self, y: Array, weights: Array) -> Self:
        if self.link not in ("identity", "log"):
            return self
        mean = np.average(y, weights=weights)
        return replace(self, margin=float(MARGIN * min(mean, 1 - mean)))

    def mean(self, eta: Array) -> Array:
        if not self.margin:
            return super().mean(eta)
        least = self.margin if self.link == "identity" else TINY
        return np.asarray(LINKS[self.link].invert(eta).clip(least, 1 - self.margin))

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        residuals, information = super().working(y, eta, weights)
        if not self.margin:
            return residuals, information
        link = LINKS[self.link]
        return (y - link.invert(eta)) / link.slope(eta).clip(TINY), information

    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        inside = super().deviance(y, eta, weights)
        if not self.margin:
            return inside
        free, held = LINKS[self.link].invert(eta), self.mean(eta)
        return inside + float(weights @ (((y - free) ** 2 - (y - held) ** 2) / self.variance(held)))

    def can_be_overdispersed(self, y: Array) -> bool:
        return not np.isin(y, (0, 1)).all()

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (rel_entr(y, mu) + rel_entr(1 - y, 1 - mu))

    def first_mean(self, y: Array, weights: Array) -> Array:
        return (weights * y + 0.5) / (weights + 1)

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        hits, misses = weights * y, weights * (1 - y)
        ways = gammaln(weights + 1) - gammaln(hits + 1) - gammaln(misses + 1)
        return np.asarray(ways + xlogy(hits, y) + xlogy(misses, 1 - y))

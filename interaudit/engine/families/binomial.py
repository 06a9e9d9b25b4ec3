"""The binomial distribution. The response is a share, and its weight the number of trials."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, rel_entr, xlogy

from interaudit.engine.families.likelihood import ExponentialFamily, Support
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Binomial(ExponentialFamily):
    name = "binomial"
    links: ClassVar[tuple[str, ...]] = ("logit", "probit", "cloglog", "log")
    spellings: ClassVar[tuple[str, ...]] = ("logistic", "logit", "bernoulli", "binary")
    support = Support.SHARES
    canonical_link = "logit"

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

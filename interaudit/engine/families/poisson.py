"""The Poisson distribution."""

from dataclasses import dataclass

from scipy.special import gammaln, rel_entr, xlogy

from interaudit.engine.families.likelihood import ExponentialFamily, Support
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Poisson(ExponentialFamily):
    name = "poisson"
    links = ("log", "identity", "sqrt")
    support = Support.COUNTS
    canonical_link = "log"

    def can_be_overdispersed(self, y: Array) -> bool:
        return True

    def variance(self, mu: Array) -> Array:
        return mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (rel_entr(y, mu) - y + mu)

    def saturated(self, y: Array, weights: Array) -> float:
        return float(weights @ (xlogy(y, y) - y - gammaln(y + 1)))

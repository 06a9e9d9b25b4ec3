"""The Poisson distribution."""

from dataclasses import dataclass

import numpy as np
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
        return not np.isin(y, (0, 1)).all()  # such as events in split follow-up times

    def variance(self, mu: Array) -> Array:
        return mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (rel_entr(y, mu) - y + mu)

    def first_mean(self, y: Array, weights: Array) -> Array:
        return y + 0.1

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.asarray(weights * (xlogy(y, y) - y - gammaln(y + 1)))

"""The gamma distribution. `dispersion` is one over its shape."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaln

from interaudit.engine.families.likelihood import ExponentialFamily, Observed, Support
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Gamma(ExponentialFamily):
    name = "gamma"
    links = ("inverse", "log", "identity")
    support = Support.POSITIVE
    has_scale = True
    canonical_link = "inverse"

    @property
    def r_source(self) -> str:
        return f'Gamma("{self.link}")'

    def variance(self, mu: Array) -> Array:
        return mu**2

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * ((y - mu) / mu - np.log(y / mu))

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        shape = weights / self.dispersion
        return np.asarray(shape * np.log(shape) - shape - gammaln(shape) - np.log(y))

    def refitted(self, eta: Array, data: Observed) -> Self:
        bounds = np.log(self.dispersion) + np.array([-10, 10])
        return self._likeliest_dispersion(eta, data, bounds)

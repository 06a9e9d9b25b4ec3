"""The inverse Gaussian distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from interaudit.engine.families.likelihood import ExponentialFamily, Observed, Support
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class InverseGaussian(ExponentialFamily):
    name = "inverse-gaussian"
    links = ("inverse-squared", "inverse", "log", "identity")
    spellings = ("igaussian", "invgauss")
    support = Support.POSITIVE
    has_scale = True

    @property
    def r_source(self) -> str:
        return f'inverse.gaussian("{self.link.replace("inverse-squared", "1/mu^2")}")'

    def variance(self, mu: Array) -> Array:
        return mu**3

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return (y - mu) ** 2 / (y * mu**2)

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.asarray(-np.log(2 * np.pi * self.dispersion * y**3 / weights) / 2)

    def refitted(self, eta: Array, data: Observed) -> Self:
        return self.with_dispersion(
            self.deviance(data.values, eta, data.weights) / data.observations
        )

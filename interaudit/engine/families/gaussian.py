"""The normal distribution. `dispersion` is its variance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from interaudit.engine.families.likelihood import ExponentialFamily, Observed
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Gaussian(ExponentialFamily):
    name = "gaussian"
    links = ("identity", "log", "inverse")
    spellings = ("normal", "linear", "ols", "lm")
    has_scale = True

    @property
    def linear(self) -> bool:
        return self.link == "identity"

    def variance(self, mu: Array) -> Array:
        return np.ones_like(mu)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return (y - mu) ** 2

    def first_mean(self, y: Array, weights: Array) -> Array:
        return y if self.linear or y.min() > 0 else np.maximum(y, np.abs(y).mean() / 10)

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.asarray(-np.log(2 * np.pi * self.dispersion / weights) / 2)

    def refitted(self, eta: Array, data: Observed) -> Self:
        return self.with_dispersion(
            self.deviance(data.values, eta, data.weights) / data.observations
        )

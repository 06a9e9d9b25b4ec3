"""Right answers in a forced choice: a share of them is right by chance, however hard the task."""

from dataclasses import dataclass, field

import numpy as np

from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.links import LINKS
from interaudit.engine.families.quasi import QuasiBinomial
from interaudit.support.arrays import Array

LEAST_SLOPE = 1e-6


@dataclass(frozen=True)
class Guessing(Binomial):
    """The chance of success rises from `floor`, one number or one for each row, to 1."""

    links = ("logit", "probit", "cloglog")
    canonical_link = ""

    floor: Array | float = field(default=0.0, compare=False)

    @property
    def r_source(self) -> str:
        return ""

    def mean(self, eta: Array) -> Array:
        return self.floor + (1 - self.floor) * super().mean(eta)

    def expectation(self, eta: Array) -> tuple[Array, Array, Array]:
        _, slope, in_shape = super().expectation(eta)
        return self.mean(eta), (1 - self.floor) * slope, in_shape

    def start(self, y: Array, weights: Array) -> Array:
        return np.zeros(len(y))

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        mu = self.mean(eta).clip(max=1 - 1e-13)
        slope = ((1 - self.floor) * LINKS[self.link].slope(eta)).clip(LEAST_SLOPE * (1 - mu))
        return (y - mu) / slope, weights * slope**2 / self.variance(mu)


@dataclass(frozen=True)
class QuasiGuessing(Guessing, QuasiBinomial):
    """The same for shares of an unknown number of trials."""

    name = QuasiBinomial.name


GUESSING = {family.name: family for family in (Guessing, QuasiGuessing)}

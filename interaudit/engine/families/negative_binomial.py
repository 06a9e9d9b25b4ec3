"""The negative binomial distribution. `dispersion` is one over its size."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import gammaln, rel_entr, xlogy

from interaudit.engine.families.likelihood import ExponentialFamily, Observed, Support
from interaudit.support.arrays import Array

DISPERSION_RANGE = (1e-6, 1e3)


@dataclass(frozen=True)
class NegativeBinomial(ExponentialFamily):
    name = "negative-binomial"
    links: ClassVar[tuple[str, ...]] = ("log", "identity", "sqrt")
    spellings: ClassVar[tuple[str, ...]] = (
        "nb",
        "nb2",
        "negbin",
        "nbinom",
        "nbinom2",
        "negbinomial",
    )
    support = Support.COUNTS

    @property
    def shape(self) -> Array:
        return np.log([self.dispersion])

    def with_shape(self, shape: Array) -> Self:
        return self.with_dispersion(np.exp(shape[0]))

    def shape_beside_random_effects(self) -> Array:
        return np.log([max(self.dispersion / 2, 1e-3)])

    @property
    def r_source(self) -> str:
        return f'MASS::negative.binomial({1 / self.dispersion:.8g}, "{self.link}")'

    @property
    def mgcv_source(self) -> str:
        return f"negbin({1 / self.dispersion:.8g})"

    def variance(self, mu: Array) -> Array:
        return mu + self.dispersion * mu**2

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        size = 1 / self.dispersion
        return 2 * (rel_entr(y, mu) - (y + size) * np.log1p((y - mu) / (mu + size)))

    def first_mean(self, y: Array, weights: Array) -> Array:
        return y + 0.1

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        if y.max() < len(y) and ((whole := y.astype(int)) == y).all():  # a table is quicker
            return np.asarray(weights * self._at_own_mean(np.arange(y.max() + 1))[whole])
        return np.asarray(weights * self._at_own_mean(y))

    def _at_own_mean(self, y: Array) -> Array:
        size = 1 / self.dispersion
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
        return np.asarray(ways + xlogy(y, y / (y + size)) - size * np.log1p(y / size))

    def refitted(self, eta: Array, data: Observed) -> Self:
        return self._likeliest_dispersion(eta, data, np.log(DISPERSION_RANGE))


@dataclass(frozen=True)
class HeldNegativeBinomial(NegativeBinomial):
    """With a size that the user has fixed."""

    @property
    def shape(self) -> Array:
        return np.empty(0)

    def with_shape(self, shape: Array) -> Self:
        return self

    def shape_beside_random_effects(self) -> Array:
        return self.shape

    def refitted(self, eta: Array, data: Observed) -> Self:
        return self

    def can_be_overdispersed(self, y: Array) -> bool:
        return True

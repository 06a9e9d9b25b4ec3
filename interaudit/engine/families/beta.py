"""The beta distribution, with the mean μ and the precision φ, whose logarithm has a model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from interaudit.engine.families.likelihood import TINY, Support
from interaudit.engine.families.links import LINKS
from interaudit.engine.families.submodels import Derivatives, WithSubmodels
from interaudit.support.arrays import Array

STEP = 1e-4
# From here on, the trigamma function's series has ten digits.
SERIES_FROM = 6


def trigamma(x: Array) -> Array:
    """SciPy's goes through the zeta function, and takes ten times as long."""
    shifted = sum(1 / np.square(x + step) for step in range(SERIES_FROM))
    inverse = 1 / (x + SERIES_FROM)
    series = np.polyval([5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1], inverse**2)
    return np.asarray(shifted + inverse * series + inverse**2 / 2)


@dataclass(frozen=True)
class Beta(WithSubmodels):
    name = "beta"
    links = ("logit", "probit", "cloglog")
    spellings = ("betareg", "betafamily")
    support = Support.PROPORTIONS

    def first_values(self, y: Array, weights: Array) -> list[float]:
        mean = np.average(y, weights=weights)
        return [np.log(mean * (1 - mean) / np.average((y - mean) ** 2, weights=weights))]

    def start(self, y: Array, weights: Array) -> Array:
        return LINKS[self.link].apply(0.9 * y + 0.1 * np.average(y, weights=weights))

    def _parameters(self, eta: Array) -> tuple[Array, Array, Array]:
        """φ, and the usual two: μφ and (1 − μ)φ."""
        mean, precision = LINKS[self.link].invert(eta).clip(TINY, 1 - TINY), np.exp(self.modeled)
        return precision, mean * precision, (1 - mean) * precision

    def log_densities(self, y: Array, eta: Array) -> Array:
        precision, a, b = self._parameters(eta)
        constant = gammaln(precision) - gammaln(a) - gammaln(b)
        return np.asarray(constant + (a - 1) * np.log(y) + (b - 1) * np.log1p(-y))

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        (precision, a, b), link = self._parameters(eta), LINKS[self.link]
        in_a, in_b = np.log(y) - digamma(a), np.log1p(-y) - digamma(b)
        on_a, on_b = trigamma(a), trigamma(b)
        slope = precision * link.slope(eta).clip(TINY)
        bend = precision * (link.slope(eta + STEP) - link.slope(eta - STEP)) / (2 * STEP)
        scores = [slope * (in_a - in_b), precision * digamma(precision) + a * in_a + b * in_b]
        on_eta, across = slope**2 * (on_a + on_b), slope * (a * on_a - b * on_b)
        on_precision = a**2 * on_a + b**2 * on_b - precision**2 * trigamma(precision)
        observed = [[on_eta - bend * (in_a - in_b)], [across - scores[0], on_precision - scores[1]]]
        return Derivatives(scores, [on_eta, across], observed)

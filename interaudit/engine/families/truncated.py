"""A normal response whose rows beyond a floor or a ceiling were removed.

Its density is proportional to exp(ηy − τy²/2) between the bounds, with the latent mean η/τ and
precision τ. In η and τ the log-likelihood is concave, and its derivatives are moments of y.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from interaudit.engine.families.likelihood import Likelihood, ShapeTerms
from interaudit.support.arrays import Array

# A latent mean further outside than this many deviations leaves the moments to rounding error.
DEEPEST = 12.0


@dataclass(frozen=True)
class Truncated(Likelihood):
    """`dispersion` is the latent variance, 1/τ. The response should have a spread of about 1."""

    name = "truncated-normal"
    links = ("identity",)

    floor: float = -np.inf
    ceiling: float = np.inf

    @property
    def shape(self) -> Array:
        return np.array([1 / self.dispersion])

    def with_shape(self, shape: Array) -> Self:
        return replace(self, dispersion=float(1 / shape[0]))

    @property
    def r_source(self) -> str:
        return ""

    def suited_to(self, y: Array, weights: Array) -> Self:
        return replace(self, floor=float(y.min()), ceiling=float(y.max()))

    def start(self, y: Array, weights: Array) -> Array:
        return np.zeros(len(y))

    def _standard(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """The latent mean, the bounds in its deviations, and the log of the mass between them."""
        spread = np.sqrt(self.dispersion)
        reach = DEEPEST * spread
        mean = (eta * self.dispersion).clip(self.floor - reach, self.ceiling + reach)
        low, high = ((bound - mean) / spread for bound in (self.floor, self.ceiling))
        low, high = low.clip(-40), high.clip(max=40)
        flipped = low + high > 0
        near, far = log_ndtr(np.where(flipped, -low, high)), log_ndtr(np.where(flipped, -high, low))
        return mean, low, high, near + np.log(-np.expm1(far - near))

    def _moments(self, eta: Array) -> tuple[Array, Array, Array, Array]:
        """The mean of y, and its second to fourth central moments."""
        mean, low, high, mass = self._standard(eta)
        at_low, at_high = (np.exp(-(b**2) / 2 - mass) / np.sqrt(2 * np.pi) for b in (low, high))
        first = at_low - at_high
        low, high = low - first, high - first
        second = (1 + low * at_low - high * at_high).clip(1e-6)
        low_square, high_square = low**2 * at_low, high**2 * at_high
        third = low_square - high_square - first * second
        fourth = 3 * second + low * low_square - high * high_square - first * third
        spread = np.sqrt(self.dispersion)
        return mean + spread * first, spread**2 * second, spread**3 * third, spread**4 * fourth

    def mean(self, eta: Array) -> Array:
        return self._moments(eta)[0]

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        mean, variance, _, _ = self._moments(eta)
        return (y - mean) / variance, weights * variance

    def shape_terms(self, y: Array, eta: Array, weights: Array) -> ShapeTerms:
        mean, second, third, fourth = self._moments(eta)
        scores = weights * (second + mean**2 - y**2) / 2
        cross = -weights * (third / 2 + mean * second)
        information = weights @ ((fourth - second**2) / 4 + mean * third + mean**2 * second)
        residuals = (y - mean) / second
        return ShapeTerms(residuals, scores[:, None], cross[:, None], np.array([[information]]))

    @np.errstate(all="ignore")  # a negative precision shows as an undefined deviance
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        mean, _, _, mass = self._standard(eta)
        return float(
            weights @ ((y - mean) ** 2 / self.dispersion + np.log(self.dispersion) + 2 * mass + 2)
        )

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.asarray(weights * (1 - np.log(2 * np.pi) / 2))

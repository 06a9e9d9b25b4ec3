"""What the engine needs to know of a response's distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar, Self

import numpy as np

from interaudit.engine.families.links import LINKS
from interaudit.support.arrays import Array

TINY = 1e-13


class Support(Enum):
    """The values that a response may take."""

    REAL = auto()
    POSITIVE = auto()
    COUNTS = auto()
    SHARES = auto()


@dataclass(frozen=True)
class Likelihood(ABC):
    """A response's distribution, given its linear predictor η and prior weights.

    `links` has the usual one first, and `spellings` are other programs' names for the family, in
    lower case and without punctuation. With `has_scale`, each fit estimates a factor for the
    variance from its residuals. `shape` holds any further parameters, free of bounds, that are
    estimated by maximum likelihood beside the coefficients.
    """

    name: ClassVar[str]
    links: ClassVar[tuple[str, ...]]
    spellings: ClassVar[tuple[str, ...]] = ()
    support: ClassVar[Support] = Support.REAL
    has_scale: ClassVar[bool] = False
    # The link under which `working` gives the observed information, not only the expected one.
    canonical_link: ClassVar[str | None] = None

    link: str = "identity"
    dispersion: float = 1.0

    @property
    def linear(self) -> bool:
        """Whether one weighted least-squares fit is the whole fit."""
        return False

    @property
    def extreme(self) -> float | None:
        """The size of η at which a row is as good as certain, if rows can be."""
        return None if self.has_scale else LINKS[self.link].extreme

    @property
    def shape(self) -> Array:
        return np.empty(0)

    def with_shape(self, shape: Array) -> Self:
        return self

    def with_dispersion(self, dispersion: float) -> Self:
        return replace(self, dispersion=float(dispersion))

    def shape_beside_random_effects(self) -> Array:
        """A start for `shape`, once random effects take over part of the spread."""
        return self.shape

    def can_be_overdispersed(self, y: Array) -> bool:
        """Whether the family fixes a variance that these values could exceed."""
        return False

    def admits(self, eta: Array) -> bool:
        return bool(np.isfinite(eta).all())

    @property
    def r_source(self) -> str:
        """The family as glm() takes it."""
        return f'{self.name}("{self.link}")'

    @property
    def mgcv_source(self) -> str:
        return self.r_source

    @abstractmethod
    def start(self, y: Array, weights: Array) -> Array:
        """A first η."""

    @abstractmethod
    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """Working residuals r and weights w, where w is the information on η and w·r its score."""

    @abstractmethod
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        """Twice the log-likelihood's distance from `saturated`, times any scale."""

    @abstractmethod
    def saturated(self, y: Array, weights: Array) -> float:
        """The log-likelihood of a perfect fit."""

    def log_likelihood(self, y: Array, eta: Array, weights: Array) -> float:
        scale = self.dispersion if self.has_scale else 1.0
        return self.saturated(y, weights) - self.deviance(y, eta, weights) / (2 * scale)

    def refitted(self, y: Array, eta: Array, weights: Array) -> Self:
        """With the scale or shape that is likeliest at η."""
        return self

    def _likeliest_dispersion(self, y: Array, eta: Array, weights: Array, bounds: Array) -> Self:
        from scipy.optimize import minimize_scalar

        def loss(logarithm: float) -> float:
            return -self.with_dispersion(np.exp(logarithm)).log_likelihood(y, eta, weights)

        found = minimize_scalar(loss, bounds=bounds, method="bounded", options={"xatol": 1e-7})
        return self.with_dispersion(np.exp(found.x))


@dataclass(frozen=True)
class ExponentialFamily(Likelihood):
    """One that is described by its mean μ, a variance function and a unit deviance."""

    @abstractmethod
    def variance(self, mu: Array) -> Array: ...

    @abstractmethod
    def unit_deviance(self, y: Array, mu: Array) -> Array: ...

    def first_mean(self, y: Array, weights: Array) -> Array:
        return y + 0.1 if self.support is Support.COUNTS else y

    def mean(self, eta: Array) -> Array:
        """μ, kept off its bounds by rounding error, and NaN where the link leaves them."""
        with np.errstate(all="ignore"):
            mu = LINKS[self.link].invert(eta)
        if self.support is Support.REAL:
            return mu
        top = 1.0 if self.support is Support.SHARES else np.inf
        least = 1e-150 if self.has_scale else TINY
        return np.where((mu < 0) | (mu > top), np.nan, mu.clip(least, top - TINY))

    def admits(self, eta: Array) -> bool:
        return not np.isnan(self.mean(eta)).any()

    def start(self, y: Array, weights: Array) -> Array:
        return LINKS[self.link].apply(self.first_mean(y, weights))

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            mu, slope = self.mean(eta), LINKS[self.link].slope(eta)
        if not self.has_scale:
            slope = np.where(np.abs(slope) < TINY, TINY, slope)
        return (y - mu) / slope, weights * slope**2 / self.variance(mu)

    @np.errstate(all="ignore")  # a step that goes too far shows as an infinite deviance
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        return float(weights @ self.unit_deviance(y, self.mean(eta)))

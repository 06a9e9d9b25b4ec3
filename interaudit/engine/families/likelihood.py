"""What the engine needs to know of a response's distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import ClassVar, Protocol, Self

import numpy as np

from interaudit.engine.families.links import LINKS
from interaudit.engine.risk_sets import RiskCovariance
from interaudit.support.arrays import Array

TINY = 1e-13


class Support(Enum):
    """The values that a response may take."""

    REAL = auto()
    POSITIVE = auto()
    COUNTS = auto()
    SHARES = auto()
    ORDERED = auto()
    # As counts and shares, but with no need for whole numbers.
    RATES = auto()
    FRACTIONS = auto()
    # Fractions without 0 and 1.
    PROPORTIONS = auto()
    # Whether a time at risk ends in an event.
    EVENTS = auto()


class Observed(Protocol):
    """A response. Where a row stands for `counts` observations, its weight is their total."""

    @property
    def values(self) -> Array: ...

    @property
    def weights(self) -> Array: ...

    @property
    def counts(self) -> Array | None: ...

    @property
    def observations(self) -> int: ...


@dataclass(frozen=True)
class ShapeTerms:
    """The shape's (n, m) scores, (n, m) cross-information with η, and (m, m) information.

    The working `residuals` come from the same derivatives.
    """

    residuals: Array
    scores: Array
    cross: Array
    information: Array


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
    is_likelihood: ClassVar[bool] = True
    shape_step: ClassVar[float] = 1e-3  # for derivatives by differences
    # The link under which `working` gives the observed information, not only the expected one.
    canonical_link: ClassVar[str | None] = None
    # Whether a row's observed information is never negative, so that it can serve as its weight.
    concave: ClassVar[bool] = True

    link: str = "identity"
    dispersion: float = 1.0

    @property
    def linear(self) -> bool:
        """Whether one weighted least-squares fit is the whole fit."""
        return False

    @property
    def extreme(self) -> float | None:
        """The size of η at which a row is as good as certain, if rows can be."""
        bounded = self.support not in (Support.REAL, Support.POSITIVE, Support.PROPORTIONS)
        return LINKS[self.link].extreme if bounded else None

    @property
    def observed_information(self) -> bool:
        return self.link == self.canonical_link

    @property
    def needs_laplace(self) -> bool:
        """Whether quasi-likelihood would shrink its estimates beside random effects."""
        return not self.has_scale and self.support is not Support.REAL

    @property
    def shape(self) -> Array:
        return np.empty(0)

    def with_shape(self, shape: Array) -> Self:
        return self

    def suited_to(self, y: Array, weights: Array) -> Self:
        """With a first shape for this response."""
        return self

    def shape_terms(self, y: Array, eta: Array, weights: Array) -> ShapeTerms | None:
        """Given where the shape is not orthogonal to η, so that every fit must estimate it."""
        return None

    def coupled_rows(self, eta: Array, weights: Array) -> RiskCovariance | None:
        """Given where the likelihood is no sum over rows, so that weights cannot describe it."""
        return None

    def expectation(self, eta: Array) -> tuple[Array, Array, Array]:
        """The response's mean, its slope in η, and its (n, m) slopes in the shape."""
        link = LINKS[self.link]
        return link.invert(eta), link.slope(eta), np.zeros((len(eta), len(self.shape)))

    def past_bounds(self, y: Array, weights: Array) -> Self:
        """A form whose fit exists even where the link takes some means out of their range."""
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
        """The family as glm() takes it, or empty if R has none like it."""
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
    def saturated_rows(self, y: Array, weights: Array) -> Array:
        """Each observation's log-likelihood in a perfect fit."""

    def saturated(self, data: Observed) -> float:
        if data.counts is None:
            return float(self.saturated_rows(data.values, data.weights).sum())
        return float(data.counts @ self.saturated_rows(data.values, data.weights / data.counts))

    def log_likelihood(self, eta: Array, data: Observed) -> float:
        scale = self.dispersion if self.has_scale else 1.0
        return self.saturated(data) - self.deviance(data.values, eta, data.weights) / (2 * scale)

    def refitted(self, eta: Array, data: Observed) -> Self:
        """With the scale or shape that is likeliest at η."""
        return self

    def _likeliest_dispersion(self, eta: Array, data: Observed, bounds: Array) -> Self:
        from scipy.optimize import minimize_scalar

        def loss(logarithm: float) -> float:
            return -self.with_dispersion(np.exp(logarithm)).log_likelihood(eta, data)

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
        return y

    def mean(self, eta: Array) -> Array:
        """μ, kept off its bounds by rounding error, and NaN where the link leaves them."""
        with np.errstate(all="ignore"):
            mu = LINKS[self.link].invert(eta)
        if self.support is Support.REAL:
            return mu
        top = 1.0 if self.support in (Support.SHARES, Support.FRACTIONS) else np.inf
        least = 1e-150 if self.support is Support.POSITIVE else TINY
        return np.where((mu < 0) | (mu > top), np.nan, mu.clip(least, top - TINY))

    def admits(self, eta: Array) -> bool:
        return not np.isnan(self.mean(eta)).any()

    def start(self, y: Array, weights: Array) -> Array:
        return LINKS[self.link].apply(self.first_mean(y, weights))

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            mu, slope = self.mean(eta), LINKS[self.link].slope(eta)
        if self.support not in (Support.REAL, Support.POSITIVE):
            slope = np.where(np.abs(slope) < TINY, TINY, slope)
        return (y - mu) / slope, weights * slope**2 / self.variance(mu)

    @np.errstate(all="ignore")  # a step that goes too far shows as an infinite deviance
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        return float(weights @ self.unit_deviance(y, self.mean(eta)))

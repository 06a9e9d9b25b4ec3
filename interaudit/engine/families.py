"""Response distributions and links, with R's conventions for weights and likelihoods."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from interaudit.support.arrays import Array

Function = Callable[[Array], Array]
TINY = 1e-13


@dataclass(frozen=True)
class Link:
    apply: Function
    invert: Function
    slope: Function


def _exp(eta: Array) -> Array:
    return np.asarray(np.exp(np.clip(eta, -200, 200)))


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, np.ones_like),
    "log": Link(np.log, _exp, _exp),
    "logit": Link(
        special.logit, special.expit, lambda eta: special.expit(eta) * special.expit(-eta)
    ),
    "probit": Link(
        special.ndtri, special.ndtr, lambda eta: _exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta - _exp(eta)),
    ),
    "inverse": Link(lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta: -1 / eta**2),
    "inverse-squared": Link(
        lambda mu: mu**-2.0, lambda eta: eta**-0.5, lambda eta: -0.5 * eta**-1.5
    ),
    "sqrt": Link(np.sqrt, np.square, lambda eta: 2 * eta),
}


@dataclass(frozen=True)
class Family:
    """`dispersion` is the variance's multiplier; for the negative binomial, one over its size."""

    name: str = "gaussian"
    link: str = "identity"
    dispersion: float = 1.0

    @property
    def linear(self) -> bool:
        return (self.name, self.link) == ("gaussian", "identity")

    @property
    def has_scale(self) -> bool:
        return self.name in ("gaussian", "gamma", "inverse-gaussian")

    @property
    def has_dispersion(self) -> bool:
        return self.has_scale or self.name == "negative-binomial"

    def with_dispersion(self, dispersion: float) -> "Family":
        return replace(self, dispersion=float(dispersion))

    def mean(self, eta: Array) -> Array:
        """The mean, kept off its bounds by rounding error, and NaN where the link leaves them."""
        with np.errstate(all="ignore"):
            mu = LINKS[self.link].invert(eta)
        if self.name == "gaussian":
            return mu
        top = 1.0 if self.name == "binomial" else np.inf
        least = 1e-150 if self.has_scale else TINY
        return np.where((mu < 0) | (mu > top), np.nan, mu.clip(least, top - TINY))

    def variance(self, mu: Array) -> Array:
        if self.name == "binomial":
            return mu * (1 - mu)
        if self.name == "negative-binomial":
            return mu + self.dispersion * mu**2
        return mu ** {"gaussian": 0, "poisson": 1, "gamma": 2, "inverse-gaussian": 3}[self.name]

    def start(self, y: Array, weights: Array) -> Array:
        if self.name == "binomial":
            y = (weights * y + 0.5) / (weights + 1)
        elif not self.has_scale:
            y = y + 0.1
        elif self.link != "identity" and y.min() <= 0:
            y = np.maximum(y, np.abs(y).mean() / 10)
        return LINKS[self.link].apply(y)

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """Working residuals and Fisher weights at a linear predictor."""
        with np.errstate(all="ignore"):
            mu, slope = self.mean(eta), LINKS[self.link].slope(eta)
        if not self.has_scale:
            slope = np.where(np.abs(slope) < TINY, TINY, slope)
        return (y - mu) / slope, weights * slope**2 / self.variance(mu)

    @np.errstate(all="ignore")  # a step that goes too far shows as an infinite deviance
    def deviance(self, y: Array, mu: Array, weights: Array) -> float:
        if self.name == "gaussian":
            units = (y - mu) ** 2
        elif self.name == "inverse-gaussian":
            units = (y - mu) ** 2 / (y * mu**2)
        elif self.name == "gamma":
            units = 2 * ((y - mu) / mu - np.log(y / mu))
        elif self.name == "binomial":
            units = 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))
        elif self.name == "poisson":
            units = 2 * (special.rel_entr(y, mu) - y + mu)
        else:
            size = 1 / self.dispersion
            units = 2 * (special.rel_entr(y, mu) - (y + size) * np.log1p((y - mu) / (mu + size)))
        return float(weights @ units)

    def saturated(self, y: Array, weights: Array) -> float:
        """The log-likelihood of a perfect fit."""
        gammaln, xlogy = special.gammaln, special.xlogy
        if self.name == "gamma":
            shape = weights / self.dispersion
            return float((shape * np.log(shape) - shape - gammaln(shape) - np.log(y)).sum())
        if self.has_scale:
            return (
                -float(np.log(2 * np.pi * self.dispersion * self.variance(y) / weights).sum()) / 2
            )
        if self.name == "binomial":
            hits, misses = weights * y, weights * (1 - y)
            ways = gammaln(weights + 1) - gammaln(hits + 1) - gammaln(misses + 1)
            return float((ways + xlogy(hits, y) + xlogy(misses, 1 - y)).sum())
        if self.name == "poisson":
            return float(weights @ (xlogy(y, y) - y - gammaln(y + 1)))
        size = 1 / self.dispersion
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
        return float(weights @ (ways + xlogy(y, y / (y + size)) - size * np.log1p(y / size)))

    def log_likelihood(self, y: Array, mu: Array, weights: Array) -> float:
        scale = self.dispersion if self.has_scale else 1.0
        return self.saturated(y, weights) - self.deviance(y, mu, weights) / (2 * scale)

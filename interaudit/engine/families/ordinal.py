"""The cumulative link model: P(y ≤ k) = F(τₖ − η), for categories k = 0, 1, …, K − 1.

The first threshold is 0, since the model has an intercept. With u = τ_y − η and l = τ_{y−1} − η, a
row's likelihood is p = F(u) − F(l), and its derivatives in η follow from those in u and l.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from interaudit.engine.families.likelihood import Likelihood, ShapeTerms, Support
from interaudit.engine.families.links import LINKS
from interaudit.support.arrays import Array
from interaudit.support.caching import while_alive

FAR = 35.0  # for the probit too, the density is still a number here
LEAST_INFORMATION = 1e-13


@dataclass(frozen=True)
class _Derivatives:
    """Of log p in u and l: the first ones, and the second ones with their signs turned."""

    upper: Array
    lower: Array
    upper_upper: Array
    lower_lower: Array
    upper_lower: Array

    @property
    def working(self) -> tuple[Array, Array]:
        """The working residuals, and the information on η."""
        information = self.upper_upper + self.lower_lower + 2 * self.upper_lower
        information = information.clip(LEAST_INFORMATION)
        return -(self.upper + self.lower) / information, information


@dataclass(frozen=True)
class Ordinal(Likelihood):
    name = "ordinal"
    links = ("logit", "probit", "cloglog")
    spellings = ("cumulative", "ordered", "orderedlogit", "ologit", "clm", "clmm", "polr")
    support = Support.ORDERED
    shape_step = 1e-6  # the thresholds around a rare category lie close together

    # All but the first.
    thresholds: tuple[float, ...] = ()

    @property
    def observed_information(self) -> bool:
        return True

    @property
    def shape(self) -> Array:
        return np.array(self.thresholds)

    def with_shape(self, shape: Array) -> Self:
        return replace(self, thresholds=tuple(shape.tolist()))

    def _marginal(self, y: Array, weights: Array) -> Array:
        """The thresholds of a model without predictors, less its intercept."""
        shares = np.cumsum(np.bincount(y.astype(int), weights))
        return LINKS[self.link].apply(np.clip(shares[:-1] / shares[-1], 1e-12, 1 - 1e-12))

    def suited_to(self, y: Array, weights: Array) -> Self:
        marginal = self._marginal(y, weights)
        return self.with_shape(np.cumsum(np.diff(marginal).clip(1e-6)))

    def start(self, y: Array, weights: Array) -> Array:
        return np.full(len(y), -self._marginal(y, weights)[0])

    def admits(self, eta: Array) -> bool:
        return super().admits(eta) and bool((np.diff([0, *self.thresholds]) > 0).all())

    def expectation(self, eta: Array) -> tuple[Array, Array, Array]:
        """Of the category's number."""
        link, below = LINKS[self.link], np.array([0, *self.thresholds]) - eta[:, None]
        densities = link.slope(below)
        return (1 - link.invert(below)).sum(axis=1), densities.sum(axis=1), -densities[:, 1:]

    def _bounds(self, y: Array, eta: Array) -> tuple[Array, Array, Array]:
        """u, l and p. The symmetry of F keeps p precise in the upper tail."""
        cuts, category = np.array([-np.inf, 0, *self.thresholds, np.inf]), y.astype(int)
        upper, lower = cuts[category + 1] - eta, cuts[category] - eta
        if self.link == "cloglog":  # it has none, but its upper tail is simple
            high, low = np.exp(upper.clip(max=FAR)), np.exp(lower.clip(max=FAR - 1))
            return upper, lower, -np.exp(-low) * np.expm1(low - high)
        side, cumulative = np.where(upper + lower > 0, -1.0, 1.0), LINKS[self.link].invert
        return upper, lower, side * (cumulative(side * upper) - cumulative(side * lower))

    def _derivatives(self, y: Array, eta: Array) -> _Derivatives:
        """Each step needs them twice, for η and for the thresholds."""
        return while_alive([self, y, eta], lambda: self._derived(y, eta), "derivatives")

    def _derived(self, y: Array, eta: Array) -> _Derivatives:
        upper, lower, probability = self._bounds(y, eta)
        probability = probability.clip(1e-280)

        def ratios(bound: Array) -> tuple[Array, Array]:
            """f/p and f′/p."""
            finite = bound.clip(-FAR, FAR)
            if self.link == "logit":
                half = np.tanh(finite / 2)
                tail = special.expit(-np.abs(finite))
                density, decay = tail * (1 - tail), half
            elif self.link == "cloglog":
                density, decay = np.exp(finite - np.exp(finite)), np.expm1(finite)
            else:
                density, decay = np.exp(-(finite**2) / 2) / np.sqrt(2 * np.pi), finite
            ratio = np.where(np.isfinite(bound), density / probability, 0)
            return ratio, -decay * ratio

        (up, up_slope), (low, low_slope) = ratios(upper), ratios(lower)
        return _Derivatives(up, -low, up**2 - up_slope, low**2 + low_slope, -up * low)

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        residuals, information = self._derivatives(y, eta).working
        return residuals, weights * information

    def shape_terms(self, y: Array, eta: Array, weights: Array) -> ShapeTerms | None:
        if not self.thresholds:
            return None
        found, category = self._derivatives(y, eta), y.astype(int)
        # Of all the cuts, the two infinite ones and the first threshold are not estimated.
        cuts, estimated, rows = len(self.thresholds) + 3, slice(2, -1), np.arange(len(y))

        def by_cut(for_upper: Array, for_lower: Array) -> Array:
            placed = np.zeros((len(y), cuts))
            placed[rows, category + 1] = weights * for_upper
            placed[rows, category] = weights * for_lower
            return placed[:, estimated]

        upper, lower, shared = (
            np.bincount(category, weights * second, cuts - 1)
            for second in (found.upper_upper, found.lower_lower, found.upper_lower)
        )
        own = np.append(0, upper) + np.append(lower, 0)
        information = np.diag(own) + np.diag(shared, 1) + np.diag(shared, -1)
        return ShapeTerms(
            residuals=found.working[0],
            scores=by_cut(found.upper, found.lower),
            cross=by_cut(
                -found.upper_upper - found.upper_lower, -found.lower_lower - found.upper_lower
            ),
            information=information[estimated, estimated],
        )

    @np.errstate(all="ignore")  # thresholds out of order show as an undefined deviance
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        return float(-2 * weights @ np.log(self._bounds(y, eta)[2]))

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.zeros(len(y))

"""A normal response that is recorded only between a floor and a ceiling (the Tobit model)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from interaudit.engine.families.likelihood import Likelihood, Observed
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Censored(Likelihood):
    """The linear predictor is the latent mean, and `dispersion` the latent variance."""

    name = "censored"
    links = ("identity",)

    floor: float = -np.inf
    ceiling: float = np.inf

    def start(self, y: Array, weights: Array) -> Array:
        return y

    def _standard(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array, Array]:
        """Each row's side (−1 floor, 1 ceiling, else 0), noise and standardized residual."""
        spread = np.sqrt(self.dispersion / weights)
        return (y >= self.ceiling).astype(float) - (y <= self.floor), spread, (y - eta) / spread

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        side, spread, residual = self._standard(y, eta, weights)
        depth = (-side * residual).clip(-30, 7)  # how far past its bound the latent mean lies
        hazard = np.exp(-(depth**2) / 2 - log_ndtr(depth)) / np.sqrt(2 * np.pi)
        score = np.where(side == 0, residual, side * hazard)
        information = np.where(side == 0, 1, hazard * (hazard + depth))
        return spread * score / information, information / spread**2

    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        side, _, residual = self._standard(y, eta, weights)
        return float(np.where(side == 0, residual**2, -2 * log_ndtr(-side * residual)).sum())

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        inside = (y > self.floor) & (y < self.ceiling)
        return np.asarray(-np.log(2 * np.pi * self.dispersion / weights) / 2 * inside)

    def refitted(self, eta: Array, data: Observed) -> Self:
        bounds = np.log(self.dispersion) + np.array([-10, 10])
        return self._likeliest_dispersion(eta, data, bounds)

"""Families that keep a variance function and estimate its factor, with no likelihood behind it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.likelihood import ExponentialFamily, Observed, Support
from interaudit.engine.families.poisson import Poisson
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class _Quasi(ExponentialFamily):
    """Models are compared by Nelder and Pregibon's extended quasi-likelihood."""

    has_scale = True
    is_likelihood = False

    def can_be_overdispersed(self, y: Array) -> bool:
        return False

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.full(len(y), -np.log(2 * np.pi * self.dispersion) / 2)

    def refitted(self, eta: Array, data: Observed) -> Self:
        return self.with_dispersion(
            self.deviance(data.values, eta, data.weights) / data.observations
        )


@dataclass(frozen=True)
class QuasiPoisson(_Quasi, Poisson):
    name = "quasipoisson"
    support = Support.RATES


@dataclass(frozen=True)
class QuasiBinomial(_Quasi, Binomial):
    name = "quasibinomial"
    spellings = ("fractional", "fracreg")
    support = Support.FRACTIONS

"""Cox's model. The response says whether a row ends in an event, and η is its log hazard ratio."""

from dataclasses import dataclass, field

import numpy as np

from interaudit.engine.families.likelihood import Likelihood, Support
from interaudit.engine.risk_sets import RiskCovariance, RiskSets, risks_of
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Cox(Likelihood):
    name = "cox"
    links = ("log",)
    spellings = ("coxph", "phreg", "clogit", "proportionalhazards")
    support = Support.EVENTS

    sets: RiskSets | None = field(default=None, compare=False)

    def coupled_rows(self, eta: Array, weights: Array) -> RiskCovariance:
        assert self.sets is not None
        return RiskCovariance(self.sets, eta, weights)

    def start(self, y: Array, weights: Array) -> Array:
        return np.zeros(len(y))

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        expected = self.coupled_rows(eta, weights).weights
        return weights * y / expected - 1, expected

    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        assert self.sets is not None
        _, event_weights, at_risk = risks_of(self.sets, eta, weights)
        return float(2 * (event_weights @ np.log(at_risk) - (weights * y) @ eta))

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.zeros(len(y))

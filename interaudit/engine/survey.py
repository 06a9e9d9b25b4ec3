"""How a survey's sample was drawn, as far as the variance of a total depends on that."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from interaudit.support.arrays import Array, by_row, group_sums
from interaudit.support.caching import cached_property


class Survey(ABC):
    @property
    @abstractmethod
    def freedom(self) -> int: ...

    @abstractmethod
    def deviations(self, scores: Array) -> Array:
        """From (n, d) scores, rows whose cross-products are the covariance of their total."""


@dataclass(frozen=True, eq=False)
class Stratified(Survey):
    """Primary sampling units, drawn with replacement within strata."""

    # Each row's unit, and each unit's stratum.
    units: Array
    strata: Array
    # How many units each stratum has in the whole sample. Those without rows here total zero.
    sampled: Array

    @property
    def freedom(self) -> int:
        return len(self.strata) - len(self.sampled)

    def deviations(self, scores: Array) -> Array:
        totals, factors = group_sums(self.units, scores), np.sqrt(self.sampled / (self.sampled - 1))
        means = by_row(1 / self.sampled, group_sums(self.strata, totals))
        absent = by_row(factors * np.sqrt(self.sampled - np.bincount(self.strata)), means)
        return np.vstack([by_row(factors[self.strata], totals - means[self.strata]), absent])


@dataclass(frozen=True, eq=False)
class Replicated(Survey):
    """Each replicate's estimate is taken to first order in its weights."""

    # (n, replicates): their weights over those of the whole sample.
    ratios: Array
    scale: float

    @cached_property
    def freedom(self) -> int:
        return int(np.linalg.matrix_rank(self.ratios.T @ self.ratios, rtol=1e-10)) - 1

    def deviations(self, scores: Array) -> Array:
        return np.asarray(np.sqrt(self.scale) * (self.ratios.T @ scores - scores.sum(axis=0)))

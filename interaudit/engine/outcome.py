"""What all fits to one response share."""

from dataclasses import dataclass, field, replace

import numpy as np

from interaudit.engine.correlation import Correlation
from interaudit.engine.families.gaussian import Gaussian
from interaudit.engine.families.likelihood import Likelihood, Support
from interaudit.engine.grouping import Grouping
from interaudit.engine.units import Units
from interaudit.errors import CompleteSeparation
from interaudit.support.arrays import Array

# Rows that are predicted perfectly add nothing to the likelihood at its limit. This share of their
# weight keeps them in place and out of every result.
SET_ASIDE = 1e-20


@dataclass(frozen=True)
class Outcome:
    values: Array
    weights: Array
    offset: Array
    family: Likelihood = field(default_factory=Gaussian)
    # Random effects and absorbed dummies.
    grouping: Grouping | None = None
    units: Units = field(default_factory=Units)
    # False asks for maximum likelihood in place of REML.
    restricted: bool = True
    # Marks the rows that were set aside.
    separated: Array | None = None
    # Set where the model has many dummies as controls: those that are not absorbed, with the
    # intercept. Robust errors then treat them as they treat absorbed ones.
    dummies: Array | None = None
    # How many observations each row stands for. `weights` include that factor.
    counts: Array | None = None
    # For a small table of counts, the people or events in it. Its rows are too few to be the units.
    tallied: int | None = None
    correlation: Correlation | None = None

    @classmethod
    def plain(cls, values: Array, counts: Array | None = None) -> "Outcome":
        weights = np.ones(len(values)) if counts is None else counts
        return cls(values, weights, np.zeros(len(values)), counts=counts)

    @property
    def observations(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def events(self) -> int:
        """The observations that a model learns from: in Cox's, those that are not censored."""
        timed = self.family.support is Support.EVENTS
        return int(self.frequencies @ self.values) if timed else self.observations

    @property
    def frequencies(self) -> Array:
        """`counts`, or ones where each row is one observation."""
        return np.ones(len(self.values)) if self.counts is None else self.counts

    def each(self, totals: Array) -> Array:
        """Rows' totals, such as their leverage, as the share of each of their observations."""
        return totals if self.counts is None else totals / self.counts

    @property
    def mixed(self) -> bool:
        return self.grouping is not None and bool(self.grouping.random)

    @property
    def independent(self) -> bool:
        """Whether the model takes its rows to be."""
        return not self.mixed and self.correlation is None

    def without_random_effects(self) -> "Outcome":
        return replace(self, grouping=self.grouping and self.grouping.absorbed_part)

    def setting_aside(self, rows: Array) -> "Outcome":
        separated = rows if self.separated is None else rows | self.separated
        if separated.all():
            raise CompleteSeparation
        grouping = self.grouping and Grouping(self.grouping.factors, ~separated)
        weights = np.where(rows, SET_ASIDE * self.weights, self.weights)
        return replace(self, weights=weights, grouping=grouping, separated=separated)

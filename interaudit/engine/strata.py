"""The error strata of an analysis of variance: what each grouping adds to those before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array, nested_in
from interaudit.support.caching import cached_property


@dataclass(frozen=True, eq=False)
class Strata:
    """The first stratum is the mean's, and the last is what all `groups` leave."""

    groups: Sequence[Clusters]
    rows: int

    @cached_property
    def _absorbing(self) -> list[RowCovariance]:
        ones, held, found = np.ones(self.rows), list[GroupFactor](), []
        for own in (Clusters("", np.zeros(self.rows, dtype=np.intp)), *self.groups):
            held = [factor for factor in held if not nested_in(own.codes, factor.codes)]
            held.append(GroupFactor.of_dummies(own.name, own.codes))
            found.append(row_covariance(ones, Grouping(held)))
        return found

    @property
    def ranks(self) -> Array:
        return np.diff([0, *(own.absorbed_rank for own in self._absorbing), self.rows])

    def split(self, values: Array) -> list[Array]:
        """Each stratum's part of (n,) or (n, d) values. They are orthogonal, and add up to them."""
        left = [values, *(own.within(values) for own in self._absorbing)]
        return [*(before - after for before, after in pairwise(left)), left[-1]]

    def holding(self, estimator: Array) -> int:
        """The stratum in which most of an estimator lies."""
        return int(np.argmax([(part**2).sum() for part in self.split(estimator)]))

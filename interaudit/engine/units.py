"""The units that robust errors take to be independent: rows, or clusters on one or two columns."""

from dataclasses import dataclass

import numpy as np

from interaudit.engine.survey import Survey
from interaudit.support.arrays import Array, crossed
from interaudit.support.caching import cached_property


@dataclass(frozen=True)
class Clusters:
    name: str
    codes: Array
    # Whether they are stretches of time or tiles of a map, and no units of the study.
    made_up: bool = False

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1


@dataclass(frozen=True)
class Units:
    """With no `clusters`, every row is a unit."""

    clusters: tuple[Clusters, ...] = ()
    # A survey's design, whose sampling units are those clusters or rows.
    survey: Survey | None = None

    @property
    def coarsest(self) -> Clusters | None:
        return min(self.clusters, key=lambda clusters: clusters.count, default=None)

    @cached_property
    def terms(self) -> list[tuple[int, Clusters | None]]:
        """Signed terms of a sandwich: with two columns, each alone, less their intersection."""
        if len(self.clusters) < 2:
            return [(1, self.coarsest)]
        first, second = self.clusters
        cells = crossed(first.codes, second.codes)
        return [(1, first), (1, second), (-1, Clusters("both", cells))]

    def count(self, rows: int) -> int:
        return rows if self.coarsest is None else self.coarsest.count

    def signs(self, rows: int, count: int, rng: np.random.Generator) -> Array:
        """(rows, count) random signs for a wild bootstrap, shared within each unit."""
        signs = 2.0 * rng.integers(0, 2, (self.count(rows), count), dtype=np.bool_) - 1
        return signs if self.coarsest is None else signs[self.coarsest.codes]

"""Summaries of values that may each stand for several observations."""

from dataclasses import dataclass

import numpy as np

from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Tally:
    """Every summary is that of the values repeated `counts` times. None means once each."""

    values: Array
    counts: Array | None = None

    @property
    def size(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    def where(self, chosen: Array) -> "Tally":
        return Tally(self.values[chosen], None if self.counts is None else self.counts[chosen])

    def between(self, low: float, high: float) -> "Tally":
        return self.where((self.values >= low) & (self.values <= high))

    def average(self, values: Array) -> float:
        """The mean of something else, on the same rows."""
        return float(np.average(values, weights=self.counts))

    def mean(self) -> float:
        return self.average(self.values)

    def deviation(self, lost_freedom: int = 0) -> float:
        squares = self.average((self.values - self.mean()) ** 2) * self.size
        return float(np.sqrt(squares / np.float64(self.size - lost_freedom)))

    def quantile(self, shares: Array | float) -> Array:
        """R's default kind, which interpolates between neighbors."""
        if self.counts is None:
            return np.asarray(np.quantile(self.values, shares))
        order, position = np.argsort(self.values), np.asarray(shares) * (self.size - 1)
        ends = np.cumsum(self.counts[order])
        low, high = (
            self.values[order][np.searchsorted(ends, rank, side="right")]
            for rank in (np.floor(position), np.ceil(position))
        )
        return np.asarray(low + (high - low) * (position % 1))

    def distinct(self) -> tuple[Array, Array, Array]:
        """The distinct values in order, each row's place among them, and how often each occurs."""
        distinct, position = np.unique(self.values, return_inverse=True)
        return distinct, position, np.bincount(position, self.counts)

    def frequencies(self) -> tuple[Array, Array]:
        """The same without the places, which cost most."""
        if self.counts is None:
            return np.unique(self.values, return_counts=True)
        distinct, _, sizes = self.distinct()
        return distinct, sizes

"""The correlation R of the noise within series of rows, as an operator: no matrix of it is built.

Each kind has a sparse A with AᵀA = R⁻¹, which makes the noise white.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array, by_row, group_sums
from interaudit.support.caching import cached_property

# Any nearer to its bounds, and R would be singular to working precision.
MARGIN = 1e-4
NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Correlation(ABC):
    series: Clusters
    value: float
    # One step, in the units of time.
    unit: float = field(default=1.0, kw_only=True)

    @property
    @abstractmethod
    def lowest(self) -> float: ...

    @property
    @abstractmethod
    def log_determinant(self) -> float: ...

    @abstractmethod
    def whiten(self, values: Array, transposed: bool = False) -> Array:
        """A, or Aᵀ, times (n,) or (n, d) values."""

    @abstractmethod
    def solve(self, values: Array) -> Array:
        """R⁻¹ times the same."""

    @abstractmethod
    def times(self, values: Array) -> Array:
        """R times the same."""

    @abstractmethod
    def gram(self, sparse: Any) -> Any:
        """ZᵀR⁻¹Z for a sparse Z."""

    @abstractmethod
    def by_moments(self, standard: Array) -> Self:
        """The least-squares fit to all pairs' products of residuals whose mean square is one."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lowest + MARGIN, 1 - MARGIN

    def at(self, value: float) -> Self:
        return replace(self, value=float(np.clip(value, *self.bounds)))

    def color(self, white: Array) -> Array:
        """Noise with this correlation, from independent noise."""
        return self.times(self.whiten(white, transposed=True))


@dataclass(frozen=True, eq=False)
class Exchangeable(Correlation):
    """Any two rows of a series are equally alike."""

    @cached_property
    def _sizes(self) -> Array:
        return np.bincount(self.series.codes)

    @property
    def _of_means(self) -> Array:
        """R's eigenvalue along each series' mean. All others are 1 − ρ."""
        return np.asarray(1 + (self._sizes - 1) * self.value)

    @property
    def lowest(self) -> float:
        return -1 / max(int(self._sizes.max()) - 1, 1)

    @property
    def log_determinant(self) -> float:
        return float((np.log(self._of_means) + (self._sizes - 1) * np.log1p(-self.value)).sum())

    def _power(self, values: Array, exponent: float) -> Array:
        rest, codes = (1 - self.value) ** exponent, self.series.codes
        sums = by_row((self._of_means**exponent - rest) / self._sizes, group_sums(codes, values))
        return np.asarray(rest * values + sums[codes])

    def whiten(self, values: Array, transposed: bool = False) -> Array:
        return self._power(values, -0.5)

    def solve(self, values: Array) -> Array:
        return self._power(values, -1)

    def times(self, values: Array) -> Array:
        return self._power(values, 1)

    def gram(self, sparse: Any) -> Any:
        from scipy.sparse import csr_array, diags_array

        codes, rest = self.series.codes, 1 / (1 - self.value)
        sums = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ sparse
        between = diags_array((1 / self._of_means - rest) / self._sizes)
        return rest * (sparse.T @ sparse) + sums.T @ between @ sums

    def by_moments(self, standard: Array) -> Self:
        products = (np.bincount(self.series.codes, standard) ** 2).sum() - standard @ standard
        return self.at(products / (self._sizes @ (self._sizes - 1)))


@dataclass(frozen=True, eq=False)
class Autoregressive(Correlation):
    """Rows that lie d steps apart have the correlation ρᵈ."""

    # The rows by series and time, and each one's steps from the one before: infinite for a first.
    order: Array
    steps: Array

    @property
    def lowest(self) -> float:
        return 0.0 if (self.steps[np.isfinite(self.steps)] % 1).any() else -1.0

    @cached_property
    def _memory(self) -> Array:
        first = np.isinf(self.steps)
        return np.where(first, 0.0, self.value ** np.where(first, 1, self.steps))

    @cached_property
    def _whitener(self) -> Any:
        from scipy.sparse import csr_array

        scale, order = (1 - self._memory**2) ** -0.5, self.order
        entries = np.r_[scale, -(scale * self._memory)[1:]]
        places = np.r_[order, order[1:]], np.r_[order, order[:-1]]
        (matrix := csr_array((entries, places), (len(order),) * 2)).eliminate_zeros()
        return matrix

    @property
    def log_determinant(self) -> float:
        return float(np.log1p(-(self._memory**2)).sum())

    def whiten(self, values: Array, transposed: bool = False) -> Array:
        return np.asarray((self._whitener.T if transposed else self._whitener) @ values)

    @cached_property
    def _inverse(self) -> Any:
        return self._whitener.T.tocsr() @ self._whitener

    def solve(self, values: Array) -> Array:
        return np.asarray(self._inverse @ values)

    def times(self, values: Array) -> Array:
        from scipy.linalg import solveh_banded

        own = 1 / (1 - self._memory**2)
        bands = [-own * self._memory, own + np.append((own * self._memory**2)[1:], 0)]
        product = np.empty(values.shape)
        product[self.order] = solveh_banded(bands, values[self.order], check_finite=False)
        return product

    def gram(self, sparse: Any) -> Any:
        white = self._whitener @ sparse
        return white.T @ white

    def by_moments(self, standard: Array) -> Self:
        """One Gauss–Newton step, for whole steps. Pairs too far apart to count are not visited."""
        values, series = standard[self.order], self.series.codes[self.order]
        times = np.cumsum(np.where(np.isinf(self.steps), 0, self.steps)).astype(int)
        longest = int(np.bincount(series).max()) - 1
        reach = np.log(NEGLIGIBLE) / np.log(max(abs(self.value), NEGLIGIBLE))
        score = information = 0.0
        for offset in range(1, min(longest, int(reach) + 1) + 1):
            paired = series[offset:] == series[:-offset]
            lags = (times[offset:] - times[:-offset])[paired]
            products = np.bincount(lags, (values[offset:] * values[:-offset])[paired])[1:]
            counts, lags = np.bincount(lags)[1:], np.arange(1, len(products) + 1)
            slopes = lags * self.value ** (lags - 1)
            score += float(slopes @ (products - counts * self.value**lags))
            information += float(counts @ slopes**2)
        # Where no two rows are one step apart, the slope at zero shows no way.
        return self.at(self.value + np.clip(score / information, -0.5, 0.5) if information else 0.5)

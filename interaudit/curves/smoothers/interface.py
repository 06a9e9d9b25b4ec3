"""What every smoother is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from interaudit.support.arrays import Array, renumbered
from interaudit.support.caching import cached_property

MOST_POINTS = 256
Function = Callable[[Array], Array]


def interpolation(x: Array, values: Array) -> Function:
    return lambda at: np.asarray(np.interp(at, x, values))


def bin_codes(x: Array, most: int) -> Array:
    """Distinct values if they are few, else bins that are narrow in both count and width."""
    distinct = np.unique(x)
    if len(distinct) <= most:
        return np.asarray(np.searchsorted(distinct, x))
    shares = np.linspace(0, 1, most // 2 + 1)[1:-1]
    edges = np.union1d(
        distinct[(shares * len(distinct)).astype(int)], distinct[0] + shares * np.ptp(distinct)
    )
    return renumbered(np.searchsorted(edges, x))


@dataclass(frozen=True)
class Binned:
    """Weighted means in bins of x. `within` is the sum of squares that binning hid."""

    codes: Array
    x: Array
    y: Array
    weights: Array
    within: float
    rows: int

    @classmethod
    def of(
        cls, codes: Array, x: Array, y: Array, weights: Array, counts: Array | None = None
    ) -> "Binned":
        totals = np.bincount(codes, weights)
        means = np.bincount(codes, weights * y) / totals
        return cls(
            codes,
            np.bincount(codes, x if counts is None else counts * x) / np.bincount(codes, counts),
            means,
            totals,
            float(weights @ (y - means[codes]) ** 2),
            len(codes) if counts is None else int(counts.sum()),
        )

    def squares(self, fitted: Array) -> float:
        return max(self.within + float(self.weights @ (self.y - fitted) ** 2), 1e-300)

    def gcv(self, fitted: Array, edf: float) -> float:
        return self.rows * self.squares(fitted) / max(self.rows - edf, 1e-6) ** 2

    def bic(self, columns: Array) -> float:
        design, roots = np.column_stack([np.ones(len(columns)), columns]), np.sqrt(self.weights)
        fitted = design @ np.linalg.lstsq(roots[:, None] * design, roots * self.y)[0]
        return float(self.rows * np.log(self.squares(fitted)) + design.shape[1] * np.log(self.rows))


@dataclass(frozen=True)
class Additive:
    """A working response that holds only noise and the curves of the variables `x`.

    `first` is a first estimate of each curve at the rows, and `detail` the most basis functions
    that a low-rank smoother should spend on one.
    """

    x: Mapping[str, Array]
    response: Array
    weights: Array
    first: Mapping[str, Array]
    detail: int
    counts: Array | None = None

    @cached_property
    def partials(self) -> dict[str, Binned]:
        """For each variable, the response less the first estimates of the other curves."""
        left = self.response - sum(self.first.values())
        return {
            name: Binned.of(
                bin_codes(x, MOST_POINTS), x, left + self.first[name], self.weights, self.counts
            )
            for name, x in self.x.items()
        }


@dataclass(frozen=True)
class Component:
    """One variable's curve, as functions of its values.

    A smoother with a basis gives `columns` (unpenalized) or `ridge` and leaves the fitting to the
    engine. One that fits by itself gives its `curve`, that curve's standard `error` and its `edf`.
    """

    setting: str
    columns: Function | None = None
    ridge: Function | None = None
    curve: Function | None = None
    error: Function | None = None
    edf: float = 0.0


@dataclass(frozen=True)
class Smoother:
    name: str
    title: str
    choose: Callable[[Additive], dict[str, Component]]


def per_variable(
    choose: Callable[[Array, Binned, int], Component],
) -> Callable[[Additive], dict[str, Component]]:
    """A smoother that tunes each variable's basis on that variable's partial residuals."""
    return lambda data: {
        name: choose(data.x[name], points, data.detail) for name, points in data.partials.items()
    }

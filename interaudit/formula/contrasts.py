"""How a factor's levels become columns: R's contrast matrices, with a row for each level."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interaudit.engine.linalg import orthonormalize
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

Levels = tuple[str, ...]


@dataclass(frozen=True)
class Numbers:
    """(n, d) columns, with what R appends to the term's name for each."""

    columns: Array
    suffixes: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Polynomial:
    """R's poly(): columns of unit length over the data, each orthogonal to all lower powers."""

    low: float
    width: float
    mixing: Array

    @classmethod
    def over(cls, data: Tally, degree: int) -> "Polynomial":
        unmixed = cls(data.values.min(), np.ptp(data.values), np.eye(degree + 1))
        basis = orthonormalize(unmixed.at(data.values), data.counts)
        mixing = np.eye(degree + 1)[:, basis.kept] @ basis.to_original[:, 1:]
        return cls(unmixed.low, unmixed.width, mixing / np.sqrt(data.size))

    def at(self, values: Array) -> Array:
        unit = 2 * (values - self.low) / self.width - 1
        return np.polynomial.chebyshev.chebvander(unit, len(self.mixing) - 1) @ self.mixing


def against(levels: Levels, baseline: int) -> Numbers:
    others = levels[:baseline] + levels[baseline + 1 :]
    return Numbers(np.delete(np.eye(len(levels)), baseline, axis=1), others)


def _numbered(matrix: Array) -> Numbers:
    return Numbers(matrix, tuple(str(number) for number in range(1, len(matrix))))


def _sum(levels: Levels) -> Numbers:
    return _numbered(np.vstack([np.eye(len(levels) - 1), -np.ones(len(levels) - 1)]))


def _helmert(levels: Levels) -> Numbers:
    level, column = np.indices((len(levels), len(levels) - 1))
    return _numbered(np.select([level <= column, level == column + 1], [-1.0, level]))


def _trends(levels: Levels) -> Numbers:
    steps = np.arange(float(len(levels)))
    names = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, len(levels))))
    matrix = Polynomial.over(Tally(steps), len(levels) - 1).at(steps)
    return Numbers(matrix, names[: matrix.shape[1]])


def _successive_differences(levels: Levels) -> Numbers:
    level, column = np.indices((len(levels), len(levels) - 1))
    names = tuple(f"{later}-{earlier}" for earlier, later in itertools.pairwise(levels))
    return Numbers((column + 1) / len(levels) - (level <= column), names)


# By the name that follows "contr." in R.
CONTRASTS: dict[str, Callable[[Levels], Numbers]] = {
    "treatment": lambda levels: against(levels, 0),
    "SAS": lambda levels: against(levels, len(levels) - 1),
    "sum": _sum,
    "helmert": _helmert,
    "poly": _trends,
    "sdif": _successive_differences,
}

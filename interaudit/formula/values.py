"""The two kinds of value that a part of a formula can have, and how factors become columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from interaudit.arrays import Array, renumbered
from interaudit.formula.syntax import format_number
from interaudit.model.linalg import standardize

CODINGS = ("treatment", "sum", "helmert", "poly")


@dataclass(frozen=True)
class Numbers:
    """(n, d) columns, with what R appends to the term's name for each."""

    columns: Array
    suffixes: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Factor:
    """(n,) codes into `levels`, −1 where missing.

    `coding` is one of CODINGS, or a row for each level. Labeled values keep their `numbers`.
    """

    codes: Array
    levels: tuple[str, ...]
    coding: str | Numbers | None = None
    reference: str | None = None
    numbers: Mapping[str, float] | None = None

    @classmethod
    def of_numbers(cls, values: Array) -> "Factor":
        present = ~np.isnan(values)
        codes = np.full(len(values), -1)
        distinct, codes[present] = np.unique(values[present], return_inverse=True)
        return cls(codes, tuple(map(format_number, distinct)))

    def take(self, rows: Array) -> "Factor":
        """The given rows, without the levels that they leave empty."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.levels)) > 0
        levels = tuple(level for level, kept in zip(self.levels, used, strict=True) if kept)
        return replace(self, codes=renumbered(codes), levels=levels)

    def reordered(self, levels: list[str]) -> "Factor":
        place = {level: index for index, level in enumerate(levels)}
        recode = np.array([*(place.get(level, -1) for level in self.levels), -1])
        moved = isinstance(self.coding, Numbers) and tuple(levels) != self.levels
        return replace(
            self,
            codes=recode[self.codes],
            levels=tuple(levels),
            coding=None if moved else self.coding,
        )

    @property
    def baseline(self) -> str:
        return (
            self.reference
            if self.reference in self.levels and self.reference is not None
            else self.levels[0]
        )

    def dummies(self) -> Numbers:
        return Numbers(np.eye(len(self.levels))[self.codes], self.levels)

    def contrasts(self) -> Numbers:
        count = len(self.levels)
        suffixes = tuple(str(number) for number in range(1, count))
        if (
            isinstance(self.coding, Numbers) and len(self.coding.columns) == count
        ):  # else dropped, as in R
            matrix, suffixes = self.coding.columns, self.coding.suffixes
        elif self.coding == "sum":
            matrix = np.vstack([np.eye(count - 1), -np.ones(count - 1)])
        elif self.coding == "helmert":
            matrix = np.diag(np.arange(1.0, count), -1)[:, :-1] - np.triu(
                np.ones((count, count - 1))
            )
        elif self.coding == "poly":
            matrix = orthogonal_polynomial(np.arange(float(count)), count - 1)
            suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))[
                : count - 1
            ]
        else:
            matrix = np.delete(np.eye(count), self.levels.index(self.baseline), axis=1)
            suffixes = tuple(level for level in self.levels if level != self.baseline)
        return Numbers(matrix[self.codes], suffixes)


Value = Numbers | Factor


def coded(value: Value) -> Numbers:
    return value.contrasts() if isinstance(value, Factor) else value


def orthogonal_polynomial(values: Array, degree: int) -> Array:
    """R's poly(): columns of unit length, each orthogonal to all lower powers."""
    unit = 2 * (values - values.min()) / np.ptp(values) - 1
    return np.asarray(
        standardize(np.polynomial.chebyshev.chebvander(unit, degree)[:, 1:]) / np.sqrt(len(values))
    )

"""The kinds of value that a part of a formula can have."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from interaudit.formula.collation import collated
from interaudit.formula.contrasts import CONTRASTS, Numbers
from interaudit.formula.syntax import format_number
from interaudit.support.arrays import Array, renumbered

TRUTH = {"FALSE": 0.0, "TRUE": 1.0}


class Kind(Enum):
    """What R would hold: text, logicals and labeled numbers become factors only in a model."""

    PLAIN = auto()
    FACTOR = auto()
    ORDERED = auto()


@dataclass(frozen=True)
class Factor:
    """(n,) codes into `levels`, −1 where missing. A constant has a single code, of no dimension.

    `coding` names one of CONTRASTS, or has a row for each level. Levels that stand for numbers,
    as value labels and logicals do, keep those in `numbers`.
    """

    codes: Array
    levels: tuple[str, ...]
    kind: Kind = Kind.PLAIN
    coding: str | Numbers | None = None
    numbers: Mapping[str, float] | None = None
    # Whether it keeps its coding where R would give it a dummy for every level.
    always_coded: bool = False

    @classmethod
    def of_numbers(cls, values: Array) -> "Factor":
        """As in R, numbers that print alike, such as 0.3 and 0.1 + 0.2, are one level."""
        present = ~np.isnan(values)
        codes = np.full(values.shape, -1)
        distinct, codes[present] = np.unique(values[present], return_inverse=True)
        if (np.abs(distinct) <= 2**53).all() and not (distinct % 1).any():  # the usual identifiers
            return cls(codes, tuple(map(str, distinct.astype(int).tolist())))
        return cls(codes, tuple(map(level_name, distinct.tolist()))).merged()

    @classmethod
    def of_texts(cls, codes: Array, texts: Sequence[str | None]) -> "Factor":
        """Codes into texts that may repeat, or be None for missing, with levels sorted."""
        levels = collated(text for text in texts if text is not None)
        return cls(_recoded(codes, texts, levels), tuple(levels))

    @classmethod
    def of_truth(cls, holds: Array, missing: Array | bool = False) -> "Factor":
        return cls(np.where(missing, -1, holds).astype(int), tuple(TRUTH), numbers=TRUTH)

    @property
    def counts_as_numbers(self) -> bool:
        return self.kind is Kind.PLAIN and self.numbers is not None

    def per_row(self, by_level: Sequence[float]) -> Array:
        return np.asarray(np.array([*by_level, np.nan])[self.codes])

    def merged(self) -> "Factor":
        """With levels of one name made one."""
        distinct = list(dict.fromkeys(self.levels))
        return self if len(distinct) == len(self.levels) else self.reordered(distinct)

    def take(self, rows: Array | slice) -> "Factor":
        """The given rows, without the levels that they leave empty."""
        codes = np.atleast_1d(self.codes)[rows]
        used = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if used.all():
            return replace(self, codes=codes)
        if (codes < 0).any():
            return replace(self, codes=codes).reordered(np.array(self.levels)[used].tolist())
        levels = tuple(level for level, kept in zip(self.levels, used, strict=True) if kept)
        coding = None
        if self.always_coded and isinstance(self.coding, Numbers):
            left = self.coding.columns[used].any(axis=0)
            names = tuple(np.array(self.coding.suffixes)[left].tolist())
            coding = Numbers(self.coding.columns[used][:, left], names)
        return replace(self, codes=renumbered(codes), levels=levels, coding=coding)

    def reordered(self, levels: Sequence[str]) -> "Factor":
        """With other levels. As in R, contrasts do not survive that."""
        same = tuple(levels) == self.levels and len(set(levels)) == len(levels)
        codes = self.codes if same else _recoded(self.codes, self.levels, levels)
        return replace(self, codes=codes, levels=tuple(levels), coding=None)

    @property
    def contrast_matrix(self) -> Numbers:
        if isinstance(self.coding, Numbers):
            return self.coding
        return CONTRASTS[self.coding or "treatment"](self.levels)

    @property
    def baseline(self) -> str | None:
        """The level at which all contrasts are zero, if there is one."""
        zero = np.flatnonzero(~self.contrast_matrix.columns.any(axis=1))
        return self.levels[zero[0]] if len(zero) == 1 else None

    def dummies(self) -> Numbers:
        return Numbers(np.eye(len(self.levels))[self.codes], self.levels)

    def contrasts(self) -> Numbers:
        matrix = self.contrast_matrix
        return Numbers(matrix.columns[self.codes], matrix.suffixes)


# A column of the data or of a calculation, and what an atom finally brings to the model.
Column = Array | Factor
Value = Numbers | Factor


def coded(value: Value) -> Numbers:
    return value.contrasts() if isinstance(value, Factor) else value


def is_missing(value: Column | Numbers) -> Array:
    if isinstance(value, Numbers):
        return np.asarray(np.isnan(value.columns).any(axis=1))
    return np.asarray(value.codes < 0 if isinstance(value, Factor) else np.isnan(value))


def at_rows(column: Column, rows: Array) -> Column:
    return replace(column, codes=column.codes[rows]) if isinstance(column, Factor) else column[rows]


def level_name(number: float) -> str:
    """Whole numbers keep every digit, since they may be long identifiers."""
    return f"{number + 0:.0f}" if 1e15 <= abs(number) <= 2**53 else format_number(number + 0)


def _recoded(codes: Array, texts: Sequence[str | None], levels: Sequence[str]) -> Array:
    place: dict[str | None, int] = {level: index for index, level in enumerate(levels)}
    return np.asarray(np.array([*(place.get(text, -1) for text in texts), -1])[codes])

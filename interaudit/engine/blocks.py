"""Named columns that remember how they were made, so that a fit can be evaluated at new points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from interaudit.engine.linalg import Orthonormal, orthonormalize
from interaudit.support.arrays import Array, frozen, row_products

# Takes new points, of which the engine knows only their len(), and gives their columns. Results
# are pickled, so a recipe is a module's function, a method, or a partial of one.
Recipe = Callable[[Any], Array]


@dataclass(frozen=True, eq=False)
class Layout:
    """How `width` columns come about: by a `recipe`, or as `parts` side by side, times `mixing`.

    It holds nothing as long as the data.
    """

    name: str
    width: int
    recipe: Recipe | None = None
    parts: tuple["Layout", ...] = ()
    mixing: Array | None = None

    def at(self, points: Any) -> Array:
        if self.recipe is not None:
            return self.recipe(points)
        if not self.parts:
            raise ValueError(f"The columns of {self.name} exist only at the rows of the data.")
        columns = np.hstack([part.at(points) for part in self.parts])
        return columns if self.mixing is None else columns @ self.mixing

    def holds(self, other: "Layout") -> bool:
        return self is other or any(part.holds(other) for part in self.parts)

    def loading(self, other: "Layout", coefficients: Array) -> Array:
        """Coefficients on these columns, (width,) or (width, d), as those on a part of them."""
        if self is other:
            return coefficients
        inner = coefficients if self.mixing is None else self.mixing @ coefficients
        total, start = np.zeros((other.width, *coefficients.shape[1:])), 0
        for part in self.parts:
            if part.holds(other):
                total += part.loading(other, inner[start : start + part.width])
            start += part.width
        return total


@dataclass(frozen=True, eq=False)
class Block:
    """(n, width) columns at the rows of the data, with their layout."""

    columns: Array
    layout: Layout

    def __post_init__(self) -> None:
        frozen(self.columns)

    @classmethod
    def of(cls, name: str, columns: Array, recipe: Recipe | None = None) -> "Block":
        columns = columns if columns.ndim == 2 else columns.reshape(len(columns), -1)
        return cls(columns, Layout(name, columns.shape[1], recipe))

    @classmethod
    def constant(cls, rows: int) -> "Block":
        return cls.of("the intercept", np.ones((rows, 1)), _ones)

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def width(self) -> int:
        return self.layout.width

    def mixed(self, mixing: Array, columns: Array | None = None) -> "Block":
        """The block times a matrix. `columns` spares the product where it is at hand."""
        layout = Layout(self.name, mixing.shape[1], parts=(self.layout,), mixing=mixing)
        return Block(self.columns @ mixing if columns is None else columns, layout)

    def select(self, which: slice | Array) -> "Block":
        # A view would keep the other columns alive, and be slow to multiply.
        columns = np.ascontiguousarray(self.columns[:, which])
        return self.mixed(np.eye(self.width)[:, which], columns)

    def rebased(self, basis: Orthonormal) -> "Block":
        mixing = np.zeros((self.width, len(basis.to_original)))
        mixing[basis.kept] = basis.to_original
        return self.mixed(mixing, basis.columns)

    def orthonormal(self, counts: Array | None = None) -> "Block":
        return self.rebased(orthonormalize(self.columns, counts))

    def standardized(self, counts: Array | None = None) -> "Block":
        """Centered, uncorrelated columns of unit variance: the same span whatever the coding."""
        with_mean = beside(self.name, [Block.constant(len(self.columns)), self])
        return with_mean.orthonormal(counts).select(slice(1, None))

    def times(self, other: "Block") -> "Block":
        """Every column times every column of the other, this block's varying fastest."""
        return Block.of(
            f"{self.name}:{other.name}",
            row_products(self.columns, other.columns),
            partial(_products, self.layout, other.layout),
        )


def beside(name: str, blocks: Sequence[Block]) -> Block:
    columns = blocks[0].columns if len(blocks) == 1 else np.hstack([b.columns for b in blocks])
    return Block(columns, joint_layout(name, blocks))


def joint_layout(name: str, blocks: Sequence[Block]) -> Layout:
    return Layout(name, sum(b.width for b in blocks), parts=tuple(b.layout for b in blocks))


def columns_of(blocks: Sequence[Block]) -> list[Array]:
    return [block.columns for block in blocks]


def _ones(points: Any) -> Array:
    return np.ones((len(points), 1))


def _products(left: Layout, right: Layout, points: Any) -> Array:
    return row_products(left.at(points), right.at(points))

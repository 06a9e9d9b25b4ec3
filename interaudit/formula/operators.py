"""R's operators on columns, with its rules for missing values."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from interaudit.errors import cell
from interaudit.formula.syntax import Node
from interaudit.formula.values import Column, Factor, Kind, is_missing, level_name
from interaudit.support.arrays import Array

Operator = Callable[[Any, Any], Any]
ARITHMETIC: dict[str, Operator] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "%%": operator.mod,
    "%/%": operator.floordiv,
}
RELATIONS: dict[str, Operator] = {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def as_numbers(node: Node, column: Column) -> Array:
    if not isinstance(column, Factor):
        return column
    if column.numbers is None or not column.counts_as_numbers:
        example = f" (such as {cell(repr(column.levels[0]))})" if column.levels else ""
        raise node.error(
            f"{node} holds text{example}, but numbers are needed here. If its values are "
            f"numbers, write as.numeric(as.character({node}))."
        )
    return column.per_row([column.numbers[level] for level in column.levels])


def as_factor(column: Column) -> Factor:
    return column if isinstance(column, Factor) else Factor.of_numbers(column)


def level_named(factor: Factor, item: Column) -> str | None:
    """The level that a constant stands for. A labeled value may be given by its number."""
    if is_missing(item):
        return None
    if isinstance(item, Factor) and not (item.counts_as_numbers and factor.numbers):
        return item.levels[item.codes]
    number = float(as_numbers(Node("number", "0"), item))
    labels = {value: level for level, value in (factor.numbers or {}).items()}
    return labels.get(number, level_name(number))


def position_of(node: Node, factor: Factor, item: Column) -> int:
    if (level := level_named(factor, item)) not in factor.levels:
        raise node.error(
            f"There is no level {level!r}. The levels are: {cell(', '.join(factor.levels[:12]))}."
        )
    return factor.levels.index(str(level))


def logical(symbol: str, left: Array, right: Array) -> Factor:
    """One side can settle the result though the other is missing: FALSE & NA is FALSE."""
    unknown = np.isnan(left) | np.isnan(right)
    if symbol == "&":
        false = (left == 0) | (right == 0)
        return Factor.of_truth(~false, unknown & ~false)
    true = (np.abs(left) > 0) | (np.abs(right) > 0)
    return Factor.of_truth(true, unknown & ~true)


def compare(node: Node, left: Column, right: Column, missing_compares: bool) -> Factor:
    """With `missing_compares`, a missing value is unequal to everything, as in Python."""
    first, second = _comparable(node, left, right)
    missing = False if missing_compares else np.isnan(first) | np.isnan(second)
    return Factor.of_truth(RELATIONS[node.value](first, second), missing)


def _comparable(node: Node, left: Column, right: Column) -> tuple[Array, Array]:
    """Both sides as numbers: their own, or the positions of their levels."""
    sides = list(zip(node.children, (left, right), strict=True))
    if all(not isinstance(side, Factor) or side.counts_as_numbers for _, side in sides):
        return as_numbers(*sides[0]), as_numbers(*sides[1])
    factor, other = as_factor(left), as_factor(right)
    if swapped := not factor.codes.ndim:
        factor, other = other, factor
    if node.value not in ("==", "!=") and factor.kind is not Kind.ORDERED:
        raise node.error(
            f"Text has no order, so {node.value} cannot compare it. Convert it with as.numeric() "
            "or as.Date(), or give its levels in ordered()."
        )
    places = {level: index for index, level in enumerate(factor.levels)}
    if other.codes.ndim:
        others = other.per_row([places.get(level, -1) for level in other.levels])
    else:  # a level that never occurs is more likely a typing error than meant
        others = np.array(
            float(position_of(node.children[not swapped], factor, sides[not swapped][1]))
        )
    own = factor.per_row(range(len(factor.levels)))
    return (others, own) if swapped else (own, others)


def membership(node: Node, column: Column, items: Sequence[Column], may_be_absent: bool) -> Factor:
    """%in% is never missing: a missing value is simply not among the items."""
    factor = as_factor(column)
    named = [level_named(factor, item) for item in items]
    found = [factor.levels.index(level) for level in named if level in factor.levels]
    if not (found or may_be_absent or None in named):
        position_of(node.children[1], factor, items[0])
    return Factor.of_truth(np.isin(factor.codes, [*found, -1] if None in named else found))

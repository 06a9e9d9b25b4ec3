"""The value of each part of a formula on a table.

As in R, each part is computed on whole columns, so means and cut points come from all rows, and a
row is incomplete only where the result is missing.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from interaudit.formula import operators
from interaudit.formula.calls import Call, State
from interaudit.formula.contrasts import CONTRASTS, Numbers
from interaudit.formula.functions import FUNCTIONS, arguments, column_names, function_of
from interaudit.formula.syntax import CONSTANTS, Node
from interaudit.formula.values import Column, Factor, Kind, Value
from interaudit.support import limits
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property


@dataclass(frozen=True)
class Evaluator:
    """`columns` are whole columns, `rows` the rows in use, and `place` names rows in messages.

    `coding` is for factors that have none of their own. `python` follows patsy where it differs
    from R: there a comparison with a missing value is false. `state` holds what functions learned
    from the data, and `new` says that these columns are other values, for which it is kept.
    """

    columns: Mapping[str, Column]
    rows: Array
    place: Callable[[Array], str]
    coding: str = "treatment"
    python: bool = False
    new: bool = False
    # How many observations each row of the table stands for.
    counts: Array | None = None
    # Levels and contrasts that a fitted model has settled.
    codings: Mapping[Node, Factor] = field(default_factory=dict)
    # Expressions that are set as a whole, whatever their columns hold.
    fixed: Mapping[Node, Column] = field(default_factory=dict)
    state: dict[object, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def _values(self) -> dict[Node, Value]:
        return {}

    @cached_property
    def _factors(self) -> dict[Node, Factor]:
        return {}

    def value(self, node: Node) -> Value:
        """An atom's value on the rows in use."""
        if node not in self._values:
            self._values[node] = self._value(node)
        return self._values[node]

    def numbers(self, node: Node) -> Array:
        with np.errstate(all="ignore"):
            whole = self.numeric(node)
        return self._finite(
            node, whole[self.rows] if whole.ndim else np.full(len(self.rows), whole)
        )

    def factor(self, node: Node) -> Factor:
        if isinstance(value := self.value(node), Factor):
            return value
        if node not in self._factors:
            self._factors[node] = Factor.of_numbers(self.numbers(node))
        return self._factors[node]

    def _value(self, node: Node) -> Value:
        whole = self.whole(node)
        shape = whole.codes.shape if isinstance(whole, Factor) else getattr(whole, "shape", (1,))
        if not column_names(node) or not shape:
            raise node.error(f"{node} is a constant, not a column of the data.")
        if isinstance(whole, Numbers):
            return replace(whole, columns=self._finite(node, whole.columns[self.rows]))
        if not isinstance(whole, Factor):
            return Numbers(self._finite(node, whole[self.rows])[:, None])
        if (lost := self.rows[whole.codes[self.rows] < 0]).size:
            raise node.error(
                f"{node} gives no level to {self.place(lost)}. Cover all values, or remove those "
                "rows."
            )
        factor = whole.take(self.rows)
        if (settled := self.codings.get(node)) and set(settled.levels) == set(factor.levels):
            return replace(factor.reordered(settled.levels), coding=settled.coding)
        if isinstance(factor.coding, str) and factor.coding not in CONTRASTS:
            raise node.error(
                f"{node} is stored with the contrasts {factor.coding}, which are not supported. "
                f"Store them as a matrix, as in contrasts(f) <- {factor.coding}(nlevels(f))."
            )
        usual = "poly" if factor.kind is Kind.ORDERED else self.coding
        return replace(factor, coding=factor.coding or usual)

    def _finite(self, node: Node, values: Array) -> Array:
        usable = (np.abs(values) < limits.LARGEST_VALUE).reshape(len(values), -1).all(axis=1)
        if not usable.all():
            raise node.error(
                f"{node} is infinite, undefined or too large in {self.place(self.rows[~usable])}. "
                "A logarithm needs values above 0 (log1p allows 0), and nothing divides by 0. "
                "Change the transformation or remove those rows."
            )
        return values

    @np.errstate(all="ignore")
    def whole(self, node: Node) -> Column | Numbers:
        """A part's value on all rows, missing values included."""
        if node.kind != "call" or node in self.fixed:
            return self.column(node)
        given = arguments(node)
        result = FUNCTIONS[function_of(node)].apply(Call(node, given, self))
        if function_of(node) == "quantile" and np.asarray(result).ndim:
            raise node.error("One quantile is needed here.")
        return result

    def column(self, node: Node) -> Column:
        if self.fixed and node in self.fixed:
            return self.fixed[node]
        match node.kind:
            case "name":
                if node.value not in self.columns:
                    raise node.error(f"{node} is not supported here.")
                return self.columns[node.value]
            case "number":
                return np.array(float(node.value))
            case "constant":
                value = CONSTANTS[node.value]
                return Factor.of_truth(np.array(value)) if type(value) is bool else np.array(value)
            case "text":
                return Factor(np.array(0), (node.value,))
            case "brackets":
                return self.column(node.children[0])
            case "prefix":
                inner = self.numeric(node.children[0])
                if node.value == "!":
                    return Factor.of_truth(inner == 0, np.isnan(inner))
                return np.asarray(-inner if node.value == "-" else inner)
            case "binary":
                return self._binary(node, *node.children)
        if isinstance(result := self.whole(node), Numbers):
            raise node.error(f"{node.value}() must be a term of its own, not part of another.")
        return result

    def _binary(self, node: Node, left: Node, right: Node) -> Column:
        if node.value == "%in%":
            return operators.membership(node, self.column(left), self.items(right), self.new)
        if node.value in operators.RELATIONS:
            return operators.compare(node, self.column(left), self.column(right), self.python)
        if node.value in ("&", "|"):
            return operators.logical(node.value, self.numeric(left), self.numeric(right))
        if node.value not in operators.ARITHMETIC:
            raise node.error(f"{node.value!r} is not supported inside a function.")
        return np.asarray(operators.ARITHMETIC[node.value](self.numeric(left), self.numeric(right)))

    def numeric(self, node: Node) -> Array:
        return operators.as_numbers(node, self.column(node))

    def items(self, node: Node) -> list[Column]:
        """A list of constants, such as c("a", "b"), 1:3, seq(0, 1, 0.25) or quantiles."""
        if node.is_call("c") and node.children:
            return [item for child in node.children for item in self.items(child)]
        if node.is_call("seq") or node.is_binary(":"):
            return list(map(np.array, self._sequence(node)))
        if function_of(node) == "quantile":
            found = FUNCTIONS["quantile"].apply(Call(node, arguments(node), self))
            return list(map(np.array, np.atleast_1d(np.asarray(found))))
        if node.is_call("c"):
            raise node.error("c() needs at least one value.")
        item = self.column(node)
        if (item.codes if isinstance(item, Factor) else item).ndim:
            raise node.error("Constants are needed here, not a column.")
        return [item]

    def _sequence(self, node: Node) -> Array:
        numbers = [self.numeric(child) for child in node.children]
        named_otherwise = any(
            keyword not in (None, usual)
            for keyword, usual in zip(node.keywords, ("from", "to", "by"), strict=False)
        )
        if len(numbers) in (2, 3) and not named_otherwise and not any(n.ndim for n in numbers):
            first, last, step = [*numbers, np.copysign(1, numbers[1] - numbers[0])][:3]
            if 0 <= (steps := (last - first) / step + 1e-10) <= limits.FIXED_COLUMNS:
                return np.asarray(first + step * np.arange(int(steps) + 1))
        raise node.error(
            f"A sequence is written 1:5 or seq(from, to, by), with up to {limits.FIXED_COLUMNS:,} "
            "steps."
        )

    def learned(self, key: object, compute: Callable[[], State]) -> State:
        if key not in self.state:
            self.state[key] = compute()
        return self.state[key]

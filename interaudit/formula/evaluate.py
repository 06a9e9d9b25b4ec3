"""The value of each part of a formula on a table.

As in R, means, scales and cut points come from all rows where the variable is present, and
incomplete rows are removed afterward.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from interaudit import limits
from interaudit.arrays import Array
from interaudit.formula.functions import FACTOR_MAKERS, arguments, column_names, function_of
from interaudit.formula.syntax import COMPARISONS, Node, format_number
from interaudit.formula.values import CODINGS, Factor, Numbers, Value, orthogonal_polynomial

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": np.logical_and,
    "|": np.logical_or,
}
ELEMENTWISE: dict[str, Callable[[Array], Any]] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "square": np.square,
    "as.integer": np.trunc,
    "as.numeric": np.asarray,
    "mean": np.nanmean,
    "median": np.nanmedian,
    "min": np.nanmin,
    "max": np.nanmax,
    "sd": lambda x: np.nanstd(x, ddof=1),
    "center": lambda x: x - np.nanmean(x),
    "standardize": lambda x: (x - np.nanmean(x)) / np.nanstd(x),
}
TRUTH = ("FALSE", "TRUE")


class Evaluator:
    """`columns` are whole columns, `rows` the rows in use, and `place` names rows in messages."""

    def __init__(
        self,
        columns: Mapping[str, Array | Factor],
        rows: Array,
        place: Callable[[Array], str],
        coding: str = "treatment",
    ) -> None:
        self.columns, self.rows, self.place, self.coding = columns, rows, place, coding
        self._values: dict[Node, Value] = {}

    def value(self, node: Node) -> Value:
        """An atom's value on the rows in use."""
        if node not in self._values:
            with np.errstate(all="ignore"):
                self._values[node] = self._value(node)
        return self._values[node]

    def numbers(self, node: Node) -> Array:
        with np.errstate(all="ignore"):
            return self._finite(node, self._numeric(node))

    def factor(self, node: Node) -> Factor:
        value = self.value(node)
        return value if isinstance(value, Factor) else Factor.of_numbers(self.numbers(node))

    def _value(self, node: Node) -> Value:
        if not column_names(node):
            raise node.error(f"{node} uses no column of the data.")
        if function_of(node) == "poly":
            return self._polynomial(node)
        whole = self._whole(node)
        if not isinstance(whole, Factor):
            return Numbers(self._finite(node, whole)[:, None])
        if (lost := self.rows[whole.codes[self.rows] < 0]).size:
            raise node.error(
                f"{node} gives no level to {self.place(lost)}. Cover all values, or remove those "
                "rows."
            )
        return replace(whole.take(self.rows), coding=whole.coding or self.coding)

    def _finite(self, node: Node, whole: Array) -> Array:
        values = whole[self.rows] if whole.ndim else np.full(len(self.rows), whole)
        if (bad := self.rows[~(np.abs(values) < 1e100)]).size:
            raise node.error(
                f"{node} is infinite, undefined or too large in {self.place(bad)}. A logarithm "
                "needs values "
                "above 0 (log1p allows 0), a root needs 0 or more, and nothing divides by 0. "
                "Change the "
                "transformation or remove those rows."
            )
        return values

    def _numeric(self, node: Node) -> Array:
        whole = self._whole(node)
        if not isinstance(whole, Factor):
            return whole
        numbers = whole.numbers or {"FALSE": 0.0, "TRUE": 1.0}
        if not set(whole.levels) <= set(numbers):
            raise node.error(
                f"{node} holds text (such as {whole.levels[0]!r}), but numbers are needed here."
            )
        return np.asarray(
            np.array([*(numbers[level] for level in whole.levels), np.nan])[whole.codes]
        )

    def _whole(self, node: Node) -> Array | Factor:
        if node.kind == "name":
            return np.array(np.inf) if node.value == "Inf" else self.columns[node.value]
        if node.kind in ("number", "logical"):
            return np.array(float(node.value == "TRUE" if node.kind == "logical" else node.value))
        if node.kind == "brackets":
            return self._whole(node.children[0])
        if node.kind == "prefix":
            inner = self._numeric(node.children[0])
            return (
                _truth(inner == 0, inner)
                if node.value == "!"
                else np.asarray(-inner if node.value == "-" else inner)
            )
        if node.kind == "call":
            return self._call(node)
        if node.is_binary("%in%") or (
            node.is_binary("==", "!=") and node.children[1].kind == "text"
        ):
            factor = self._as_factor(node.children[0])
            matches = np.isin(
                factor.codes, [self._level(factor, item) for item in _items(node.children[1])]
            )
            return _truth(matches == (node.value != "!="), np.where(factor.codes < 0, np.nan, 0))
        if node.kind == "text" or node.value not in OPERATORS:
            raise node.error(f"{node.value!r} is not supported inside a function.")
        left, right = (self._numeric(child) for child in node.children)
        result = np.asarray(OPERATORS[node.value](left, right))
        return (
            _truth(result, 0 * left + 0 * np.sign(right))
            if node.value in (*COMPARISONS, "&", "|")
            else result
        )

    def _call(self, node: Node) -> Array | Factor:
        function, given = function_of(node), arguments(node)
        if function == "I":
            return self._whole(given["x"])
        if function in FACTOR_MAKERS:
            return self._make_factor(function, given)
        if function == "poly":
            raise node.error("poly() must be a term of its own, not part of another function.")
        if function == "ifelse":
            return self._choose(self._numeric(given["test"]), given["yes"], given["no"])
        if function == "as.numeric" and given["x"].is_call("as.character"):
            return self._numeric(arguments(given["x"])["x"])
        if (
            function in ("as.numeric", "as.integer")
            and isinstance(whole := self._whole(given["x"]), Factor)
            and not whole.numbers
            and whole.levels != TRUTH
        ):
            return np.where(whole.codes < 0, np.nan, whole.codes + 1)
        x = self._numeric(given["x"])
        if not np.isfinite(x).any():
            return np.full_like(x, np.nan)
        if function == "log":
            return np.asarray(
                np.log(x) / (np.log(self._constant(given["base"])) if "base" in given else 1)
            )
        if function == "power":
            return np.asarray(x ** self._numeric(given["y"]))
        if function == "scale":
            return self._scale(x, given)
        if function == "median_split":
            return replace(_truth(x > np.nanmedian(x), x), levels=("low", "high"))
        if function == "cut":
            return self._cut(x, given)
        return np.asarray(ELEMENTWISE[function](x))

    def _choose(self, test: Array, yes: Node, no: Node) -> Array | Factor:
        if yes.kind == no.kind == "text" and yes != no and test.ndim:
            return replace(_truth(test != 0, test), levels=(no.value, yes.value)).reordered(
                sorted([yes.value, no.value], key=str.casefold)
            )
        return np.asarray(np.where(test != 0, self._numeric(yes), self._numeric(no)) + 0 * test)

    def _constant(self, node: Node) -> float:
        if node.kind == "name" and node.value in ("T", "F"):
            return float(node.value == "T")
        if (
            any(name not in self.columns for name in column_names(node))
            or (value := self._numeric(node)).ndim
            or np.isnan(value)
        ):
            raise node.error("A single number is needed here.")
        return float(value)

    def _flag(self, given: Mapping[str, Node], name: str, default: bool) -> bool:
        return bool(self._constant(given[name])) if name in given else default

    def _scale(self, x: Array, given: Mapping[str, Node]) -> Array:
        def amount(name: str, usual: float, neutral: float) -> float:
            if name in given and given[name].kind not in ("logical", "name"):
                return self._constant(given[name])
            return usual if self._flag(given, name, True) else neutral

        x = x - amount("center", float(np.nanmean(x)), 0)
        return np.asarray(
            x / amount("scale", np.sqrt(np.nansum(x**2) / ((~np.isnan(x)).sum() - 1)), 1)
        )

    def _polynomial(self, node: Node) -> Numbers:
        given = arguments(node)
        x, degree = (
            self.numbers(given["x"]),
            self._constant(given["degree"]) if "degree" in given else 1.0,
        )
        most = min(limits.POLYNOMIAL_DEGREE, len(np.unique(x)) - 1)
        if not (degree.is_integer() and 1 <= degree <= most):
            raise node.error(
                f"The degree must be a whole number from 1 to {limits.POLYNOMIAL_DEGREE}, and "
                f"below the number of distinct values ({len(np.unique(x))})."
            )
        powers, whole = np.arange(1, int(degree) + 1), self._numeric(given["x"])
        present = np.abs(whole) < 1e100
        columns = (
            x[:, None] ** powers
            if self._flag(given, "raw", False)
            else orthogonal_polynomial(whole[present], int(degree))[
                np.cumsum(present)[self.rows] - 1
            ]
        )
        return Numbers(
            columns, tuple(map(str, powers[: columns.shape[1]])) if degree > 1 else ("",)
        )

    def _as_factor(self, node: Node) -> Factor:
        whole = self._whole(node)
        if not isinstance(whole, Factor) and not whole.ndim:
            raise node.error("A column is needed here.")
        return whole if isinstance(whole, Factor) else Factor.of_numbers(whole)

    def _level(self, factor: Factor, node: Node) -> int:
        if (text := _level_name(factor, node)) not in factor.levels:
            raise node.error(
                f"There is no level {text!r}. The levels are: {', '.join(factor.levels[:12])}."
            )
        return factor.levels.index(text)

    def _position(self, factor: Factor, node: Node, first: int) -> int:
        """A level given by name or, as R and patsy allow, by its number."""
        if (
            node.kind == "number"
            and (first or _literal(node) not in factor.levels)
            and float(node.value) - first in range(len(factor.levels))
        ):
            return int(float(node.value)) - first
        return self._level(factor, node)

    def _make_factor(self, function: str, given: Mapping[str, Node]) -> Factor:
        factor = self._as_factor(given["x"])
        if function == "relevel":
            reference = factor.levels[self._position(factor, given["ref"], first=1)]
            return factor.reordered(
                [reference, *(level for level in factor.levels if level != reference)]
            )
        if "levels" in given:
            factor = factor.reordered(
                list(dict.fromkeys(_level_name(factor, item) for item in _items(given["levels"])))
            )
        if "contr" in given:
            contrast = given["contr"]
            coding = contrast.value.lower().removeprefix("contr.")
            if coding not in CODINGS or (contrast.children and coding != "treatment"):
                raise contrast.error(
                    "The supported contrasts are Treatment, Sum, Helmert and Poly (contr.sum and "
                    "so on)."
                )
            base = (
                factor.levels[self._position(factor, contrast.children[0], first=0)]
                if contrast.children
                else None
            )
            return replace(factor, coding=coding, reference=base)
        return _labeled(
            replace(factor, coding="poly")
            if self._flag(given, "ordered", function == "ordered")
            else factor,
            given,
        )

    def _cut(self, x: Array, given: Mapping[str, Node]) -> Array | Factor:
        breaks = np.unique([self._constant(item) for item in _items(given["breaks"])])
        if len(breaks) == 1:
            if not 2 <= breaks[0] <= limits.FIXED_COLUMNS:
                raise given["breaks"].error(
                    f"cut() needs 2 to {limits.FIXED_COLUMNS} intervals, or a list of breaks such "
                    "as c(0, 5, 10)."
                )
            low, high = np.nanmin(x), np.nanmax(x)
            breaks = np.linspace(low, high, int(breaks[0]) + 1)
            breaks[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
        right = self._flag(given, "right", True)
        codes = np.atleast_1d(np.searchsorted(breaks, x, side="left" if right else "right") - 1)
        digits = next(
            (d for d in range(3, 13) if len({f"{b:.{d}g}" for b in breaks}) == len(breaks)), 15
        )
        ends = [f"{end:.{digits}g}".replace("inf", "Inf") for end in breaks]
        levels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
        if self._flag(given, "include.lowest", False):
            edge = 0 if right else -1
            codes[x == breaks[edge]] = edge % len(levels)
            levels[edge] = f"[{levels[edge][1:-1]}]"
        factor = Factor(np.where(codes < len(levels), codes, -1), tuple(levels))
        if "labels" in given and given["labels"].kind == "logical":
            return np.where(factor.codes < 0, np.nan, factor.codes + 1)
        return _labeled(factor, given)


def _truth(result: Array, witness: Array) -> Factor:
    return Factor(np.where(np.isnan(witness), -1, result).astype(int), TRUTH)


def _items(node: Node) -> tuple[Node, ...]:
    if node.is_call("c") and not node.children:
        raise node.error("c() needs at least one value.")
    return node.children if node.is_call("c") else (node,)


def _literal(node: Node) -> str:
    return (
        format_number(float(node.value))
        if node.kind == "number"
        else node.value
        if node.kind == "text"
        else str(node)
    )


def _level_name(factor: Factor, node: Node) -> str:
    """A labeled value may be given by its number."""
    labels = {format_number(number): level for level, number in (factor.numbers or {}).items()}
    return labels.get(_literal(node), _literal(node))


def _labeled(factor: Factor, given: Mapping[str, Node]) -> Factor:
    if "labels" not in given:
        return factor
    labels = tuple(_literal(item) for item in _items(given["labels"]))
    if len(set(labels)) != len(labels) or len(labels) != len(factor.levels):
        raise given["labels"].error(f"{len(factor.levels)} different labels are needed here.")
    return replace(factor, levels=labels)

"""Functions that name single rows, or put neighbors in time, space or size into groups."""

from collections.abc import Sequence

import numpy as np

from interaudit.formula.calls import Call, Function
from interaudit.formula.syntax import Node
from interaudit.formula.values import Column, Factor, at_rows, is_missing
from interaudit.support import limits
from interaudit.support.arrays import Array, crossed, renumbered


def is_neighborhood(groups: Sequence[Node]) -> bool:
    """Whether the groups stand in for a correlation, and are no units of a study."""
    return any(atom.is_call("stretch", "tile", "ranges") for atom in groups)


def _size(call: Call, name: str, most: float) -> int:
    if not (1 <= (size := call.constant(name, 1)) <= most and size.is_integer()):
        raise call.given[name].error(f"A whole number from 1 to {most:,.0f} is needed here.")
    return int(size)


def _ranks(call: Call, name: str) -> Array:
    """Each row's place among a column's values or levels, and -1 where it is missing."""
    column = call.column(name)
    if not is_missing(column).ndim:
        raise call.given[name].error("A column is needed here.")
    return (column if isinstance(column, Factor) else Factor.of_numbers(column)).codes


def _nth(call: Call) -> Column:
    return at_rows(call.column(), np.array(_size(call, "n", len(_ranks(call, "x"))) - 1))


def with_rows_apart(codes: Array) -> Array:
    """Consecutive codes, in which a row that had none is a group of its own."""
    empty = codes < 0
    return renumbered(np.where(empty, codes.max() + np.cumsum(empty), codes))


def stretches(times: Array, length: int, series: Array) -> Array:
    """Groups of that many consecutive times within each series. All are consecutive codes."""
    moments = crossed(series, times)
    firsts = np.full(series.max() + 1, len(times))
    np.minimum.at(firsts, series, moments)
    return crossed(series, (moments - firsts[series]) // length)


def _stretch(call: Call) -> Array:
    times = with_rows_apart(_ranks(call, "x"))
    series = _ranks(call, "by") + 1 if "by" in call.given else np.zeros_like(times)
    return stretches(times, _size(call, "length", 1e9), series) + 1.0


def tiles(first: Array, second: Array, count: int) -> Array:
    """Halves at the median of each coordinate in turn, until there are that many."""
    codes = np.zeros(len(first), dtype=np.intp)
    for level in range(count.bit_length() - 1):
        values, sizes = (first, second)[level % 2], np.bincount(codes)
        medians = values[np.lexsort((values, codes))][np.cumsum(sizes) - sizes // 2 - 1]
        codes = renumbered(2 * codes + (values > medians[codes]))
    return codes


def _tile(call: Call) -> Array:
    return tiles(_ranks(call, "x"), _ranks(call, "y"), _size(call, "count", 2**20)) + 1.0


def _ranges(call: Call) -> Array:
    shares = np.linspace(0, 1, _size(call, "count", limits.CATEGORIES) + 1)[1:-1]
    ends, x = call.learn("ends", lambda: np.unique(call.present().quantile(shares))), call.numbers()
    # A pile at the top is a range of its own, as one at the bottom is.
    above = np.searchsorted(ends, x) + (x >= np.nanmax(x)) * (ends[-1:] == np.nanmax(x)).sum()
    return np.where(np.isnan(x), np.nan, above + 1.0)


ROW_FUNCTIONS = {
    "seq_along": Function(lambda call: np.arange(1.0, len(_ranks(call, "x")) + 1), labels=("x",)),
    "nth": Function(
        _nth, parameters=("x", "n"), required=2, r_source="function(x, n) x[n]", labels=("x",)
    ),
    "apart": Function(
        lambda call: with_rows_apart(_ranks(call, "x")) + 1.0,
        r_source="function(x) ifelse(is.na(x), -seq_along(x), xtfrm(factor(x)))",
        labels=("x",),
    ),
    "stretch": Function(
        _stretch,
        parameters=("x", "length", "by"),
        required=2,
        r_source="function(x, length, by = 0 * seq_along(x)) factor(paste(by, ave(xtfrm(x), by, "
        "FUN = function(own) (match(own, sort(unique(own), na.last = TRUE)) - 1) %/% length)))",
        labels=("x", "by"),
    ),
    "tile": Function(
        _tile,
        parameters=("x", "y", "count"),
        required=3,
        r_source="function(x, y, count, part = 0 * seq_along(x)) if (count < 2) factor(part) else "
        "tile(y, x, count / 2, 2 * part + ave(rank(x, FALSE, 'min'), part, "
        "FUN = function(own) own > quantile(own, 0.5, type = 1)))",
        labels=("x", "y"),
    ),
    "ranges": Function(
        _ranges,
        parameters=("x", "count"),
        required=2,
        r_source="function(x, count, ends = unique(quantile(x, 1:(count - 1) / count, TRUE))) "
        "1 + findInterval(x, ends, left.open = TRUE) + (x == max(x, na.rm = TRUE) & x %in% ends)",
    ),
}

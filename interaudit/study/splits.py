"""Factors that were cut from a numeric column."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from interaudit.arrays import Array, is_binary
from interaudit.data.columns import read_column
from interaudit.errors import InputError
from interaudit.formula.functions import (
    column_names,
)
from interaudit.formula.syntax import Node
from interaudit.formula.terms import Formula
from interaudit.formula.values import Factor, Value
from interaudit.options import Options
from interaudit.study.sample import Sample

MOST_SPLIT_LEVELS = 10
MOST_MISSING = 0.2
MOST_STEPS = (
    12  # up to this many balanced values are more likely times or doses than serial numbers
)
IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|no|nr|num|number|code|index)|(subj(ect)?|participant|person|pp|vp|case|item|row)s?[\W_]?(id|no|nr|num|names)?|.*(?-i:[a-z]I[Dd])",
    re.IGNORECASE,
)


def find_splits(
    interacting: set[Node],
    written: Mapping[Node, str],
    values: Mapping[str, Array],
    groups: set[str],
    formula: Formula,
    sample: Sample,
    options: Options,
) -> Iterator[tuple[Node, str, Array]]:
    """Each factor that was cut from a numeric column, as declared or as the data show."""
    if unknown := [name for name in options.split_from if name not in written.values()]:
        raise InputError(
            f"--split-from names {unknown[0]!r}, which is not a predictor in the formula. It "
            "takes FACTOR=COLUMN."
        )
    excluded = {*groups, *column_names(formula.response), *written.values(), options.weights or ""}
    unused: dict[str, Array] | None = None
    for atom, source in written.items():
        if source in options.split_from:
            if column := options.split_from[source]:
                yield atom, column, _declared_source(sample, atom, column)
            continue
        value = sample.evaluator.value(atom)
        if atom not in interacting or (source in values and not is_binary(values[source])):
            continue
        codes = level_codes(value)
        unused = dict(_measured_columns(sample, excluded)) if unused is None else unused
        for column, numbers in {**values, **unused}.items():
            if column != source and is_split_of(codes, numbers):
                yield atom, column, numbers
                break


def _measured_columns(sample: Sample, excluded: set[str]) -> Iterator[tuple[str, Array]]:
    for name in (name for name in sample.table.names if name not in excluded):
        try:
            column = read_column(sample.table, name, sample.reading)
        except InputError:  # a column outside the model need not be clean
            continue
        if not isinstance(column, Factor):
            numbers = column[sample.rows]
            present = numbers[np.isfinite(numbers)]
            if present.size and not looks_like_identifier(name, present):
                yield name, numbers


def level_codes(value: Value) -> Array:
    return (
        value.codes if isinstance(value, Factor) else Factor.of_numbers(value.columns[:, 0]).codes
    )


def _declared_source(sample: Sample, atom: Node, column: str) -> Array:
    source, codes = sample.columns[column], level_codes(sample.evaluator.value(atom))
    if (
        isinstance(source, Factor)
        or len(set(codes[np.isfinite(source[sample.rows])])) <= codes.max()
    ):
        raise InputError(
            f"{column} must hold numbers at every level of {atom}. Check --split-from."
        )
    numbers = source[sample.rows]
    filled = filled_in(codes, numbers)
    ranks = np.searchsorted(np.sort(filled), filled).astype(float)
    means = (np.bincount(codes, ranks) / np.bincount(codes))[codes]
    if codes.max() >= 2 * MOST_SPLIT_LEVELS or means.var() <= ranks.var() / 3:
        raise InputError(
            f"{atom} does not look like a split of {column}: its levels are not ranges of that "
            "column. Check --split-from."
        )
    return numbers


def is_split_of(codes: Array, values: Array) -> bool:
    """Whether the levels are adjoining ranges of a variable that has more values than levels."""
    levels, present = int(codes.max()) + 1, np.isfinite(values)
    if levels > MOST_SPLIT_LEVELS or len(values) < 10 * levels or present.mean() < 1 - MOST_MISSING:
        return False
    codes, values = codes[present], values[present]
    low, high = np.full(levels, np.inf), np.full(levels, -np.inf)
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    order = np.argsort(low)
    gaps = low[order][1:] - high[order][:-1]
    if not ((gaps >= 0).all() and (high > low).any() and gaps.max() <= np.ptp(values) / 3):
        return False
    # Rounding after the split, or ties at a median, put the cut's own value on both sides.
    return bool((gaps > 0).all() or len(np.unique(values)) >= 5 * levels)


def filled_in(codes: Array, values: Array) -> Array:
    """A split's source, with the level's median where it is missing."""
    present = np.isfinite(values)
    medians = np.array(
        [np.median(values[present & (codes == level)]) for level in range(codes.max() + 1)]
    )
    return np.where(present, values, medians[codes])


def looks_like_identifier(name: str, values: Array) -> bool:
    """Serial numbers split any design that was entered group by group, and measure nothing."""
    if (values != values.round()).any():
        return False
    counts = np.unique(values, return_counts=True)[1]
    serial = (counts == counts[0]).all() and len(counts) > max(0.8 * np.ptp(values), MOST_STEPS)
    return bool(serial or IDENTIFIER.fullmatch(name))

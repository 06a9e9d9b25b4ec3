"""Factors that were cut from a numeric column.

A term is audited without a column that nothing names, and if it stands, again as a split of it. No
split is sought in a column that is constant in one level, a date, a serial number, a code for the
cells of the design, or a function of the model's columns.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.linalg import orthonormalize
from interaudit.errors import InputError
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node
from interaudit.formula.terms import Formula
from interaudit.formula.values import Factor, Value
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.dates import as_times
from interaudit.inputs.files.table import Reading, Table
from interaudit.inputs.spec import ModelSpec
from interaudit.model.sample import Sample
from interaudit.support.arrays import QUICK_LOOK, Array, is_binary, is_monotone_in
from interaudit.support.caching import while_alive

MOST_SPLIT_LEVELS = 10
MOST_MISSING = 0.2
# Up to this many whole values in about equal shares are the cells of a design; beyond it, values
# in exactly equal shares are serial numbers.
MOST_CELLS = 12
UNEVEN_CELLS = 3
IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|no|nr|num|number|code|index|cond(ition)?|cell|arm)|(subj(ect)?|participant|person|pp|vp|case|item|row)s?[\W_]?(id|no|nr|num|names)?|.*(?-i:[a-z]I[Dd])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Split:
    """`named` says that the user's formula or options name the source `column`."""

    atom: Node
    column: str
    values: Array
    named: bool


def find_splits(
    interacting: set[Node],
    written: Mapping[Node, str],
    values: Mapping[str, Array],
    groups: set[str],
    spec: ModelSpec,
    sample: Sample,
) -> Iterator[Split]:
    """Each factor that was cut from a numeric column, as declared or as the data show."""
    formula, options = spec.formula, spec.options
    if unknown := [name for name in options.split_from if name not in written.values()]:
        raise InputError(
            f"--split-from names {unknown[0]!r}, which is not a predictor in the formula. It "
            "takes FACTOR=COLUMN."
        )
    excluded = {*groups, *column_names(formula.response), *written.values(), options.weights or ""}
    found, unexplained = dict[Node, Split](), dict[Node, Array]()
    for atom, source in written.items():
        if source in options.split_from:
            if column := options.split_from[source]:
                found[atom] = Split(atom, column, _declared_source(sample, atom, column), True)
            continue
        if atom not in interacting or (source in values and not is_binary(values[source])):
            continue
        codes = level_codes(sample.evaluator.value(atom))
        if inside := [n for n in values if n != source and is_split_of(codes, values[n])]:
            found[atom] = Split(atom, inside[0], values[inside[0]], named=True)
        elif codes.max() < MOST_SPLIT_LEVELS:
            unexplained[atom] = codes
    for column, numbers in _numeric_columns(spec, sample, excluded) if unexplained else ():
        for atom, codes in unexplained.items():
            if (
                atom not in found
                and is_split_of(codes, numbers)
                and _is_a_measure(column, numbers, codes, sample, formula)
            ):
                found[atom] = Split(atom, column, numbers, named=False)
    return (found[atom] for atom in written if atom in found)


def _numeric_columns(
    spec: ModelSpec, sample: Sample, excluded: set[str]
) -> Iterator[tuple[str, Array]]:
    table, reading = sample.table, replace(spec.reading, wanted=(), labels=frozenset())
    # Each edit of the model asks again, and text is slow to read.
    known: dict[str, Array | None] = while_alive([table], dict, ("numbers", repr(reading)))
    for name in (name for name in table.names if name not in excluded):
        if name not in known:
            known[name] = _numbers(table, name, reading)
        if (column := known[name]) is not None:
            yield name, column[sample.rows]


def _numbers(table: Table, name: str, reading: Reading) -> Array | None:
    try:
        column = read_column(table, name, reading)
    except InputError:  # a column outside the model need not be clean
        return None
    return None if isinstance(column, Factor) else column


def _is_a_measure(name: str, values: Array, codes: Array, sample: Sample, formula: Formula) -> bool:
    """Whether a column that sorts the levels could have been cut to make them.

    A dose that is zero among controls, a code, a date or a leftover product sorts them too, but
    follows from the factor and not the other way round.
    """
    present = np.isfinite(values)
    values, codes = values[present], codes[present]
    levels = [codes == level for level in range(codes.max() + 1)]
    if any(np.ptp(values[rows]) == 0 for rows in levels) or _is_a_code(name, values, len(levels)):
        return False
    if as_times(sample.table.series(name)):
        return False
    model = [
        level_codes(value) if isinstance(value, Factor) else value.columns[:, 0]
        for node in (*formula.atoms, formula.response)
        if not node.is_call("cbind") and (value := sample.evaluator.value(node))
    ]
    return not _follows_from([column[present] for column in model], values, levels)


def _is_a_code(name: str, values: Array, levels: int) -> bool:
    if (values != values.round()).any():
        return False
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) <= MOST_CELLS:
        coded = len(counts) <= 2 * levels or counts.max() <= UNEVEN_CELLS * counts.min()
    else:
        coded = (counts == counts[0]).all() and len(counts) > 0.8 * np.ptp(values)
    return bool(coded or IDENTIFIER.fullmatch(name))


def _follows_from(columns: Sequence[Array], values: Array, levels: Sequence[Array]) -> bool:
    """Whether, in every level, values are a function of one of the columns or a sum of several."""

    def follows(rows: Array) -> bool:
        own, others = values[rows], np.column_stack([column[rows] for column in columns])
        if any(is_monotone_in(own, other) for other in others.T):
            return True
        _, first, cell = np.unique(others, axis=0, return_index=True, return_inverse=True)
        if 2 * len(first) < len(own) and (own == own[first][cell.ravel()]).all():
            return True
        basis = orthonormalize(np.column_stack([np.ones(len(own)), others])).columns
        return bool((own - basis @ (basis.T @ own) / len(own)).var() < 1e-3 * own.var())

    return all(map(follows, levels))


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
    if _interleaved(codes[:QUICK_LOOK], values[:QUICK_LOOK]):
        return False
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


def _interleaved(codes: Array, values: Array) -> bool:
    """Whether some level's values lie on both sides of another's, as ranges never do."""
    own, others = values[codes == codes[0]], values[codes != codes[0]]
    return bool(((others > np.fmin.reduce(own)) & (others < np.fmax.reduce(own))).any())


def filled_in(codes: Array, values: Array) -> Array:
    """A split's source, with the level's median where it is missing."""
    present = np.isfinite(values)
    medians = np.array(
        [np.median(values[present & (codes == level)]) for level in range(codes.max() + 1)]
    )
    return np.where(present, values, medians[codes])

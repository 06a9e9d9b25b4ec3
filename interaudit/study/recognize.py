"""Find in the data what the formula does not say: typed-in products and powers, and splits."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from interaudit.arrays import Array

PROBE_ROWS = 400
# The share of a typed product that may be left unexplained: more where files round it.
EXACT, ROUNDED = 1e-4, 0.02
MOST_SPLIT_LEVELS = 10
MOST_MISSING = 0.2
IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|no|nr|num|number|code|index)|(subj(ect)?|participant|person|pp|vp|case|item|row)s?[\W_]?(id|no|nr|num|names)?|.*(?-i:[a-z]I[Dd])",
    re.IGNORECASE,
)


def typed_products(
    columns: Sequence[Array], tolerances: Sequence[float]
) -> Iterator[tuple[int, int, int]]:
    """Each column that is the product of two others, whatever their centering, with those two.

    A column's tolerance is the share of it that may be left unexplained; 0 rules it out.
    """
    if not any(tolerances) or (rows := len(columns[0])) < 12:
        return
    # Extreme rows go in, so that a rare dummy is not constant in the probe.
    extremes = [row for column in columns for row in (column.argmin(), column.argmax())]
    probe = np.append(np.arange(0, rows, -(-rows // PROBE_ROWS)), extremes)
    small, allowed = _standardized([column[probe] for column in columns]), np.array(tolerances)
    for a, b in combinations_with_replacement(range(len(columns)), 2):
        for target in np.flatnonzero(_unexplained(small[:, a], small[:, b], small) < 5 * allowed):
            whole = _standardized([columns[a], columns[b], columns[target]])
            if _unexplained(whole[:, 0], whole[:, 1], whole[:, 2:])[0] < allowed[target]:
                yield int(target), a, b


def _standardized(columns: Sequence[Array]) -> Array:
    table = np.array(columns)
    return np.asarray((table.T - table.mean(axis=1)) / table.std(axis=1))


def _unexplained(a: Array, b: Array, targets: Array) -> Array:
    """Of what a and b leave of each target, the share that their product leaves too."""
    margins, both = np.column_stack([np.ones_like(a), a, b]), np.column_stack([a * b, targets])
    left = both - margins @ np.linalg.solve(
        margins.T @ margins + 1e-10 * np.eye(3), margins.T @ both
    )
    squares = np.einsum("ij,ij->j", left, left)
    squares[squares < 1e-9 * len(a)] = np.inf
    return np.asarray(1 - (left[:, 0] @ left[:, 1:]) ** 2 / (squares[0] * squares[1:]))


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
    serial = (counts == counts[0]).all() and len(counts) > 0.8 * np.ptp(values)
    return bool(serial or IDENTIFIER.fullmatch(name))


def is_monotone_in(values: Array, other: Array) -> bool:
    """Whether values are a rising or falling function of the other variable."""
    if len(values) > PROBE_ROWS and not is_monotone_in(values[:PROBE_ROWS], other[:PROBE_ROWS]):
        return False
    order = np.argsort(other, kind="stable")
    steps = np.diff(values[order])
    return bool(
        ((steps >= 0).all() or (steps <= 0).all())
        and (steps[np.diff(other[order]) == 0] == 0).all()
    )

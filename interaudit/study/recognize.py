"""Find in the data what the formula does not say: typed-in products and powers, and splits."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np

from interaudit.arrays import Array

PROBE_ROWS = 400
# What rounding to two decimals leaves unexplained in a product of unit size.
ROUNDING = 1e-4
MOST_SPLIT_LEVELS = 10
IDENTIFIER = re.compile(
    r"(^|[^a-z])(id|no|nr|row\w*|index|code|subj\w*|participant|pp|vp|case|item|unnamed)($|[^a-z])|(?-i:[a-z]I[Dd]$)",
    re.IGNORECASE,
)


def typed_products(
    columns: Mapping[str, Array], targets: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """The targets that are products of two or three other columns, whatever their centering."""
    if len(columns) < 2:
        return {}
    names, rows = list(columns), len(next(iter(columns.values())))
    if rows < 12:
        return {}
    whole = np.column_stack(list(columns.values()))
    # Extreme rows go in, so that a rare dummy is not constant in the probe.
    probe = np.unique(
        [
            *np.linspace(0, rows - 1, PROBE_ROWS).astype(int),
            *whole.argmax(axis=0),
            *whole.argmin(axis=0),
        ]
    )
    whole = (whole - whole.mean(axis=0)) / whole.std(axis=0)
    small, found = whole[probe], dict[int, tuple[int, ...]]()
    for size in (2, 3):
        for parts in _candidates(len(names), size, found):
            if any(part in found for part in parts):
                continue
            open_targets = [
                i
                for i, name in enumerate(names)
                if name in targets and i not in parts and i not in found
            ]
            used = {part for others in found.values() for part in others}
            for index in np.array(open_targets, dtype=int)[
                _is_product(small, parts, open_targets, 10 * ROUNDING)
            ]:
                if index not in used and _is_product(whole, parts, [index], ROUNDING)[0]:
                    found[int(index)] = parts
    return {names[index]: tuple(names[part] for part in parts) for index, parts in found.items()}


def _candidates(
    count: int, size: int, found: Mapping[int, tuple[int, ...]]
) -> Iterator[tuple[int, ...]]:
    if size == 2:
        yield from combinations_with_replacement(range(count), 2)
    else:  # a typed three-way product comes with at least one of its two-way products
        yield from sorted(
            {
                tuple(sorted((*pair, third)))
                for pair in list(found.values())
                for third in range(count)
            }
        )


def _is_product(
    table: Array, parts: tuple[int, ...], targets: list[int], tolerance: float
) -> Array:
    lower = dict.fromkeys(
        subset for size in range(len(parts)) for subset in combinations(parts, size)
    )
    margins = np.column_stack([table[:, list(subset)].prod(axis=1) for subset in lower])
    both = np.column_stack([table[:, list(parts)].prod(axis=1), table[:, targets]])
    left = both - margins @ np.linalg.solve(
        margins.T @ margins + 1e-10 * np.eye(len(lower)), margins.T @ both
    )
    squares = np.einsum("ij,ij->j", left, left)
    explained = (left[:, 0] @ left[:, 1:]) ** 2
    return np.asarray(
        (squares[1:] > 1e-9 * len(table))
        & (squares[0] > 1e-9 * len(table))
        & (explained > (1 - tolerance) * squares[0] * squares[1:])
    )


def is_split_of(codes: Array, values: Array) -> bool:
    """Whether the levels are adjoining ranges of a variable that has more values than levels."""
    levels = int(codes.max()) + 1
    if levels > MOST_SPLIT_LEVELS or len(values) < 10 * levels or np.isnan(values).any():
        return False
    low, high = np.full(levels, np.inf), np.full(levels, -np.inf)
    np.minimum.at(low, codes, values)
    np.maximum.at(high, codes, values)
    order = np.argsort(low)
    gaps = low[order][1:] - high[order][:-1]
    return bool((gaps > 0).all() and (high > low).any() and gaps.max() <= np.ptp(values) / 3)


def looks_like_identifier(name: str, values: Array) -> bool:
    """Serial numbers split any design that was entered group by group, and measure nothing."""
    if (values != values.round()).any():
        return False
    counts = np.unique(values, return_counts=True)[1]
    serial = (counts == counts[0]).all() and len(counts) > 0.8 * np.ptp(values)
    return bool(serial or IDENTIFIER.search(name))


def is_monotone_in(values: Array, other: Array) -> bool:
    """Whether values are a rising or falling function of the other variable."""
    order = np.argsort(other, kind="stable")
    steps = np.diff(values[order])
    return bool(
        ((steps >= 0).all() or (steps <= 0).all())
        and (steps[np.diff(other[order]) == 0] == 0).all()
    )

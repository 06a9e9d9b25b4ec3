"""Which cells are missing: the usual spellings, the user's codes, and likely codes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.errors import InputError, cell
from interaudit.inputs.files.table import Reading, Table, tidy
from interaudit.support.arrays import Array
from interaudit.text.phrases import shell_word

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", ".", "#NULL!", "\\N"}
# Among numbers these cannot be words.
MISSING_AMONG_NUMBERS = {"na", "n/a", "n.a.", "nan", "null", "none", "missing", "?"} | {
    "-",
    "--",
    "–",
    "—",
}
# What codebooks use: runs of 9 and the values just below them, repeated digits, and −1 to −9.
LONG_CODES = [
    code
    for digits in range(2, 9)
    for code in (*range(10**digits - 4, 10**digits), *(int(d * digits) for d in "678"))
] + [99.9, 99.99, 999.9, 999.99]
CODES = np.array([*LONG_CODES, *(-code for code in LONG_CODES), *range(-9, 0), 8, 9])
LEAST_SCALE_POINTS = 4
LEAST_HEAP = 3
MANY_VALUES = 20


def codes_for(name: str, codes: Sequence[str], table: Table) -> list[str]:
    """The codes that apply to a column: those given as CODE, and as COLUMN=CODE for it."""
    scoped = [_scoped(code, table) for code in codes]
    return [code for column, code in scoped if column in (None, name)]


def _scoped(code: str, table: Table) -> tuple[str | None, str]:
    for sign in re.finditer("=", code):
        if (column := tidy(code[: sign.start()]).strip("`")) in table.frame.columns:
            return column, tidy(code[sign.end() :])
    return None, tidy(code)


def refuse_unknown_columns(table: Table, reading: Reading) -> None:
    for code in (*reading.na, *reading.not_na):
        unscoped = "=" in code and _scoped(code, table)[0] is None
        if unscoped and not table.frame.isin([code]).to_numpy().any():
            raise InputError(
                f"{code!r} names a column for a missing code. "
                f"{table.unknown(code.partition('=')[0].strip())}"
            )


def declared_missing(table: Table, name: str, reading: Reading) -> set[str]:
    """--not-na COLUMN=CODE spares one column a code that --na gives to all."""
    spared = {
        code for column, code in (_scoped(c, table) for c in reading.not_na) if column == name
    }
    return set(codes_for(name, reading.na, table)) - spared


def as_numbers(codes: Sequence[str] | set[str]) -> list[float]:
    pattern = re.compile(r"[-+]?\d+(?:[.,]\d+)?", re.ASCII)
    return [float(code.replace(",", ".")) for code in codes if pattern.fullmatch(code)]


def query_codes_among_identifiers(table: Table, name: str, reading: Reading, values: Array) -> None:
    """A code that was meant for other columns must not remove subject 99."""
    general = {code for column, code in (_scoped(c, table) for c in reading.na) if column is None}
    for code in as_numbers(general & declared_missing(table, name, reading)):
        if (values == code).any() and np.isin([code - 1, code + 1], values).any():
            raise InputError(
                f"--na {code:g} would also remove {name} {code:g}, which is one of a run of "
                f"numbers in that column. Name each column in which it marks missing values, as "
                f"in --na COLUMN={code:g}, or add --not-na {name}={code:g}."
            )


@dataclass(frozen=True)
class Suspects:
    """Values that look like codes and lie outside the others, which run from `low` to `high`.

    The `far` ones cannot be taken as measurements unasked.
    """

    codes: list[float]
    far: list[float]
    low: float = np.nan
    high: float = np.nan


def suspects(values: Array, real: Sequence[float]) -> Suspects:
    values = values[np.isfinite(values)]
    # Codes are whole numbers or nines, and stand at an end.
    if not values.size or not any(
        (e % 1 == 0 and e != 0) or e in CODES for e in (values.min(), values.max())
    ):
        return Suspects([], [])
    distinct, counts = np.unique(values, return_counts=True)
    is_code = np.isin(distinct, CODES)
    if len(distinct) > MANY_VALUES:  # among measurements, so is any whole number heaped at an end
        ends = distinct[[0, -1]]
        is_code[[0, -1]] |= (counts[[0, -1]] >= LEAST_HEAP) & (ends == ends.round()) & (ends != 0)
    is_code &= ~np.isin(distinct, real)
    if (~is_code).sum() < 2:  # −1 beside 1 is a contrast
        is_code &= np.abs(distinct) >= 9
    # Codes are peeled off both ends, as long as each stands apart from the values within.
    plain = np.flatnonzero(~is_code)
    if len(plain) < 2 or not is_code[[0, -1]].any():
        return Suspects([], [])
    first, last = int(plain[0]), int(plain[-1])
    step = float(np.median(np.diff(distinct[first : last + 1])))
    while first > 0 and distinct[first] - distinct[first - 1] <= step:
        first -= 1
    while last + 1 < len(distinct) and distinct[last + 1] - distinct[last] <= step:
        last += 1
    low, high, is_scale = distinct[first], distinct[last], last - first + 1 >= LEAST_SCALE_POINTS
    codes, far = [], []
    for index in (*range(first), *range(last + 1, len(distinct))):
        code = float(distinct[index])
        gap = max(low - code, code - high)
        is_usual = code in CODES
        if is_usual and code <= -9 and low >= 0:
            is_far = code < -9 or is_scale or gap > 2 * (high - low)
        else:
            is_far = (code <= -9 or code > 9) and gap > max(high - low, abs(code) / 3)
        if is_far:
            far.append(code)
        is_item = is_scale or step == 1
        if is_far or (is_usual and is_item and counts[index] >= LEAST_HEAP and gap >= 2 * step):
            codes.append(code)
    return Suspects(codes, far, float(low), float(high))


def refuse_undeclared_codes(table: Table, name: str, values: Array, codes: Sequence[float]) -> None:
    if not codes:
        return
    texts = [f"{code:.10g}" for code in codes]
    declared = " ".join(f"--na {column_option(name, text)}" for text in texts)
    raise InputError(
        f"Column {name!r} has {cell(', '.join(texts))} in "
        f"{table.place(np.flatnonzero(np.isin(values, codes)))}, far from all its other values. "
        f"For codes that mark missing values, add {cell(declared)}. For real values, use "
        "--not-na in the same way."
    )


def column_option(name: str, code: str) -> str:
    """COLUMN=CODE as one word of a command."""
    return shell_word(f"{name}={code}")

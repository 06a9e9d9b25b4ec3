"""One column's cells to numbers or to a factor, refusing whatever could be misread."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interaudit.arrays import Array
from interaudit.data.table import Reading, Table, tidy
from interaudit.errors import InputError
from interaudit.formula.syntax import quote_name
from interaudit.formula.values import Factor, Numbers

MISSING = {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", ".", "#NULL!", "\\N"}
# Among numbers these cannot be words.
MISSING_AMONG_NUMBERS = {
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "none",
    "missing",
    "-",
    "--",
    "–",
    "—",
    "?",
}
SUSPECT_CODES = (-9999, -999, -998, -99, -98, -9, 98, 99, 997, 998, 999, 9998, 9999)
NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '’\u202f]\d{{3}})+|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|[-+]?[iI]nf",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}
DECORATED_NUMBER = re.compile(
    r"(?:[^\w\s]{1,2}|[A-Z]{3} )?\s*[-+]?\d[\d\s.,:/T+-]*(?:[^\d\s]{1,4})?"
)
FEW_LEVELS = 12


def read_column(
    table: Table, name: str, reading: Reading, as_labels: bool = False
) -> Array | Factor:
    """Numbers with NaN where missing, or a factor.

    `as_labels` marks groups and declared factors.
    """
    series = table.series(name)
    if series.dtype.kind in "mMc":
        if not as_labels:
            raise InputError(
                f"Column {name!r} holds dates or times. Convert them to numbers, or write "
                f"factor({quote_name(name)})."
            )
        series = series.astype(str).mask(series.isna())
    if series.dtype.kind in "iuf":
        return _numeric(
            table, name, series.to_numpy(dtype=float, na_value=np.nan), reading, as_labels
        )
    declared = isinstance(series.dtype, pd.CategoricalDtype)
    try:
        codes, cells = (
            (series.cat.codes.to_numpy(), series.cat.categories)
            if declared
            else pd.factorize(series)
        )
    except TypeError as error:
        raise InputError(
            f"Column {name!r} holds lists or other objects. Give one number or word per cell."
        ) from error
    absent = ({""} if declared else MISSING - set(reading.not_na)) | {
        tidy(code) for code in reading.na
    }
    texts = [None if (text := tidy(cell)) in absent else text for cell in cells.tolist()]
    if declared:
        levels = list(dict.fromkeys(filter(None, texts)))
        return _factor(codes, texts, levels, table.codings.get(name))

    # Beside a few numbers, as in doses of none, 10 and 20, such a word may well be a level.
    words = (
        set()
        if as_labels
        else MISSING_AMONG_NUMBERS - ({"none"} if len(texts) <= FEW_LEVELS else set())
    )
    blank = [
        text is None or (text.lower() in words and text not in reading.not_na) for text in texts
    ]
    numbers = _parse_numbers(
        table,
        name,
        [None if gap else text for text, gap in zip(texts, blank, strict=True)],
        reading,
        as_labels,
    )
    counts = np.bincount(codes[codes >= 0], minlength=len(texts))
    stray = np.isnan(numbers) & ~np.array(blank, dtype=bool)
    parsed = ~np.isnan(numbers)
    # Labels such as 1.1 and 1.10, or very long codes, would merge as numbers.
    spellings = (
        {
            re.sub(r"^0+(?=\d)|\.0$", "", text or "")
            for text in np.array(texts, dtype=object)[parsed]
        }
        if as_labels
        else set()
    )
    merges = len(set(numbers[parsed])) < len(spellings)
    if not stray.any() and parsed.any() and not merges:
        return _numeric(table, name, np.append(numbers, np.nan)[codes], reading, as_labels)
    if not as_labels and (
        counts[parsed].sum() >= counts[stray].sum() > 0
        or parsed.sum() > min(FEW_LEVELS, max(2, stray.sum()))
    ):
        example = texts[int(np.flatnonzero(stray)[0])]
        raise InputError(
            f"Column {name!r} holds numbers, but also text such as {example!r} in "
            f"{table.place(np.flatnonzero(np.append(stray, False)[codes]))}. "
            "Correct those cells, declare a missing code with --na, or write "
            f"factor({quote_name(name)}) if the values are categories."
        )
    return _words(name, codes, texts, as_labels)


def _parse_numbers(
    table: Table, name: str, texts: Sequence[str | None], reading: Reading, as_labels: bool
) -> Array:
    """Each distinct cell as a number, under the decimal mark that the column or the file shows."""
    plain = [text and text.replace("\u2212", "-") for text in texts]

    def under(mark: str) -> Array:
        table = str.maketrans({**dict.fromkeys(",. '’\u202f"), mark: "."})
        return np.array(
            [
                float(t.translate(table)) if t and NUMBER[mark].fullmatch(t) else np.nan
                for t in plain
            ]
        )

    if reading.decimal:
        return under(reading.decimal)
    point = under(".")
    if not any(text and ("," in text or "." in text) for text in plain):
        return point
    comma = under(",")
    if (lead := np.isnan(comma).sum() - np.isnan(point).sum()) != 0:
        return point if lead > 0 else comma
    differing = np.flatnonzero(np.abs(point - comma) > 0)
    if not differing.size or as_labels:
        return point
    example = str(plain[differing[0]])
    usual = "," if table.source.delimiter == ";" else "."
    # Points in every value of a semicolon file give the same tests however they are meant.
    uniform = (
        "." in example and len(differing) == (~np.isnan(point)).sum() and not table.source.decimal
    )
    shown = table.source.decimal or ("." if uniform else usual)
    if shown in example:
        return comma if shown == "," else point
    raise InputError(
        f"Column {name!r} has values such as {example}, where the mark could be decimal or group "
        "thousands. Say which mark is decimal with --decimal."
    )


def _declared_numbers(codes: Sequence[str]) -> list[float]:
    return [
        float(code.replace(",", "."))
        for code in codes
        if re.fullmatch(r"[-+]?\d+(?:[.,]\d+)?", code, re.ASCII)
    ]


def _numeric(
    table: Table, name: str, values: Array, reading: Reading, as_labels: bool
) -> Array | Factor:
    if reading.na:
        values = np.where(np.isin(values, _declared_numbers(reading.na)), np.nan, values)
    labels = table.value_labels.get(name, {})
    if name in table.nominal or (as_labels and labels):
        factor = Factor.of_numbers(values)
        texts = [labels.get(float(level), level) for level in factor.levels]
        named = tuple(texts) if len(set(texts)) == len(texts) else factor.levels
        return Factor(
            factor.codes, named, numbers=dict(zip(named, map(float, factor.levels), strict=True))
        )
    present = values[~np.isnan(values)]
    if as_labels and np.abs(present).max(initial=0) > 2**53:
        raise InputError(
            f"The codes in column {name!r} are too long to tell apart as numbers. Put a letter "
            "before each."
        )
    if present.size and (not as_labels or len(np.unique(present)) <= FEW_LEVELS):
        real = _declared_numbers(reading.not_na)
        suspect = [c for c in SUSPECT_CODES if c not in real and (c < -9 or not as_labels)]
        _refuse_undeclared_codes(table, name, values, suspect)
    return values


def _refuse_undeclared_codes(
    table: Table, name: str, values: Array, codes: Sequence[float]
) -> None:
    if not (ends := {np.nanmin(values), np.nanmax(values)}.intersection(codes)):
        return
    rest = values[~np.isin(values, codes) & ~np.isnan(values)]
    for code in sorted(ends):
        if rest.size > len(values) / 3 and np.abs(rest - code).min() > 2 * np.ptp(rest):
            raise InputError(
                f"Column {name!r} has {code:g} in {table.place(np.flatnonzero(values == code))}, "
                "far from all its other values. "
                f"Add --na {code:g} if it marks missing values, or --not-na {code:g} if it is real."
            )


def _words(name: str, codes: Array, texts: list[str | None], as_labels: bool) -> Factor:
    levels = sorted(set(filter(None, texts)), key=_collation)
    if {level.upper() for level in levels} <= {"TRUE", "FALSE"} or levels == ["F", "T"]:
        return _factor(
            codes,
            [text and ("TRUE" if text[0] in "Tt" else "FALSE") for text in texts],
            ["FALSE", "TRUE"],
        )
    if not as_labels:
        explicit = f"factor({quote_name(name)})"
        if twins := case_twins(levels):
            raise InputError(
                f"Column {name!r} has levels that differ only in case: {twins}. Make the spelling "
                f"agree, or write {explicit} if they are different."
            )
        decorated = [level for level in levels if DECORATED_NUMBER.fullmatch(level)]
        if len(decorated) > max(FEW_LEVELS, len(levels) / 2) or (
            decorated == levels
            and all(re.search(r"[%$€£]", level) for level in levels)
            and len(levels) > 2
        ):
            raise InputError(
                f"Column {name!r} holds dates, or numbers with units, such as {decorated[0]!r}. "
                f"Save them as plain numbers, or write {explicit} if they are categories."
            )
    return _factor(codes, texts, levels)


def case_twins(levels: Sequence[str]) -> str:
    """The first few pairs of levels that differ only in case, as text."""
    seen: dict[str, str] = {}
    pairs = [
        (seen[level.casefold()], level)
        for level in levels
        if seen.setdefault(level.casefold(), level) != level
    ]
    return "; ".join(f"{a!r} and {b!r}" for a, b in pairs[:3])


def _collation(level: str) -> tuple[str, str]:
    """R's usual order of levels: by letter first, with accents and then case breaking ties."""
    letters = unicodedata.normalize("NFD", level.casefold())
    return letters if letters.isascii() else "".join(
        c for c in letters if not unicodedata.combining(c)
    ), level.swapcase()


def _factor(
    codes: Array,
    texts: Sequence[str | None],
    levels: list[str],
    coding: str | Numbers | None = None,
) -> Factor:
    return Factor(codes, tuple(text or "" for text in texts), coding).reordered(levels)

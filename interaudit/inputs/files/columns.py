"""One column's cells to numbers or to a factor, refusing whatever could be misread."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from interaudit.errors import InputError, cell
from interaudit.formula.functions import Use
from interaudit.formula.syntax import quote_name
from interaudit.formula.values import Column, Factor, Kind
from interaudit.inputs.files import missing
from interaudit.inputs.files.dates import as_times, date_formats, is_date
from interaudit.inputs.files.numerals import NUMBER, parse_numerals
from interaudit.inputs.files.table import Reading, Table, tidy
from interaudit.support.arrays import Array

DECORATED_NUMBER = re.compile(
    r"(?:[^\w\s]{1,2}|[A-Z]{3} )?\s*[-+]?\d[\d\s.,:/T+-]*(?:[^\d\s]{1,4})?"
)
NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
FEW_LEVELS = 12
ALL = slice(None)


def read_column(
    table: Table, name: str, reading: Reading, use: Use = Use.AS_IT_IS, among: Array | slice = ALL
) -> Column:
    """Numbers with NaN where missing, or a factor. Missing codes are sought `among` some rows."""
    return _Reader(table, name, reading, use, among).read()


@dataclass(frozen=True)
class _Reader:
    table: Table
    name: str
    reading: Reading
    use: Use
    among: Array | slice

    @property
    def as_labels(self) -> bool:
        return self.use is Use.AS_LABELS

    @property
    def codes(self) -> set[str]:
        return missing.declared_missing(self.table, self.name, self.reading)

    @property
    def real(self) -> list[str]:
        return missing.codes_for(self.name, self.reading.not_na, self.table)

    def read(self) -> Column:
        series = self.table.series(self.name)
        if isinstance(series.dtype, pd.CategoricalDtype):
            return self._categories(series)
        if times := as_times(series):
            return self._dated(series, times.values) if self.as_labels else times.values
        kind = pd.api.types.infer_dtype(series)
        if kind in NUMERIC_TYPES:
            return self._numbers(series.to_numpy(dtype=float, na_value=np.nan))
        if kind == "boolean":
            return Factor.of_truth(series.to_numpy(bool, na_value=False), series.isna().to_numpy())
        try:
            codes, cells = pd.factorize(series)
        except TypeError as error:
            raise InputError(
                f"Column {self.name!r} holds lists, a matrix or other objects. Give one number "
                "or word per cell."
            ) from error
        if self.table.source.typed and kind == "string":
            return self._typed_text(codes, cells.tolist())
        return self._untyped(codes, list(map(tidy, cells.tolist())))

    def _categories(self, series: "pd.Series") -> Factor:
        declared, absent = self.table.declared(self.name), self.codes
        levels = [c if isinstance(c, str) else tidy(c) for c in series.cat.categories.tolist()]
        kind = Kind.ORDERED if declared.ordered else Kind.FACTOR
        factor = Factor(series.cat.codes.to_numpy(int), tuple(levels), kind, declared.coding)
        if absent.isdisjoint(levels):
            return factor.merged()
        return factor.reordered([level for level in dict.fromkeys(levels) if level not in absent])

    def _dated(self, series: "pd.Series", values: Array) -> Factor:
        distinct, rows = np.unique(values, return_index=True)
        present = ~np.isnan(distinct)
        texts = series.iloc[rows[present]].astype(str)
        return _labeled(values, dict(zip(distinct[present].tolist(), texts, strict=True)))

    def _typed_text(self, codes: Array, cells: list[str]) -> Factor:
        """Text is a factor, digits or not, and only the file's own missing value is missing."""
        absent = self.codes
        factor = Factor.of_texts(codes, [None if tidy(own) in absent else own for own in cells])
        if self.use is not Use.AS_IT_IS or self.reading.exact:
            return factor
        numerals = [
            text for text in factor.levels if any(n.fullmatch(text) for n in NUMBER.values())
        ]
        are_codes = all(level.isdigit() for level in factor.levels)
        if len(numerals) > max(FEW_LEVELS, len(factor.levels) / 2) and not are_codes:
            name = quote_name(self.name)
            raise InputError(
                f"Column {self.name!r} is stored as text, but holds numbers such as "
                f"{cell(numerals[-1])}. Write as.numeric({name}) if they are measurements, or "
                f"factor({name}) if they are categories."
            )
        return factor if are_codes else self._checked(factor)

    def _untyped(self, codes: Array, cells: list[str]) -> Column:
        real = self.real
        absent = (missing.MISSING - set(real)) | self.codes
        if self.as_labels:
            self._query_identifiers(np.array(missing.as_numbers(cells)))
        texts = [None if own in absent else own for own in cells]
        # Beside a few numbers, as in doses of none, 10 and 20, that word may well be a level.
        words = missing.MISSING_AMONG_NUMBERS - ({"none"} if len(texts) <= FEW_LEVELS else set())
        words = set() if self.as_labels else words
        numerals = [
            None if text is None or (text.lower() in words and text not in real) else text
            for text in texts
        ]
        numbers = parse_numerals(
            self.name, numerals, self.table.source, self.reading.decimal, self.as_labels
        )
        parsed = ~np.isnan(numbers)
        stray = ~parsed & np.array([text is not None for text in numerals], dtype=bool)
        if parsed.any() and not stray.any() and not self._would_merge(numerals, numbers):
            return self._numbers(np.append(numbers, np.nan)[codes])
        if not self.as_labels:
            self._refuse_stray_words(codes, texts, parsed, stray)
        factor = Factor.of_texts(codes, texts)
        if {level.upper() for level in factor.levels} <= {"TRUE", "FALSE"} or factor.levels == (
            "F",
            "T",
        ):
            holds = factor.per_row([level[0] in "Tt" for level in factor.levels])
            return Factor.of_truth(holds > 0, np.isnan(holds))
        return factor if self.as_labels else self._checked(factor)

    def _would_merge(self, numerals: Sequence[str | None], numbers: Array) -> bool:
        """Labels such as 001 and 1, 1.1 and 1.10, or very long codes, are one as numbers."""
        if not self.as_labels:
            return False
        spellings = {text.removesuffix(".0") for text in numerals if text is not None}
        present = numbers[~np.isnan(numbers)]
        return len(np.unique(present)) < len(spellings) or np.abs(present).max() > 2**53

    def _refuse_stray_words(
        self, codes: Array, texts: Sequence[str | None], parsed: Array, stray: Array
    ) -> None:
        counts = np.bincount(codes[codes >= 0], minlength=len(texts))
        mostly_numbers = counts[parsed].sum() >= counts[stray].sum() > 0
        if mostly_numbers or parsed.sum() > min(FEW_LEVELS, max(2, stray.sum())):
            example = cell(repr(texts[int(stray.argmax())]))
            raise InputError(
                f"Column {self.name!r} holds numbers, but also text such as {example} in "
                f"{self.table.place(np.flatnonzero(np.append(stray, False)[codes]))}. Correct "
                "those cells, declare a missing code with --na "
                f"{missing.column_option(self.name, 'TEXT')}, or write "
                f"factor({quote_name(self.name)}) if the values are categories."
            )

    def _query_identifiers(self, values: Array) -> None:
        missing.query_codes_among_identifiers(self.table, self.name, self.reading, values)

    def _numbers(self, values: Array) -> Column:
        declared = self.table.declared(self.name)
        if self.as_labels and not declared.labels:
            self._query_identifiers(values)
        if codes := missing.as_numbers(self.codes):
            values = np.where(np.isin(values, codes), np.nan, values)
        if declared.nominal or (self.as_labels and declared.labels):
            return _labeled(values, dict(declared.labels))
        if self.reading.exact:
            return values
        if self.as_labels and (np.abs(values) > 2**53).any():
            raise InputError(
                f"The codes in column {self.name!r} are too long to tell apart as numbers. Put a "
                "letter before each."
            )
        far = missing.suspects(values[self.among], missing.as_numbers(self.real)).far
        if self.as_labels:  # 99 may well name a group, but −99 does not
            far = [code for code in far if code < -9]
        missing.refuse_undeclared_codes(self.table, self.name, values, far)
        return values

    def _checked(self, factor: Factor) -> Factor:
        """Text that the formula uses as it is must plainly be categories."""
        explicit, levels = f"factor({quote_name(self.name)})", factor.levels
        if twins := lookalikes(levels):
            pairs = "; ".join(f"{levels[a]!r} and {levels[b]!r}" for a, b in twins[:3])
            raise InputError(
                f"Column {self.name!r} has levels that differ only in case, spacing or padding: "
                f"{cell(pairs)}. Make the spelling agree, or write {explicit} if they are "
                "different."
            )
        decorated = [
            level for level in levels if DECORATED_NUMBER.fullmatch(level) or is_date(level)
        ]
        all_amounts = len(levels) > 2 and all(re.search(r"[%$€£]", level) for level in decorated)
        if len(decorated) > max(FEW_LEVELS, len(levels) / 2) or (
            all_amounts and len(decorated) == len(levels)
        ):
            name, formats = quote_name(self.name), date_formats(levels)
            calls = [f"as.Date({name}, '{own}')".replace(", '%Y-%m-%d'", "") for own in formats]
            dated = f"write {' or '.join(calls)} if they are dates, " * bool(calls)
            raise InputError(
                f"Column {self.name!r} holds dates, or numbers with units, such as "
                f"{cell(repr(decorated[0]))}. Save them as plain numbers, {dated}or write "
                f"{explicit} if they are categories."
            )
        return factor


def _labeled(values: Array, labels: dict[float, str]) -> Factor:
    factor = Factor.of_numbers(values)
    texts = tuple(labels.get(float(level), level) for level in factor.levels)
    named = texts if len(set(texts)) == len(texts) else factor.levels
    numbers = dict(zip(named, map(float, factor.levels), strict=True))
    return replace(factor, levels=named, numbers=numbers)


def lookalikes(levels: Sequence[str]) -> list[tuple[int, int]]:
    """The positions of levels that are one word or number, typed in two ways."""
    seen: dict[str, int] = {}
    plain = (unicodedata.normalize("NFKC", tidy(level)).casefold() for level in levels)
    keys = (re.sub(r"^0+(?=\d)|\s|(?<=\w)[.,;]$", "", text) for text in plain)
    firsts = [seen.setdefault(key, index) for index, key in enumerate(keys)]
    return [(first, index) for index, first in enumerate(firsts) if first != index]

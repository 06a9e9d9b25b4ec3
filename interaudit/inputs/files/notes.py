"""Which notes a reader of the report needs on how the file was read."""

from collections.abc import Iterator

import numpy as np

from interaudit.errors import InputError, cell
from interaudit.formula.functions import Use
from interaudit.formula.syntax import quote_name
from interaudit.formula.values import Column, Factor, Kind
from interaudit.inputs.files import missing
from interaudit.inputs.files.columns import lookalikes
from interaudit.inputs.files.dates import as_times
from interaudit.inputs.files.table import Reading, Source, Table
from interaudit.support.arrays import Array
from interaudit.text import notes


def source_notes(source: Source, reading: Reading) -> Iterator[str]:
    if reading.encoding is None and not source.encoding.startswith("utf"):
        yield notes.assumed_encoding(source.encoding)
    if source.extra_headers:
        yield notes.extra_headers(source.extra_headers)


def column_notes(
    table: Table, name: str, reading: Reading, column: Column, use: Use
) -> Iterator[str]:
    declared = table.declared(name)
    if declared.nominal and use is Use.AS_IT_IS:
        yield notes.labeled_categories(name, quote_name(name))
    if isinstance(column, Factor):
        yield from _text_notes(table, name, reading, column, use)
        return
    if len(declared.labels) > 2 and use is Use.AS_IT_IS:
        yield notes.labeled_numbers(name, quote_name(name))
    if times := as_times(table.series(name)):
        yield notes.dates(name, times.unit)
    elif use is not Use.AS_LABELS and (found := _stray_codes(table, name, reading, column)).codes:
        codes = [f"{code:.10g}" for code in found.codes]
        rows = int(np.isin(column, found.codes).sum())
        option = missing.column_option(name, codes[0])
        yield notes.possible_codes(name, codes, rows, (found.low, found.high), option)


def category_notes(table: Table, name: str, reading: Reading, column: Column) -> Iterator[str]:
    """For an ordinal response, in which a stray code would pass for the highest category."""
    if isinstance(column, Factor):
        yield from _text_notes(table, name, reading, column, Use.AS_LABELS)
        return
    labels = table.declared(name).labels
    if found := _stray_codes(table, name, reading, column).codes:
        option = missing.column_option(name, f"{found[0]:.10g}")
        meaning = f" ({labels[found[0]]})" if found[0] in labels else ""
        raise InputError(
            f"{name} has the value {cell(f'{found[0]:g}{meaning}')}, apart from its other "
            f"categories. If it marks missing answers, add --na {cell(option)}; if it is a "
            f"category, --not-na {cell(option)}."
        )
    if len(labels) > 2:
        values = np.unique(column[~np.isnan(column)]).tolist()
        yield notes.ordered_response([labels.get(value, f"{value:g}") for value in values])


def _stray_codes(table: Table, name: str, reading: Reading, column: Array) -> missing.Suspects:
    real = missing.as_numbers(missing.codes_for(name, reading.not_na, table))
    return missing.suspects(column, real)


def _text_notes(
    table: Table, name: str, reading: Reading, factor: Factor, use: Use
) -> Iterator[str]:
    # Labels may be people's names, so the note gives rows in their place.
    if twins := lookalikes(factor.levels):
        rows = np.sort([(factor.codes == code).argmax() for code in twins[0]])
        yield notes.lookalike_levels(name, table.place(rows))
    if not table.source.typed or reading.exact or use is Use.AS_NUMBERS:
        return
    if blank := [level for level in factor.levels if level in ("", "NA", "N/A", "NaN", ".")]:
        yield notes.blank_level(name, blank[0], missing.column_option(name, blank[0]))
    is_text = factor.kind is Kind.PLAIN and factor.numbers is None
    if is_text and use is Use.AS_IT_IS and len(missing.as_numbers(factor.levels)) > 2:
        yield notes.digits_as_text(name, quote_name(name))

"""What a reader of the report should know about how the file was read."""

from collections.abc import Iterator

import numpy as np

from interaudit.formula.functions import Use
from interaudit.formula.syntax import quote_name
from interaudit.formula.values import Column, Factor, Kind
from interaudit.inputs.files import missing
from interaudit.inputs.files.columns import lookalikes
from interaudit.inputs.files.dates import as_times
from interaudit.inputs.files.table import Reading, Source, Table
from interaudit.text.phrases import counted, listing


def source_notes(source: Source, reading: Reading) -> Iterator[str]:
    if reading.encoding is None and not source.encoding.startswith("utf"):
        yield (
            f"The file is not in UTF-8, and was read as {source.encoding}. If names or levels "
            "look garbled, give its encoding with --encoding."
        )
    if source.extra_headers:
        yield (
            f"Qualtrics' {counted(source.extra_headers, 'further header row')} did not count as "
            "data."
        )


def column_notes(
    table: Table, name: str, reading: Reading, column: Column, use: Use
) -> Iterator[str]:
    declared, quoted = table.declared(name), quote_name(name)
    if declared.nominal and use is Use.AS_IT_IS:
        yield (
            f"The file marks {name} as labeled categories, so it is a factor. "
            f"as.numeric({quoted}) would use its codes."
        )
    if isinstance(column, Factor):
        yield from _text_notes(table, name, reading, column, use)
        return
    if len(declared.labels) > 2 and use is Use.AS_IT_IS:
        yield (
            f"{name} has value labels and is used as a number. factor({quoted}) would make it "
            "categories."
        )
    if times := as_times(table.series(name)):
        yield f"{name} holds dates or times, which count as {times.unit}."
    elif use is not Use.AS_LABELS:
        real = missing.as_numbers(missing.codes_for(name, reading.not_na, table))
        if (found := missing.suspects(column, real)).codes:
            codes = [f"{code:.10g}" for code in found.codes]
            yield (
                f"{name} has {listing(codes)} in "
                f"{counted(int(np.isin(column, found.codes).sum()), 'row')}, apart from its other "
                f"values ({found.low:g} to {found.high:g}). If that marks missing values, add --na "
                f"{missing.column_option(name, codes[0])}."
            )


def _text_notes(
    table: Table, name: str, reading: Reading, factor: Factor, use: Use
) -> Iterator[str]:
    # Labels may be people's names, so the note gives rows in their place.
    if twins := lookalikes(factor.levels):
        rows = np.sort([(factor.codes == code).argmax() for code in twins[0]])
        yield (
            f"Levels of {name} that differ only in case, spaces or leading zeros count as "
            f"different, as in {table.place(rows)}."
        )
    if not table.source.typed or reading.exact or use is Use.AS_NUMBERS:
        return
    if blank := [level for level in factor.levels if level in ("", "NA", "N/A", "NaN", ".")]:
        yield (
            f"{name} has the text {blank[0]!r}, which the data do not mark as missing, so it is "
            f"a level. --na {missing.column_option(name, blank[0])} would drop its rows."
        )
    is_text = factor.kind is Kind.PLAIN and factor.numbers is None
    if is_text and use is Use.AS_IT_IS and len(missing.as_numbers(factor.levels)) > 2:
        yield (
            f"{name} is stored as text, so it is a factor. as.numeric({quote_name(name)}) would "
            "use its numbers."
        )

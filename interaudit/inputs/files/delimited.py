"""Delimited text. The formula's column names tell which delimiter and which line is the header."""

from collections.abc import Sequence
from itertools import islice

import pandas as pd

from interaudit import errors
from interaudit.errors import InputError
from interaudit.inputs.files.body import Body, Text, record_at
from interaudit.inputs.files.content import Content, whole
from interaudit.inputs.files.numerals import decimal_marks
from interaudit.inputs.files.table import (
    HEAD_ROWS,
    Reading,
    Source,
    Table,
    best_header,
    extra_headers,
    tidy,
)

DELIMITERS = (",", ";", "\t", "|", " ")
# The last one takes any byte, so that decoding always ends among these.
USUAL_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]


def read_delimited(content: Content, reading: Reading) -> Table:
    text = _decoded(content, reading.encoding)
    with text.below(0) as stream:
        lines = list(islice(stream, 5 * HEAD_ROWS))
    lines[0] = lines[0].removeprefix("\ufeff")
    # Each line is tried afresh, because an open quote in a title would swallow the header.
    found = {
        delimiter: best_header(
            [record_at(lines, start, delimiter).cells for start in range(len(lines))[:HEAD_ROWS]],
            reading.wanted,
        )
        for delimiter in DELIMITERS
    }
    delimiter = max(DELIMITERS, key=lambda candidate: found[candidate][0])
    skipped = found[delimiter][1]
    records = [record_at(lines, skipped, delimiter)]
    while records[-1].end < len(lines) and len(records) < HEAD_ROWS:
        records.append(record_at(lines, records[-1].end, delimiter))
    header = [tidy(cell) for cell in records[0].cells]
    extra = extra_headers(header, [record.cells for record in records[1:3]])
    rows = [record.cells for record in records[1 + extra :] if any(record.cells)]
    header = _with_row_names(header, rows)
    marks = [
        decimal_marks(row[i] for row in rows if i < len(row))
        if name in reading.wanted or "." in reading.wanted
        else None
        for i, name in enumerate(header)
    ]
    shown = {mark for own in marks for mark in own or ()}  # by the model's columns alone
    source = Source(
        kind="text",
        delimiter=delimiter,
        decimal=shown.pop() if len(shown) == 1 else None,
        skipped_lines=skipped,
        extra_headers=extra,
        encoding=text.encoding,
    )
    # pandas may read a column as numbers only where a mark in it cannot group thousands.
    as_text = [i for i, name in enumerate(header) if name in reading.labels or marks[i] == set()]
    body = Body(text, records[extra].end, delimiter, len(header))
    frame = body.parse(as_text, reading.decimal or source.decimal or {";": ","}.get(delimiter, "."))
    frame.columns = pd.Index(header)
    return Table(frame, source)


def _decoded(content: Content, encoding: str | None) -> Text:
    """The whole text is checked here and then let go, since a table takes as much room again."""
    raw, start = whole(content), 0
    if encoding is None:
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(raw, user_encodings=USUAL_ENCODINGS)
        start = len(raw) - len(decoded.markup)
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    else:
        try:
            text = raw.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"The file is not in {encoding} ({errors.cell(error)}). Check --encoding."
            ) from error
    if "\0" in text:
        raise InputError(
            f"The file is not text in {encoding}. Give it its proper extension, or its encoding "
            "with --encoding, such as utf-16-le."
        )
    if not text or text.isspace():
        raise InputError("The file is empty. It needs a header line and rows of data.")
    return Text(content, encoding, start, text.count("\n") + text.count("\r") + 1)


def _with_row_names(header: list[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """R's write.table leaves the row names without a heading."""
    if not (
        all(len(row) == len(header) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    ):
        return header
    if len({row[0] for row in rows}) < len(rows):
        raise InputError(
            "Every row has one more cell than the header. Name the extra column, or quote cells "
            "that contain the delimiter."
        )
    return ["", *header]

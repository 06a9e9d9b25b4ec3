"""Delimited text. The formula's column names tell which delimiter and which line is the header."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from interaudit.errors import InputError
from interaudit.inputs.files.numerals import NUMBER, decimal_marks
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
LINE_END = re.compile(r"\r\n|\r|\n")
# The last one takes any byte, so that decoding always ends among these.
USUAL_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]
RARE = 0.05


@dataclass(frozen=True)
class _Record:
    """A row's cells, and the line after it: a quoted cell may span several."""

    cells: list[str]
    end: int


def read_delimited(raw: bytes, reading: Reading) -> Table:
    text, encoding = _decoded(raw, reading.encoding)
    if not text.strip():
        raise InputError("The file is empty. It needs a header line and rows of data.")
    lines = list(islice(io.StringIO(text, newline=""), 5 * HEAD_ROWS))
    # Each line is tried afresh, because an open quote in a title would swallow the header.
    found = {
        delimiter: best_header(
            [_record(lines, start, delimiter).cells for start in range(len(lines))[:HEAD_ROWS]],
            reading.wanted,
        )
        for delimiter in DELIMITERS
    }
    delimiter = max(DELIMITERS, key=lambda candidate: found[candidate][0])
    skipped = found[delimiter][1]
    records = [_record(lines, skipped, delimiter)]
    while records[-1].end < len(lines) and len(records) < HEAD_ROWS:
        records.append(_record(lines, records[-1].end, delimiter))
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
        encoding=encoding,
    )
    # pandas may read a column as numbers only where a mark in it cannot group thousands.
    as_text = [i for i, name in enumerate(header) if name in reading.labels or marks[i] == set()]
    above = records[extra].end
    body = _Body(text[sum(map(len, lines[:above])) :], above, delimiter, len(header))
    frame = body.parse(as_text, reading.decimal or source.decimal or {";": ","}.get(delimiter, "."))
    frame.columns = pd.Index(header)
    return Table(frame, source)


def _decoded(raw: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        from bs4 import UnicodeDammit

        decoded = UnicodeDammit(raw, user_encodings=USUAL_ENCODINGS)
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    else:
        try:
            text = raw.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"The file is not in {encoding} ({error}). Check --encoding."
            ) from error
    if "\0" in text:
        raise InputError(
            f"The file is not text in {encoding}. Give it its proper extension, or its encoding "
            "with --encoding, such as utf-16-le."
        )
    return text, encoding


def _record(lines: Sequence[str], start: int, delimiter: str) -> _Record:
    following = (lines[index] for index in range(start, len(lines)))
    if delimiter == " ":
        following = (line.strip() + "\n" for line in following)
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True)
    try:
        return _Record(next(reader, []), start + max(reader.line_num, 1))
    except csv.Error:  # a cell too long for this reader, as of an image, is in no header
        return _Record([], start + reader.line_num)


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


@dataclass(frozen=True)
class _Body:
    """The text below the header, which takes up the first `above` lines of the file."""

    text: str
    above: int
    delimiter: str
    width: int

    def parse(self, as_text: Sequence[int], decimal: str) -> pd.DataFrame:
        """Rows indexed by the line on which they start."""
        delimiter, width = self.delimiter, self.width
        # One spare column takes a trailing delimiter. The first line fixes the width for pandas.
        padding = ' ""' * (width + 1) if delimiter == " " else delimiter * width
        try:
            frame = pd.read_csv(
                io.BytesIO(f"{padding}\n{self.text}".encode()),
                sep=r"\s+" if delimiter == " " else delimiter,
                header=None,
                dtype=dict.fromkeys(range(width) if decimal == delimiter else as_text, object),
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                decimal="." if decimal == delimiter else decimal,
                low_memory=False,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            if (row := re.search(r"in line (\d+)", str(error))) is None:
                raise InputError(
                    "A quote in the file is never closed. Close it, or save the file again as CSV."
                ) from error
            raise _too_many_cells(self._line_of(int(row[1]) - 2)) from error
        frame.index = frame.index + self.above
        ends = max(self.text.count("\n"), self.text.count("\r"))
        if ends + (not self.text.endswith(("\n", "\r"))) > len(frame):
            frame = self._with_line_breaks(frame)
        if (spilled := frame.index[frame[width].notna()]).size:
            raise _too_many_cells(spilled[0])
        self._refuse_short_rows(frame)
        return frame.drop(columns=width)

    def _lines(self) -> list[str]:
        return list(io.StringIO(self.text, newline=""))

    def _line_of(self, row: int) -> int:
        lines, start = self._lines(), 0
        for _ in range(row):
            start = _record(lines, start, self.delimiter).end
        return self.above + start + 1

    def _with_line_breaks(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Count the lines inside cells, and refuse a cell that is really rows of the table."""
        breaks, broken = np.zeros(len(frame), dtype=int), []
        for column, cells in frame.select_dtypes(exclude="number").items():
            for row, cell in enumerate(cells.tolist()):
                if isinstance(cell, str) and ("\n" in cell or "\r" in cell):
                    breaks[row] += len(lines := LINE_END.split(cell)) - 1
                    broken.append((row, int(column), lines))
        frame.index = frame.index + np.cumsum(breaks) - breaks
        numeric = {
            column
            for column, cells in frame.head(HEAD_ROWS).items()
            if cells.notna().any() and all(_is_numeral(str(cell)) for cell in cells.dropna())
        }
        for row, column, lines in broken:
            if self._are_rows(lines, column, numeric):
                raise InputError(
                    f"A quote on line {frame.index[row]} stays open and swallows the rows after "
                    "it. Remove that quote, or double it."
                )
        return frame

    def _are_rows(self, lines: Sequence[str], column: int, numeric: set[object]) -> bool:
        """Whether, were the quote no quote, the cell would complete its row and begin others."""
        split = [line.split(None if self.delimiter == " " else self.delimiter) for line in lines]
        rows = [[""] * column + split[0], *(row for row in split[1:] if any(row))]
        cells = [cell for row in rows for place, cell in enumerate(row) if place in numeric]
        numerals = sum(map(_is_numeral, cells))
        return (
            len(rows) > 1
            and all(len(row) == self.width for row in rows[:-1])
            and column < len(rows[-1]) <= self.width
            and 2 * numerals > len(list(filter(None, cells)))
        )

    def _refuse_short_rows(self, frame: pd.DataFrame) -> None:
        """A lost cell shifts its neighbors, and pandas fills the row up in silence."""
        unfinished = frame[frame[self.width - 1].isna()]
        unfinished = unfinished.index[unfinished.notna().sum(axis=1) > 1]
        lines = self._lines() if len(unfinished) else []
        records = {n: _record(lines, n - self.above - 1, self.delimiter) for n in unfinished}
        short = [n for n, record in records.items() if 0 < len(record.cells) < self.width]
        # A program that leaves out empty cells at the end does so in every such row.
        if short and (len(short) < len(unfinished) or len(short) <= max(1, RARE * len(frame))):
            raise InputError(
                f"Line {short[0]} has fewer cells than the header, so its values may be in the "
                "wrong columns. Complete it or remove it."
            )


def _is_numeral(cell: str) -> bool:
    return any(pattern.fullmatch(cell.strip()) for pattern in NUMBER.values())


def _too_many_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than the header. Put quotes around cells that contain the "
        "delimiter, such as decimal commas."
    )

"""The rows of delimited text, parsed a piece at a time so that a large file needs little room."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from interaudit.errors import InputError
from interaudit.inputs.files.content import Content
from interaudit.inputs.files.numerals import NUMBER
from interaudit.inputs.files.table import HEAD_ROWS

LINE_END = re.compile(r"\r\n|\r|\n")
RARE = 0.05
PIECE_CHARACTERS = 12_000_000


@dataclass(frozen=True)
class Text:
    content: Content
    encoding: str
    # The bytes of a byte order mark, and no fewer than the file's lines.
    start: int
    most_lines: int

    @contextmanager
    def below(self, line: int) -> Iterator[IO[str]]:
        with io.TextIOWrapper(self.content(), self.encoding, newline="") as stream:
            stream.buffer.seek(self.start)
            list(islice(stream, line))
            yield stream


@dataclass(frozen=True)
class Record:
    """A row's cells, and the line after it: a quoted cell may span several."""

    cells: list[str]
    end: int


def record_at(lines: Sequence[str], start: int, delimiter: str) -> Record:
    following = (lines[index] for index in range(start, len(lines)))
    if delimiter == " ":
        following = (line.strip() + "\n" for line in following)
    reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True)
    try:
        return Record(next(reader, []), start + max(reader.line_num, 1))
    except csv.Error:  # a cell too long for this reader, as of an image, is in no header
        return Record([], start + reader.line_num)


@dataclass(frozen=True)
class Body:
    """The text below the header, which takes up the first `above` lines of the file."""

    text: Text
    above: int
    delimiter: str
    width: int

    def parse(self, as_text: Sequence[int], decimal: str) -> pd.DataFrame:
        """Rows indexed by the line on which they start."""
        if decimal == self.delimiter:
            as_text, decimal = range(self.width), "."
        joined = _Joined(self.width + 1, self.text.most_lines)
        has_breaks = False
        for piece, lines in self._pieces(dict.fromkeys(as_text, object), decimal):
            has_breaks |= lines > len(piece)
            joined.add(piece)
        columns = joined.columns()
        # A column is text throughout if it is in any piece.
        if mixed := joined.mixed:
            again = self._pieces(dict.fromkeys(mixed, object), decimal)
            columns |= dict(pd.concat([own[mixed] for own, _ in again], ignore_index=True).items())
        spilled = np.asarray(pd.notna(columns.pop(self.width)))
        frame = pd.DataFrame(columns, copy=False)
        frame.index = frame.index + self.above + 1
        if has_breaks:
            frame = self._with_line_breaks(frame)
        if spilled.any():
            raise _too_many_cells(frame.index[spilled][0])
        self._refuse_short_rows(frame)
        return frame

    def _pieces(self, types: dict[int, type], decimal: str) -> Iterator[tuple[pd.DataFrame, int]]:
        """Each with its number of lines. pandas' own chunks let a long row pass at their start."""
        rows = 0
        with self.text.below(self.above) as stream:
            text = stream.read(PIECE_CHARACTERS) + stream.readline()
            while True:
                try:
                    piece = self._parsed(text, types, decimal)
                except pd.errors.ParserError as error:
                    if row := re.search(r"in line (\d+)", str(error)):
                        raise _too_many_cells(self._line_of(rows + int(row[1]) - 2)) from error
                    if more := stream.read(len(text)) + stream.readline():  # it ended in a cell
                        text += more
                        continue
                    raise InputError(
                        "A quote in the file is never closed. Close it, or save the file again "
                        "as CSV."
                    ) from error
                ends = max(text.count("\n"), text.count("\r"))
                yield piece, ends + (not text.endswith(("\n", "\r")))
                rows += len(piece)
                if not (text := stream.read(PIECE_CHARACTERS) + stream.readline()):
                    return

    def _parsed(self, text: str, types: dict[int, type], decimal: str) -> pd.DataFrame:
        delimiter, width = self.delimiter, self.width
        # One spare column takes a trailing delimiter. The first line fixes the width for pandas.
        padding = ' ""' * (width + 1) if delimiter == " " else delimiter * width
        frame = pd.read_csv(
            io.BytesIO(f"{padding}\n{text}".encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            dtype=types or None,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            decimal=decimal,
            low_memory=False,
        )
        return frame.copy().iloc[1:]  # a copy joins the columns, which makes wide tables quick

    def _lines(self) -> list[str]:
        with self.text.below(self.above) as stream:
            return list(stream)

    def _line_of(self, row: int) -> int:
        lines, start = self._lines(), 0
        for _ in range(row):
            start = record_at(lines, start, self.delimiter).end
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
        if not (open_ended := frame[self.width - 1].isna()).any():
            return
        unfinished = frame.index[open_ended & (frame.count(axis=1) > 1)]
        lines = self._lines() if len(unfinished) else []
        records = {n: record_at(lines, n - self.above - 1, self.delimiter) for n in unfinished}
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


class _Joined:
    """Pieces of a table, one below the other. Numbers go straight to their final place."""

    def __init__(self, width: int, most_rows: int) -> None:
        self._numbers, self._rows = np.empty((width, most_rows)), 0
        self._has_numbers = np.zeros(width, dtype=bool)
        self._others = defaultdict[int, list["pd.Series"]](list)

    def add(self, piece: pd.DataFrame) -> None:
        rows = slice(self._rows, self._rows + len(piece))
        is_number = np.array([dtype.kind == "f" for dtype in piece.dtypes])
        self._numbers[is_number, rows] = numbers = piece.loc[:, is_number].to_numpy(float).T
        self._has_numbers[is_number] |= ~np.isnan(numbers).all(axis=1)
        for column in np.flatnonzero(~is_number).tolist():
            self._others[column].append(piece[column].set_axis(range(rows.start, rows.stop)).copy())
        self._rows = rows.stop

    @property
    def mixed(self) -> list[int]:
        """The columns that were read in different ways in different pieces."""
        return [
            column
            for column, parts in self._others.items()
            if self._has_numbers[column]
            or len({pd.api.types.infer_dtype(part) for part in parts if part.count()}) > 1
        ]

    def columns(self) -> dict[int, object]:
        others = {c: pd.concat(own).reindex(range(self._rows)) for c, own in self._others.items()}
        return dict(enumerate(self._numbers[:, : self._rows])) | others

"""Delimited text. The formula's column names tell which delimiter and which line is the header."""

import csv
import io
import re
from collections.abc import Sequence

import charset_normalizer
import pandas as pd

from interaudit.data.table import Reading, Source, best_header, tidy
from interaudit.errors import InputError

DELIMITERS = (",", ";", "\t", "|", " ")
HEAD_LINES = 200
LINE_END = re.compile(r"\r\n|\r|\n")
# A mark followed by other than three digits cannot be a thousands separator.
DECIMAL = re.compile(r"[-+]?(?:\d*([.,])(?:\d{1,2}|\d{4,})|(?:0|\d{4,})([.,])\d+)")
RARE = 0.05


def read_delimited(
    raw: bytes, wanted: Sequence[str], reading: Reading
) -> tuple[pd.DataFrame, Source]:
    # Not best(): it prefers cp1252 for valid UTF-8 whose only unusual sign is a minus.
    readings = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    )
    decoded = min(readings, key=lambda match: match.encoding == "cp1252", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            "The file is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. Save "
            "it as CSV in UTF-8, or give it its proper extension."
        )
    if not text.strip():
        raise InputError("The file is empty. It needs a header line and rows of data.")
    lines = LINE_END.split(text, maxsplit=HEAD_LINES)[:HEAD_LINES]
    tables = {delimiter: [_cells(line, delimiter) for line in lines] for delimiter in DELIMITERS}
    found = {delimiter: best_header(rows, wanted) for delimiter, rows in tables.items()}
    delimiter = max(DELIMITERS, key=lambda candidate: found[candidate][0])
    skipped = found[delimiter][1]
    header = [tidy(cell) for cell in tables[delimiter][skipped]]
    filled = [row for row in tables[delimiter][skipped + 1 :] if any(row)]
    if (
        filled
        and all(len(row) == len(header) + 1 for row in filled)
        and any(row[-1].strip() for row in filled)
    ):
        if len({row[0] for row in filled}) < len(filled):
            raise InputError(
                "Every row has one more cell than the header. Name the extra column, or quote "
                "cells that contain the delimiter."
            )
        header.insert(0, "")  # R's write.table leaves the row names without a heading
    marks = {
        m[1] or m[2] for row in filled for cell in row if (m := DECIMAL.fullmatch(cell.strip()))
    }
    source = Source(
        kind="text",
        delimiter=delimiter,
        decimal=marks.pop() if len(marks) == 1 else None,
        skipped_lines=skipped,
        encoding=decoded.encoding,
    )

    body = "".join(LINE_END.split(text, maxsplit=skipped + 1)[skipped + 1 :])
    frame = _parse(body, header, source, reading)
    _refuse_broken_rows(frame, body, source)
    frame.columns = pd.Index(header)
    return frame, source


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    return next(
        csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), []
    )


def _parse(body: str, header: Sequence[str], source: Source, reading: Reading) -> pd.DataFrame:
    """Rows indexed by line. Cells that pandas could misread as numbers stay text."""
    delimiter, width = source.delimiter, len(header)
    # Where commas are decimal, a point may group thousands.
    commas = (reading.decimal or source.decimal or {";": ","}.get(delimiter)) == ","
    as_text = [
        i
        for i, name in enumerate(header)
        if name in reading.labels or (commas and delimiter == ",")
    ]
    # One spare column takes a trailing delimiter. The first line fixes the width for pandas.
    padding = ' ""' * (width + 1) if delimiter == " " else delimiter * width
    try:
        frame = pd.read_csv(
            io.BytesIO(f"{padding}\n{body}".encode()),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            dtype=dict.fromkeys(as_text, object),
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            decimal="," if commas and delimiter != "," else ".",
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        if line is None:
            raise InputError(
                "A quote in the file is never closed. Close it, or save the file again as CSV."
            ) from error
        raise _too_many_cells(int(line[1]) + source.skipped_lines) from error
    frame.index = frame.index + source.skipped_lines + 1
    if (spilled := frame.index[frame[width].notna()]).size:
        raise _too_many_cells(spilled[0])
    return frame.drop(columns=width)


def _too_many_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than the header. Put quotes around cells that contain the "
        "delimiter, such as decimal commas."
    )


def _refuse_broken_rows(frame: pd.DataFrame, body: str, source: Source) -> None:
    """A stray quote swallows rows, and a lost cell shifts its neighbors. pandas accepts both."""
    delimiter, width = source.delimiter, frame.shape[1]
    if max(body.count("\n"), body.count("\r")) + (not body.endswith(("\n", "\r"))) > len(frame):
        cells = frame.select_dtypes(exclude="number").stack()
        for line, cell in zip(cells.index.get_level_values(0), cells, strict=True):
            if (
                isinstance(cell, str)
                and LINE_END.search(cell)
                and width > 2
                and cell.count(delimiter) >= width - 1
                and _holds_a_row(cell, delimiter, width)
            ):
                raise InputError(
                    f"A quote on line {line} stays open and swallows the rows after it. Remove "
                    "that quote, or double it."
                )
        return
    unfinished = frame.index[frame[width - 1].isna() & (frame.notna().sum(axis=1) > 1)]
    lines = LINE_END.split(body) if len(unfinished) else []
    short = [
        n for n in unfinished if len(_cells(lines[n - source.skipped_lines - 2], delimiter)) < width
    ]
    # A program that leaves out empty cells at the end does so in every such row.
    if short and (len(short) < len(unfinished) or len(short) <= max(1, RARE * len(frame))):
        raise InputError(
            f"Line {short[0]} has fewer cells than the header, so its values may be in the wrong "
            "columns. Complete it or remove it."
        )


def _holds_a_row(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell's later lines have the shape of rows, rather than of prose."""
    later = LINE_END.split(cell)[1:]
    return any(
        line.count(delimiter) == width - 1 and re.search(r"\d", line) for line in later
    ) or not re.search(r"[^\W\d] [^\W\d]", cell)

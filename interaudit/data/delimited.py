"""Delimited text. The formula's column names tell which delimiter and which line is the header."""

import csv
import io
import re
import warnings
from collections.abc import Sequence

import charset_normalizer
import pandas as pd

from interaudit.data.table import Source, best_header, tidy
from interaudit.errors import InputError

DELIMITERS = (",", ";", "\t", "|", " ")
HEAD_LINES = 200
# A mark followed by other than three digits cannot be a thousands separator.
DECIMAL = re.compile(r"[-+]?(?:\d*([.,])(?:\d{1,2}|\d{4,})|(?:0|\d{4,})([.,])\d+)")


def read_delimited(raw: bytes, wanted: Sequence[str]) -> tuple[pd.DataFrame, Source]:
    decoded = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or give it its proper extension."
        )
    if not text.strip():
        raise InputError("The file is empty. It needs a header line and rows of data.")
    lines = re.split(r"\r\n|\r|\n", text, maxsplit=HEAD_LINES)[:HEAD_LINES]
    tables = {delimiter: [_cells(line, delimiter) for line in lines] for delimiter in DELIMITERS}
    found = {delimiter: best_header(rows, wanted) for delimiter, rows in tables.items()}
    delimiter = max(DELIMITERS, key=lambda candidate: found[candidate][0])
    skipped = found[delimiter][1]
    header, body = (
        [tidy(cell) for cell in tables[delimiter][skipped]],
        tables[delimiter][skipped + 1 :],
    )
    filled = [row for row in body if any(row)]
    if (
        filled
        and all(len(row) == len(header) + 1 for row in filled)
        and any(row[-1].strip() for row in filled)
    ):
        if len({row[0] for row in filled}) < len(filled):
            raise InputError(
                "Every row has one more cell than the header. Name the extra column, or quote cells that contain the delimiter."
            )
        header.insert(0, "")  # R's write.table leaves the row names without a heading
    marks = {
        m[1] or m[2] for row in filled for cell in row if (m := DECIMAL.fullmatch(cell.strip()))
    }
    decimal = marks.pop() if len(marks) == 1 else None

    frame = _parse(text, delimiter, skipped + 1, len(header), decimal)
    frame.columns = pd.Index(header)
    return frame, Source(
        kind="text",
        delimiter=delimiter,
        decimal=decimal,
        skipped_lines=skipped,
        encoding=decoded.encoding,
    )


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    return next(
        csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), []
    )


def _parse(
    text: str, delimiter: str, skipped: int, width: int, decimal: str | None
) -> pd.DataFrame:
    body = re.split(r"\r\n|\r|\n", text, maxsplit=skipped)[skipped:]
    # One spare column takes a trailing delimiter. The first line fixes the width for pandas.
    padding = (delimiter if delimiter != " " else ' ""') * (width + (delimiter == " "))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                io.BytesIO(f"{padding}\n{''.join(body)}".encode()),
                sep=r"\s+" if delimiter == " " else delimiter,
                header=None,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                # Where commas are decimal, a point may group thousands, so such cells stay text.
                decimal="," if decimal == "," and delimiter != "," else ".",
                low_memory=False,
            ).iloc[1:]
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        if line is None:
            raise InputError(
                "A quote in the file is never closed. Close it, or save the file again as CSV."
            ) from error
        raise _too_many_cells(int(line[1]) + skipped - 1) from error
    frame.index = frame.index + skipped
    if (spilled := frame.index[frame[width].notna()]).size:
        raise _too_many_cells(spilled[0])
    return frame.drop(columns=width)


def _too_many_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than the header. Put quotes around cells that contain the delimiter, such as decimal commas."
    )

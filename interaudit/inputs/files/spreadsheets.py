"""A workbook's sheet as a table."""

import datetime
import io
import re
import zipfile
from typing import Any

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, MergedCellsNotSupported

from interaudit.errors import InputError
from interaudit.inputs.files.content import refuse_if_too_large
from interaudit.inputs.files.table import (
    HEAD_ROWS,
    Reading,
    Source,
    Table,
    best_header,
    choose_table,
    extra_headers,
    names_to_try,
    tidy,
)
from interaudit.support import limits

FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')


def read_spreadsheet(raw: bytes, reading: Reading) -> Table:
    _refuse_stray_cells(raw)
    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    sheets = {n: _rows(book, n) for n in names_to_try(book.sheet_names, reading.sheet, "sheet")}
    found = {name: best_header(rows[:HEAD_ROWS], reading.wanted) for name, rows in sheets.items()}
    sheet, rows = choose_table(sheets, {name: found[name][0] for name in sheets}, "sheet")
    if not rows:
        raise InputError("The sheet is empty. It needs a header row and rows of data.")
    skipped = found[sheet][1]
    while rows[skipped + 1 : skipped + 2] == [rows[skipped]]:  # a header merged over several rows
        skipped += 1
    header = [tidy(cell) for cell in rows[skipped]]
    extra = extra_headers(header, rows[skipped + 1 : skipped + 3])
    frame = pd.DataFrame(rows[skipped + extra + 1 :], dtype=object)
    frame = frame.reindex(columns=range(len(header))).mask(frame == "").infer_objects()
    for place in frame.select_dtypes(object, exclude="string"):
        frame[place] = _plain_cells(frame[place])
    frame.columns, frame.index = pd.Index(header), frame.index + skipped + extra + 2
    return Table(
        frame, Source(kind="xlsx", skipped_lines=skipped, extra_headers=extra, sheet=sheet)
    )


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    """A merged cell's value holds for all of its rows."""
    try:
        sheet: CalamineSheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _plain_cells(cells: "pd.Series") -> "pd.Series":
    """Errors read as they show. Beside times of day, a date in 1900 is a span of over 24 hours."""
    has_times = any(isinstance(cell, datetime.time) for cell in cells)

    def plain(cell: object) -> object:
        if isinstance(cell, CellError):
            return cell.value
        if isinstance(cell, datetime.time):
            return pd.Timedelta(str(cell))
        if has_times and isinstance(cell, datetime.date) and cell.year == 1900:
            # Excel counts a February 29 in that year.
            return pd.Timestamp(cell) - pd.Timestamp(1899, 12, 31 - (cell.month > 2))
        return cell

    return cells.map(plain).mask(cells.map(plain) == "#N/A").infer_objects()


def _refuse_stray_cells(raw: bytes) -> None:
    """The library lays out the whole rectangle around a sheet's cells before we see any."""
    if not zipfile.is_zipfile(stream := io.BytesIO(raw)):
        return
    archive = zipfile.ZipFile(stream)
    refuse_if_too_large(sum(member.file_size for member in archive.infolist()))
    for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
        xml = archive.read(name)
        room = max(limits.SPARSE_CELLS, limits.EMPTY_PER_FILLED * xml.count(b"c>"))
        if (stated := DIMENSION.search(xml[:2000])) and _column(stated[1]) * int(stated[2]) <= room:
            continue
        cells = FILLED_CELL.findall(xml)
        width = max(map(_column, {letters for letters, _ in cells}), default=0)
        if cells and width * max(int(row) for _, row in cells) > room:
            farthest = b"".join(max(cells, key=lambda cell: _column(cell[0]) * int(cell[1])))
            raise InputError(
                f"The cell {farthest.decode()} lies far from the others in its sheet, which is "
                "then too large to read. Clear that cell, or copy the table to a new workbook."
            )


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))

"""A path, standard input or a data frame to a table."""

import gzip
import hashlib
import io
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from interaudit import limits
from interaudit.data import formats
from interaudit.data.table import Reading, Table
from interaudit.errors import InputError

Data = pd.DataFrame | str | os.PathLike[str]
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
SUMMARY_ROW = re.compile(
    r"\s*(grand total|totals?|sum|summe|gesamt|mean|average):?\s*", re.IGNORECASE
)


def read_table(data: Data, wanted: Sequence[str], reading: Reading) -> Table:
    """`wanted` are the column names that the model needs."""
    if isinstance(data, pd.DataFrame):
        table = Table(formats.numbered(data))
    elif isinstance(data, str | os.PathLike):
        table = _read_file(Path(data), wanted, reading)
    else:
        raise InputError(
            f"The data must be a pandas DataFrame or a file's path, not {type(data).__name__}."
        )
    if reading.sheet is not None and table.source.kind != "xlsx":
        raise InputError("--sheet applies only to spreadsheets. Remove it.")
    if table.frame.empty:
        raise InputError("The data have no rows. A header and rows of data are needed.")
    return table


def _read_file(path: Path, wanted: Sequence[str], reading: Reading) -> Table:
    try:
        raw = sys.stdin.buffer.read() if str(path) == "-" else path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not raw:
        raise InputError("The file is empty. It needs a header line and rows of data.")
    try:
        table = _decode(raw, Path(path.name.lower().removesuffix(".gz")).suffix, wanted, reading)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own exceptions for a damaged file
        raise InputError(
            f"{path.name} is damaged or not what its extension says ({error}). Save it again, or as CSV."
        ) from error
    if table.source.kind in ("text", "xlsx"):
        table = replace(table, frame=table.frame[table.frame.notna().any(axis=1)])
        _refuse_summary_row(table)
    return replace(
        table, source=replace(table.source, name=path.name, sha256=hashlib.sha256(raw).hexdigest())
    )


def _decode(raw: bytes, suffix: str, wanted: Sequence[str], reading: Reading) -> Table:
    if raw.startswith(b"\x1f\x8b"):
        raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(limits.UNPACKED_BYTES + 1)
        if len(raw) > limits.UNPACKED_BYTES:
            raise InputError(
                f"The file unpacks to more than {limits.UNPACKED_BYTES:,} bytes. Keep only the columns that the model needs."
            )
    if suffix in SPREADSHEETS:
        return formats.read_spreadsheet(raw, wanted, reading.sheet)
    if suffix in (".sav", ".zsav", ".dta"):
        return formats.read_labeled(raw, suffix[-3:])
    if suffix == ".rds":
        return formats.read_rds(raw)
    if suffix in (".parquet", ".pq"):
        return formats.read_parquet(raw)
    if suffix in (".rda", ".rdata"):
        raise InputError("R workspaces are not read. Save the data frame with saveRDS(data, file).")
    from interaudit.data.delimited import read_delimited

    return Table(*read_delimited(raw, wanted))


def _refuse_summary_row(table: Table) -> None:
    """A spreadsheet's closing total would pass for an observation."""
    text = table.frame.select_dtypes(exclude="number")
    for position in range(text.shape[1]):
        column = text.iloc[:, position]
        for line, cell in column.tail(3).items():
            if (
                isinstance(cell, str)
                and SUMMARY_ROW.fullmatch(cell)
                and (column == cell).sum() == 1
            ):
                raise InputError(
                    f"Line {line} looks like a summary ({cell.strip()!r}), not an observation. Remove it, or rename that cell."
                )

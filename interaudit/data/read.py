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
from typing import TypeAlias

import numpy as np
import pandas as pd

from interaudit import limits
from interaudit.data import formats
from interaudit.data.table import Reading, Table, numbered
from interaudit.errors import InputError
from interaudit.options import LABELED_SUFFIXES, PARQUET_SUFFIXES, SPREADSHEET_SUFFIXES

Data: TypeAlias = pd.DataFrame | str | os.PathLike[str]
SUMMARY_LABEL = re.compile(
    r"\b(totals?|sum|summe|gesamt|mean|average|avg|mittelwert)\b", re.IGNORECASE
)
LAST_ROWS = 3


def read_table(data: Data, wanted: Sequence[str], reading: Reading) -> Table:
    """`wanted` are the column names that the model needs."""
    if isinstance(data, pd.DataFrame):
        table = Table(numbered(data))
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
        raw = (
            sys.stdin.buffer.read()
            if str(path) == "-"
            else Path(os.path.expanduser(path)).read_bytes()
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path."
        ) from error
    if not raw:
        raise InputError("The file is empty. It needs a header line and rows of data.")
    try:
        table = _decode(raw, Path(path.name.lower().removesuffix(".gz")).suffix, wanted, reading)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own exceptions for a damaged file
        raise InputError(
            f"{path.name} is damaged or not what its extension says ({error}). Save it again, or "
            "as CSV."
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
                f"The file unpacks to more than {limits.UNPACKED_BYTES:,} bytes. Keep only the "
                "columns that the model needs."
            )
    if suffix in SPREADSHEET_SUFFIXES:
        return formats.read_spreadsheet(raw, wanted, reading.sheet)
    if suffix in LABELED_SUFFIXES:
        return formats.read_labeled(raw, suffix[-3:])
    if suffix == ".rds":
        from interaudit.data.rds import read_rds

        return read_rds(raw)
    if suffix in PARQUET_SUFFIXES:
        return formats.read_parquet(raw)
    if suffix in (".rda", ".rdata"):
        raise InputError("R workspaces are not read. Save the data frame with saveRDS(data, file).")
    from interaudit.data.delimited import read_delimited

    return Table(*read_delimited(raw, wanted, reading))


def _refuse_summary_row(table: Table) -> None:
    """A spreadsheet's closing row of totals or means would pass for an observation."""
    frame, numbers = table.frame, table.frame.select_dtypes("number").to_numpy(dtype=float)
    numbers = np.where(np.abs(numbers) < 1e100, numbers, np.nan)
    above = pd.DataFrame(numbers[:-LAST_ROWS])
    spread, largest = above.std().to_numpy(), above.abs().max().to_numpy()
    for last in range(max(len(frame) - LAST_ROWS, 5), len(frame)):
        row, totals = numbers[last], np.nansum(numbers[:last], axis=0)
        present = np.isfinite(row) & (spread > 0)
        sums = present & np.isclose(row, totals, rtol=1e-3, atol=0)
        means = present & (
            np.abs(row - totals / np.isfinite(numbers[:last]).sum(axis=0).clip(1)) < 0.02 * spread
        )
        texts = frame.iloc[[last]].select_dtypes(exclude="number")
        labeled = any(
            isinstance(cell, str) and SUMMARY_LABEL.search(cell) for cell in texts.to_numpy()[0]
        )
        outsize = sums & (np.abs(row) > 2 * largest)
        if outsize.sum() >= 2 or (
            labeled and present.any() and (sums | means).sum() > present.sum() / 2
        ):
            raise InputError(
                f"Line {frame.index[last]} is a summary of the rows above it, not an observation. "
                "Remove it."
            )

"""A path, standard input or a data frame to a table."""

import hashlib
import io
import os
import sys
import zipfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pandas as pd

from interaudit.errors import InputError, cell
from interaudit.inputs.files import formats
from interaudit.inputs.files.content import (
    Content,
    in_memory,
    refuse_if_too_large,
    starts_with,
    whole,
)
from interaudit.inputs.files.delimited import read_delimited
from interaudit.inputs.files.missing import refuse_unknown_columns
from interaudit.inputs.files.suffixes import COMPRESSED, KINDS
from interaudit.inputs.files.table import Reading, Table, best_header, choose_table, numbered
from interaudit.support import limits

# The module that opens each kind, by its first bytes.
UNPACKERS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(data: object, reading: Reading) -> Table:
    if isinstance(data, pd.DataFrame):
        table = Table(numbered(data))
    elif formats.is_polars(data):
        table = formats.read_polars(data)
    elif isinstance(data, str | os.PathLike):
        table = _read_file(Path(data), reading)
    else:
        raise InputError(
            "The data must be a pandas or polars DataFrame or a file's path, not "
            f"{type(data).__name__}."
        )
    source = table.source
    if reading.sheet is not None and source.sheet is None and source.member is None:
        raise InputError(
            "--sheet applies only to spreadsheets, R workspaces and zip files. Remove it."
        )
    if reading.encoding is not None and source.kind in ("frame", "xlsx", "parquet", "feather"):
        raise InputError("These data bring their own encoding. Remove --encoding.")
    if table.frame.empty:
        raise InputError("The data have no rows. A header and rows of data are needed.")
    refuse_unknown_columns(table, reading)
    return table


def _read_file(path: Path, reading: Reading) -> Table:
    try:
        content = _content(path)
        with content() as stream:
            is_empty = not stream.read(1)
            stream.seek(0)
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path."
        ) from error
    if is_empty:
        raise InputError("The file is empty. It needs a header line and rows of data.")
    try:
        table = _decode(content, path.name, reading)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own exceptions for a damaged file
        raise InputError(
            f"{path.name} is damaged or not what its extension says ({cell(error)}). Save it "
            "again, or as CSV."
        ) from error
    if not table.source.typed:
        table = replace(table, frame=_without_blank_rows(table.frame))
    source = replace(table.source, name=path.name, sha256=digest)
    return replace(table, source=source)


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    blank = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        blank &= column.isna().to_numpy()
        if not blank.any():
            return frame
    return frame[~blank]


def _content(path: Path) -> Content:
    """A pipe can be read only once."""
    if str(path) == "-":
        return in_memory(sys.stdin.buffer.read())
    path = Path(os.path.expanduser(path))
    return (lambda: path.open("rb")) if path.is_file() else in_memory(path.read_bytes())


def _kind(name: str) -> str | None:
    path = PurePosixPath(name.lower())
    return KINDS.get(PurePosixPath(path.stem).suffix if path.suffix in COMPRESSED else path.suffix)


def _decode(content: Content, name: str, reading: Reading) -> Table:
    for _ in range(2):  # R compresses its own files, which may then be compressed again
        for signature, unpacker in UNPACKERS.items():
            if starts_with(content, signature):
                stream = import_module(unpacker).open(io.BytesIO(whole(content)))
                content = in_memory(_unpacked(stream))
                break
    if starts_with(content, tuple(UNPACKERS)):
        raise InputError("The file is compressed several times over. Unpack it first.")
    kind = _kind(name) or "text"
    # Eye trackers and web forms give tab-separated text the extension of a spreadsheet.
    if kind == "text" or (
        name.lower().endswith(".xls") and not starts_with(content, WORKBOOK_SIGNATURES)
    ):
        return read_delimited(content, reading)
    raw = whole(content)
    if kind == "zip":
        return _read_archive(raw, reading)
    if kind == "xlsx":
        from interaudit.inputs.files.spreadsheets import read_spreadsheet

        return read_spreadsheet(raw, reading)
    if kind in ("parquet", "feather"):
        return formats.read_arrow(raw, kind)
    if kind in ("rds", "rdata"):
        from interaudit.inputs.files.r_files import read_r_file

        return read_r_file(raw, reading)
    return formats.read_labeled(raw, kind, reading.encoding)


def _unpacked(stream: IO[bytes]) -> bytes:
    raw = stream.read(limits.UNPACKED_BYTES + 1)
    refuse_if_too_large(len(raw))
    return raw


def _read_archive(raw: bytes, reading: Reading) -> Table:
    """The member that --sheet names, or the one that has the formula's columns."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    names = [
        name
        for name in archive.namelist()
        if _kind(name) not in (None, "zip") and not PurePosixPath(name).name.startswith(".")
    ]
    if [PurePosixPath(name).suffix for name in archive.namelist()] == [""]:  # as pandas saves one
        names = archive.namelist()
    if reading.sheet in names:
        names, reading = [str(reading.sheet)], replace(reading, sheet=None)
    if not names:
        raise InputError("The zip file holds no data file. Unpack it, and give the file itself.")
    refuse_if_too_large(sum(archive.getinfo(name).file_size for name in names))
    tables, refusals = {}, []
    for name in names:
        try:
            tables[name] = _decode(in_memory(archive.read(name)), name, reading)
        except InputError as error:  # a read-me need not be a table
            refusals.append(InputError(f"{name}: {error.marked}"))
    scores = {name: best_header([t.names], reading.wanted)[0] for name, t in tables.items()}
    if refusals and max(scores.values(), default=0) <= 1:
        raise refusals[0]
    name, table = choose_table(tables, scores, "file in the archive")
    if reading.sheet is not None and table.source.sheet is None:
        raise InputError(f"The zip file has no {reading.sheet!r}. It has: {', '.join(names)}.")
    return replace(table, source=replace(table.source, member=name))

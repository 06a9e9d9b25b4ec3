"""Spreadsheets, the files of statistics programs, Arrow's files, and data frames in memory."""

import io
from typing import Any

import pandas as pd

from interaudit.errors import InputError
from interaudit.inputs.files.table import (
    HEAD_ROWS,
    Declared,
    Reading,
    Source,
    Table,
    best_header,
    choose_table,
    extra_headers,
    names_to_try,
    numbered,
    tidy,
)
from interaudit.support.process import quietly


def read_spreadsheet(raw: bytes, reading: Reading) -> Table:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    with quietly():  # it warns about an argument that we do not pass
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in names_to_try(book.sheet_names, reading.sheet, "sheet")
        }
    found = {name: best_header(rows[:HEAD_ROWS], reading.wanted) for name, rows in sheets.items()}
    sheet, rows = choose_table(sheets, {name: found[name][0] for name in sheets}, "sheet")
    if not rows:
        raise InputError("The sheet is empty. It needs a header row and rows of data.")
    skipped = found[sheet][1]
    header = [tidy(cell) for cell in rows[skipped]]
    extra = extra_headers(header, rows[skipped + 1 : skipped + 3])
    frame = pd.DataFrame(rows[skipped + extra + 1 :], columns=header, dtype=object)
    frame.index = frame.index + skipped + extra + 2
    source = Source(kind="xlsx", skipped_lines=skipped, extra_headers=extra, sheet=sheet)
    return Table(frame.mask(frame == "").infer_objects(), source)


def read_labeled(raw: bytes, kind: str, encoding: str | None) -> Table:
    """SPSS, Stata and SAS. Declared missing values and empty text arrive as missing."""
    import pyreadstat

    reader: Any = getattr(pyreadstat, {"xpt": "read_xport"}.get(kind, f"read_{kind}"))
    frame, meta = reader(io.BytesIO(raw), encoding=encoding)
    for name in frame.select_dtypes(exclude=["number", "datetime", "timedelta"]):
        frame[name] = frame[name].mask(frame[name] == "")
    declarations = {
        tidy(name): _value_labels(values, given, meta.variable_measure.get(name, "unknown"))
        for name, given in meta.variable_value_labels.items()
        if pd.api.types.is_numeric_dtype(values := frame[name].infer_objects())
    }
    return Table(numbered(frame), Source(kind=kind), declarations)


def _value_labels(values: "pd.Series", given: dict[Any, str], measure: str) -> Declared:
    """Labeled numbers are categories only where every value has a label and the file marks them so.

    SPSS does that by its nominal level, Stata by the alphabetical codes that `encode` assigns.
    """
    labels = {float(code): text for code, text in given.items() if not isinstance(code, str)}
    texts = [labels.get(code, "") for code in sorted(values.dropna().unique())]
    encoded = texts == sorted(texts) and not any(text[:1].isdigit() for text in texts)
    marked = measure == "nominal" or (measure == "unknown" and encoded)
    return Declared(labels, nominal=len(texts) > 2 and all(texts) and marked)


def read_arrow(raw: bytes, kind: str) -> Table:
    try:
        frame = (pd.read_parquet if kind == "parquet" else pd.read_feather)(io.BytesIO(raw))
    except ImportError as error:
        raise InputError(
            f"{kind.capitalize()} files need pyarrow. Install it with: pip install pyarrow"
        ) from error
    return Table(numbered(frame), Source(kind=kind))


def is_polars(data: object) -> bool:
    return type(data).__module__.startswith("polars.") and hasattr(data, "get_columns")


def read_polars(frame: Any) -> Table:
    """Column by column, since polars' own to_pandas() needs pyarrow."""

    def converted(column: Any) -> Any:
        if type(column.dtype).__name__ == "Enum":
            return pd.Categorical(column.to_list(), list(column.dtype.categories))
        values = (
            column.cast(float) if type(column.dtype).__name__.endswith("Int128") else column
        ).to_numpy()
        return values if values.ndim == 1 else list(values)

    return Table(numbered(pd.DataFrame({c.name: converted(c) for c in frame.get_columns()})))

"""The files of statistics programs, Arrow's files, and data frames in memory."""

import io
from typing import Any

import pandas as pd

from interaudit.errors import InputError
from interaudit.inputs.files.table import (
    Declared,
    Source,
    Table,
    numbered,
    tidy,
)

ARROW_STREAM = b"\xff\xff\xff\xff"


def read_labeled(raw: bytes, kind: str, encoding: str | None) -> Table:
    """SPSS, Stata and SAS. Declared missing values and empty text arrive as missing."""
    import pyreadstat

    reader: Any = getattr(pyreadstat, {"xpt": "read_xport"}.get(kind, f"read_{kind}"))
    frame, meta = reader(io.BytesIO(raw), encoding=encoding)
    # The library makes a time of day of any span, which wraps it at 24 hours.
    if spans := [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "time"]:
        stored = reader(io.BytesIO(raw), usecols=spans, disable_datetime_conversion=True)[0]
        frame[spans] = stored[spans].apply(pd.to_timedelta, unit="ms" if kind == "dta" else "s")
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
        if raw.startswith(ARROW_STREAM):
            from pyarrow import ipc

            frame = ipc.open_stream(raw).read_pandas()
        else:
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

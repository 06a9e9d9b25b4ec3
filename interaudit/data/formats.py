"""Spreadsheets and the files of statistics programs."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from interaudit.data.table import Source, Table, best_header, numbered, tidy
from interaudit.errors import InputError

HEAD_ROWS = 200


def read_spreadsheet(raw: bytes, wanted: Sequence[str], sheet: str | None) -> Table:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    names = book.sheet_names
    if sheet is not None and sheet not in names:
        if not (sheet.isdecimal() and 1 <= int(sheet) <= len(names)):
            raise InputError(
                f"The workbook has no sheet {sheet!r}. Its sheets are: {', '.join(names)}."
            )
        sheet = names[int(sheet) - 1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about an argument that we do not pass
        sheets = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in ([sheet] if sheet else names)
        }
    found = {name: best_header(rows[:HEAD_ROWS], wanted) for name, rows in sheets.items()}
    best = max(score for score, _ in found.values())
    matching = [name for name in sheets if found[name][0] == best]
    if len(matching) > 1 and best > 1:
        raise InputError(
            f"More than one sheet has the formula's columns: {', '.join(matching)}. Choose one "
            "with --sheet."
        )
    rows, skipped = sheets[matching[0]], found[matching[0]][1]
    if not rows:
        raise InputError("The sheet is empty. It needs a header row and rows of data.")
    frame = pd.DataFrame(
        rows[skipped + 1 :], columns=[tidy(cell) for cell in rows[skipped]], dtype=object
    )
    frame.index = frame.index + skipped + 2
    return Table(
        frame.mask(frame == "").infer_objects(),
        Source(kind="xlsx", skipped_lines=skipped, sheet=matching[0]),
    )


def read_labeled(raw: bytes, kind: str) -> Table:
    """SPSS and Stata. Declared missing values arrive as missing; labeled numbers stay numbers.

    They are categories only where every value has a label and the file marks them so: SPSS by
    its nominal level, Stata by the alphabetical codes that `encode` assigns.
    """
    import pyreadstat

    reader: Any = pyreadstat.read_sav if kind == "sav" else pyreadstat.read_dta
    frame, meta = reader(io.BytesIO(raw))
    labels, nominal = {}, set()
    for name, given in meta.variable_value_labels.items():
        if not pd.api.types.is_numeric_dtype(values := frame[name].infer_objects()):
            continue
        labels[name] = {
            float(code): text for code, text in given.items() if not isinstance(code, str)
        }
        texts = [labels[name].get(code, "") for code in sorted(values.dropna().unique())]
        measure = meta.variable_measure.get(name, "unknown")
        encoded = (
            measure == "unknown"
            and texts == sorted(texts)
            and not any(text[:1].isdigit() for text in texts)
        )
        if len(texts) > 2 and all(texts) and (measure == "nominal" or encoded):
            nominal.add(name)
    return Table(numbered(frame), Source(kind=kind), labels, frozenset(nominal))


def read_parquet(raw: bytes) -> Table:
    try:
        return Table(
            numbered(pd.read_parquet(io.BytesIO(raw), engine="pyarrow")), Source(kind="parquet")
        )
    except ImportError as error:
        raise InputError(
            "Parquet files need pyarrow. Install it with: pip install pyarrow"
        ) from error

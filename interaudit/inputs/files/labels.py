"""Any column of a file as codes, for finding groups and times among those a model does not name."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from interaudit.formula.numeric_functions import days_since_1970
from interaudit.formula.syntax import quote_name, quote_text
from interaudit.inputs.files.dates import as_times, date_formats, is_date
from interaudit.inputs.files.table import Table
from interaudit.support.arrays import Array
from interaudit.support.process import quietly

DATE = re.compile(r"\d{4}([-/Q]|\.\d\d?\.)\d|\d\d?[-/.]\d\d?[-/.]\d{4}|[A-Z][a-z]{2,8}[ -]\d{4}$")


@dataclass(frozen=True)
class Labels:
    """`codes` follow the order of the values, and are −1 where the cell is empty."""

    name: str
    codes: Array
    # Each code's number, if the column holds numbers or dates.
    numbers: Array | None
    dated: bool
    # What a formula must write for its values to have this order.
    ordered: str

    @property
    def whole(self) -> bool:
        return self.numbers is not None and not (self.numbers % 1).any()


def read_labels(table: Table, name: str, rows: Array) -> Labels | None:
    """None for a column that cannot be told from another, or that holds lists."""
    column = table.frame[name]
    if isinstance(column, pd.DataFrame):
        return None
    try:
        codes, distinct = pd.factorize(column.iloc[rows])
    except TypeError:
        return None
    cells = pd.Series(np.asarray(distinct))
    numbers, dated = _numbers(cells)
    order = np.argsort(cells.astype(str).to_numpy() if numbers is None else numbers)
    ranks = np.append(np.argsort(order), -1)
    if numbers is None:
        return Labels(name, ranks[codes], None, dated, quote_name(name))
    ordered = _in_order(quote_name(name), cells.iloc[order].tolist(), dated)
    return Labels(name, ranks[codes], numbers[order], dated, ordered)


def _in_order(name: str, cells: list[object], dated: bool) -> str:
    """Numbers and dates that are stored as text would be ordered by their letters."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if texts == sorted(texts):
        return name
    if not dated:
        return f"as.numeric(as.character({name}))"
    for written in date_formats(texts):
        if (np.diff(days_since_1970(texts, written)) > 0).all():
            return f"as.Date({name}, {quote_text(written)})"
    return f"factor({name}, c({', '.join(map(quote_text, texts))}))"


def _numbers(cells: "pd.Series") -> tuple[Array | None, bool]:
    if (
        len(cells)
        and isinstance(cells.iloc[0], str)
        and (DATE.match(cells.iloc[0]) or is_date(cells.iloc[0]))
    ):
        with quietly():  # it warns where it has to guess the format
            cells = pd.to_datetime(cells.astype(str), errors="coerce", utc=True)
    times = as_times(cells)
    if not times and pd.to_numeric(cells.iloc[:1], errors="coerce").isna().any():
        return None, False
    numbers = times.values if times else pd.to_numeric(cells, errors="coerce").to_numpy(float)
    return (numbers, times is not None) if np.isfinite(numbers).all() else (None, False)

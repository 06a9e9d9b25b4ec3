"""A spreadsheet's closing row of totals or means would pass for an observation."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from interaudit.errors import InputError
from interaudit.inputs.files.table import HEAD_ROWS, Table
from interaudit.support.arrays import Array

SUMMARY_LABEL = re.compile(
    r"\b(totals?|sum|summe|gesamt|mean|average|avg|mittelwert)\b", re.IGNORECASE
)
LAST_ROWS = 3


def refuse_summary_row(table: Table) -> None:
    frame = table.frame
    ending = frame.tail(LAST_ROWS)
    has_label = ending.select_dtypes(exclude="number").map(_is_label).any(axis=1).tolist()
    columns = [own for own in _numeric_columns(frame) if any(has_label) or _ends_far_out(own)]
    numbers = np.column_stack([np.zeros(len(frame)), *columns])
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
        labeled = has_label[last - len(frame)]
        outsize = sums & (np.abs(row) > 2 * largest)
        if outsize.sum() >= 2 or (
            labeled and present.any() and (sums | means).sum() > present.sum() / 2
        ):
            raise InputError(
                f"Line {frame.index[last]} is a summary of the rows above it, not an observation. "
                "Remove it."
            )


def _ends_far_out(column: Array) -> bool:
    """Without a label, only a value beyond twice the largest above it can count as a total."""
    first, last = np.abs(column[:-LAST_ROWS][:HEAD_ROWS]), np.abs(column[-LAST_ROWS:])
    return bool((last > 2 * first[first < 1e100].max(initial=0)).any())


def _is_label(cell: object) -> bool:
    return isinstance(cell, str) and bool(SUMMARY_LABEL.search(cell))


def _numeric_columns(frame: pd.DataFrame) -> Iterator[Array]:
    """Columns of numbers, also where they are still held as text."""
    for _, column in frame.items():
        if column.dtype.kind in "iuf":
            yield column.to_numpy(dtype=float)
        elif column.dtype.kind == "O":
            head = column.head(HEAD_ROWS).dropna().astype(str)
            if pd.to_numeric(head, errors="coerce").notna().mean() > 0.5:
                codes, cells = pd.factorize(column)
                numbers = pd.to_numeric(cells.astype(str), errors="coerce").to_numpy(dtype=float)
                yield np.append(numbers, np.nan)[codes]

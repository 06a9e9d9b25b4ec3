"""Tables that were laid out for the eye, so that not every row is a whole observation."""

from collections.abc import Mapping

import numpy as np

from interaudit.errors import InputError
from interaudit.formula.functions import Use
from interaudit.formula.syntax import quote_name
from interaudit.formula.values import Column, Factor
from interaudit.inputs.files.summary_rows import find_summaries
from interaudit.inputs.files.table import Table
from interaudit.support.arrays import Array
from interaudit.text.phrases import shell_word

LISTED_ROWS = 40


def refuse_summaries(
    table: Table, columns: Mapping[str, Column], uses: Mapping[str, Use], chosen: Array
) -> None:
    """`columns` are the model's, and `chosen` marks the rows of its subset."""
    numbers = {
        name: column
        for name, column in columns.items()
        if not isinstance(column, Factor) and uses[name] is not Use.AS_LABELS
    }
    if not numbers:
        return
    found = find_summaries(numbers, table.frame)
    if len(found := found[chosen[found]]):
        place = table.place(found, LISTED_ROWS).capitalize()
        raise InputError(
            f"{place}: a summary of other rows, such as their total or mean, is no observation. "
            "Remove all such rows from the data. If they are observations, add --keep-summaries."
        )


def refuse_labels_of_runs(table: Table, name: str) -> None:
    """Merged cells and pivot tables leave a value only in the first row that it holds for."""
    filled = table.series(name).notna().to_numpy()
    starts = np.flatnonzero(filled)
    alone = np.diff(np.r_[starts, len(filled)]) > 1
    if filled[0] and len(starts) > 1 and alone.mean() > 0.9:
        subset = shell_word(f"!is.na({quote_name(name)})")
        raise InputError(
            f"Column {name!r} is filled only in the first of each run of rows, as merged cells "
            f"are saved: see {table.place(np.flatnonzero(~filled))}. Fill each value down or, if "
            f"those cells are missing, add --subset {subset}."
        )

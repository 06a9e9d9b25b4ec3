"""A table as it was read, with what is known about its columns and where its rows came from."""

import difflib
import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from interaudit.arrays import Array
from interaudit.errors import InputError
from interaudit.formula.syntax import format_number
from interaudit.formula.values import Numbers


@dataclass(frozen=True)
class Reading:
    """The user's say in how cells are read. `labels` are the columns that name groups."""

    na: Sequence[str] = ()
    not_na: Sequence[str] = ()
    decimal: str | None = None
    sheet: str | None = None
    labels: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Source:
    """How a file was laid out. `decimal` is the mark that its cells show, if they show one."""

    name: str | None = None
    kind: str = "frame"
    sha256: str | None = None
    delimiter: str = ","
    decimal: str | None = None
    skipped_lines: int = 0
    encoding: str = "utf_8"
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """The frame's index holds the line or row numbers that messages cite."""

    frame: pd.DataFrame
    source: Source = field(default_factory=Source)
    value_labels: dict[str, dict[float, str]] = field(default_factory=dict)
    nominal: frozenset[str] = frozenset()
    codings: dict[str, str | Numbers] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [name for name in dict.fromkeys(self.frame.columns) if name]

    def series(self, name: str) -> "pd.Series":
        if list(self.frame.columns).count(name) > 1:
            raise InputError(
                f"More than one column is named {name!r}. Rename or remove the duplicates."
            )
        return self.frame[name]

    def unknown(self, name: str) -> str:
        """What to tell a user who names a column that is not there."""
        lowered = {column.casefold(): column for column in self.names}
        close = difflib.get_close_matches(name.casefold(), lowered, n=1)
        listed = ", ".join(column[:30] for column in self.names[:15]) + (
            ", ..." if len(self.names) > 15 else ""
        )
        hint = f"Did you mean {lowered[close[0]]!r}?" if close else f"The columns are: {listed}."
        return f"The data have no column {name!r}. {hint}"

    def place(self, rows: Array) -> str:
        unit = "line" if self.source.kind == "text" else "row"
        numbers = ", ".join(str(number) for number in self.frame.index[rows[:5]])
        more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
        return f"{unit}{'s' * (len(rows) > 1)} {numbers}{more}"

    def fingerprint(self, names: Sequence[str]) -> str:
        """The file's SHA-256 or, for a data frame, that of the named columns' values."""
        if self.source.sha256:
            return self.source.sha256
        digest = hashlib.sha256()
        for name in names:
            column = self.frame[name]
            cells = column.to_numpy()
            digest.update(
                (
                    cells
                    if cells.dtype.kind in "biuf"
                    else pd.util.hash_array(cells.astype(object))
                ).tobytes()
            )
        return digest.hexdigest()


def tidy(text: object) -> str:
    """A cell as text, without the differences that cannot be seen."""
    text = format_number(text) if isinstance(text, float) else text
    return (
        unicodedata.normalize("NFC", str(text)).replace("\u00a0", " ").strip(" \t\r\n\ufeff\u200b")
    )


def best_header(rows: Sequence[Sequence[object]], wanted: Sequence[str]) -> tuple[float, int]:
    """How well the likeliest header row matches the wanted names, and its position."""

    def score(row: Sequence[object]) -> float:
        cells = {tidy(cell) for cell in row} - {"", "nan"}
        folded = {cell.casefold() for cell in cells}
        return (
            sum((name in cells) + (name.casefold() in folded) for name in wanted)
            + (len(cells) > 1) / 2
        )

    scores = [score(row) for row in rows] or [0.0]
    return max(scores), scores.index(max(scores))


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with plain names, named index levels as columns, and rows counted from 1."""
    if levels := [
        name for name in frame.index.names if name is not None and name not in frame.columns
    ]:
        frame = frame.reset_index(levels)
    frame = frame.copy(deep=False)
    frame.columns, frame.index = (
        pd.Index([tidy(name) for name in frame.columns]),
        pd.RangeIndex(1, len(frame) + 1),
    )
    return frame

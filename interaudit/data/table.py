"""A table as it was read, with what is known about its columns and where its rows came from."""

import difflib
import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from interaudit.arrays import Array
from interaudit.errors import InputError


@dataclass(frozen=True)
class Reading:
    """The user's say in how cells are read."""

    na: Sequence[str] = ()
    not_na: Sequence[str] = ()
    decimal: str | None = None
    sheet: str | None = None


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
        listed = ", ".join(column[:30] for column in self.names[:15]) + ", ..." * (
            len(self.names) > 15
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
    """Text without the differences that cannot be seen."""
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

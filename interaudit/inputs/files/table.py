"""A table as it was read, with what is known about its columns and where its rows came from."""

import difflib
import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import pandas as pd

from interaudit import errors
from interaudit.errors import InputError
from interaudit.formula.contrasts import Numbers
from interaudit.formula.values import level_name
from interaudit.inputs.options import FileOptions
from interaudit.support.arrays import Array

HEAD_ROWS = 200
Item = TypeVar("Item")


@dataclass(frozen=True)
class Reading(FileOptions):
    """How a file is to be read, for a model that names the columns `wanted`.

    `labels` are those that name groups. `exact` takes every cell as it is, because a fitted model
    has used it so.
    """

    wanted: Sequence[str] = ()
    labels: frozenset[str] = frozenset()
    exact: bool = False


@dataclass(frozen=True)
class Source:
    """How a file was laid out. `decimal` is the mark that its cells show, if they show one.

    `sheet` is the table that was taken from a file that can hold several, and `member` the file
    that was taken from an archive. `extra_headers` are rows between the header and the data.
    """

    name: str | None = None
    kind: str = "frame"
    sha256: str | None = None
    delimiter: str = ","
    decimal: str | None = None
    skipped_lines: int = 0
    extra_headers: int = 0
    encoding: str = "utf-8"
    sheet: str | None = None
    member: str | None = None

    @property
    def typed(self) -> bool:
        """Whether the file itself says which columns are numbers and which cells are missing."""
        return self.kind not in ("text", "xlsx")


@dataclass(frozen=True)
class Declared:
    """What a file stores with a column. `nominal` says that its labeled values are categories."""

    labels: Mapping[float, str] = field(default_factory=dict)
    nominal: bool = False
    ordered: bool = False
    coding: str | Numbers | None = None
    # Whether it is one of haven's columns, whose missing codes plain R takes for values.
    from_haven: bool = False


@dataclass(frozen=True)
class Table:
    """The frame's index holds the line or row numbers that messages cite."""

    frame: pd.DataFrame
    source: Source = field(default_factory=Source)
    declarations: Mapping[str, Declared] = field(default_factory=dict)

    def declared(self, name: str) -> Declared:
        return self.declarations.get(name, Declared())

    @property
    def names(self) -> list[str]:
        return [name for name in dict.fromkeys(self.frame.columns) if name]

    def series(self, name: str) -> "pd.Series":
        if isinstance(found := self.frame[name], pd.DataFrame):
            raise InputError(
                f"More than one column is named {name!r}. Rename or remove the duplicates."
            )
        return found

    def unknown(self, name: str) -> str:
        """What to tell a user who names a column that is not there."""
        lowered = {column.casefold(): column for column in self.names}
        close = difflib.get_close_matches(name.casefold(), lowered, n=1)
        listed = ", ".join(column[:30] for column in self.names[:15]) + (
            ", ..." if len(self.names) > 15 else ""
        )
        # Without a header, these are the first row's cells.
        listed = f"The columns are: {errors.cell(listed)}."
        hint = f"Did you mean {lowered[close[0]]!r}?" if close else listed
        return f"The data have no column {name!r}. {hint}"

    def place(self, rows: Array, most: int = 5) -> str:
        unit = "line" if self.source.kind == "text" else "row"
        numbers = ", ".join(str(number) for number in self.frame.index[rows[:most]])
        more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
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
    text = level_name(text) if isinstance(text, float) else text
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


def extra_headers(header: Sequence[object], rows: Sequence[Sequence[object]]) -> int:
    """How many of the first rows are Qualtrics' further headers: questions, then import codes."""
    if len(rows) > 1 and any(str(cell).startswith('{"ImportId"') for cell in rows[1]):
        return 2
    if rows and any(str(cell).startswith('{"ImportId"') for cell in rows[0]):
        return 1
    pairs = zip(header, rows[0] if rows else (), strict=False)
    spelled = {re.sub(r"\s", "", str(cell)).lower() for name, cell in pairs if name == "StartDate"}
    return int("startdate" in spelled)


def choose_table(
    candidates: Mapping[str, Item], scores: Mapping[str, float], noun: str
) -> tuple[str, Item]:
    """Of a file's tables, the one that best matches the formula's columns."""
    best = max(scores.values())
    matching = [name for name in candidates if scores[name] == best]
    if len(matching) > 1 and best > 1:
        raise InputError(
            f"More than one {noun} has the formula's columns: {', '.join(matching)}. Choose one "
            "with --sheet."
        )
    return matching[0], candidates[matching[0]]


def names_to_try(names: Sequence[str], chosen: str | None, noun: str) -> Sequence[str]:
    """All of a file's tables, or the one that the user gave by name or number."""
    if chosen is None:
        return names
    if chosen in names:
        return [chosen]
    if chosen.isdecimal() and 1 <= int(chosen) <= len(names):
        return [names[int(chosen) - 1]]
    raise InputError(f"The file has no {noun} {chosen!r}. It has: {', '.join(names)}.")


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

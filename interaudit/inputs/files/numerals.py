"""Text to numbers, under the decimal mark that the cells show."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from interaudit.errors import InputError, cell
from interaudit.inputs.files.table import Source
from interaudit.support.arrays import Array

NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '’\u202f]\d{{3}})+|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|[-+]?[iI]nf",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}
# A mark followed by other than three digits cannot group thousands, nor can one after a zero.
DECIMAL = re.compile(r"[-+]?(?:\d*([.,])(?:\d{1,2}|\d{4,})|(?:0|\d{4,})([.,])\d+)")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that can only be decimal."""
    return {found[1] or found[2] for own in cells if (found := DECIMAL.fullmatch(own.strip()))}


def parse_numerals(
    name: str, texts: Sequence[str | None], source: Source, decimal: str | None, as_labels: bool
) -> Array:
    """Each text as a number, or NaN. `decimal` settles what the column itself leaves open."""
    plain = [text and text.replace("\u2212", "-") for text in texts]

    def under(mark: str) -> Array:
        table = str.maketrans({**dict.fromkeys(",. '’\u202f"), mark: "."})
        return np.array(
            [
                float(t.translate(table)) if t and NUMBER[mark].fullmatch(t) else np.nan
                for t in plain
            ]
        )

    point = under(".")
    if not any(text and ("," in text or "." in text) for text in plain):
        return point
    readings = {".": point, ",": under(",")}
    if (lead := np.isnan(readings[","]).sum() - np.isnan(point).sum()) != 0:
        return readings["." if lead > 0 else ","]
    marked = np.abs(point - readings[","]) > 0
    if decimal or as_labels or not marked.any():
        return readings[decimal or "."]

    examples = [str(plain[index]) for index in np.flatnonzero(marked)]
    mark, other = (",", ".") if "," in examples[0] else (".", ",")
    usual = mark == source.decimal or (
        not source.decimal and (mark == "." or source.delimiter == ";")
    )
    unmarked = np.abs(point[~marked & (np.abs(point) > 0)])
    # With the mark in every value, the readings differ only in their unit. And 2.667 beside 4 is
    # what dropping zeros gives, where thousands would have hundreds beside them.
    if not unmarked.size or (unmarked.max() < 100 and not any(t.endswith("0") for t in examples)):
        if usual:
            return readings[mark]
    elif source.decimal == other:
        return readings[other]
    raise InputError(
        f"Column {name!r} has values such as {cell(examples[0])}, where the mark could be "
        f"decimal or group thousands. Add --decimal {mark} if it is decimal, or "
        f"--decimal {other} if it groups thousands."
    )

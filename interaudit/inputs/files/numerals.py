"""Text to numbers, under the decimal mark that the cells show."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from interaudit.errors import InputError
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
    return {found[1] or found[2] for cell in cells if (found := DECIMAL.fullmatch(cell.strip()))}


def parse_numerals(
    name: str, texts: Sequence[str | None], source: Source, decimal: str | None, as_labels: bool
) -> Array:
    """Each text as a number, or NaN."""
    plain = [text and text.replace("\u2212", "-") for text in texts]

    def under(mark: str) -> Array:
        table = str.maketrans({**dict.fromkeys(",. '’\u202f"), mark: "."})
        return np.array(
            [
                float(t.translate(table)) if t and NUMBER[mark].fullmatch(t) else np.nan
                for t in plain
            ]
        )

    if decimal:
        return under(decimal)
    point = under(".")
    if not any(text and ("," in text or "." in text) for text in plain):
        return point
    comma = under(",")
    if (lead := np.isnan(comma).sum() - np.isnan(point).sum()) != 0:
        return point if lead > 0 else comma
    marked = np.abs(point - comma) > 0
    if not marked.any() or as_labels:
        return point
    example = str(plain[int(marked.argmax())])
    mark = "," if "," in example else "."
    if not marked[np.abs(point) > 0].all():
        if source.decimal not in (None, mark):  # beside smaller whole numbers, it groups thousands
            return comma if source.decimal == "," else point
    # With the mark in every value, the two readings differ only in their unit.
    elif mark == source.decimal or (
        not source.decimal and (mark == "." or source.delimiter == ";")
    ):
        return comma if mark == "," else point
    raise InputError(
        f"Column {name!r} has values such as {example}, where the mark could be decimal or group "
        f"thousands. Add --decimal {mark} if it is decimal, or --decimal "
        f"{'.' if mark == ',' else ','} if it groups thousands."
    )

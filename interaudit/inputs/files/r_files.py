"""R's own files, with the attributes that change what a column means.

Only the data frames in a file are converted, so the models and functions beside them do no harm.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from rdata.conversion import convert_char
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectType, parse_data

from interaudit.errors import InputError
from interaudit.formula.contrasts import CONTRASTS, Numbers
from interaudit.inputs.files.table import (
    Declared,
    Reading,
    Source,
    Table,
    best_header,
    choose_table,
    names_to_try,
    numbered,
    tidy,
)
from interaudit.support.arrays import Array
from interaudit.support.process import quietly

VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL)
SAVE_ALONE = (
    "Save the data frame alone, with saveRDS(data, file). To audit a fitted model, run this in R:\n"
    '  source(pipe("interaudit r"))\n'
    '  result <- interaudit(fit, html = "report.html")'
)


def _deferred_text(state: RObject) -> tuple[Any, Any]:
    """as.character() of numbers is stored as those numbers, and rdata spells their NA out."""
    numbers = _numbers(state.value[0])
    missing = np.isnan(numbers)
    filled = replace(state.value[0], value=np.where(missing, 0, state.value[0].value))
    info, cells = DEFAULT_ALTREP_MAP[b"deferred_string"](
        replace(state, value=(filled, state.value[1]))
    )
    return info, [
        replace(c, value=None) if gap else c for c, gap in zip(cells, missing, strict=True)
    ]


COMPACT_FORMS = {**DEFAULT_ALTREP_MAP, b"deferred_string": _deferred_text}


def read_r_file(raw: bytes, reading: Reading) -> Table:
    is_workspace = raw.startswith((b"RDX", b"RDA", b"RDB"))
    try:
        with quietly():  # it warns where the extension is not the one that it expects
            parsed = parse_data(raw, altrep_constructor_dict=COMPACT_FORMS)
    except MemoryError:
        raise
    except Exception as error:  # rdata fails in many ways on byte code and on S4 objects
        if not is_workspace and not raw.startswith((b"X\n", b"A\n", b"B\n")):
            raise
        raise InputError(
            "The file holds an R object that cannot be read, such as a fitted model, or it is cut "
            f"short. {SAVE_ALONE}"
        ) from error
    reader = _RStream(reading.encoding or parsed.extra.encoding or "utf-8")
    objects = dict(reader.entries(parsed.object)) if is_workspace else {"": parsed.object}
    frames = {name: item for name, item in objects.items() if "data.frame" in reader.classes(item)}
    if not frames:
        raise InputError(f"The file holds no data frame. {SAVE_ALONE}")
    if not is_workspace:
        return reader.table(frames[""], Source(kind="rds"), reading.wanted)
    frames = {name: frames[name] for name in names_to_try([*frames], reading.sheet, "data frame")}
    scores = {
        name: best_header([reader.texts(reader.attributes(item)["names"])], reading.wanted)[0]
        for name, item in frames.items()
    }
    name, chosen = choose_table(frames, scores, "data frame")
    return reader.table(chosen, Source(kind="rdata", sheet=name), reading.wanted)


@dataclass(frozen=True)
class _RStream:
    encoding: str
    strict: bool = True

    def entries(self, pairs: RObject | None) -> Iterator[tuple[str, RObject]]:
        """The named items of a pairlist: a workspace's objects, or an object's attributes."""
        while pairs is not None and pairs.info.type is RObjectType.LIST and pairs.tag is not None:
            symbol = pairs.tag.referenced_object or pairs.tag
            item, pairs = pairs.value
            yield str(self._text(symbol.value)), item

    def attributes(self, item: RObject) -> dict[str, RObject]:
        return dict(self.entries(item.attributes))

    def _text(self, item: RObject) -> str | None:
        text = convert_char(item, default_encoding=self.encoding)
        if isinstance(text, bytes) and not self.strict:
            return text.decode(errors="backslashreplace")
        if isinstance(text, bytes):
            raise InputError(
                f"The file's text is not in {self.encoding}. Give its encoding with --encoding, "
                "such as windows-1252."
            )
        return text

    def texts(self, item: RObject | None) -> list[str | None]:
        is_text = item is not None and item.info.type is RObjectType.STR
        return [self._text(part) for part in item.value] if item and is_text else []

    def classes(self, item: RObject) -> list[str | None]:
        return self.texts(self.attributes(item).get("class"))

    def table(self, frame: RObject, source: Source, wanted: Sequence[str]) -> Table:
        names = self.texts(self.attributes(frame).get("names"))
        # A column that the model does not name need not be readable.
        readers = [replace(self, strict=tidy(name) in wanted) for name in names]
        cells = [reader._cells(column) for reader, column in zip(readers, frame.value, strict=True)]
        rows = max((len(column) for column in cells if column is not None), default=0)
        unusable = pd.Series([[]] * rows, dtype=object)  # refused if the formula names it
        table = pd.DataFrame({i: unusable if c is None else c for i, c in enumerate(cells)})
        table.columns = pd.Index(names)
        declarations = {
            tidy(name): reader._declared(column)
            for name, reader, column in zip(names, readers, frame.value, strict=True)
        }
        return Table(numbered(table), source, declarations)

    def _cells(self, column: RObject) -> Any:
        """None for a list, or a matrix of several columns."""
        attributes, classes = self.attributes(column), self.classes(column)
        if "dim" in attributes and np.prod(attributes["dim"].value[1:]) != 1:
            return None
        if column.info.type is RObjectType.STR:
            texts = pd.Series(self.texts(column), dtype=object)
            return texts.mask(texts.isin(self.texts(attributes.get("na_values"))))
        if column.info.type not in VECTORS:
            return None
        if "factor" in classes:
            levels = ["NA" if text is None else text for text in self.texts(attributes["levels"])]
            places, distinct = pd.factorize(pd.Series(levels, dtype=object))
            codes = np.append(-1, places)[np.ma.filled(column.value, 0)]
            return pd.Categorical.from_codes(codes, distinct)
        if column.info.type is RObjectType.LGL:
            return pd.arrays.BooleanArray(
                np.ma.getdata(column.value), np.ma.getmaskarray(column.value)
            )
        if "integer64" in classes:  # whole numbers in the bits of doubles
            whole = np.asarray(column.value, dtype=float).view(np.int64)
            return np.where(whole == np.iinfo(np.int64).min, np.nan, whole)
        values = _numbers(column)
        if "Date" in classes or "POSIXct" in classes:
            seconds = np.where(np.abs(values) < 1e12, values, np.nan) * (
                86_400 if "Date" in classes else 1
            )
            return (seconds * 1e6).round().astype("datetime64[us]")
        return _without_declared_missing(values, attributes)

    def _declared(self, column: RObject) -> Declared:
        attributes = self.attributes(column)
        labels, from_haven = attributes.get("labels"), "haven_labelled" in self.classes(column)
        if labels is not None and labels.info.type in VECTORS:
            texts = self.texts(self.attributes(labels).get("names"))
            named = dict(zip(_numbers(labels).tolist(), map(str, texts), strict=False))
            return Declared(named, from_haven=from_haven)
        stored = attributes.get("contrasts")
        return Declared(
            ordered="ordered" in self.classes(column),
            coding=stored and self._coding(stored),
            from_haven=from_haven,
        )

    def _coding(self, stored: RObject) -> str | Numbers:
        if stored.info.type not in VECTORS:
            name = str([*self.texts(stored), "of a sparse matrix"][0])
            return short if (short := name.removeprefix("contr.")) in CONTRASTS else name
        attributes = self.attributes(stored)
        matrix = _numbers(stored).reshape(attributes["dim"].value, order="F")
        names = self.texts(attributes["dimnames"].value[1]) if "dimnames" in attributes else []
        return Numbers(matrix, tuple(map(str, names or range(1, matrix.shape[1] + 1))))


def _numbers(vector: RObject) -> Array:
    with np.errstate(invalid="ignore"):  # R's NA is a signaling NaN, which would warn at every use
        return np.asarray(np.ma.filled(vector.value.astype(float), np.nan) + 0.0)


def _without_declared_missing(values: Array, attributes: dict[str, RObject]) -> Array:
    """Columns that haven read from SPSS carry their missing codes."""
    if "na_values" in attributes:
        values = np.where(np.isin(values, _numbers(attributes["na_values"])), np.nan, values)
    if "na_range" in attributes:
        low, high = _numbers(attributes["na_range"])
        values = np.where((values >= low) & (values <= high), np.nan, values)
    return values

"""R's own files, with the attributes that change what a column means."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import rdata
from rdata.conversion import DEFAULT_CLASS_MAP

from interaudit.arrays import Array
from interaudit.data.table import Source, Table, numbered, tidy
from interaudit.errors import InputError
from interaudit.formula.values import CODINGS, Factor, Numbers


def read_rds(raw: bytes) -> Table:
    constructors: dict[Any, Any] = {
        **DEFAULT_CLASS_MAP,
        "data.frame": _table,
        "factor": _factor,
        "ordered": _ordered,
        "haven_labelled_spss": _declared_missing,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tibbles and dates have classes that it does not know
        table = rdata.conversion.convert(
            rdata.parser.parse_data(raw, extension=".rds"), constructors
        )
    if not isinstance(table, Table):
        raise InputError("The rds file holds no data frame. Save one with saveRDS(data, file).")
    return table


def _table(columns: Mapping[str, Any], _attributes: object) -> Table:
    cells, codings = {}, {}
    for name, column in columns.items():
        if isinstance(column, Factor):
            cells[name] = pd.Categorical.from_codes(column.codes, pd.Index(column.levels))
            if column.coding is not None:
                codings[tidy(name)] = column.coding
        elif getattr(column, "shape", ())[1:] == (1,):  # scale() leaves a matrix of one column
            cells[name] = getattr(column, "values", column)[:, 0]
        elif getattr(column, "ndim", 0) == 1:
            cells[name] = getattr(column, "values", column)
    return Table(numbered(pd.DataFrame(cells)), Source(kind="rds"), codings=codings)


def _factor(codes: Array, attributes: Mapping[str, Any]) -> Factor:
    levels = tuple("NA" if pd.isna(level) else str(level) for level in attributes["levels"])
    factor, stored = Factor(np.ma.filled(codes, 0) - 1, levels), attributes.get("contrasts")
    if stored is None:
        return factor
    if stored.ndim == 1:
        name = str(stored[0]).removeprefix("contr.")
        return replace(factor, coding=name if name in CODINGS else None)
    named = hasattr(stored, "coords") and stored.dims[1] in stored.coords
    suffixes = stored.coords[stored.dims[1]].values if named else range(1, stored.shape[1] + 1)
    return replace(
        factor, coding=Numbers(np.asarray(stored, dtype=float), tuple(map(str, suffixes)))
    )


def _ordered(codes: Array, attributes: Mapping[str, Any]) -> Factor:
    factor = _factor(codes, attributes)
    return replace(factor, coding=factor.coding or "poly")


def _declared_missing(values: Array, attributes: Mapping[str, Any]) -> Array:
    """Columns that haven read from SPSS carry their missing codes."""
    if values.dtype.kind not in "if":
        return values
    numbers, (low, high) = (
        np.ma.filled(values.astype(float), np.nan),
        attributes.get("na_range", (np.inf, np.inf)),
    )
    return np.where(
        np.isin(numbers, attributes.get("na_values", [])) | ((numbers >= low) & (numbers <= high)),
        np.nan,
        numbers,
    )

"""Stacked imputations, taken apart into one study each."""

from dataclasses import replace

import numpy as np

from interaudit.errors import InputError
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import Use
from interaudit.formula.syntax import name_node, quote_name
from interaudit.formula.values import Factor
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.spec import IMPUTATION_COLUMN, ModelSpec
from interaudit.model.binding import bind
from interaudit.model.sample import chosen_rows
from interaudit.model.study import Study
from interaudit.support import limits
from interaudit.support.arrays import Array
from interaudit.text import notes


def bind_each(spec: ModelSpec) -> list[Study]:
    """A study for each imputation. Ordinary data give one."""
    if (column := _numbering_column(spec)) is None:
        return [bind(spec)]
    chosen = chosen_rows(spec)
    took_all_as_one = spec.own_fit is not None and not spec.own_fit.imputed
    if spec.own_fit is not None and took_all_as_one:
        chosen = np.isin(np.arange(len(chosen)), spec.own_fit.rows)
    numbering = _numbering(spec, column, chosen)
    present = np.unique(numbering.codes[chosen])
    if len(present) == 1:
        return [bind(spec)]
    if took_all_as_one:
        raise InputError(
            f"{column} numbers imputations, and the fit took them for different people. Pass the "
            'data and a formula instead or, if they are no imputations, imputations="".'
        )
    zeros = [code for code in present if _is_zero(numbering, code)]
    sets = [numbering.codes == code for code in present if code not in zeros]
    originals = int((chosen & np.isin(numbering.codes, zeros)).sum())
    _require_whole(column, [int((rows & chosen).sum()) for rows in sets], originals)
    studies = [
        bind(replace(spec, table=replace(spec.table, frame=spec.table.frame[rows])))
        for rows in sets
    ]
    note = notes.imputations(column, len(sets), originals)
    return [replace(s, notes=(note, *s.notes), imputations=len(sets)) for s in studies]


def _numbering_column(spec: ModelSpec) -> str | None:
    named, names = spec.options.imputations, spec.table.names
    if named is None:
        return next(filter(IMPUTATION_COLUMN.fullmatch, names), None)
    if named and named not in names:
        raise InputError(spec.table.unknown(named))
    return named or None


def _numbering(spec: ModelSpec, column: str, chosen: Array) -> Factor:
    values = read_column(spec.table, column, spec.reading, Use.AS_LABELS, chosen)
    evaluator = Evaluator({column: values}, np.arange(len(chosen)), spec.table.place)
    factor = evaluator.factor(name_node(column))
    if (lacking := np.flatnonzero(chosen & (factor.codes < 0))).size:
        raise InputError(
            f"{column} numbers imputations, but is empty in {spec.table.place(lacking)}. Fill it "
            'in or, if the data are no imputations, give --imputations "".'
        )
    return factor


def _is_zero(numbering: Factor, code: int) -> bool:
    if numbering.numbers is not None:
        return numbering.numbers.get(numbering.levels[code]) == 0
    return numbering.levels[code] in ("0", "Original data")


def _require_whole(column: str, sizes: list[int], originals: int) -> None:
    if len(sizes) > limits.IMPUTATIONS:
        raise InputError(
            f"{column} numbers {len(sizes):,} imputations; the limit is {limits.IMPUTATIONS}. "
            "Choose some with --subset."
        )
    if originals > max(sizes):
        raise InputError(
            f"Each imputation has fewer rows than the original data ({max(sizes):,} against "
            f"{originals:,}). Save them whole (in Stata: mi convert flong) or, if rows were "
            f'left out on purpose, add --subset "{quote_name(column)} > 0".'
        )

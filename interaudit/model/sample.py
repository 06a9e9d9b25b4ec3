"""The rows and columns that a model uses, with an account of every row left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.families.likelihood import Support
from interaudit.errors import InputError
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import Use, column_names, column_uses
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import Formula
from interaudit.formula.values import TRUTH, Column, Factor, is_missing
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.layout import refuse_labels_of_runs, refuse_summaries
from interaudit.inputs.files.notes import category_notes, column_notes, source_notes
from interaudit.inputs.files.table import Table
from interaudit.inputs.spec import ModelSpec
from interaudit.model.codes import group_codes
from interaudit.model.outcome import frequencies, response_of
from interaudit.model.panels import fitted_perfectly
from interaudit.support.arrays import Array
from interaudit.text import notes


@dataclass(frozen=True)
class Sample:
    """`rows` index the table. `dropped` counts the others by reason."""

    table: Table
    columns: dict[str, Column]
    rows: Array
    dropped: dict[str, int]
    evaluator: Evaluator
    notes: tuple[str, ...]
    uses: Mapping[str, Use]

    @property
    def incomplete(self) -> int:
        chosen = (notes.OUTSIDE_SUBSET, notes.FITTED_PERFECTLY, notes.NOT_FITTED)
        return sum(count for why, count in self.dropped.items() if why not in chosen)

    def place(self, rows: Array) -> str:
        """Where rows of the sample stand in the user's file."""
        return self.table.place(self.rows[rows])


def draw_sample(spec: ModelSpec, before: Sample | None = None) -> Sample:
    """An edit of a model shares what it can with the sample `before` it."""
    table, reading, options = spec.table, spec.reading, spec.options
    # A split's source is no part of the user's model, so it must not cost that model rows.
    sources = [(name_node(name), Use.AS_IT_IS) for name in options.split_from.values() if name]
    uses, chosen = _uses(table, spec.parts + sources), chosen_rows(spec)
    known = (
        before.columns
        if before and uses.items() <= before.uses.items() and not spec.subset
        else None
    )
    columns = known or {n: read_column(table, n, reading, use, chosen) for n, use in uses.items()}
    if not (spec.edited or reading.exact or reading.keep_summaries):
        refuse_summaries(table, columns, uses, chosen)
    remarks = list(source_notes(table.source, reading))
    for name, use in () if known else uses.items():
        column = _only(columns[name], chosen)
        if options.likelihood.support is Support.ORDERED and name == spec.formula.response.value:
            remarks += category_notes(table, name, reading, column)
        else:
            remarks += column_notes(table, name, reading, column, use)
    if spec.formula.absorbed:  # fixest takes the subset first, and lm last
        columns = {name: _only(column, chosen) for name, column in columns.items()}

    everything = np.arange(len(table.frame))
    evaluator = Evaluator(columns, everything, table.place, options.contrasts, reading.exact)
    if spec.own_fit is not None:
        evaluator = replace(
            evaluator, codings=spec.own_fit.codings, state=spec.own_fit.stand_ins.state
        )
    by_frequency = options.weights is not None and options.weight_type == "frequency"
    if by_frequency and not reading.exact:  # patsy saw each row once
        given = np.nan_to_num(evaluator.numeric(name_node(str(options.weights))), posinf=0)
        evaluator = replace(evaluator, counts=given.clip(0))
    rows, dropped = _usable_rows(spec, evaluator, chosen)
    for name in (name for name in uses if notes.missing(name) in dropped):
        if not table.source.typed and name not in column_names(spec.formula.response):
            refuse_labels_of_runs(table, name)
    if before and np.array_equal(rows, before.rows):
        if known:
            return before
        rows = before.rows
    evaluator = replace(evaluator, rows=rows)
    if (counts := frequencies(spec.options, evaluator)) is not None:
        remarks.append(notes.frequencies(len(rows), int(counts.sum())))
    remarks += _dropped_contrasts(spec.formula, evaluator)
    return Sample(table, columns, rows, dropped, evaluator, tuple(remarks), uses)


def subset_columns(spec: ModelSpec) -> dict[str, Column]:
    uses = _uses(spec.table, [(spec.subset, Use.AS_IT_IS)] if spec.subset else [])
    nowhere = np.zeros(len(spec.table.frame), dtype=bool)
    return {n: read_column(spec.table, n, spec.reading, use, nowhere) for n, use in uses.items()}


def chosen_rows(spec: ModelSpec) -> Array:
    """Marks the rows of the subset. As in R, a row for which it is missing is not in it."""
    table, everything = spec.table, np.arange(len(spec.table.frame))
    if spec.subset is None:
        return np.ones(len(everything), dtype=bool)
    value = Evaluator(subset_columns(spec), everything, table.place).whole(spec.subset)
    if not isinstance(value, Factor) or value.levels != tuple(TRUTH) or not value.codes.ndim:
        raise spec.subset.error("The subset must be true or false for each row, as in rt > 200.")
    if not (value.codes == 1).any():
        raise spec.subset.error("No row is in the subset. Check its condition.")
    return np.asarray(value.codes == 1)


def _only(column: Column, chosen: Array) -> Column:
    if chosen.all():
        return column
    if isinstance(column, Factor):
        return replace(column, codes=np.where(chosen, column.codes, -1))
    return np.where(chosen, column, np.nan)


def _usable_rows(
    spec: ModelSpec, evaluator: Evaluator, chosen: Array
) -> tuple[Array, dict[str, int]]:
    everything = evaluator.rows
    losses = {notes.OUTSIDE_SUBSET: ~chosen, **_incomplete([n for n, _ in spec.parts], evaluator)}
    if spec.own_fit is not None:
        fitted = np.isin(everything, spec.own_fit.rows)
        differing = _tally({why: lost & fitted for why, lost in losses.items()})[1]
        if differing and not spec.edited:
            raise InputError(
                f"The fitted model uses rows that are incomplete here ({_counts(differing)}). "
                "Fit it again without them."
            )
        losses[notes.NOT_FITTED] = ~fitted
    kept, dropped = _tally(losses)
    if kept.any():
        complete = replace(evaluator, rows=np.flatnonzero(kept))
        for reason, amounts in _amounts(spec, complete):
            losses[reason] = np.isin(everything, complete.rows[amounts == 0])
        kept, dropped = _tally(losses)
    if kept.any() and spec.formula.absorbed and spec.own_fit is None:
        complete = replace(evaluator, rows=np.flatnonzero(kept))
        losses[notes.FITTED_PERFECTLY] = np.isin(
            everything, complete.rows[_perfect(spec, complete)]
        )
        kept, dropped = _tally(losses)
    if not kept.any():
        raise InputError(
            f"No row is complete ({_counts(dropped)}). Remove the emptiest column from the model."
        )
    return np.flatnonzero(kept), dropped


def _counts(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())


def _uses(table: Table, parts: Sequence[tuple[Node, Use]]) -> dict[str, Use]:
    """Each column's use. One that is used in two ways is read as it is."""
    names, uses = set(table.names), dict[str, Use]()
    for part in parts:
        for node, use in column_uses(*part):
            if node.value not in names:
                raise node.error(table.unknown(node.value))
            uses[node.value] = use if uses.get(node.value, use) is use else Use.AS_IT_IS
    return uses


def _incomplete(parts: Sequence[Node], evaluator: Evaluator) -> dict[str, Array]:
    """The rows in which a part's result is missing, by the column or the part that is to blame."""
    losses: dict[str, Array] = {}
    for node in dict.fromkeys(parts):
        lost = np.broadcast_to(is_missing(evaluator.whole(node)), evaluator.rows.shape)
        for name in column_names(node):
            reason = notes.missing(name)
            losses[reason] = losses.get(reason, False) | (
                lost & is_missing(evaluator.columns[name])
            )
        if lost.any():
            losses[notes.undefined(node)] = lost
    return losses


def _tally(losses: Mapping[str, Array]) -> tuple[Array, dict[str, int]]:
    """The rows that are left, and each lost row counted under its first reason."""
    kept, dropped = np.array(True), {}
    for reason, lost in losses.items():
        if count := int((lost & kept).sum()):
            dropped[reason] = count
        kept = kept & ~lost
    return kept, dropped


def _amounts(spec: ModelSpec, evaluator: Evaluator) -> Iterator[tuple[str, Array]]:
    """Weights and binomial trials: a row with none of either carries no information."""
    formula, options = spec.formula, spec.options
    if options.weights:
        weights = evaluator.numbers(name_node(options.weights))
        if (negative := evaluator.rows[weights < 0]).size:
            raise InputError(
                f"The weights in {options.weights!r} are negative in {evaluator.place(negative)}. "
                "Correct them."
            )
        yield notes.NO_WEIGHT, weights
    if formula.response.is_call("cbind") and len(formula.response.children) == 2:
        counts = [evaluator.numbers(part) for part in formula.response.children]
        yield notes.NO_TRIALS, np.abs(counts).sum(axis=0)


def _perfect(spec: ModelSpec, evaluator: Evaluator) -> Array:
    groups = [group_codes(term, evaluator) for term in spec.formula.absorbed]
    family, counts = spec.options.likelihood, frequencies(spec.options, evaluator)
    ones = np.ones(len(evaluator.rows))
    weights = evaluator.numbers(name_node(spec.options.weights)) if spec.options.weights else ones
    response = response_of(spec.formula.response, evaluator, family, weights, [])[0]
    return fitted_perfectly(groups, response, family.support, ones if counts is None else counts)


def _dropped_contrasts(formula: Formula, evaluator: Evaluator) -> Iterator[str]:
    for atom in formula.atoms:
        value = evaluator.value(atom)
        whole = evaluator.whole(atom) if isinstance(value, Factor) else None
        if (
            isinstance(whole, Factor)
            and whole.coding
            and not whole.always_coded
            and whole.levels != evaluator.factor(atom).levels
        ):
            yield notes.dropped_contrasts(atom)

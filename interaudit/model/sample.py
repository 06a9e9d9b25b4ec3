"""The rows and columns that a model uses, with an account of every row left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from interaudit.errors import InputError
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import Use, column_names, column_uses
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import Formula
from interaudit.formula.values import Column, Factor, at_rows, is_missing
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.notes import column_notes, source_notes
from interaudit.inputs.files.table import Table
from interaudit.inputs.spec import ModelSpec
from interaudit.support import limits
from interaudit.support.arrays import Array
from interaudit.text import notes


@dataclass(frozen=True)
class Sample:
    """`rows` index the table; frequency weights repeat them. `dropped` counts rows by reason."""

    table: Table
    columns: dict[str, Column]
    rows: Array
    rows_used: int
    dropped: dict[str, int]
    evaluator: Evaluator
    notes: tuple[str, ...]

    def place(self, rows: Array) -> str:
        """Where rows of the sample stand in the user's file."""
        return self.table.place(self.rows[rows])


def draw_sample(spec: ModelSpec) -> Sample:
    table, reading, options = spec.table, spec.reading, spec.options
    # A split's source is no part of the user's model, so it must not cost that model rows.
    sources = [(name_node(name), Use.AS_IT_IS) for name in options.split_from.values() if name]
    uses = _uses(table, spec.parts + sources)
    columns = {name: read_column(table, name, reading, use) for name, use in uses.items()}
    remarks = list(source_notes(table.source, reading))
    for name, use in uses.items():
        remarks += column_notes(table, name, reading, columns[name], use)

    everything = np.arange(len(table.frame))
    evaluator = Evaluator(columns, everything, table.place, options.contrasts, reading.exact)
    rows, dropped = _usable_rows(spec, evaluator)
    evaluator, used = replace(evaluator, rows=rows), len(rows)
    if options.weights and options.weight_type == "frequency":
        evaluator, rows = _repeated(table, evaluator, name_node(options.weights))
        remarks.append(notes.frequencies(used, len(rows)))
    remarks += _dropped_contrasts(spec.formula, evaluator)
    return Sample(table, columns, rows, used, dropped, evaluator, tuple(remarks))


def _usable_rows(spec: ModelSpec, evaluator: Evaluator) -> tuple[Array, dict[str, int]]:
    everything = evaluator.rows
    losses = _incomplete([node for node, _ in spec.parts], evaluator)
    if spec.own_fit is not None:
        fitted = np.isin(everything, spec.own_fit.rows)
        if differing := _tally({why: lost & fitted for why, lost in losses.items()})[1]:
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


def _repeated(table: Table, evaluator: Evaluator, weights: Node) -> tuple[Evaluator, Array]:
    """The rows as often as they count, since means and polynomials must see the repeats too."""
    if (evaluator.numbers(weights) % 1).any():
        raise InputError(
            "Frequency weights must be whole numbers. For survey weights use --weight-type "
            "sampling."
        )
    counts = np.nan_to_num(evaluator.numeric(weights), posinf=0).clip(0)
    if counts.sum() > limits.FREQUENCY_TOTAL:
        raise InputError(
            f"The frequency weights add up to more than the limit of {limits.FREQUENCY_TOTAL:,}. "
            "For survey weights use --weight-type sampling."
        )
    origins = np.repeat(np.arange(len(counts)), counts.astype(int))
    repeated = replace(
        evaluator,
        columns={name: at_rows(column, origins) for name, column in evaluator.columns.items()},
        rows=np.flatnonzero(np.isin(origins, evaluator.rows)),
        place=partial(_place_of_repeats, table, origins),
        state=evaluator.state if evaluator.python else {},  # patsy saw each row once
    )
    return repeated, origins[repeated.rows]


def _place_of_repeats(table: Table, origins: Array, rows: Array) -> str:
    return table.place(np.unique(origins[rows]))


def _dropped_contrasts(formula: Formula, evaluator: Evaluator) -> Iterator[str]:
    for atom in formula.atoms:
        value = evaluator.value(atom)
        whole = evaluator.whole(atom) if isinstance(value, Factor) else None
        if (
            isinstance(whole, Factor)
            and whole.coding
            and whole.levels != evaluator.factor(atom).levels
        ):
            yield notes.dropped_contrasts(atom)

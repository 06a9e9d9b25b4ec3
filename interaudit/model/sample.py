"""The rows and columns that a model uses, with an account of every row left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from interaudit.errors import InputError
from interaudit.formula.calls import Role
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import Use, column_names, column_uses, role_of
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import Formula
from interaudit.formula.values import Column, Factor, at_rows, is_missing
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.notes import column_notes, source_notes
from interaudit.inputs.files.table import Reading, Table
from interaudit.inputs.options import Options
from interaudit.support import limits
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Sample:
    """`rows` index the table; frequency weights repeat them. `dropped` counts rows by reason."""

    table: Table
    reading: Reading
    columns: dict[str, Column]
    rows: Array
    rows_used: int
    dropped: dict[str, int]
    evaluator: Evaluator
    notes: tuple[str, ...]


def reading_of(tree: Node, options: Options, groups: Sequence[str], exact: bool) -> Reading:
    def names(node: Node) -> list[str]:
        return [part.value for part in node.walk() if part.kind == "name"]

    holders = [
        node.children[-1] if node.kind == "binary" else node
        for node in tree.walk()
        if node.is_binary("|", "||") or role_of(node) is Role.LABELS
    ]
    labels = [name for holder in holders for name in names(holder)]
    return Reading(
        wanted=list(dict.fromkeys([*names(tree), *option_columns(options), *groups])),
        labels=frozenset({*labels, *groups, options.cluster or ""} - {""}),
        na=options.na,
        not_na=options.not_na,
        decimal=options.decimal,
        sheet=options.sheet,
        encoding=options.encoding,
        exact=exact,
    )


def option_columns(options: Options) -> list[str]:
    return [
        name for name in (options.cluster, options.weights, *options.split_from.values()) if name
    ]


def model_parts(
    formula: Formula, options: Options, groups: Sequence[str] = ()
) -> list[tuple[Node, Use]]:
    """Everything that a row needs in order to be used, as R's model frame has it."""
    response = formula.response
    counts = response.children if response.is_call("cbind") else (response,)
    numbers = [*counts, *formula.atoms, *formula.removed, *formula.offsets, *formula.slopes]
    labels = [*formula.groups, *(name_node(name) for name in (options.cluster, *groups) if name)]
    parts = [(node, Use.AS_IT_IS) for node in numbers] + [(node, Use.AS_LABELS) for node in labels]
    return parts + ([(name_node(options.weights), Use.AS_IT_IS)] if options.weights else [])


def draw_sample(
    table: Table,
    reading: Reading,
    formula: Formula,
    options: Options,
    groups: Sequence[str] = (),
    fitted_rows: Array | None = None,
) -> Sample:
    """`fitted_rows` are those that the user's own fit used, if there is one."""
    parts = model_parts(formula, options, groups)
    # A split's source is no part of the user's model, so it must not cost that model rows.
    sources = [(name_node(name), Use.AS_IT_IS) for name in options.split_from.values() if name]
    uses = _uses(table, parts + sources)
    columns = {name: read_column(table, name, reading, use) for name, use in uses.items()}
    notes = [
        *source_notes(table.source, reading),
        *(
            n
            for name in uses
            for n in column_notes(table, name, reading, columns[name], uses[name])
        ),
    ]
    everything = np.arange(len(table.frame))
    evaluator = Evaluator(columns, everything, table.place, options.contrasts, reading.exact)

    losses = _incomplete([node for node, _ in parts], evaluator)
    if fitted_rows is not None:
        losses["left out of the fit"] = ~np.isin(everything, fitted_rows)
    kept, dropped = _tally(losses)
    if kept.any():
        complete = replace(evaluator, rows=np.flatnonzero(kept))
        for reason, amounts in _amounts(formula, options, complete):
            losses[reason] = np.isin(everything, complete.rows[amounts == 0])
        kept, dropped = _tally(losses)
    if not kept.any():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise InputError(
            f"No row is complete ({reasons}). Remove the emptiest column from the model."
        )

    rows = np.flatnonzero(kept)
    evaluator = replace(evaluator, rows=rows)
    if options.weights and options.weight_type == "frequency":
        evaluator, rows = _repeated(table, evaluator, name_node(options.weights))
        notes.append(
            f"Frequency weights make the {int(kept.sum()):,} rows stand for {len(rows):,} "
            "observations."
        )
    notes += _dropped_contrasts(formula, evaluator)
    return Sample(table, reading, columns, rows, int(kept.sum()), dropped, evaluator, tuple(notes))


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
            reason = f"missing {name}"
            losses[reason] = losses.get(reason, False) | (
                lost & is_missing(evaluator.columns[name])
            )
        if lost.any():
            losses[f"where {node} is undefined"] = lost
    return losses


def _tally(losses: Mapping[str, Array]) -> tuple[Array, dict[str, int]]:
    """The rows that are left, and each lost row counted under its first reason."""
    kept, dropped = np.array(True), {}
    for reason, lost in losses.items():
        if count := int((lost & kept).sum()):
            dropped[reason] = count
        kept = kept & ~lost
    return kept, dropped


def _amounts(
    formula: Formula, options: Options, evaluator: Evaluator
) -> Iterator[tuple[str, Array]]:
    """Weights and binomial trials: a row with none of either carries no information."""
    if options.weights:
        weights = evaluator.numbers(name_node(options.weights))
        if (negative := evaluator.rows[weights < 0]).size:
            raise InputError(
                f"The weights in {options.weights!r} are negative in {evaluator.place(negative)}. "
                "Correct them."
            )
        yield "with a weight of zero", weights
    if formula.response.is_call("cbind") and len(formula.response.children) == 2:
        counts = [evaluator.numbers(part) for part in formula.response.children]
        yield "with no trials", np.abs(counts).sum(axis=0)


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
            yield (
                f"{atom} has a level with no rows, so as in R its own contrasts give way to the "
                "default ones."
            )

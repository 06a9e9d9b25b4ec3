"""The rows and columns that a model uses, with an account of every row left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit import limits
from interaudit.arrays import Array
from interaudit.data.columns import case_twins, read_column
from interaudit.data.table import Reading, Table
from interaudit.errors import InputError
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import FACTOR_MAKERS, column_nodes, function_of
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import Formula
from interaudit.formula.values import Factor
from interaudit.options import Options


@dataclass(frozen=True)
class Sample:
    """`rows` index the table; frequency weights repeat them. `dropped` counts rows by reason."""

    table: Table
    reading: Reading
    columns: dict[str, Array | Factor]
    rows: Array
    rows_used: int
    dropped: dict[str, int]
    evaluator: Evaluator
    notes: tuple[str, ...]


def reading_of(tree: Node, options: Options, groups: Sequence[str]) -> Reading:
    holders = [
        n.children[-1] if n.kind == "binary" else n
        for n in tree.walk()
        if n.is_binary("|", "||") or function_of(n) in FACTOR_MAKERS
    ]
    labels = {node.value for holder in holders for node in holder.walk() if node.kind == "name"}
    return Reading(
        options.na,
        options.not_na,
        options.decimal,
        options.sheet,
        frozenset({*labels, *groups, options.cluster or ""} - {""}),
    )


def option_columns(options: Options) -> list[str]:
    return [
        name for name in (options.cluster, options.weights, *options.split_from.values()) if name
    ]


def _uses(formula: Formula, options: Options) -> Iterator[tuple[Node, bool]]:
    slopes = [atom for random in formula.random for term in random.effects.terms for atom in term]
    for node in (formula.response, *formula.atoms, *formula.offsets, *slopes):
        yield from column_nodes(node)
    for node in (atom for random in formula.random for atom in random.group):
        yield from column_nodes(node, as_labels=True)
    for name in option_columns(options):
        yield name_node(name), name == options.cluster


def draw_sample(
    table: Table, formula: Formula, options: Options, groups: Sequence[str] = ()
) -> Sample:
    names, only_labels = set(table.names), dict[str, bool]()
    for node, as_labels in [
        *_uses(formula, options),
        *((name_node(name), True) for name in groups),
    ]:
        if node.value not in names:
            raise node.error(table.unknown(node.value))
        only_labels[node.value] = as_labels and only_labels.get(node.value, True)
    reading = reading_of(formula.tree, options, groups)
    columns = {
        name: read_column(table, name, reading, as_labels)
        for name, as_labels in only_labels.items()
    }

    # A split's source is no part of the user's model, so it must not cost that model rows.
    needed = {node.value for node, _ in _uses(formula, replace(options, split_from={}))} | set(
        groups
    )
    absent = {
        f"missing {name}": c.codes < 0 if isinstance(c, Factor) else np.isnan(c)
        for name, c in columns.items()
        if name in needed
    }
    complete = np.flatnonzero(~np.any(list(absent.values()), axis=0)) if absent else np.arange(0)
    evaluator = Evaluator(columns, complete, table.place)
    for reason, values in _amounts(formula, options, evaluator):
        absent[reason] = np.isin(np.arange(len(table.frame)), complete[values == 0])
    kept, dropped = np.ones(len(table.frame), dtype=bool), {}
    for reason, lost in absent.items():
        if count := int((lost & kept).sum()):
            dropped[reason], kept = count, kept & ~lost
    rows = np.flatnonzero(kept)
    if not rows.size:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise InputError(
            f"No row is complete ({reasons}). Remove the emptiest column from the model."
        )
    notes = [*_label_notes(table, columns)]
    evaluator = Evaluator(columns, rows, table.place, options.contrasts)
    if options.weights and options.weight_type == "frequency":
        rows = _repeat(rows, evaluator.numbers(name_node(options.weights)))
        # Means, medians and polynomials must see the repeats too.
        repeated = {
            name: replace(c, codes=c.codes[rows]) if isinstance(c, Factor) else c[rows]
            for name, c in columns.items()
        }
        evaluator = Evaluator(
            repeated,
            np.arange(len(rows)),
            lambda chosen: table.place(np.unique(rows[chosen])),
            options.contrasts,
        )
        notes.append(
            f"Frequency weights make the {int(kept.sum()):,} rows stand for {len(rows):,} "
            "observations."
        )
    return Sample(table, reading, columns, rows, int(kept.sum()), dropped, evaluator, tuple(notes))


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
        yield (
            "with no trials",
            np.abs([evaluator.numbers(part) for part in formula.response.children]).sum(axis=0),
        )


def _repeat(rows: Array, counts: Array) -> Array:
    if (counts != counts.round()).any():
        raise InputError(
            "Frequency weights must be whole numbers. For survey weights use --weight-type "
            "sampling."
        )
    if counts.sum() > limits.FREQUENCY_TOTAL:
        raise InputError(
            f"The frequency weights add up to more than the limit of {limits.FREQUENCY_TOTAL:,}. "
            "For survey weights use --weight-type sampling."
        )
    return np.repeat(rows, counts.astype(int))


def _label_notes(table: Table, columns: dict[str, Array | Factor]) -> Iterator[str]:
    for name, column in columns.items():
        if isinstance(column, Factor) and (twins := case_twins(column.levels)):
            yield f"Levels of {name} that differ only in case count as different: {twins}."
        if name in table.nominal:
            yield (
                f"The file marks {name} as labeled categories, so it is a factor. "
                f"as.numeric({name}) would use its codes."
            )
        elif len(table.value_labels.get(name, ())) > 2 and not isinstance(column, Factor):
            yield (
                f"{name} has value labels and is used as a number. factor({name}) would make it "
                "categories."
            )

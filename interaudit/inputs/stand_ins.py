"""Parts of a fitted model's formula that we cannot compute as its program did.

The program's own values stand in for them, under the part's own spelling.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from interaudit.errors import InputError
from interaudit.formula.contrasts import Numbers
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import column_uses
from interaudit.formula.given import Given
from interaudit.formula.syntax import Node, name_node, parse, quote_name
from interaudit.formula.terms import add_up, as_product, with_constants
from interaudit.formula.values import Factor
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.table import Declared, Reading, Table, tidy
from interaudit.support.arrays import Array, same_groups

EXACT = Reading(exact=True)
# Values that turn around more often along a column, as its lags do, are no function of it.
MOST_TURNS = 12


@dataclass(frozen=True)
class Part:
    """A variable of the formula, with its values at all the table's rows, by their suffixes."""

    text: str
    values: Table


@dataclass(frozen=True)
class StandIns:
    nodes: Mapping[Node, Node] = field(default_factory=dict)
    functions: Mapping[Node, Given] = field(default_factory=dict)

    def put_into(self, node: Node) -> Node:
        if not self.nodes or node in self.nodes:
            return self.nodes.get(node, node)
        return replace(node, children=tuple(map(self.put_into, node.children)))

    @property
    def state(self) -> dict[object, object]:
        """For an Evaluator."""
        return {(node, "given"): given for node, given in self.functions.items()}


def node_of(text: str) -> Node:
    """What is outside our grammar counts as one long name."""
    try:
        return parse(text)
    except InputError:
        return name_node(tidy(text))


def find_stand_ins(
    table: Table, formula: str, parts: Sequence[Part], rows: Array
) -> tuple[Table, str, StandIns]:
    """With the table and the formula that they need. `rows` are those of the fit."""
    foreign = [part.text for part in parts if node_of(part.text) == name_node(tidy(part.text))]
    if foreign:
        pattern = "|".join(map(re.escape, sorted(foreign, key=len, reverse=True)))
        formula = re.sub(rf"(?<![\w.`])({pattern})", lambda f: quote_name(tidy(f[0])), formula)
    tree, nodes, functions = parse(formula), {}, {}
    for part in parts:
        if _agrees(table, node := node_of(part.text), part.values, rows):
            continue
        is_response, spelled = node == tree.children[0], str(node)
        if not is_response and (found := _function_of_column(table, tree, node, part.values)):
            nodes[node] = Node("call", found[1].function, (found[0],), (None,), spelled)
            functions[nodes[node]] = found[1]
            continue
        names = [_free_name(table, part.text + suffix) for suffix in part.values.frame.columns]
        table = _with_columns(table, names, part.values)
        columns = tuple(map(name_node, names))
        if len(columns) == 1:
            nodes[node] = replace(columns[0], spelled=spelled)
        elif is_response:
            nodes[node] = Node("call", "cbind", columns, (None,) * len(columns), spelled)
        else:
            nodes[node] = Node("brackets", "", (add_up(columns),), (), spelled)
    return table, formula, StandIns(nodes, functions)


def _agrees(table: Table, node: Node, values: Table, rows: Array) -> bool:
    node = with_constants(node, table.names)
    try:
        if node.is_call("i"):  # its columns are compared with the rest of the design
            return all(
                list(column_uses(own)) for own in as_product(node).walk() if own.is_call("i")
            )
        uses = {name.value: use for name, use in column_uses(node)}
        if not set(uses) <= set(table.names):
            return False
        columns = {name: read_column(table, name, EXACT, use) for name, use in uses.items()}
        evaluator = Evaluator(columns, rows, table.place)
        pieces = node.children if node.is_call("cbind") else (node,)
        ours = [evaluator.value(piece) for piece in pieces]
    except InputError:
        return False
    theirs = [read_column(values, name, EXACT) for name in values.frame.columns]
    if isinstance(ours[0], Factor) or isinstance(theirs[0], Factor):
        return (
            isinstance(ours[0], Factor)
            and isinstance(theirs[0], Factor)
            and set(ours[0].levels) == set(theirs[0].take(rows).levels)
            and same_groups(ours[0].codes, theirs[0].codes[rows])
        )
    found = np.hstack([own.columns for own in ours if isinstance(own, Numbers)])
    known = np.column_stack([own[rows] for own in theirs if not isinstance(own, Factor)])
    return found.shape == known.shape and np.allclose(found, known, 0, 1e-8 * np.abs(known).max())


def _function_of_column(
    table: Table, tree: Node, node: Node, values: Table
) -> tuple[Node, Given] | None:
    """So that a basis, or a term beside its own variable, belongs to that variable."""
    sources = {own for own in node.walk() if own.kind == "name" and own.value in table.names}
    if len(sources) != 1 or node.kind == "name":
        return None
    source, cells = sources.pop(), values.frame.to_numpy()
    if cells.dtype.kind not in "iuf" or table.series(source.value).dtype.kind not in "iuf":
        return None
    x = table.series(source.value).to_numpy(float, na_value=np.nan)
    known = np.isfinite(x) & np.isfinite(cells).all(axis=1)
    arguments, first, place = np.unique(x[known], return_index=True, return_inverse=True)
    given = Given(arguments, Numbers(cells[known][first], tuple(values.frame.columns)))
    steps = np.sign(np.diff(given.values.columns, axis=0).round(12)).T
    turns = max(np.count_nonzero(np.diff(own[own != 0])) for own in steps)
    if turns > MOST_TURNS or not np.allclose(given.values.columns[place], cells[known]):
        return None
    elsewhere = source in StandIns({node: name_node("")}).put_into(tree.children[1]).walk()
    # Alone, a bent column is a variable in its own right.
    return (source, given) if elsewhere or "BENDS" not in given.function else None


def _free_name(table: Table, text: str) -> str:
    name = tidy(text)
    while name in table.frame.columns:
        name += "_"
    return name


def _with_columns(table: Table, names: Sequence[str], values: Table) -> Table:
    frame = pd.concat([table.frame, values.frame.set_axis(names, axis=1)], axis=1)
    declared: dict[str, Declared] = {
        name: values.declared(own) for name, own in zip(names, values.frame.columns, strict=True)
    }
    return replace(table, frame=frame, declarations={**table.declarations, **declared})

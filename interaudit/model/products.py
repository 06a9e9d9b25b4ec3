"""Products and powers that were typed in as columns of their own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement

import numpy as np

from interaudit.formula.contrasts import Numbers
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node
from interaudit.formula.values import Factor
from interaudit.model.carriers import carrier
from interaudit.model.sample import Sample
from interaudit.support.arrays import Array

PROBE_ROWS = 400
# The share of a typed product that may be left unexplained: more where files round it.
EXACT, ROUNDED = 1e-4, 0.02
MOST_DUMMIES = 10
MOST_SEARCHED_COLUMNS = 60
PRODUCT_NAME = re.compile(r"^int|prod|_x_|_by_|[*:]|sq", re.IGNORECASE)


def typed_products(
    sample: Sample, written: Mapping[Node, str], explicit: set[Node]
) -> dict[Node, tuple[Node, ...]]:
    """Columns that hold a product or a power, with the factors that they come down to."""
    owners, columns, tolerances, sources = (
        list[Node](),
        list[Array](),
        list[float](),
        list(written.values()),
    )
    for atom in written:
        value = sample.evaluator.value(atom)
        if isinstance(value, Factor):
            block = (
                value.dummies().columns[:, len(value.levels) == 2 :]
                if len(value.levels) <= MOST_DUMMIES
                else None
            )
        else:
            block = value.columns if len(value.suffixes) == 1 else None
        if block is None or len(columns) >= MOST_SEARCHED_COLUMNS:
            continue
        is_column = carrier(atom).kind == "name" and sources.count(written[atom]) == 1
        is_expression = len(column_names(atom)) > 1 and block.shape[1] == 1
        typed = is_expression or (is_column and isinstance(value, Numbers))
        rounded = (
            typed and is_column and atom not in explicit and len(np.unique(block[:5000])) >= 20
        )
        owners += [atom] * block.shape[1]
        columns += list(block.T)
        tolerances += [ROUNDED if rounded else EXACT * typed] * block.shape[1]
    matches = [tuple(owners[i] for i in match) for match in _matches(columns, tolerances)]

    def expanded(atom: Node) -> tuple[Node, ...]:
        return (
            tuple(leaf for factor in found[atom] for leaf in expanded(factor))
            if atom in found
            else (atom,)
        )

    found: dict[Node, tuple[Node, ...]] = {}
    ranked = sorted(
        ((_derivedness(sample, written, *match), match) for match in matches),
        key=lambda pair: pair[0],
        reverse=True,
    )
    for (plausible, *_), (target, *factors) in ranked:
        if (
            plausible
            and target not in found
            and all(target not in expanded(factor) for factor in factors)
        ):
            found[target] = tuple(factors)
    return {atom: expanded(atom) for atom in found}


def _derivedness(
    sample: Sample, written: Mapping[Node, str], target: Node, *factors: Node
) -> tuple[bool, bool, int]:
    """Whether the target was computed from the factors, rather than one of them from it.

    The data cannot say: waist = height × ratio, and x = a × xa if a is ±1. Names and the order of
    the columns can.
    """
    order, name = sample.table.names, written[target]
    inputs = [column for factor in factors for column in column_names(factor)]
    if len(own := column_names(target)) > 1:  # an expression names its inputs
        return set(inputs) <= set(own), True, len(order)
    named = any(column.casefold() in name.casefold() for column in inputs) or bool(
        PRODUCT_NAME.search(name)
    )
    later = all(order.index(column) < order.index(name) for column in inputs)
    ratio = len(set(factors)) > 1 and all(
        isinstance(v := sample.evaluator.value(a), Numbers) and v.columns.min() > 0
        for a in (target, *factors)
    )
    return name not in inputs and (named or later or not ratio), named, order.index(name)


def _matches(
    columns: Sequence[Array], tolerances: Sequence[float]
) -> Iterator[tuple[int, int, int]]:
    """Each column that is the product of two others, whatever their centering, with those two.

    A column's tolerance is the share of it that may be left unexplained; 0 rules it out.
    """
    if not any(tolerances) or (rows := len(columns[0])) < 12:
        return
    # Extreme rows go in, so that a rare dummy is not constant in the probe.
    extremes = [row for column in columns for row in (column.argmin(), column.argmax())]
    probe = np.append(np.arange(0, rows, -(-rows // PROBE_ROWS)), extremes)
    small, allowed = _standardized([column[probe] for column in columns]), np.array(tolerances)
    for a, b in combinations_with_replacement(range(len(columns)), 2):
        if not any(tolerance for index, tolerance in enumerate(tolerances) if index not in (a, b)):
            continue
        for target in np.flatnonzero(
            _unexplained(small[:, a], small[:, b], small) < 5 * allowed
        ).tolist():
            whole = _standardized([columns[a], columns[b], columns[target]])
            if _unexplained(whole[:, 0], whole[:, 1], whole[:, 2:])[0] < allowed[target]:
                yield target, a, b


def _standardized(columns: Sequence[Array]) -> Array:
    table = np.array(columns)
    return np.asarray((table.T - table.mean(axis=1)) / table.std(axis=1))


def _unexplained(a: Array, b: Array, targets: Array) -> Array:
    """Of what a and b leave of each target, the share that their product leaves too."""
    margins, both = np.column_stack([np.ones_like(a), a, b]), np.column_stack([a * b, targets])
    left = both - margins @ np.linalg.solve(
        margins.T @ margins + 1e-10 * np.eye(3), margins.T @ both
    )
    squares = np.einsum("ij,ij->j", left, left)
    squares[squares < 1e-9 * len(a)] = np.inf
    return np.asarray(1 - (left[:, 0] @ left[:, 1:]) ** 2 / (squares[0] * squares[1:]))

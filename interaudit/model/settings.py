"""A variable set to other values, with every column that follows from it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from interaudit.formula.contrasts import Numbers
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.values import Column, Factor, at_rows, coded
from interaudit.model.carriers import carrier
from interaudit.model.points import Points
from interaudit.model.splits import level_codes
from interaudit.model.study import Study
from interaudit.model.variables import Variable
from interaudit.support import limits
from interaudit.support.arrays import Array, nearest_in, row_products
from interaudit.support.tally import Tally

FITTED_ROWS = 5_000


def axis_of(study: Study, name: str) -> Array:
    """A variable at the rows: numbers on the scale of its smooth, or the codes of its levels."""
    variable = study.variables.by_name[name]
    if variable.values is not None:
        return variable.values
    value = study.value(variable.atoms[0])
    return level_codes(value) if isinstance(value, Factor) else value.columns[:, 0]


def central_range(study: Study, name: str) -> tuple[float, float]:
    """Where a variable has data, without the extremes that would point to single rows."""
    x = study.variables.smoothed[name]
    tail = min(0.1, max(0.005, limits.LEAST_IN_CELL / study.observations))
    low, high = Tally(x, study.counts).quantile(np.array([tail, 1 - tail]))
    return (float(low), float(high)) if high > low else (float(x.min()), float(x.max()))


def set_to(study: Study, rows: Array, settings: Mapping[str, Array]) -> Points:
    """Some rows with variables at other places on their axes, within the range of the data.

    A variable of several columns, such as z / u, stays as it is unless it is set.
    """
    moved = {
        part: at_rows(study.sample.evaluator.column(part), study.sample.rows[rows])
        for variable in study.variables.by_name.values()
        for part in _settable(study, variable)
        if part.kind != "name"
    }
    for name, values in settings.items():
        moved |= _parts_at(study, name, values)
    changes = {node.value: column for node, column in moved.items() if node.kind == "name"}
    composites = {node: column for node, column in moved.items() if node.kind != "name"}
    points = replace(study.points(rows, changes), composites=composites)
    for atom, factors in study.variables.typed.items():
        names = column_names(atom)
        follows = any(column in changes for factor in factors for column in column_names(factor))
        if follows and len(names) == 1:
            changes = {**changes, names[0]: _retyped(study, names[0], factors, points)}
    return replace(points, changes=changes)


def _parts_at(study: Study, name: str, values: Array) -> dict[Node, Column]:
    """The variable's parts as they are in the rows that have those values, or between them."""
    variable, sample = study.variables.by_name[name], study.sample
    if variable.ordered is not None and variable.values is not None:
        known, donors = variable.ordered.distinct, np.empty(variable.distinct, dtype=np.intp)
        donors[variable.ordered.position] = np.arange(study.rows)
    else:
        known, donors = np.unique(axis_of(study, name), return_index=True)
    donors = sample.rows[donors]
    parts: dict[Node, Column] = {}
    for part in _settable(study, variable):
        whole = sample.columns[part.value] if part.kind == "name" else sample.evaluator.column(part)
        is_split = variable.values is None or not (
            set(column_names(part)) <= set(column_names(variable.node))
        )
        if isinstance(whole, Factor) or is_split:
            parts[part] = at_rows(whole, donors[nearest_in(known, values)])
        else:  # a split's source can have gaps, which the variable has filled
            own = np.where(np.isnan(whole[donors]), known, whole[donors])
            same = np.array_equal(own, known)
            parts[part] = values.clip(own[0], own[-1]) if same else np.interp(values, known, own)
    if variable.values is not None and variable.node.kind != "name":  # exact between its values too
        parts[variable.node] = values.clip(known[0], known[-1])
    return parts


def _settable(study: Study, variable: Variable) -> list[Node]:
    """Its columns; but z / u or ave(z, id) is set as a whole, so that z stays where it is put."""
    nodes = (variable.node, *variable.atoms)
    if len(column_names(variable.node)) > 1:
        carriers = list(map(carrier, nodes))
        if not any(isinstance(study.sample.evaluator.whole(node), Numbers) for node in carriers):
            return carriers
    return [name_node(column) for node in nodes for column in column_names(node)]


def _retyped(study: Study, column: str, factors: tuple[Node, ...], points: Points) -> Array:
    """A typed product or power, whatever its centering, from its factors' new values."""
    some = np.arange(0, study.rows, -(-study.rows // FITTED_ROWS))
    known, new = list[Array](), list[Array]()
    for factor in factors:
        old = coded(study.value(factor)).columns
        center, spread = old.mean(axis=0), old.std(axis=0)
        for margins, values in ((known, old[some]), (new, coded(points.value(factor)).columns)):
            margins.append(np.column_stack([np.ones(len(values)), (values - center) / spread]))
    typed = study.sample.evaluator.numbers(name_node(column))[some]
    return np.asarray(
        reduce(row_products, new) @ np.linalg.lstsq(reduce(row_products, known), typed)[0]
    )

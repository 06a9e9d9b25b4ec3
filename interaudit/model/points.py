"""New values of a model's predictors, at which any of its fits can be evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from interaudit.errors import InputError
from interaudit.formula.contrasts import Numbers
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node
from interaudit.formula.values import Column, Factor, Value, at_rows
from interaudit.model.carriers import carrier
from interaudit.model.variables import Variables
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property


@dataclass(frozen=True)
class Points:
    """Some `rows` of the study, with the columns in `changes` given other values there.

    Means, polynomials, cut points and levels stay those of the data.
    """

    evaluator: Evaluator
    variables: Variables
    rows: Array
    changes: Mapping[str, Column]
    # Variables set on the scale of their smooths, for their smooths alone.
    scaled: Mapping[str, Array]
    # Variables made of several columns, which other variables may read too.
    composites: Mapping[Node, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _changed(self) -> Evaluator:
        origins = self.evaluator.rows[self.rows]
        columns = {
            name: at_rows(column, origins) for name, column in self.evaluator.columns.items()
        }
        fixed = {node: at_rows(column, origins) for node, column in self.evaluator.fixed.items()}
        return replace(
            self.evaluator,
            fixed={**fixed, **self.composites},
            columns={**columns, **self.changes},
            rows=np.arange(len(self)),
            place=lambda rows: "places between the data's values",
            new=True,
        )

    def _changes(self, node: Node) -> bool:
        parts = self.variables.parts.get(node, (node,))
        return not (
            self.changes.keys().isdisjoint(column_names(node))
            and self.composites.keys().isdisjoint([node, *map(carrier, parts)])
        )

    def value(self, atom: Node) -> Value:
        known = self.evaluator.value(atom)
        if isinstance(known, Numbers):
            if self._changes(atom):
                return self._changed.value(atom)
            return replace(known, columns=known.columns[self.rows])
        if not self._changes(atom):
            return replace(known, codes=known.codes[self.rows])
        new = self._changed.whole(atom)
        codes = new.reordered(known.levels).codes if isinstance(new, Factor) else None
        if codes is None or (codes < 0).any():
            raise InputError(f"{atom} takes a value there that it never has in the data.")
        return replace(known, codes=codes)

    def smoothed(self, name: str) -> Array:
        """A variable on the scale of its smooth."""
        if name in self.scaled:
            return self.scaled[name]
        node = self.variables.by_name[name].node
        if self._changes(node):
            return self._changed.numbers(node)
        return np.asarray(self.variables.smoothed[name][self.rows])

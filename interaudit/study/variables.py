"""Which variable each part of a formula belongs to, and the scale on which that variable curves."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from interaudit.arrays import Array
from interaudit.formula.functions import (
    column_names,
)
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import Formula, Term
from interaudit.formula.values import Numbers
from interaudit.options import Options
from interaudit.prose import counted, listing
from interaudit.smoothers.thinplate import Values
from interaudit.study.carriers import carrier, source_of, written_factors
from interaudit.study.products import typed_products
from interaudit.study.sample import Sample
from interaudit.study.splits import filled_in, find_splits, level_codes


@dataclass(frozen=True)
class Variable:
    """`values` are on the scale of its smooth, and None if it gets none."""

    node: Node
    values: Array | None
    ordered: Values | None
    atoms: tuple[Node, ...]

    @property
    def distinct(self) -> int:
        return len(self.ordered.distinct) if self.ordered else 0

    @property
    def name(self) -> str:
        return self.node.value if self.node.kind == "name" else str(self.node)


@dataclass(frozen=True)
class Variables:
    """`parts` breaks each product into its factors, and `owner` gives each factor's variable."""

    by_name: Mapping[str, Variable]
    parts: Mapping[Node, tuple[Node, ...]]
    owner: Mapping[Node, str]
    written_owner: Mapping[Node, str]

    def of_term(self, term: Term) -> dict[str, Term]:
        """The term's variables, each with the atoms through which it enters."""
        grouped: dict[str, Term] = {}
        for part in (part for atom in term for part in self.parts[atom]):
            grouped[self.owner[part]] = (*grouped.get(self.owner[part], ()), part)
        return grouped

    def is_interaction(self, term: Term) -> bool:
        return len({self.written_owner[part] for atom in term for part in self.parts[atom]}) > 1

    @property
    def smoothed(self) -> dict[str, Array]:
        return {name: v.values for name, v in self.by_name.items() if v.values is not None}


def find_variables(
    formula: Formula, sample: Sample, options: Options, notes: list[str]
) -> Variables:
    value = sample.evaluator.value
    parts = {atom: written_factors(atom) for atom in formula.atoms}
    written = {part: source_of(part) for group in parts.values() for part in group}
    explicit = {
        part
        for term in formula.fixed.terms
        if len(term) > 1
        for atom in term
        for part in parts[atom]
    }
    derived = set()
    for atom, factors in typed_products(sample, written, explicit).items():
        if len({written[factor] for factor in factors}) > 1:
            parts = {
                whole: tuple(f for part in group for f in (factors if part == atom else (part,)))
                for whole, group in parts.items()
            }
            del written[atom]
            notes.append(
                f"{atom} is the product of {listing(factors)}, so it counts as their interaction."
            )
        else:
            written[atom] = written[factors[0]]
            derived.add(atom)
            notes.append(
                f"{atom} is a power of {factors[0]}, so it counts as part of that variable's curve."
            )

    sources, scales = dict(written), dict[str, Node]()
    values: dict[str, Array] = {}
    for atom in sorted(written, key=lambda atom: carrier(atom).kind != "name"):
        inner = carrier(atom)
        if (
            atom not in derived
            and written[atom] not in scales
            and isinstance(numbers := value(inner), Numbers)
        ):
            scales[written[atom]], values[written[atom]] = inner, numbers.columns[:, 0]
    interacting = {
        part
        for term in formula.fixed.terms
        for atom in term
        for part in parts[atom]
        if len(term) > 1 or len(parts[atom]) > 1
    }
    groups = {
        name for random in formula.random for atom in random.group for name in column_names(atom)
    } | {options.cluster or ""}
    for atom, column, numbers_of_column in find_splits(
        interacting, written, values, groups, formula, sample, options
    ):
        sources[atom] = column
        scales.setdefault(column, name_node(column))
        codes = level_codes(sample.evaluator.value(atom))
        missing = int(np.isnan(numbers_of_column).sum())
        values.setdefault(
            column, filled_in(codes, numbers_of_column) if missing else numbers_of_column
        )
        filled = f" The {counted(missing, 'row')} without it got the median of their level." * bool(
            missing
        )
        notes.append(
            f"{atom} is a split of {column}, so the curve goes on {column}.{filled} --split-from "
            f"{written[atom]}= turns this off."
        )

    by_name, owner = {}, {}
    for source in dict.fromkeys(sources.values()):
        atoms = tuple(atom for atom in sources if sources[atom] == source)
        ordered = Values.of(values[source]) if source in values else None
        distinct = len(ordered.distinct) if ordered else 0
        smooth = distinct >= 3 and (source not in groups or bool(interacting.intersection(atoms)))
        variable = Variable(
            scales.get(source, atoms[0]), values[source] if smooth else None, ordered, atoms
        )
        by_name[variable.name] = variable
        owner.update(dict.fromkeys(atoms, variable.name))
    return Variables(by_name, parts, owner, written)

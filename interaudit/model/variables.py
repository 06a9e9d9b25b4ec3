"""Which variable each part of a formula belongs to, and the scale on which that variable curves."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import Formula, Term, as_columns
from interaudit.formula.values import Factor, is_missing
from interaudit.inputs.spec import ModelSpec
from interaudit.model.carriers import carrier, source_of, written_factors
from interaudit.model.products import typed_products
from interaudit.model.sample import Sample
from interaudit.model.splits import filled_in, find_splits, level_codes
from interaudit.model.thinplate import Values
from interaudit.support.arrays import Array
from interaudit.support.caching import while_alive
from interaudit.text import notes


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
        is_column = self.node.kind == "name" and not self.node.spelled
        return self.node.value if is_column else str(self.node)


@dataclass(frozen=True)
class Variables:
    """`parts` breaks each product into its factors, and `owner` gives each factor's variable."""

    by_name: Mapping[str, Variable]
    parts: Mapping[Node, tuple[Node, ...]]
    owner: Mapping[Node, str]
    written_owner: Mapping[Node, str]
    # Factors that look cut from a column which the formula does not name, with that column.
    unnamed_sources: Mapping[str, str]
    # Products and powers that were typed in as columns, with their factors.
    typed: Mapping[Node, tuple[Node, ...]]

    def of_term(self, term: Term) -> dict[str, Term]:
        """The term's variables, each with the atoms through which it enters."""
        grouped: dict[str, Term] = {}
        for part in (part for atom in term for part in self.parts.get(atom, (atom,))):
            grouped[self.owner[part]] = (*grouped.get(self.owner[part], ()), part)
        return grouped

    def is_called(self, name: str, given: str | None) -> bool:
        """A variable goes by its own name, or by that of its column."""
        variable = self.by_name[name]
        return name == given or any(
            column_names(n) == [given] for n in (variable.node, *variable.atoms)
        )

    def is_interaction(self, term: Term) -> bool:
        return len({self.written_owner[part] for atom in term for part in self.parts[atom]}) > 1

    @property
    def smoothed(self) -> dict[str, Array]:
        return {name: v.values for name, v in self.by_name.items() if v.values is not None}


def find_variables(
    spec: ModelSpec, sample: Sample, counts: Array | None, remarks: list[str]
) -> Variables:
    formula = spec.formula
    parts, written, typed = _take_apart(formula, sample, remarks)
    scales = _scales(
        sample, {atom: source for atom, source in written.items() if atom not in typed}
    )
    numbers = {source: _numbers(sample.evaluator, node, counts) for source, node in scales.items()}
    values = {source: own for source, (own, _) in numbers.items()}
    in_products = [
        atom
        for term in formula.fixed.terms
        for atom in term
        if len(term) > 1 or len(parts[atom]) > 1
    ]
    interacting = {part for atom in in_products for part in parts[atom]}
    labels = as_columns((*formula.groups, *(atom for term in spec.clusters for atom in term)))
    groups = {atom.value for atom in labels if atom.kind == "name"}

    sources, unnamed = dict(written), {}
    for split in find_splits(interacting, written, values, groups, spec, sample):
        atom, column = split.atom, split.column
        if not split.named:
            unnamed[written[atom]] = column
            continue
        sources[atom] = column
        scales.setdefault(column, name_node(column))
        values.setdefault(
            column, filled_in(level_codes(sample.evaluator.value(atom)), split.values)
        )
        remarks.append(notes.split(atom, written[atom], column))
        if missing := int(np.isnan(split.values).sum()):
            remarks.append(notes.filled_source(column, missing))

    by_name, owner = {}, {}
    for source in dict.fromkeys(sources.values()):
        atoms = tuple(atom for atom in sources if sources[atom] == source)
        ordered = numbers[source][1] if source in numbers else None
        if source in values and ordered is None:
            ordered = Values.of(values[source], counts)
        only_a_group = source in groups and not interacting.intersection(atoms)
        smooth = ordered is not None and len(ordered.distinct) >= 3 and not only_a_group
        variable = Variable(
            scales.get(source, atoms[0]), values[source] if smooth else None, ordered, atoms
        )
        by_name[variable.name] = variable
        owner.update(dict.fromkeys(atoms, variable.name))
    return Variables(by_name, parts, owner, written, unnamed, typed)


def _numbers(evaluator: Evaluator, node: Node, counts: Array | None) -> tuple[Array, Values]:
    """Edits of a model share its evaluator, and need not sort the values again."""

    def ordered() -> tuple[Array, Values]:
        return (values := evaluator.numbers(node)), Values.of(values, counts)

    return while_alive([evaluator], ordered, node)


def _take_apart(
    formula: Formula, sample: Sample, remarks: list[str]
) -> tuple[dict[Node, tuple[Node, ...]], dict[Node, str], dict[Node, tuple[Node, ...]]]:
    """Each atom's factors, each factor's source, and the columns that were typed in."""
    parts = {atom: written_factors(atom) for atom in formula.atoms}
    for atom, factors in parts.items():
        if len(factors) > 1 and not all(np.ptp(sample.evaluator.numbers(f)) for f in factors):
            parts[atom] = (atom,)
    written = {part: source_of(part) for group in parts.values() for part in group}
    explicit = {
        part
        for term in formula.fixed.terms
        if len(term) > 1
        for atom in term
        for part in parts[atom]
    }
    typed = typed_products(sample, written, explicit)
    for atom, factors in typed.items():
        if len({written[factor] for factor in factors}) > 1:
            for whole, group in parts.items():
                parts[whole] = tuple(
                    f for part in group for f in (factors if part == atom else (part,))
                )
            del written[atom]
            remarks.append(notes.typed_product(atom, factors))
        else:
            written[atom] = written[factors[0]]
            remarks.append(notes.typed_power(atom, factors[0]))
    remarks += [
        notes.composite(atom, names)
        for atom in written
        if len(names := column_names(carrier(atom))) > 1 and atom not in typed
    ]
    return parts, written, typed


def _scales(sample: Sample, sources: Mapping[Node, str]) -> dict[str, Node]:
    """Each numeric source's scale: the plain column if the formula has it, else its first form."""
    scales: dict[str, Node] = {}
    for atom in sorted(sources, key=lambda atom: carrier(atom).kind != "name"):
        whole = sample.evaluator.whole(carrier(atom))
        # In patsy, x > 10 has a value where x has none.
        if not isinstance(whole, Factor) and not is_missing(whole)[sample.evaluator.rows].any():
            scales.setdefault(sources[atom], carrier(atom))
    return scales

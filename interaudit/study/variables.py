"""Which variable each part of a formula belongs to, and the scale on which that variable curves."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from interaudit.arrays import Array, is_binary
from interaudit.data.columns import read_column
from interaudit.errors import InputError
from interaudit.formula.functions import (
    FACTOR_MAKERS,
    SUMMARIES,
    arguments,
    column_names,
    function_of,
)
from interaudit.formula.syntax import COMPARISONS, Node, name_node
from interaudit.formula.terms import Formula, Term
from interaudit.formula.values import Factor, Numbers, Value
from interaudit.options import Options
from interaudit.prose import counted, listing
from interaudit.smoothers.thinplate import Values
from interaudit.study import recognize
from interaudit.study.sample import Sample

TRANSPARENT = ("I", "scale", "center", "standardize", "poly", "square", "cut", "median_split")
MOST_SEARCHED_COLUMNS = 60
PRODUCT_NAME = re.compile(r"^int|prod|_x_|_by_|[*:]|sq", re.IGNORECASE)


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


def _is_constant(node: Node) -> bool:
    if function_of(node) in SUMMARIES or not column_names(node):
        return True
    return bool(node.children) and all(_is_constant(child) for child in node.children)


def carrier(node: Node) -> Node:
    """What is left of an atom without rescaling, whole powers and cuts: log(x) stays, x^2 is x."""
    if node.kind in ("brackets", "prefix"):
        return carrier(node.children[0])
    if function_of(node) in TRANSPARENT:
        return carrier(arguments(node)["x"])
    if function_of(node) in FACTOR_MAKERS and _is_cut(inner := arguments(node)["x"]):
        return carrier(inner)
    if function_of(node) == "ifelse" and all(
        _is_constant(arguments(node)[name]) for name in ("yes", "no")
    ):
        return carrier(arguments(node)["test"])
    if node.kind == "binary" or function_of(node) == "power":
        left, right = node.children
        if node.value == "^" or node.kind == "call":
            return (
                carrier(left)
                if right.kind == "number" and float(right.value).is_integer()
                else node
            )
        if _is_constant(right) and right.kind != "text":
            return carrier(left)
        if _is_constant(left) and node.value != "/":
            return carrier(right)
    return node


def _is_cut(node: Node) -> bool:
    return any(
        part.is_binary(*COMPARISONS) or part.is_call("cut", "median_split") for part in node.walk()
    )


def _written_factors(node: Node) -> tuple[Node, ...]:
    """The factors of a product written as I(x * z)."""
    inner = node
    while inner.kind == "brackets" or inner.is_call("I", "scale", "center"):
        inner = inner.children[0]
    if inner.is_binary("*"):
        parts = tuple(
            part
            for child in inner.children
            if not _is_constant(child)
            for part in _written_factors(child)
        )
        if len({_source(part) for part in parts}) > 1:
            return tuple(
                part
                if part.kind in ("name", "call")
                else Node(
                    "call", "I", (part.children[0] if part.kind == "brackets" else part,), (None,)
                )
                for part in parts
            )
    return (node,)


def _source(node: Node) -> str:
    names = column_names(node)
    return names[0] if len(names) == 1 else str(carrier(node))


def find_variables(
    formula: Formula, sample: Sample, options: Options, notes: list[str]
) -> Variables:
    value = sample.evaluator.value
    parts = {atom: _written_factors(atom) for atom in formula.atoms}
    written = {part: _source(part) for group in parts.values() for part in group}
    explicit = {
        part
        for term in formula.fixed.terms
        if len(term) > 1
        for atom in term
        for part in parts[atom]
    }
    derived = set()
    for atom, factors in _typed_products(sample, written, explicit).items():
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
    for atom, column, numbers_of_column in _splits(
        interacting, written, values, groups, formula, sample, options
    ):
        sources[atom] = column
        scales.setdefault(column, name_node(column))
        codes = _level_codes(sample.evaluator.value(atom))
        missing = int(np.isnan(numbers_of_column).sum())
        values.setdefault(
            column, recognize.filled_in(codes, numbers_of_column) if missing else numbers_of_column
        )
        filled = f" The {counted(missing, 'row')} without it got the median of their level." * bool(
            missing
        )
        notes.append(
            f"{atom} is a split of {column}, so the curve goes on {column}.{filled} --split-from {written[atom]}= turns this off."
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


def _typed_products(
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
                if len(value.levels) <= recognize.MOST_SPLIT_LEVELS
                else None
            )
        else:
            block = value.columns if len(value.suffixes) == 1 else None
        if block is None or len(columns) >= MOST_SEARCHED_COLUMNS:
            continue
        typed = (
            isinstance(value, Numbers)
            and carrier(atom).kind == "name"
            and sources.count(written[atom]) == 1
        )
        rounded = typed and atom not in explicit and len(np.unique(block[:5000])) >= 20
        owners += [atom] * block.shape[1]
        columns += list(block.T)
        tolerances += [recognize.ROUNDED if rounded else recognize.EXACT * typed] * block.shape[1]
    matches = [
        tuple(owners[i] for i in match) for match in recognize.typed_products(columns, tolerances)
    ]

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
    named = any(column.casefold() in name.casefold() for column in inputs) or bool(
        PRODUCT_NAME.search(name)
    )
    later = all(order.index(column) < order.index(name) for column in inputs)
    ratio = len(set(factors)) > 1 and all(
        isinstance(v := sample.evaluator.value(a), Numbers) and v.columns.min() > 0
        for a in (target, *factors)
    )
    return name not in inputs and (named or later or not ratio), named, order.index(name)


def _level_codes(value: Value) -> Array:
    return (
        value.codes if isinstance(value, Factor) else Factor.of_numbers(value.columns[:, 0]).codes
    )


def _declared_source(sample: Sample, atom: Node, column: str) -> Array:
    numbers, codes = (
        sample.evaluator.numbers(name_node(column)),
        _level_codes(sample.evaluator.value(atom)),
    )
    ranks = np.searchsorted(np.sort(numbers), numbers).astype(float)
    means = (np.bincount(codes, ranks) / np.bincount(codes))[codes]
    if codes.max() >= 2 * recognize.MOST_SPLIT_LEVELS or means.var() <= ranks.var() / 3:
        raise InputError(
            f"{atom} does not look like a split of {column}: its levels are not ranges of that column. Check --split-from."
        )
    return numbers


def _splits(
    interacting: set[Node],
    written: Mapping[Node, str],
    values: Mapping[str, Array],
    groups: set[str],
    formula: Formula,
    sample: Sample,
    options: Options,
) -> Iterator[tuple[Node, str, Array]]:
    """Each factor that was cut from a numeric column, as declared or as the data show."""
    if unknown := [name for name in options.split_from if name not in written.values()]:
        raise InputError(
            f"--split-from names {unknown[0]!r}, which is not a predictor in the formula. It takes FACTOR=COLUMN."
        )
    excluded = {*groups, *column_names(formula.response), *written.values(), options.weights or ""}
    unused: dict[str, Array] | None = None
    for atom, source in written.items():
        if source in options.split_from:
            if column := options.split_from[source]:
                yield atom, column, _declared_source(sample, atom, column)
            continue
        value = sample.evaluator.value(atom)
        if atom not in interacting or (source in values and not is_binary(values[source])):
            continue
        codes = _level_codes(value)
        unused = dict(_measured_columns(sample, excluded)) if unused is None else unused
        for column, numbers in {**values, **unused}.items():
            if column != source and recognize.is_split_of(codes, numbers):
                yield atom, column, numbers
                break


def _measured_columns(sample: Sample, excluded: set[str]) -> Iterator[tuple[str, Array]]:
    for name in (name for name in sample.table.names if name not in excluded):
        try:
            column = read_column(sample.table, name, sample.reading)
        except InputError:  # a column outside the model need not be clean
            continue
        if not isinstance(column, Factor):
            numbers = column[sample.rows]
            present = numbers[np.isfinite(numbers)]
            if present.size and not recognize.looks_like_identifier(name, present):
                yield name, numbers

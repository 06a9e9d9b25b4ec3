"""The products that a model lacks, and that its term could stand in for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.blocks import Block, beside
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node, parse, quote_text
from interaudit.formula.terms import Term, as_columns, label
from interaudit.formula.values import Factor, is_missing
from interaudit.model.codes import group_codes
from interaudit.model.fixed_effects import LEAST_GROUPS, LEAST_UNITS
from interaudit.model.settings import axis_of
from interaudit.model.study import Study
from interaudit.procedures.target import lower_terms, with_margins
from interaudit.support.arrays import Array

# Past these, a slope for each level is too costly, and the products with means stand for them.
MOST_DUMMIES, MOST_CELLS = 400, 20_000_000
MOST_LEVELS_WITH_MEANS = 4
# A control factor's slopes cannot be estimated from fewer rows per level.
ROWS_PER_LEVEL = 8
# Group means with less of a variable's variance come from a few missing rows in a balanced design.
LEAST_BETWEEN = 0.005


@dataclass(frozen=True, eq=False)
class Product:
    """With a `control`, the dummies of `units`, their `trend` or `means`, or its `own mean`.

    Its columns are made on demand: all of them at once could be very wide.
    """

    name: str
    kind: Literal["control", "units", "trend", "means", "own mean"]
    width: int
    block: Callable[[], Block]
    # Those of the term that it multiplies a control or dummies by.
    variables: tuple[str, ...] = ()

    @property
    def in_words(self) -> str:
        return _in_words(parse(self.name))


def _in_words(node: Node) -> str:
    if node.is_call("ave"):
        inside, *by = node.children
        groups = ":".join(str(own) for own in by if not own.is_call("is.na"))
        named = inside.children[0] if inside.is_call("as.numeric") else inside
        return f"the mean of {named} in each {groups}"
    if not any(own.is_call("ave") for own in node.walk()):
        return str(node)
    if node.is_call("poly"):
        return f"a curve in {_in_words(node.children[0])}"
    return " × ".join(map(_in_words, node.children))


def omitted_products(case: Case) -> list[Product]:
    study, variables = case.study, case.study.variables
    present = {frozenset(variables.of_term(term)) for term in study.formula.fixed.terms}
    controls, products = list(_controls(case)), []
    for lower in lower_terms(case.target.variables) if controls else ():
        grouped = variables.of_term(lower)
        own, operator = _with_margins(study, grouped), ":" if len(grouped) == 1 else " * "
        for name, atom, control in controls:
            if frozenset([*grouped, name]) not in present:
                text = operator.join([*map(label, grouped.values()), str(atom)])
                products.append(
                    Product(
                        text,
                        "control",
                        own.width * control.width,
                        partial(own.times, control),
                        tuple(grouped),
                    )
                )
    named = {name for name, _, _ in controls}
    for term in study.unit_effects:
        if variables.owner.get(term[0]) not in named or len(term) > 1:
            products += _with_units(case, term, present)
        products += _with_means(case, term, fixed=True)
    for term in study.random_terms:
        products += _with_means(case, term, fixed=False)
    return products


def _with_margins(study: Study, variables: dict[str, Term]) -> Block:
    return with_margins(study, variables).select(slice(1, None))


def _controls(case: Case) -> Iterator[tuple[str, Node, Block]]:
    study = case.study
    most = np.clip(
        study.observations / ROWS_PER_LEVEL,
        LEAST_UNITS - 1,
        LEAST_GROUPS,
    )
    for name, variable in study.variables.by_name.items():
        if name in case.target.variables or (variable.atoms[0],) in study.fixed_effects:
            continue
        value = study.value(variable.atoms[0])
        if name in study.lines:
            yield name, variable.node, study.lines[name]
        elif not isinstance(value, Factor) or len(value.levels) <= most + 1:
            yield (
                name,
                variable.atoms[0],
                study.block_of(variable.atoms[:1]).standardized(study.counts),
            )


def _with_units(case: Case, units: Term, present: set[frozenset[str]]) -> Iterator[Product]:
    """Slopes for each unit, and a moderator's own effect in each period."""
    study, variables = case.study, case.target.variables
    codes = group_codes(units, study.sample.evaluator)
    levels, varying = int(codes.max()) + 1, set(study.varying_within(case.term, codes))
    factors = [str(a) if isinstance(study.value(a), Factor) else f"factor({a})" for a in units]
    for lower in lower_terms(variables):
        grouped = study.variables.of_term(lower)
        # Where the rest of the term is constant within units, these slopes are the term itself.
        if not set(grouped) <= varying or varying <= set(grouped):
            continue
        own = study.block_of(lower).standardized(study.counts)
        width = own.width * levels
        held = (
            frozenset([*grouped, *(study.variables.owner.get(atom, "") for atom in units)])
            in present
        )
        most = min(MOST_DUMMIES, study.outcome.events / 3, MOST_CELLS / study.rows)
        if not held and width <= most:
            yield Product(
                ":".join([label(lower), *factors]),
                "units",
                width,
                partial(_slopes, own, codes),
                tuple(grouped),
            )
        # Few units can show a trend over the periods where they cannot show each period's shock.
        column, *others = as_columns(units)
        if not (held or others or isinstance(study.value(column), Factor)):
            line = study.block_of((column,)).standardized(study.counts)
            yield Product(f"{label(lower)}:{column}", "trend", own.width, partial(own.times, line))


def _slopes(own: Block, codes: Array) -> Block:
    return own.times(Block.of("units", np.eye(codes.max() + 1)[codes]))


def _with_means(case: Case, groups: Term, fixed: bool) -> Iterator[Product]:
    """What the term holds of differences between groups, where it claims ones within them."""
    study, variables = case.study, case.target.variables
    codes = group_codes(groups, study.sample.evaluator)
    if codes.max() + 1 < LEAST_GROUPS:
        return
    varying = study.varying_within(case.term, codes)
    means = [(name, *mean) for name in varying for mean in _means(case, name, groups, codes)]
    two_way, operator = len(variables) == 2, ":" if fixed and len(variables) == 2 else " * "

    def product(parts: list[str], own: Block, mean: Block) -> Product:
        width = (own.width + 1) * mean.width
        return Product(operator.join(parts), "means", width, partial(_times_and_alone, own, mean))

    for name, text, mean in means:
        others = {other: atoms for other, atoms in variables.items() if other != name}
        if not fixed or any(other in varying for other in others):
            yield product([*map(label, others.values()), text], _with_margins(study, others), mean)
        if two_way and name in study.lines:
            own = product([str(study.variables.by_name[name].node), text], study.lines[name], mean)
            yield replace(own, kind="own mean")
        if two_way and not fixed:
            yield Product(f"poly({text}, 2)", "means", 2, partial(_times_and_alone, mean, mean))
    for (name, text, mean), (other, other_text, other_mean) in combinations(means, 2):
        if two_way and not fixed and name != other:
            yield product([text, other_text], mean, other_mean)


def _times_and_alone(own: Block, mean: Block) -> Block:
    return beside(mean.name, [mean, own.times(mean)])


def _means(case: Case, name: str, groups: Term, codes: Array) -> Iterator[tuple[str, Block]]:
    """A variable's group means, or those of its levels, unless the design is balanced."""
    study, atom = case.study, case.target.variables[name][0]
    value, node = study.value(atom), study.variables.by_name[name].node
    columns = {str(node): axis_of(study, name)}
    if isinstance(value, Factor):
        levels = (
            list(enumerate(value.levels))[1:] if len(value.levels) <= MOST_LEVELS_WITH_MEANS else []
        )
        columns = {
            f"as.numeric({atom} == {quote_text(level)})": 1.0 * (value.codes == code)
            for code, level in levels
        }
    # In R one missing value would leave its whole group without a mean.
    gaps = any(is_missing(study.sample.columns[column]).any() for column in column_names(atom))
    by = [
        *map(str, as_columns(groups)),
        *([f"is.na({atom if isinstance(value, Factor) else node})"] if gaps else []),
    ]
    counts = study.outcome.frequencies
    for text, values in columns.items():
        means = (np.bincount(codes, counts * values) / np.bincount(codes, counts))[codes]
        if means.var() > LEAST_BETWEEN * values.var():
            yield f"ave({', '.join([text, *by])})", Block.of(name, means).standardized(study.counts)

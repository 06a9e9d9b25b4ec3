"""A term set apart from the rest of its model, with any missing lower-order terms added."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from interaudit.engine.linalg import orthonormalize
from interaudit.formula.design import term_columns
from interaudit.formula.terms import Term, label
from interaudit.model.study import Study
from interaudit.support.arrays import Array, constant_within


@dataclass(frozen=True)
class Target:
    """`others` and `columns` are orthonormal together; `to_user` restores the term's coding.

    A term that is constant within groups has `units`, their codes, and `unit_freedom`, their number
    less the other columns that are constant within them too.
    """

    term: Term
    variables: dict[str, Term]
    others: Array
    columns: Array
    to_user: Array
    names: list[str]
    added: tuple[str, ...]
    units: Array | None
    unit_freedom: int

    @property
    def width(self) -> int:
        return len(self.names)


def lower_terms(variables: dict[str, Term]) -> Iterator[Term]:
    for size in range(1, len(variables)):
        for chosen in combinations(variables.values(), size):
            yield tuple(atom for atoms in chosen for atom in atoms)


def isolate(study: Study, term: Term) -> Target:
    design, variables = study.design, study.variables.of_term(term)
    present = {frozenset(other) for other in study.formula.fixed.terms}
    lower = {
        label(t): study.columns_of(t) for t in lower_terms(variables) if frozenset(t) not in present
    }
    lower = {"the intercept": np.ones((study.rows, 1)), **lower}
    own, names = term_columns(term, study.sample.evaluator.value)
    rest = design.matrix[:, study.basis.kept & ~design.of_term(term)]
    # Where R gave the term a dummy for every level, the lower-order terms were inside it.
    everything = np.hstack([rest, *lower.values(), own])
    basis = orthonormalize(everything)
    owners = [name for name, block in lower.items() for _ in range(block.shape[1])]
    added = dict.fromkeys(
        name for name, kept in zip(owners, basis.kept[rest.shape[1] :], strict=False) if kept
    )
    names = [name for name, kept in zip(names, basis.kept[-len(names) :], strict=True) if kept]
    first = basis.columns.shape[1] - len(names)

    outcome, units, freedom = study.outcome, None, study.rows
    candidates = [factor.codes for factor in outcome.grouping.random] if outcome.grouping else []
    for codes in candidates + ([] if outcome.cluster is None else [outcome.cluster]):
        if constant_within(codes, own).all():
            left = (
                int(codes.max())
                + 1
                - int(constant_within(codes, everything[:, basis.kept][:, :first]).sum())
            )
            units, freedom = (codes, left) if left < freedom else (units, freedom)
    others, columns = basis.columns[:, :first], np.ascontiguousarray(basis.columns[:, first:])
    return Target(
        term,
        variables,
        others,
        columns,
        basis.to_original[first:, first:],
        names,
        tuple(added),
        units,
        freedom,
    )

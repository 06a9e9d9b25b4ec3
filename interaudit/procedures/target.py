"""A term set apart from the rest of its model, with any missing lower-order terms added."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from interaudit.engine.blocks import Block, beside
from interaudit.engine.linalg import orthonormalize, standardize
from interaudit.formula.design import term_names
from interaudit.formula.terms import Term, label
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.support.arrays import Array, constant_within, row_products


@dataclass(frozen=True)
class Target:
    """`others` and `own` are orthonormal together; `to_user` restores the term's coding.

    A term that is constant within groups has `units`, their codes, and `unit_freedom`, their number
    less the other columns that are constant within them too.
    """

    term: Term
    variables: dict[str, Term]
    others: Block
    own: Block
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


def with_margins(study: Study, variables: dict[str, Term]) -> Block:
    """A constant, and all products of some variables. Their span depends on no centering."""
    constant = Block.constant(study.rows)
    margins = [
        beside(name, [constant, study.block_of(atoms).standardized(study.counts)])
        for name, atoms in variables.items()
    ]
    return reduce(Block.times, margins) if margins else constant


def bent_product(study: Study, smooths: Smooths, term: Term, curves: int, most: float) -> Array:
    """The term with that many of each variable's smoothest curves, or none if past `most`."""
    margins = [
        np.hstack([study.lines[name].columns, smooths.curve(name).columns[:, :curves]])
        if name in study.lines
        else study.block_of(atoms).columns
        for name, atoms in study.variables.of_term(term).items()
    ]
    if np.prod([margin.shape[1] for margin in margins]) > most:
        return np.empty((study.rows, 0))
    return reduce(row_products, [standardize(margin, study.counts) for margin in margins])


def isolate(study: Study, term: Term) -> Target:
    variables = study.variables.of_term(term)
    present = {frozenset(other) for other in study.formula.fixed.terms}
    rest = _other_columns(study, term)
    # Where R gave the term a dummy for every level, the lower-order terms were inside it.
    lacking = (
        t
        for t in _beside(study, variables)
        if frozenset(t) not in present and not _is_spanned(study, t)
    )
    wanted = dict.fromkeys([*lower_terms(variables), *lacking])
    missing = (study.block_of(t) for t in wanted if frozenset(t) not in present)
    lower = [Block.constant(study.rows), *(b for b in missing if not _is_absorbed(study, b))]
    own, names = study.block_of(term), term_names(term, study.value)
    everything = beside(label(term), [rest, *lower, own])
    basis = orthonormalize(everything.columns)
    if len(lower) > 1 and not basis.kept[-own.width :].any():
        # The term is those terms, as in an event study where only the treated have event times.
        lower = lower[:1]
        everything = beside(label(term), [rest, *lower, own])
        basis = orthonormalize(everything.columns)

    ends = np.cumsum([block.width for block in (rest, *lower)])
    _, *kept_lower, kept_own = np.split(basis.kept, ends)
    added = [block.name for block, kept in zip(lower, kept_lower, strict=True) if kept.any()]
    joint, first = everything.rebased(basis), int(basis.kept[: ends[-1]].sum())
    units, freedom = _units(
        study, own.columns, everything.columns, np.flatnonzero(basis.kept)[:first]
    )
    return Target(
        term=term,
        variables=variables,
        others=joint.select(slice(0, first)),
        own=joint.select(slice(first, None)),
        to_user=basis.to_original[first:, first:],
        names=[name for name, kept in zip(names, kept_own, strict=True) if kept],
        added=tuple(added),
        units=units,
        unit_freedom=freedom,
    )


def _other_columns(study: Study, term: Term) -> Block:
    """Those of enclosing terms are freed of the term, so that it stands for its average."""
    kept, own, tested = (
        study.orthonormal.kept,
        study.design.of_term(term),
        hypothesis_of(study, term),
    )
    if not (tested.enclosing and tested.names):
        return study.design_block.select(kept & ~own)
    identity = np.eye(len(kept))
    return study.design_block.mixed(
        (identity - identity[:, kept & own] @ tested.on_design.T)[:, kept & ~own]
    )


def _beside(study: Study, variables: dict[str, Term]) -> Iterator[Term]:
    """The lower-order terms of any term around this one, short of those that hold it."""
    for outer in map(study.variables.of_term, study.interactions):
        if set(variables) < set(outer):
            for term in lower_terms(outer):
                if not set(variables) <= set(study.variables.of_term(term)):
                    yield term


def _is_spanned(study: Study, term: Term) -> bool:
    """Whether the model holds its columns already, as a/b holds those of b."""
    block = study.block_of(term)
    return (
        not orthonormalize(np.hstack([study.fixed.columns, block.columns]))
        .kept[-block.width :]
        .any()
    )


def _is_absorbed(study: Study, block: Block) -> bool:
    effects = study.groups_of(study.absorbed)
    return any(constant_within(effect.codes, block.columns).all() for effect in effects)


def _units(study: Study, own: Array, columns: Array, others: Array) -> tuple[Array | None, int]:
    """Of the groups within which the term is constant, those that leave the least freedom."""
    outcome, units, freedom = study.outcome, None, study.observations
    random = outcome.grouping.random if outcome.grouping else []
    for codes in [factor.codes for factor in random] + [c.codes for c in outcome.units.clusters]:
        if constant_within(codes, own).all():
            left = int(codes.max()) + 1 - int(constant_within(codes, columns[:, others]).sum())
            if left < freedom:
                units, freedom = codes, left
    return units, freedom

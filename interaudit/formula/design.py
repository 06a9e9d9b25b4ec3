"""Terms to a model matrix with R's coding and names, in which every column knows its term."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from interaudit.engine.linalg import Orthonormal
from interaudit.errors import InputError
from interaudit.formula.contrasts import Numbers
from interaudit.formula.syntax import Node
from interaudit.formula.terms import Predictors, Term, label
from interaudit.formula.values import Factor, Value, coded
from interaudit.support import limits
from interaudit.support.arrays import Array, row_products

Lookup = Callable[[Node], Value]


@dataclass(frozen=True)
class Design:
    """(n, p) columns, with each one's name and term. The intercept's term is empty."""

    matrix: Array
    names: tuple[str, ...]
    terms: tuple[Term, ...]

    def of_term(self, term: Term) -> Array:
        return np.array([owner == term for owner in self.terms], dtype=bool)

    def contrasts(self, term: Term, basis: Orthonormal) -> tuple[Array, list[str]]:
        """The (p, d) map from coefficients on the basis to the term's own, and their names."""
        own = self.of_term(term)
        names = [name for name, chosen in zip(self.names, own & basis.kept, strict=True) if chosen]
        return basis.to_original[own[basis.kept]].T, names


def _parts(term: Term, lookup: Lookup, uncoded: Collection[Node]) -> list[Numbers]:
    values = [(atom, lookup(atom)) for atom in term]
    return [
        v.dummies() if isinstance(v, Factor) and a in uncoded and not v.always_coded else coded(v)
        for a, v in values
    ]


def _names(term: Term, suffixes: Sequence[Sequence[str]]) -> list[str]:
    """The first atom's columns vary fastest."""
    starts = [f"{atom.children[0]}::" if atom.is_call("i") else str(atom) for atom in term]
    named = [[start + end for end in ends] for start, ends in zip(starts, suffixes, strict=True)]
    return [":".join(reversed(names)) for names in product(*reversed(named))]


def term_columns(
    term: Term, lookup: Lookup, uncoded: Collection[Node] = ()
) -> tuple[Array, list[str]]:
    """A term's columns and their names. Factors in `uncoded` get a dummy for every level."""
    parts = _parts(term, lookup, uncoded)
    columns = reduce(row_products, (part.columns for part in parts))
    return columns, _names(term, [part.suffixes for part in parts])


def term_names(term: Term, lookup: Lookup) -> list[str]:
    values = map(lookup, term)
    return _names(
        term, [(v.contrast_matrix if isinstance(v, Factor) else v).suffixes for v in values]
    )


def build_design(
    predictors: Predictors, lookup: Lookup, rows: int, skipped: Sequence[Term] = ()
) -> Design:
    """A factor gets contrasts where an earlier term holds the rest of its term, as in R."""
    _refuse_if_too_wide([term for term in predictors.terms if term not in skipped], lookup, rows)
    blocks = [np.ones((rows, int(predictors.intercept)))]
    names, owners = ["(Intercept)"] * predictors.intercept, list[Term]([()] * predictors.intercept)
    has_constant = predictors.intercept or bool(skipped)
    for index, term in enumerate(predictors.terms):
        if term in skipped:
            continue
        factors = [atom for atom in term if isinstance(lookup(atom), Factor)]
        earlier = [set(other) for other in predictors.terms[:index]] if factors else []
        uncoded = [
            f
            for f in factors
            if len(term) > 1 and not any(set(term) - {f} <= other for other in earlier)
        ]
        if factors and not has_constant:
            uncoded, has_constant = [*uncoded, factors[0]], True
        columns, labels = term_columns(term, lookup, uncoded)
        blocks.append(columns)
        names += labels
        owners += [term] * len(labels)
    return Design(np.hstack(blocks), tuple(names), tuple(owners))


def _refuse_if_too_wide(terms: Sequence[Term], lookup: Lookup, rows: int) -> None:
    def width(term: Term) -> int:
        values = [lookup(atom) for atom in term]
        return math.prod(
            len(v.levels) if isinstance(v, Factor) else len(v.suffixes) for v in values
        )

    total = sum(map(width, terms))
    if total > limits.FIXED_COLUMNS or total * rows > limits.DESIGN_CELLS:
        widest = max(terms, key=width)
        raise InputError(
            f"The formula expands to {total:,} columns, {width(widest):,} of them from "
            f"{label(widest)}. The limits are {limits.FIXED_COLUMNS:,} columns and "
            f"{limits.DESIGN_CELLS:,} cells. Make a factor with many levels a random effect, as in "
            "(1 | g)."
        )

"""What is tested of a term, whatever the coding of its model.

In y ~ A * B * C, the coefficients of A:B are that interaction where the columns of C are zero, a
place that moves with reference levels and centering. So each column of an enclosing term is freed
of its average over C, and the hypothesis is what A:B then adds to the other columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import product

import numpy as np

from interaudit.engine.linalg import orthonormalize
from interaudit.formula.design import term_columns
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.carriers import carrier, power_of
from interaudit.model.places import Place, asked_places, held_at, levels_of
from interaudit.model.prediction import predictions
from interaudit.model.settings import axis_of, set_to
from interaudit.model.study import Study
from interaudit.support.arrays import Array, row_products

# What is left of a column that absorbed effects or separated rows account for, as a share of it.
VANISHED = 1e-8


@dataclass(frozen=True)
class Hypothesis:
    """`contrasts` map coefficients on `Study.fixed` to the tested ones. None if there are none."""

    contrasts: Array
    names: list[str]
    # The same from coefficients on the design's own columns.
    on_design: Array
    enclosing: tuple[Term, ...] = ()
    # Where their further variables stand, and those of them that --at has placed.
    held: Mapping[str, list[Place]] = field(default_factory=dict)
    chosen: tuple[str, ...] = ()
    # Empty cells leave no equal average, so the cells then count by their rows.
    by_rows: bool = False


def hypothesis_of(study: Study, term: Term) -> Hypothesis:
    if term not in study.hypotheses:
        study.hypotheses.setdefault(term, _hypothesis(study, term))
    found: Hypothesis = study.hypotheses[term]
    return found


def printed_contrasts(study: Study, term: Term) -> Array:
    """The term's own coefficients or, in the table of aov, what it adds to the earlier terms."""
    if not study.sequential:
        return study.contrasts(term)[0]
    kept, own = study.orthonormal.kept, study.design.of_term(term)
    identity = np.eye(len(kept))
    earlier = kept & (np.arange(len(kept)) < own.argmax())
    found = _beyond(study, identity[:, kept & own], identity[:, earlier])
    return study.contrasts(term)[0] if found is None else found[0]


def _hypothesis(study: Study, term: Term) -> Hypothesis:
    design, kept, (printed, names) = study.design, study.orthonormal.kept, study.contrasts(term)
    identity, own = np.eye(len(kept)), design.of_term(term)
    tested = identity[:, own & kept]
    enclosing = tuple(other for other in study.interactions if _encloses(study, other, term))
    if not enclosing or not names:
        return Hypothesis(printed, names, tested)
    variables, held, chosen = study.variables.of_term(term), {}, {}
    centered = []
    for outer in enclosing:
        for name, atoms in study.variables.of_term(outer).items():
            if name not in variables or _degree(study, atoms) > _degree(study, variables[name]):
                held[name] = held_at(study, name, atoms)
                chosen[name] = len(asked_places(study, name, atoms)) == 1
        averages = _averages(study, term, outer, held)
        centered.append(identity[:, design.of_term(outer)] - identity[:, own] @ averages)
    others = identity[:, kept & ~own & ~np.any([design.of_term(t) for t in enclosing], axis=0)]
    found = _beyond(study, tested, np.hstack([others, *centered]))
    placed = tuple(name for name in chosen if chosen[name])
    if by_rows := found is None and not placed:
        found = _beyond(study, tested, others)
    if found is None:
        return Hypothesis(printed[:, :0], [], tested[:, :0], enclosing, held, placed)
    return Hypothesis(found[0], names, found[1], enclosing, held, placed, by_rows)


def _beyond(study: Study, tested: Array, others: Array) -> tuple[Array, Array] | None:
    """The tested columns' coefficients, were the fitted values regressed on them and the others.

    Both are combinations of the design's columns. The result is a map from coefficients on `fixed`,
    and one from those on the design. None where the others leave nothing of a tested column.
    """
    of_fixed, of_design = study.coordinates
    sizes = np.sqrt(study.outcome.weights @ study.design.matrix**2)
    columns = of_design @ others
    columns = columns[:, np.linalg.norm(columns, axis=0) > VANISHED * sizes @ np.abs(others)]
    both = np.hstack([columns, of_design @ tested])
    basis, width = orthonormalize(both), tested.shape[1]
    if not basis.kept[-width:].all():
        return None
    weights = basis.columns @ basis.to_original[-width:].T / len(both)
    return of_fixed.T @ weights, of_design.T @ weights


def _degree(study: Study, atoms: Term) -> int:
    """The power in which a variable enters. 0 for levels, splines and other shapes."""
    variable = study.variables.by_name[study.variables.owner[atoms[0]]]
    factors = [factor for atom in atoms for factor in study.variables.typed.get(atom, (atom,))]
    values = map(study.value, atoms)
    if any(isinstance(value, Factor) or value.columns.shape[1] > 1 for value in values):
        return 0
    is_power = variable.values is not None and all(carrier(f) == variable.node for f in factors)
    return sum(map(power_of, factors)) * is_power


def _encloses(study: Study, outer: Term, term: Term) -> bool:
    """As x:z:w does x:z, and as I(x^2):z does."""
    around, variables = study.variables.of_term(outer), study.variables.of_term(term)
    return around != variables and all(
        name in around
        and (around[name] == atoms or 0 < _degree(study, atoms) < _degree(study, around[name]))
        for name, atoms in variables.items()
    )


def _averages(study: Study, term: Term, outer: Term, held: Mapping[str, list[Place]]) -> Array:
    """The enclosing term's columns, averaged over its further variables, in the term's columns."""
    variables, around = study.variables.of_term(term), study.variables.of_term(outer)
    nodes = {name: _spanning(study, name, around[name]) for name in variables}
    further = {n: [place.position for place in held[n]] for n in around if n not in variables}
    grid = np.array(list(product(*(further | nodes).values())))
    settings = dict(zip(further | nodes, grid.T, strict=True))
    points = set_to(study, np.zeros(len(grid), dtype=np.intp), settings)
    count = int(np.prod([len(own) for own in nodes.values()]))
    columns = (
        predictions(study.design_block.layout, points)
        .T.reshape(len(grid) // count, count, -1)
        .mean(0)
    )

    # What else the average holds: lower-order terms, and higher powers around the held value.
    margins, marks = [], []
    for name, atoms in variables.items():
        own, degree = term_columns(atoms, points.value)[0][:count], _degree(study, atoms)
        powers = [p for p in range(_degree(study, around[name]) + 1) if p != degree or not p]
        offsets = settings[name][:count] - (held[name][0].position if name in held else 0)
        margins.append(np.column_stack([own, *(offsets**power for power in powers)]))
        marks.append(np.arange(margins[-1].shape[1])[None] < own.shape[1])
    rest = reduce(row_products, margins)[:, ~reduce(row_products, marks)[0]]
    own = columns[:, study.design.of_term(term)]
    basis = orthonormalize(np.hstack([own, rest]))
    loadings = np.zeros((len(basis.kept), int(study.design.of_term(outer).sum())))
    averaged = columns[:, study.design.of_term(outer)]
    loadings[basis.kept] = basis.to_original @ basis.columns.T @ averaged / count
    return loadings[: own.shape[1]]


def _spanning(study: Study, name: str, atoms: Term) -> list[float]:
    """Enough places on a variable's axis to tell all its columns apart."""
    if levels := levels_of(study, name, atoms):
        return [level.position for level in levels]
    values = np.unique(axis_of(study, name))
    count = 3 * max(study.block_of(atoms).width, _degree(study, atoms))
    return values[np.unique(np.linspace(0, len(values) - 1, count).astype(int))].tolist()

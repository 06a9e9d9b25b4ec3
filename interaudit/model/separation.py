"""Rows whose outcome the model predicts perfectly: which they are, and which terms need them."""

from itertools import combinations

import numpy as np

from interaudit.engine.families.likelihood import Support
from interaudit.engine.outcome import SET_ASIDE
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.study import Study
from interaudit.support import limits
from interaudit.support.arrays import Array, Columns, is_binary, renumbered
from interaudit.text import notes


def _undetermined(study: Study, separated: Array) -> Array:
    """The directions of the coefficients, on the study's basis, that the other rows leave free."""
    weights = np.where(separated, SET_ASIDE, 1.0)
    rows = row_covariance(weights, study.outcome.without_random_effects().grouping)
    sizes, directions = np.linalg.eigh(rows.grams(Columns([study.fixed.columns]))[0])
    return np.asarray(directions[:, sizes < 1e-9 * study.rows])


def depends_on_separated(study: Study, term: Term) -> bool:
    if (separated := study.outcome.separated) is None:
        return False
    tested = hypothesis_of(study, term)
    contrasts = tested.contrasts if tested.names else study.contrasts(term)[0]
    free = _undetermined(study, separated).T @ (contrasts / np.linalg.norm(contrasts, axis=0))
    return bool((np.abs(free) > 1e-4).any())


def is_eventless(study: Study) -> bool:
    """Whether the separated rows are censored times."""
    outcome = study.outcome
    return outcome.family.support is Support.EVENTS and not outcome.values[outcome.separated].any()


def separated_places(study: Study, name_all_levels: bool) -> list[str]:
    """The levels or cells that consist of such rows, or else the predictors that set them apart."""
    separated = study.outcome.separated
    assert separated is not None
    evaluator = study.sample.evaluator
    factors = {
        atom: evaluator.factor(atom)
        for atom in study.formula.atoms
        if isinstance(value := evaluator.value(atom), Factor)
        or (value.columns.shape[1] == 1 and is_binary(value.columns))
    }
    places, left = [], separated.copy()
    for atoms in (*combinations(factors, 1), *combinations(factors, 2), *combinations(factors, 3)):
        if len(atoms) > 1 and not any(set(atoms) <= set(t) for t in study.formula.fixed.terms):
            continue
        cells = np.zeros(study.rows, dtype=int)
        for atom in atoms:
            cells = renumbered(cells * len(factors[atom].levels) + factors[atom].codes)
        whole = np.flatnonzero(
            (np.bincount(cells, ~separated) == 0) & (np.bincount(cells, left) > 0)
        )
        left &= ~np.isin(cells, whole)
        many = any(len(factors[atom].levels) > limits.LISTED_LEVELS for atom in atoms)
        shown = whole[: 3 * (name_all_levels or not many)]
        for row in [int((cells == cell).argmax()) for cell in shown]:
            places.append(
                notes.in_cell((a, factors[a].levels[factors[a].codes[row]]) for a in atoms)
            )
        if hidden := len(whole) - len(shown):
            places.append(notes.in_unnamed_cells(atoms, hidden, others_named=len(shown) > 0))
    if left.any():
        terms = [
            t
            for t in study.formula.fixed.terms
            if t not in study.absorbed and depends_on_separated(study, t)
        ]
        places.append(notes.for_some_values(dict.fromkeys(a for term in terms for a in term)))
    return places

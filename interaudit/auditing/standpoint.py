"""Where a term's reported coefficients stand, and where it is judged."""

from collections.abc import Iterator

import numpy as np

from interaudit.formula.syntax import Node
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.hypothesis import Hypothesis, hypothesis_of
from interaudit.model.study import Study
from interaudit.results import Standpoint, TermTest
from interaudit.text import standpoints as words
from interaudit.text.phrases import listing


def standpoint_of(
    study: Study, term: Term, printed: TermTest, judged: TermTest
) -> Standpoint | None:
    """None for a term that is judged as it is printed, and inside no other."""
    tested = hypothesis_of(study, term)
    differs = differ(printed, judged)
    if not (tested.enclosing or differs):
        return None
    averaged = words.averaged(
        {name: tested.held[name][0].value for name in tested.chosen},
        [name for name, places in tested.held.items() if len(places) > 1],
        [n for n, places in tested.held.items() if len(places) == 1 and n not in tested.chosen],
        tested.by_rows,
    )
    if not differs:
        return Standpoint(averaged, None, {})
    if study.sequential:
        return Standpoint(averaged, words.IN_SEQUENCE, {})
    zeros = {atom: _zero_of(study, atom) for atom in _further_atoms(term, tested)}
    at = {study.variables.owner.get(atom, ""): value for atom, (_, value) in zeros.items() if value}
    reported = f"with {listing(text for text, _ in zeros.values())}"
    return Standpoint(averaged, reported, at if len(at) == len(zeros) and "" not in at else {})


def differ(first: TermTest, second: TermTest) -> bool:
    return not np.isclose(first.f_statistic or 0, second.f_statistic or 0, 1e-5, 1e-10)


def _further_atoms(term: Term, tested: Hypothesis) -> Iterator[Node]:
    return (atom for outer in tested.enclosing for atom in outer if atom not in term)


def _zero_of(study: Study, atom: Node) -> tuple[str, str | None]:
    """In words, and as a value of --at if there is one."""
    value = study.value(atom)
    if isinstance(value, Factor):
        balanced = np.allclose(value.contrast_matrix.columns.sum(axis=0), 0)
        return words.factor_at_zero(atom, value.baseline, balanced), value.baseline
    outside = (value.columns.min(axis=0) > 0).any() or (value.columns.max(axis=0) < 0).any()
    occurs = study.variables.owner.get(atom) in study.lines or (value.columns == 0).any()
    at = "0" if atom.kind == "name" and occurs and not outside else None
    return words.number_at_zero(atom, bool(outside)), at

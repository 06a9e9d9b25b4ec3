"""A survey's design, from its strata and sampling units or from its replicate weights."""

import numpy as np

from interaudit.engine.survey import Replicated, Stratified, Survey
from interaudit.errors import InputError, cell
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.operators import as_factor
from interaudit.formula.syntax import name_node
from interaudit.formula.terms import Term
from interaudit.inputs.spec import ModelSpec
from interaudit.support.arrays import Array, by_row, crossed, renumbered


def survey_of(spec: ModelSpec, evaluator: Evaluator) -> Survey | None:
    if not spec.options.is_survey:
        return None
    if spec.formula.random:
        raise InputError("A survey's design does not go with random effects. Drop those.")
    survey = (_stratified if spec.options.strata else _replicated)(spec, evaluator)
    if survey.freedom < 1:
        raise InputError(
            "The design leaves these rows no degrees of freedom: no stratum has two sampling units "
            "among them, or the replicate weights are all alike. Widen the subset."
        )
    return survey


def _whole_codes(term: Term, evaluator: Evaluator, rows: int) -> Array:
    """On all rows of the table, and −1 where a label is missing."""
    codes, known = np.zeros(rows, dtype=np.intp), np.ones(rows, dtype=bool)
    for own in (as_factor(evaluator.column(atom)).codes for atom in term):
        codes, known = crossed(codes, own + 1), known & (own >= 0)
    return np.where(known, codes, -1)


def _stratified(spec: ModelSpec, evaluator: Evaluator) -> Stratified:
    """Rows outside the subset, and incomplete ones, are still part of the design."""
    rows, count = evaluator.rows, len(spec.table.frame)
    strata = _whole_codes(spec.survey_strata, evaluator, count)
    units = _whole_codes(spec.clusters[0], evaluator, count) if spec.clusters else np.arange(count)
    firsts = np.unique(units, return_index=True)[1]
    firsts = firsts[(units[firsts] >= 0) & (strata[firsts] >= 0)]
    sampled = np.bincount(strata[firsts])
    # A fit has kept only its own rows, and has dealt with a lone unit if it had one.
    if not spec.own_fit and (lonely := rows[sampled[strata[rows]] < 2]).size:
        name = spec.survey_strata[0]
        labels = as_factor(evaluator.column(name))
        raise InputError(
            f"The stratum {cell(labels.levels[labels.codes[lonely[0]]])} of {name} has only one "
            f"sampling unit, so its variance is unknown: see {evaluator.place(lonely)}. Merge it "
            "with a similar stratum. For a subpopulation, keep all rows in the file and use "
            "--subset."
        )
    _, members, own = np.unique(units[rows], return_index=True, return_inverse=True)
    present = strata[rows[members]]
    return Stratified(own, renumbered(present), sampled[np.unique(present)].clip(2))


def _replicated(spec: ModelSpec, evaluator: Evaluator) -> Replicated:
    options = spec.options
    weights = np.column_stack([evaluator.numbers(name_node(name)) for name in spec.replicates])
    ratios = by_row(1 / evaluator.numbers(name_node(str(options.weights))), weights)
    if not 0.5 < np.median(ratios.mean(axis=1)) < 2:
        raise InputError(
            f"The replicate weights are not of the size of {options.weights}. If they are factors "
            "for it, multiply them by it first."
        )
    return Replicated(ratios, float(options.replicate_scale or 0))

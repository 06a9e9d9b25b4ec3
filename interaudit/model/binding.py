"""From what the user specified to a study, or to the reason why there can be none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from interaudit.engine.families.likelihood import Support
from interaudit.engine.linalg import orthonormalize
from interaudit.engine.outcome import Outcome
from interaudit.errors import InputError
from interaudit.formula.design import Design, build_design
from interaudit.formula.survival import hazard_strata
from interaudit.formula.terms import (
    Formula,
    label,
)
from interaudit.formula.values import Factor
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.spec import ModelSpec
from interaudit.model import fixed_effects
from interaudit.model.outcome import build_outcome, frequencies
from interaudit.model.sample import Sample, draw_sample
from interaudit.model.strata import without_last_stratum
from interaudit.model.study import Study
from interaudit.model.variables import Variables, find_variables
from interaudit.support import limits
from interaudit.support.arrays import Array
from interaudit.text import notes

SPARE_ROWS = 6
# With fewer, a cell's residual hides over a quarter of its noise.
CELLS_PER_COEFFICIENT = 4


def bind(
    spec: ModelSpec,
    sample: Sample | None = None,
    variables: Variables | None = None,
    outcome: Outcome | None = None,
) -> Study:
    """The other arguments are for a variant of a model in which they are settled."""
    sample = sample or draw_sample(spec)
    # Thresholds, and a baseline hazard, hold an intercept.
    if spec.options.likelihood.support in (Support.ORDERED, Support.EVENTS):
        spec = replace(
            spec, formula=replace(spec.formula, fixed=replace(spec.formula.fixed, intercept=True))
        )
    spec = without_last_stratum(spec, sample.evaluator)
    formula, evaluator, remarks = spec.formula, sample.evaluator, list(sample.notes)
    counts = frequencies(spec.options, evaluator)
    observations = len(sample.rows) if counts is None else int(counts.sum())
    if spec.options.likelihood.support not in (Support.COUNTS, Support.SHARES):
        _require_rows(sample, observations, len(formula.fixed.terms) + formula.fixed.intercept)
    _require_predictors(formula, sample)
    absorbed = fixed_effects.absorbed_terms(formula, evaluator, spec.options)
    outcome = outcome or build_outcome(spec, evaluator, absorbed, remarks)
    design = build_design(formula.fixed, evaluator.value, len(sample.rows), absorbed)
    if not design.names:
        raise InputError("The formula needs a predictor beside its many-level factor. Add one.")
    orthonormal, dummies = orthonormalize(design.matrix), 0
    if grouping := outcome.without_random_effects().grouping:
        orthonormal = fixed_effects.beyond_absorbed(design, orthonormal, grouping)
        dummies = grouping.absorbed_rank - formula.fixed.intercept
    coefficients = int(orthonormal.kept.sum()) + dummies
    outcome = replace(outcome, tallied=_tallied(spec, outcome, coefficients))
    _require_rows(sample, outcome.tallied or observations, coefficients)
    if outcome.tallied:
        remarks.append(notes.small_table(len(sample.rows), outcome.tallied))
    if not orthonormal.kept.all():
        remarks.append(_aliased_note(design, orthonormal.kept))
    named = (*formula.absorbed, *hazard_strata(formula))
    remarks += [notes.absorbed(label(term)) for term in absorbed if term not in named]
    variables = variables or find_variables(spec, sample, counts, remarks)
    many = fixed_effects.many_dummies(design, orthonormal.kept, outcome, variables, evaluator)
    outcome = replace(outcome, dummies=many)
    return Study(
        spec, sample, outcome, design, orthonormal, tuple(absorbed), variables, tuple(remarks)
    )


def _tallied(spec: ModelSpec, outcome: Outcome, coefficients: int) -> int | None:
    """What a table counts, if its cells are too few for each to show its own noise."""
    family = outcome.family
    if outcome.mixed or spec.options.robust or family.has_scale or family.shape.size:
        return None
    if family.support not in (Support.COUNTS, Support.SHARES):
        return None
    events = outcome.values if family.support is Support.COUNTS else 1.0
    total, cells = round(float((outcome.weights * events).sum())), outcome.observations
    few = cells < max(CELLS_PER_COEFFICIENT * coefficients, coefficients + SPARE_ROWS)
    return total if few and total > cells else None


def with_sources(study: Study, sources: Mapping[str, str]) -> Study:
    """The study as if the splits that other columns of the file suggest had been declared."""
    spec, sample = study.spec, study.sample
    options = replace(spec.options, split_from={**spec.options.split_from, **sources})
    columns = {name: read_column(spec.table, name, spec.reading) for name in sources.values()}
    sample = replace(sample, columns={**sample.columns, **columns})
    return replace(bind(replace(spec, options=options), sample), imputations=study.imputations)


def _aliased_note(design: Design, kept: Array) -> str:
    """Columns by name, or by their term if its levels are so many that they could be people."""
    dropped = [(design.names[i], design.terms[i]) for i in np.flatnonzero(~kept)]
    crowded = [
        t
        for t in dict.fromkeys(t for _, t in dropped)
        if design.terms.count(t) >= limits.LISTED_LEVELS
    ]
    return notes.aliased(
        [n for n, term in dropped if term not in crowded], list(map(label, crowded))
    )


def _require_predictors(formula: Formula, sample: Sample) -> None:
    if not formula.fixed.terms:
        raise InputError("The formula has no predictors. Add some, as in y ~ x * z.")
    for atom in formula.atoms:
        value = sample.evaluator.value(atom)
        varies = (
            len(value.levels) > 1
            if isinstance(value, Factor)
            else np.ptp(value.columns, axis=0).all()
        )
        if not varies:
            raise atom.error(
                f"{atom} is constant in the {len(sample.rows):,} complete rows, so it can have no "
                "effect. Remove it from the formula."
            )


def _require_rows(sample: Sample, observations: int, coefficients: int) -> None:
    if observations < coefficients + SPARE_ROWS:
        lost = f" ({sum(sample.dropped.values()):,} more were incomplete)" if sample.dropped else ""
        raise InputError(
            f"Too few rows: {observations:,}{lost} for {coefficients:,} coefficients. The audit "
            f"needs at least {coefficients + SPARE_ROWS:,}. Add data, or drop terms. A table of "
            "counts needs --family poisson or binomial, or its counts as frequency weights."
        )

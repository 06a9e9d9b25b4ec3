"""Factors that are controls with many levels, such as a dummy for each firm.

A lone factor of many levels is absorbed too, except in a generalized mixed model. That changes no
result.
"""

from dataclasses import replace

import numpy as np

from interaudit.engine.families.likelihood import Support
from interaudit.engine.grouping import Grouping
from interaudit.engine.linalg import Orthonormal, independent_columns, orthonormalize
from interaudit.engine.outcome import Outcome
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.errors import InputError
from interaudit.formula.design import Design
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.survival import hazard_strata
from interaudit.formula.terms import Formula, Term
from interaudit.formula.values import Factor
from interaudit.inputs.options import ModelOptions
from interaudit.model.variables import Variables
from interaudit.support.arrays import Array, Columns, is_binary

# Whether dummies are absorbed is a matter of cost alone. No result depends on it.
ABSORB_ABOVE = 50
# A control factor with more levels than this is a set of groups, not a variable to interpret.
MANY_LEVELS = 50
# Fewer levels make a variable, not a set of groups, unless the term is constant within them.
LEAST_GROUPS, LEAST_UNITS = 10, 5
# Dummies are also many where there is one for every 25 rows: correcting their leverage twice would
# then inflate the variance by 4% or more. A handful never are.
ROWS_PER_DUMMY, LEAST_DUMMIES = 25, 10


def lone_factors(formula: Formula, evaluator: Evaluator, levels_above: int) -> list[Term]:
    """Factors that are in no interaction and have more than that many levels."""
    inside = {atom for term in formula.fixed.terms if len(term) > 1 for atom in term}
    return [
        term
        for term in formula.fixed.terms
        if term[0] not in inside
        and isinstance(value := evaluator.value(term[0]), Factor)
        and len(value.levels) > levels_above
    ]


def absorbed_terms(formula: Formula, evaluator: Evaluator, options: ModelOptions) -> list[Term]:
    """Most models other than plain generalized ones need all dummies as columns."""
    family = options.likelihood
    if family.support is Support.EVENTS:
        return hazard_strata(formula)
    generalized = formula.random and not family.linear
    if formula.strata or options.correlation or generalized or not family.concave:
        return []
    return [*formula.absorbed, *lone_factors(formula, evaluator, ABSORB_ABOVE)]


def beyond_absorbed(design: Design, basis: Orthonormal, grouping: Grouping) -> Orthonormal:
    """Drop the columns, other than the intercept, that the absorbed dummies already hold."""
    rows = row_covariance(np.ones(len(design.matrix)), grouping)
    kept = basis.kept.copy()
    kept[kept] = independent_columns(*rows.grams(Columns([basis.columns])))
    kept |= design.of_term(())
    if not kept.any():
        raise InputError(
            "The factor with many levels determines every other predictor. Make it a random "
            "effect, as in (1 | g)."
        )
    if (kept == basis.kept).all():
        return basis
    return replace(orthonormalize(design.matrix[:, kept]), kept=kept)


def many_dummies(
    design: Design,
    kept: Array,
    outcome: Outcome,
    variables: Variables,
    evaluator: Evaluator,
) -> Array | None:
    """The intercept and the categorical controls' columns, if with the absorbed ones they are many.

    They count alike whether they were absorbed, expanded, or typed in as columns of 0 and 1.
    """
    terms = dict.fromkeys(design.terms)
    interacting = {
        name for term in terms if variables.is_interaction(term) for name in variables.of_term(term)
    }
    categorical = {
        term
        for term in terms
        if len(term) == 1
        and interacting.isdisjoint(variables.of_term(term))
        and (isinstance(value := evaluator.value(term[0]), Factor) or is_binary(value.columns))
    }
    chosen = kept & np.array([term in categorical for term in design.terms])
    absorbed = outcome.grouping.absorbed if outcome.grouping else []
    count = chosen.sum() + sum(factor.levels - 1 for factor in absorbed)
    crowded = count >= max(LEAST_DUMMIES, outcome.observations / ROWS_PER_DUMMY)
    if not (absorbed or crowded or count >= MANY_LEVELS):
        return None
    return np.column_stack([np.ones(len(design.matrix)), design.matrix[:, chosen]])

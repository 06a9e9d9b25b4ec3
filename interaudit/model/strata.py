"""The strata of Error(), checked against the data."""

from dataclasses import replace

import numpy as np

from interaudit.errors import InputError
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.terms import INTERCEPT, Term
from interaudit.formula.values import Factor
from interaudit.inputs.spec import ModelSpec
from interaudit.model.codes import group_codes
from interaudit.support.arrays import same_groups


def is_anova(spec: ModelSpec) -> bool:
    """With anything that aov lacks, strata are random intercepts and no more."""
    formula, options = spec.formula, spec.options
    if not formula.strata or not options.likelihood.linear:
        return False
    others = any(
        own.group not in formula.strata or own.effects != INTERCEPT for own in formula.random
    )
    return not (others or options.weights or options.robust or options.correlation or options.ml)


def without_last_stratum(spec: ModelSpec, evaluator: Evaluator) -> ModelSpec:
    """One with a level for every row is the noise itself. One that repeats another adds nothing."""
    formula = spec.formula
    if spec.options.sphericity and not is_anova(spec):
        raise InputError(
            "--sphericity needs an analysis of variance with Error(), as in y ~ g * a + "
            "Error(id/a), and no weights, clusters or other random effects."
        )
    seen, needless = [np.arange(len(evaluator.rows))], list[Term]()
    for term in formula.strata:
        _require_categories(spec, term, evaluator)
        codes = group_codes(term, evaluator)
        if any(same_groups(codes, other) for other in seen):
            needless.append(term)
        seen.append(codes)
    random = [r for r in formula.random if r.group not in needless or r.effects != INTERCEPT]
    return replace(spec, formula=replace(formula, random=tuple(random))) if needless else spec


def _require_categories(spec: ModelSpec, stratum: Term, evaluator: Evaluator) -> None:
    for atom in (atom for atom in stratum if atom in spec.formula.atoms):
        if not isinstance(evaluator.value(atom), Factor) and len(evaluator.factor(atom).levels) > 2:
            raise atom.error(
                f"{atom} is a number, and strata are made of categories. Write factor({atom}) "
                f"throughout or, for a straight line, ({atom} | {stratum[0]}) in place of Error()."
            )

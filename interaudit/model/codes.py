"""A grouping of one or more columns, as consecutive codes."""

from interaudit.formula.evaluate import Evaluator
from interaudit.formula.terms import Term
from interaudit.support.arrays import Array, crossed


def group_codes(group: Term, evaluator: Evaluator) -> Array:
    codes = evaluator.factor(group[0]).codes
    for atom in group[1:]:
        codes = crossed(codes, evaluator.factor(atom).codes)
    return codes

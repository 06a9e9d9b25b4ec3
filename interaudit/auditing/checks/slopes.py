"""Missing random slopes: does the term survive letting its effects differ between groups?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtrc

from interaudit.auditing.checks.case import Case, lost_to
from interaudit.engine.fit import Fit
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.linalg import orthonormalize, standardize
from interaudit.formula.terms import label
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.summary import summarize_term
from interaudit.procedures.target import lower_terms
from interaudit.results import Check
from interaudit.support import limits
from interaudit.support.arrays import Array, by_row, constant_within, group_sums
from interaudit.text.phrases import counted, listing, p_text

# A slope whose score test is weaker than this would get a variance of zero, or nearly.
# The slope that sets the term's error gets more benefit of the doubt than those below it.
WORTH_FITTING, WORTH_FITTING_IF_HIGHEST = 0.1, 0.3
AFFORDABLE_OPERATIONS = 2e10


@dataclass(frozen=True)
class Slope:
    factor: GroupFactor
    effect: str
    columns: Array
    p_value: float
    highest: bool

    def __str__(self) -> str:
        return f"(0 + {self.effect} | {self.factor.name})"


def check_slopes(case: Case) -> Check:
    grouping = case.study.outcome.grouping
    if grouping is None or not grouping.random:
        return Check.not_run("The model has no random effects.")
    # A missing slope inflates the reported test even where robust errors already doubt the term.
    if case.adjusted is None or not case.stands:
        return case.not_standing()
    model = case.adjusted.model
    allowed = [
        slope for factor in grouping.random for slope in _allowed_slopes(case, model.fit, factor)
    ]
    if not allowed:
        return Check.of(
            False,
            "The model has every random slope that the design allows for this term.",
            allowed=[],
            added=[],
        )
    # The slope of all that varies within a group sets the term's error, so it goes in first.
    wanted = sorted(
        (
            s
            for s in allowed
            if s.p_value < (WORTH_FITTING_IF_HIGHEST if s.highest else WORTH_FITTING)
        ),
        key=lambda s: (not s.highest, s.p_value),
    )
    added: list[Slope] = []
    for slope in wanted:
        if _operations(_with_slopes(grouping, [*added, slope])) <= max(
            AFFORDABLE_OPERATIONS, 5 * _operations(grouping.factors)
        ):
            added.append(slope)

    def refit_with(slopes: list[Slope]) -> TermFit | None:
        return (
            model.refit(
                replace(model.fit.outcome, grouping=Grouping(_with_slopes(grouping, slopes)))
            )
            if slopes
            else model
        )

    refit = refit_with(added)
    test = summarize_term(refit, case.alpha)
    supported = [slope for slope in added if slope.p_value < case.alpha]
    details: dict[str, Any] = {
        "allowed": list(map(str, allowed)),
        "added": list(map(str, added)),
        "supported": list(map(str, supported)),
        "test": test,
    }

    if added and case.lost_in(refit):
        fewer = refit if len(supported) == len(added) else refit_with(supported)
        if not supported or not case.lost_in(fewer):
            return Check.of(
                True,
                f"The term is lost with {listing(added)} ({p_text(test.p_value)}), though the "
                "data do not clearly ask for that.",
                **details,
            )
        return lost_to(case, supported, "random_slope", fewer, **details)
    if skipped := [
        slope
        for slope in wanted
        if str(slope) not in details["added"] and slope.p_value < case.alpha
    ]:
        return Check.failure(
            f"The data support {listing(skipped)}, which is too large to fit here. Fit it on a "
            "subset of the groups.",
            **details,
        )
    if not added:
        return Check.of(
            False,
            f"The data show no sign of the {len(allowed)} further random slopes that the design "
            "allows.",
            **details,
        )
    return Check.of(
        False,
        "The term holds with "
        f"{listing(added) if len(added) < 4 else counted(len(added), 'random slope')} added "
        f"({p_text(test.p_value)}).",
        **details,
    )


def _allowed_slopes(case: Case, fit: Fit, factor: GroupFactor) -> list[Slope]:
    study = case.study
    varying = {
        name: atoms
        for name, atoms in case.target.variables.items()
        if not constant_within(factor.codes, study.columns_of(atoms)).all()
    }
    whole = tuple(atom for atoms in varying.values() for atom in atoms)
    slopes, held = [], factor.values
    for term in [*lower_terms(varying), whole] if varying else []:
        columns = standardize(study.columns_of(term))
        basis = orthonormalize(np.hstack([np.ones((study.rows, 1)), held, columns]))
        new = int(basis.kept[-columns.shape[1] :].sum())
        width = held.shape[1] + new
        if (
            new
            and width <= limits.RANDOM_COLUMNS_PER_GROUP
            and (width * factor.levels < study.rows or not fit.outcome.family.has_scale)
        ):
            columns = np.ascontiguousarray(basis.columns[:, -new:])
            slopes.append(
                Slope(
                    factor,
                    label(term),
                    columns,
                    _score_test(fit, factor.codes, columns),
                    term == whole,
                )
            )
            held = np.hstack([held, columns])
    return slopes


def _score_test(fit: Fit, codes: Array, columns: Array) -> float:
    """Whether the groups' residual slopes spread more than their rows' noise would make them."""
    weights = fit.row_covariance.weights
    means = group_sums(codes, by_row(weights, columns)) / group_sums(codes, weights)[:, None]
    scores = by_row(weights * fit.residuals, columns - means[codes])
    expected = group_sums(codes, scores**2)
    if not expected.any():
        return 1.0
    freedom = expected.sum() ** 2 / (expected**2).sum()
    return float(chdtrc(freedom, freedom * (group_sums(codes, scores) ** 2).sum() / expected.sum()))


def _with_slopes(grouping: Grouping, slopes: list[Slope]) -> list[GroupFactor]:
    return [
        factor.extended([slope.columns for slope in slopes if slope.factor is factor])
        for factor in grouping.factors
    ]


def _operations(factors: list[GroupFactor]) -> float:
    """The rough cost of one REML step, were the factors crossed."""
    lead, *rest = sorted((factor.levels * factor.width for factor in factors), reverse=True)
    return float(lead + sum(rest)) * sum(rest) ** 2

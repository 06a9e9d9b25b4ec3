"""The fractional-polynomial mixed model: which powers fit best?

The recommended form has two powers only if they beat the best single one, and a conventional
polynomial takes its place if its BIC is clearly lower. The likelihood-ratio tests count each power
as a parameter; AICc and BIC do not.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import chdtrc

from interaudit.curves.rewrite import rewrite
from interaudit.curves.smoothers import fractional
from interaudit.engine.blocks import Block
from interaudit.engine.fitted import Fit
from interaudit.engine.maximum import maximize
from interaudit.errors import FitError, InputError, described
from interaudit.formula.contrasts import Numbers
from interaudit.formula.design import build_design
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import Node
from interaudit.formula.terms import expand, parse_model
from interaudit.model.outcome import build_outcome
from interaudit.model.study import Study
from interaudit.support.arrays import is_binary

HIGHEST_DEGREE = 4
# A polynomial is recommended over the chosen powers only if its BIC is lower by this much.
CLEARLY_LOWER_BIC = 6


@dataclass(frozen=True)
class Candidate:
    """A conventional polynomial has `degree`, a fractional one `powers`.

    `error` says why one failed.
    """

    formula: str
    powers: tuple[float, ...] | None = None
    degree: int | None = None
    log_likelihood: float = math.nan
    parameters: int = 0
    aicc: float = math.inf
    bic: float = math.inf
    delta_aicc: float = math.inf
    delta_bic: float = math.inf
    support_aicc: str = "none"
    support_bic: str = "none"
    error: str | None = None


@dataclass(frozen=True)
class Comparison:
    simpler: str
    richer: str
    chi_square: float
    df: int
    p_value: float


@dataclass(frozen=True)
class PowerTable:
    """`powers` and `formula` are the best fractional polynomial's by BIC."""

    powers: tuple[float, ...]
    formula: str
    shift: float
    table: tuple[Candidate, ...]
    tests: tuple[Comparison, ...]


def support(delta: float) -> str:
    """Burnham and Anderson's grades.

    The paper names three and leaves the gaps between them open.
    """
    grades = (
        (2, "substantial"),
        (4, "between substantial and less"),
        (7, "considerably less"),
        (10, "between less and none"),
    )
    return next((grade for limit, grade in grades if delta <= limit), "essentially none")


def atoms_of(study: Study, name: str) -> set[Node]:
    """The numeric atoms, fixed or random, that are functions of the variable's column alone."""
    columns, formula = column_names(study.variables.by_name[name].node), study.formula
    typed = [
        a
        for a in study.variables.by_name[name].atoms
        if not is_binary(study.block_of((a,)).columns)
    ]
    return {
        a
        for a in [*formula.atoms, *formula.slopes]
        if (column_names(a) == columns or a in typed) and isinstance(study.value(a), Numbers)
    }


def compare_powers(study: Study, name: str, start: Fit) -> tuple[PowerTable, tuple[Candidate, ...]]:
    """All fractional polynomials and the conventional ones, by maximum likelihood, best first."""
    variable, atoms = study.variables.by_name[name], atoms_of(study, name)
    base, shift = str(variable.node), fractional.positive_shift(study.variables.smoothed[name])
    found = []
    for powers in fractional.candidates(variable.distinct):
        terms = fractional.as_terms(base, shift, powers)
        found.append(
            _fitted(
                study, Candidate(rewrite(study.formula, atoms, terms, terms), powers=powers), start
            )
        )
    for degree in range(1, min(HIGHEST_DEGREE, variable.distinct - 1) + 1):
        terms = [base if degree == 1 else f"poly({base}, {degree})"]
        found.append(
            _fitted(
                study, Candidate(rewrite(study.formula, atoms, terms, [base]), degree=degree), start
            )
        )
    if all(candidate.error for candidate in found if candidate.powers):
        raise FitError(f"No fractional polynomial could be fitted. {found[0].error}")

    least_aicc, least_bic = min(c.aicc for c in found), min(c.bic for c in found)
    graded = [
        replace(
            c,
            delta_aicc=c.aicc - least_aicc,
            delta_bic=c.bic - least_bic,
            support_aicc=support(c.aicc - least_aicc),
            support_bic=support(c.bic - least_bic),
        )
        for c in sorted(found, key=lambda c: c.bic)
    ]
    table = tuple(candidate for candidate in graded if candidate.powers)
    return PowerTable(
        table[0].powers or (), table[0].formula, shift, table, _closed_tests(table)
    ), tuple(c for c in graded if c.degree)


def _fitted(study: Study, candidate: Candidate, start: Fit) -> Candidate:
    evaluator, rows = study.sample.evaluator, study.rows
    try:
        formula = expand(parse_model(candidate.formula), study.sample.table.names)
        outcome = study.outcome
        if formula.random != study.formula.random:
            outcome = build_outcome(
                replace(study.spec, formula=formula), evaluator, study.absorbed, []
            )
        design = build_design(formula.fixed, evaluator.value, rows, study.absorbed)
        maximum = maximize(outcome, Block.of(candidate.formula, design.matrix).orthonormal(), start)
    except (FitError, InputError) as error:
        return replace(candidate, error=described(error).shared.partition("\n")[0])
    rows = study.observations
    deviance, count = -2 * maximum.log_likelihood, maximum.parameters
    aicc = deviance + 2 * count * rows / (rows - count - 1) if rows > count + 1 else math.inf
    return replace(
        candidate,
        log_likelihood=maximum.log_likelihood,
        parameters=count,
        aicc=aicc,
        bic=deviance + count * math.log(rows),
    )


def _closed_tests(table: Sequence[Candidate]) -> tuple[Comparison, ...]:
    """Likelihood-ratio tests in which each estimated power counts as a parameter."""
    fitted = [candidate for candidate in table if not candidate.error]
    best = {
        "straight line": (next((c for c in fitted if c.powers == (1.0,)), None), 0),
        "best of order 1": (next((c for c in fitted if len(c.powers or ()) == 1), None), 1),
        "best of order 2": (next((c for c in fitted if len(c.powers or ()) == 2), None), 2),
    }
    tests = []
    for simpler, richer in (
        ("straight line", "best of order 1"),
        ("straight line", "best of order 2"),
        ("best of order 1", "best of order 2"),
    ):
        (small, few), (large, many) = best[simpler], best[richer]
        if small and large:
            statistic, freedom = (
                max(0.0, 2 * (large.log_likelihood - small.log_likelihood)),
                large.parameters + many - small.parameters - few,
            )
            tests.append(
                Comparison(simpler, richer, statistic, freedom, float(chdtrc(freedom, statistic)))
            )
    return tuple(tests)


def recommend(powers: PowerTable, polynomials: Sequence[Candidate], alpha: float) -> Candidate:
    """Royston and Altman's closed test: a line, unless the data reject it, then as few powers."""
    fitted = [candidate for candidate in powers.table if not candidate.error]
    p_values = {(test.simpler, test.richer): test.p_value for test in powers.tests}
    richest = (
        "best of order 2" if any(len(c.powers or ()) == 2 for c in fitted) else "best of order 1"
    )
    order = 2 if p_values.get(("best of order 1", "best of order 2"), 1) < alpha else 1
    best = next((c for c in fitted if len(c.powers or ()) == order), fitted[0])
    if p_values.get(("straight line", richest), 0) >= alpha:
        best = next(candidate for candidate in fitted if candidate.powers == (1.0,))
    richer = [c for c in polynomials if c.bic < best.bic - CLEARLY_LOWER_BIC]
    return richer[0] if richer else best

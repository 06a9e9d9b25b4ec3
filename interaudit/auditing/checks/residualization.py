"""Residualization (the paper's section 2): what is left once one covariate is freed of the other?

The two directions can disagree completely, so this informs and never decides.
"""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.blocks import Block
from interaudit.engine.fit import fit
from interaudit.engine.linalg import orthonormalize
from interaudit.engine.outcome import Outcome
from interaudit.formula.contrasts import Numbers
from interaudit.formula.design import build_design
from interaudit.formula.syntax import Node
from interaudit.formula.values import Value, coded
from interaudit.model.smooths import Ranks
from interaudit.model.study import Study
from interaudit.procedures.correlation import dependence
from interaudit.procedures.summary import summarize
from interaudit.results import Status, TermTest
from interaudit.support.arrays import Array, row_products
from interaudit.text.checks.residualization import (
    ResidualizationDetails,
    ResidualizationFinding,
    Residualized,
)
from interaudit.verdicts.evidence import Finding, flagged_if

HIGHEST_POWER = 10


def blank(ranks: Ranks) -> ResidualizationDetails:
    return {"fits": []}


def run(case: Case) -> Finding:
    study = case.given.study
    forms = {
        name: {atom: _powers(study, name, atom) for atom in study.variables.by_name[name].atoms}
        for name in case.smoothed
    }
    names = [
        name
        for name in forms
        if all(forms[name][atom] is not None for atom in case.target.variables[name])
    ]
    if len(names) < 2:
        return ResidualizationFinding(status=Status.NOT_RUN, details={"fits": []})
    fits = [
        refit
        for name, other in permutations(names, 2)
        for refit in _refits(case, name, other, forms[name])
    ]
    was = case.reported.significant(case.alpha)
    differing = [refit for refit in fits if refit["test"].significant(case.alpha) != was]
    return ResidualizationFinding(
        status=flagged_if(bool(differing)),
        details={"fits": fits},
        was_significant=was,
        differing=differing,
    )


def _refits(
    case: Case, name: str, other: str, forms: dict[Node, Array | None]
) -> Iterator[Residualized]:
    line, constant = case.study.lines[other], Block.constant(case.study.rows)
    x, z = line.columns[:, 0], case.study.lines[name].columns[:, 0]
    before = dependence(x, z, case.study.counts)
    for method, fixed, ridges in (
        ("linear", [constant, line], []),
        ("quadratic", [constant, line, line.times(line)], []),
        ("spline", [constant, line], [case.two_step.smooths.curve(other)]),
    ):
        left = fit(Outcome.plain(z, case.study.counts), fixed, ridges).residuals
        freed = left.std() > 1e-6
        yield Residualized(
            residualized=name,
            on=other,
            method=method,
            dependence_before=before,
            dependence_after=dependence(x, left, case.study.counts) if freed else None,
            test=_test_with(case, forms, left) if freed else TermTest(),
        )


def _powers(study: Study, name: str, atom: Node) -> Array | None:
    """An atom as coefficients on the powers of its standardized variable, if it is a polynomial."""
    value = study.value(atom)
    if not isinstance(value, Numbers):
        return None
    values = study.variables.by_name[name].ordered
    assert values is not None
    rows = np.empty(len(values.distinct), dtype=np.intp)
    rows[values.position] = np.arange(study.rows)
    rows = rows[:: max(1, len(rows) // 200)]
    x, columns = study.lines[name].columns[rows, 0], value.columns[rows]
    for degree in range(value.columns.shape[1], min(value.columns.shape[1] + 3, HIGHEST_POWER + 1)):
        powers = np.vander(x, degree + 1)
        coefficients = np.linalg.lstsq(powers, columns)[0]
        if ((columns - powers @ coefficients).std(axis=0) < 1e-3 * columns.std(axis=0)).all():
            return np.asarray(coefficients)
    return None


def _test_with(case: Case, forms: dict[Node, Array | None], left: Array) -> TermTest:
    """The user's model with a variable replaced by its residuals, in its own units."""
    study, variables = case.two_step.study, case.study.variables

    def part_value(part: Node) -> Value:
        powers = forms.get(part)
        value = study.value(part)
        return (
            value
            if powers is None
            else Numbers(np.vander(left, len(powers)) @ powers, coded(value).suffixes)
        )

    def atom_value(atom: Node) -> Value:
        first, *others = [part_value(part) for part in variables.parts[atom]]
        for other in others:
            columns = row_products(coded(first).columns, coded(other).columns)
            first = Numbers(columns, ("",) * columns.shape[1])
        return first

    values = {atom: atom_value(atom) for atom in study.formula.atoms}
    design = build_design(study.formula.fixed, values.__getitem__, study.rows, study.absorbed)
    basis = orthonormalize(design.matrix)
    names, weights = case.hypothesis.names, case.hypothesis.on_design
    if (basis.kept < design.of_term(case.target.term) & study.orthonormal.kept).any():
        return TermTest()
    contrasts = basis.to_original.T @ weights[basis.kept]
    # In large data, the variances' search is most of the work and hardly moves the test.
    columns, start = Block.of("residualized", basis.columns), case.given.reported.working
    refit = fit(study.outcome, [columns], start=start, hold_variances=study.large)
    return summarize(study.covariance.estimate(refit, contrasts), names, case.alpha)

"""Residualization (the paper's section 2): what is left once one covariate is freed of the other?

The two directions can disagree completely, so this informs and never decides.
"""

from itertools import permutations
from typing import Any

import numpy as np

from interaudit.auditing.checks.case import Case
from interaudit.engine.fit import Outcome, fit
from interaudit.engine.linalg import orthonormalize, standardize
from interaudit.formula.contrasts import Numbers
from interaudit.formula.design import build_design
from interaudit.formula.syntax import Node
from interaudit.formula.values import Value, coded
from interaudit.model.study import Study
from interaudit.procedures.summary import summarize
from interaudit.results import Check, TermTest
from interaudit.support.arrays import Array, row_products
from interaudit.text.phrases import listing

MEASURED_ROWS = 20_000
HIGHEST_POWER = 10


def dependence(x: Array, z: Array) -> dict[str, float]:
    """The correlation, and the best that a curve in either variable correlates with the other."""
    step = -(-len(x) // MEASURED_ROWS)
    correlation = float(np.corrcoef(x, z)[0, 1])
    curved = [_curve_correlation(a[::step], b[::step]) for a, b in ((x, z), (z, x))]
    return {"correlation": correlation, "nonlinear": max(abs(correlation), *curved)}


def _curve_correlation(x: Array, z: Array) -> float:
    ordered = np.sort(x)
    ranks = (np.searchsorted(ordered, x) + np.searchsorted(ordered, x, side="right")) / len(x) - 1
    curves = standardize(np.column_stack([x, np.polynomial.legendre.legvander(ranks, 6)[:, 1:]]))
    explained = ((curves.T @ z) ** 2).sum() / (len(z) ** 2 * max(z.var(), 1e-300))
    return float(
        np.sqrt(
            np.clip(1 - (1 - explained) * (len(z) - 1) / max(len(z) - 1 - curves.shape[1], 1), 0, 1)
        )
    )


def check_residualization(case: Case) -> Check:
    study = case.study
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
        return Check.not_run("It needs two numeric variables in the term.")
    fits: list[dict[str, Any]] = []
    for name, other in permutations(names, 2):
        x, z = study.lines[other], study.lines[name][:, 0]
        before, line = dependence(x[:, 0], z), np.hstack([np.ones_like(x), x])
        for method, fixed, blocks in (
            ("linear", [line], []),
            ("quadratic", [line, x**2], []),
            ("spline", [line], [case.two_step.curves[other]]),
        ):
            left = fit(Outcome.plain(z), fixed, blocks).residuals
            freed = left.std() > 1e-6
            fits.append(
                {
                    "residualized": name,
                    "on": other,
                    "method": method,
                    "dependence_before": before,
                    "dependence_after": dependence(x[:, 0], left) if freed else None,
                    "test": _test_with(case, forms[name], left) if freed else TermTest(),
                }
            )
    was = case.reported_test.significant(case.alpha)
    differing = [f for f in fits if f["test"].significant(case.alpha) != was]
    state = "significant" if was else "not significant"
    if not differing:
        return Check.of(
            False, f"The term stays {state} in all {len(fits)} residualized fits.", fits=fits
        )
    where = listing(dict.fromkeys(f"{f['residualized']} on {f['on']}" for f in differing))
    return Check.of(
        True,
        f"The term {'is lost' if was else 'appears'} in {len(differing)} of {len(fits)} "
        f"residualized fits ({where}).",
        fits=fits,
    )


def _powers(study: Study, name: str, atom: Node) -> Array | None:
    """An atom as coefficients on the powers of its standardized variable, if it is a polynomial."""
    value = study.sample.evaluator.value(atom)
    if not isinstance(value, Numbers):
        return None
    values = study.sorted_values[name]
    rows = np.empty(len(values.distinct), dtype=np.intp)
    rows[values.position] = np.arange(study.rows)
    rows = rows[:: max(1, len(rows) // 200)]
    x, columns = study.lines[name][rows, 0], value.columns[rows]
    for degree in range(value.columns.shape[1], min(value.columns.shape[1] + 3, HIGHEST_POWER + 1)):
        powers = np.vander(x, degree + 1)
        coefficients = np.linalg.lstsq(powers, columns)[0]
        if ((columns - powers @ coefficients).std(axis=0) < 1e-3 * columns.std(axis=0)).all():
            return np.asarray(coefficients)
    return None


def _test_with(case: Case, forms: dict[Node, Array | None], left: Array) -> TermTest:
    """The user's model with a variable replaced by its residuals, in its own units."""
    study, variables = case.study, case.study.variables

    def part_value(part: Node) -> Value:
        powers = forms.get(part)
        value = study.sample.evaluator.value(part)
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
    contrasts, names = design.contrasts(case.term, basis)
    if not names:
        return TermTest()
    refit = fit(study.outcome, [basis.columns], start=case.reported.working)
    return summarize(
        study.users_estimate(refit, contrasts),
        names,
        case.alpha,
    )

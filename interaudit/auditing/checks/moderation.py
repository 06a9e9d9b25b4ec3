"""Omitted moderation: is the term standing in for a product of one of its variables
with a control?"""

from typing import Any

import numpy as np

from interaudit.auditing.checks.case import Case, lost_to
from interaudit.engine.inference import f_tail
from interaudit.engine.linalg import standardize
from interaudit.formula.terms import label
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.summary import summarize_term
from interaudit.procedures.target import lower_terms
from interaudit.results import Check
from interaudit.support.arrays import Array, Columns, row_products
from interaudit.text.phrases import counted, p_text

ROWS_PER_PRODUCT = 25
FEW_PRODUCTS = 4
MOST_UNPENALIZED = 40
ROWS_PER_LEVEL = 8


def check_moderation(case: Case) -> Check:
    if (model := case.standing) is None:
        return case.not_standing()
    products = _products(case)
    if not products:
        return Check.not_run(
            "The model lacks no product of the term's variables with a control, other than "
            "controls with too many levels to try."
        )
    support = {name: model.errors.added(_columns(pair)).p_value for name, pair in products.items()}
    width = sum(left.shape[1] * right.shape[1] for left, right in products.values())
    chosen = list(products)
    if width > np.clip(case.target.unit_freedom / ROWS_PER_PRODUCT, FEW_PRODUCTS, MOST_UNPENALIZED):
        # Double selection: a product matters only if it predicts the response, or the term.
        level = 2 * case.alpha / len(products)
        chosen = [
            name
            for name, pair in products.items()
            if min(support[name], _predicts_term(case, model, _columns(pair))) < level
        ]
    refit = model.refit(fixed=[_columns(products[name]) for name in chosen]) if chosen else model
    test = summarize_term(refit, case.alpha)
    supported = [
        name
        for name in sorted(support, key=support.__getitem__)
        if support[name] < case.alpha / len(products)
    ]
    details: dict[str, Any] = {
        "products": list(products),
        "added": chosen,
        "supported": supported,
        "test": test,
    }

    if not case.lost_in(refit):
        return Check.of(
            False,
            f"The term holds beside {counted(len(products), 'product')} of its variables with the "
            f"controls ({p_text(test.p_value)}).",
            **details,
        )
    fewer = (
        model.refit(fixed=[_columns(products[name]) for name in supported]) if supported else model
    )
    if fewer is model or not case.lost_in(fewer):
        message = (
            "The term is lost beside the products of its variables with the controls "
            f"({p_text(test.p_value)}), though not beside any that the data support."
        )
        return Check.of(True, message, **details)
    return lost_to(case, supported, "omitted_moderation", fewer, **details)


def _columns(pair: tuple[Array, Array]) -> Array:
    return row_products(*pair)


def _products(case: Case) -> dict[str, tuple[Array, Array]]:
    """Each missing product by name, as its two factors: all of them at once could be very wide."""
    study, variables = case.study, case.study.variables
    present = {frozenset(variables.of_term(term)) for term in study.formula.fixed.terms}
    controls = {}
    for name, variable in variables.by_name.items():
        if name not in case.target.variables and (variable.atoms[0],) not in study.absorbed:
            atom = variable.atoms[0] if variable.values is None else variable.node
            columns = (
                study.lines[name] if name in study.lines else standardize(study.columns_of((atom,)))
            )
            if columns.shape[1] <= max(FEW_PRODUCTS, study.rows / ROWS_PER_LEVEL):
                controls[name] = atom, columns
    products = {}
    for lower in lower_terms(case.target.variables) if controls else ():
        # With its margins, a product does not depend on where its variables are centered.
        columns, grouped = np.ones((study.rows, 1)), variables.of_term(lower)
        for atoms in grouped.values():
            columns = row_products(
                columns,
                np.column_stack([np.ones(study.rows), standardize(study.columns_of(atoms))]),
            )
        for name, (atom, control) in controls.items():
            if frozenset([*grouped, name]) not in present:
                products[
                    (":" if len(grouped) == 1 else " * ").join(
                        [*map(label, grouped.values()), str(atom)]
                    )
                ] = columns[:, 1:], control
    return products


def _predicts_term(case: Case, model: TermFit, columns: Array) -> float:
    """The p-value of a product as a predictor of the part of the term that the test rests on."""
    metric = model.fit.row_covariance
    term = model.estimator @ np.linalg.inv(np.linalg.cholesky(metric.covariance(model.estimator))).T
    shared = columns.T @ term
    explained = np.trace(shared.T @ np.linalg.pinv(metric.grams(Columns([columns]))[0]) @ shared)
    freedom = min(case.target.unit_freedom, model.fit.residual_freedom)
    return float(f_tail(np.array(explained * freedom / shared.size), shared.size, np.inf))

"""Omitted moderation: does the term stand in for a product of its variables with a control?"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.blocks import Block, beside
from interaudit.engine.covariance.estimate import f_tail
from interaudit.formula.syntax import Node
from interaudit.formula.terms import label
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.target import lower_terms
from interaudit.results import Reason, Status, TermTest
from interaudit.support.arrays import Array, Columns
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding


class Details(TypedDict, total=False):
    products: list[str]
    added: list[str]
    supported: list[str]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details


def run(case: Case) -> Finding:
    if (model := case.standing) is None:
        return case.not_standing()
    if not (products := _products(case)):
        return Result(status=Status.NOT_RUN, details={})

    def block(name: str) -> Block:
        return Block.times(*products[name])

    def refit_with(names: list[str]) -> TermFit | None:
        return model.refit(fixed=[block(name) for name in names]) if names else model

    support = {name: model.errors.added(block(name).columns).p_value for name in products}
    width = sum(left.width * right.width for left, right in products.values())
    affordable = case.target.unit_freedom / thresholds.ROWS_PER_PRODUCT
    chosen = list(products)
    if width > np.clip(affordable, thresholds.FEW_PRODUCTS, thresholds.MOST_PRODUCTS):
        # Double selection: a product matters only if it predicts the response, or the term.
        level = 2 * case.alpha / len(products)
        chosen = [
            name
            for name in products
            if support[name] < level or _predicts_term(case, model, block(name).columns) < level
        ]
    refit = refit_with(chosen)
    ranked = sorted(support, key=support.__getitem__)
    supported = [name for name in ranked if support[name] < case.alpha / len(products)]
    details = Details(
        products=list(products), added=chosen, supported=supported, test=case.test(refit)
    )
    if not case.lost_in(refit):
        return Result(status=Status.PASSED, details=details)
    if not supported or not case.lost_in(fewer := refit_with(supported)):
        return Result(status=Status.FLAGGED, details=details)
    details.update(
        {"added": supported, "test": case.test(fewer), "formula": case.formula_with(supported)}
    )
    return Result(status=Status.FLAGGED, details=details, overturns=Reason.OMITTED_MODERATION)


def _controls(case: Case) -> Iterator[tuple[str, Node, Block]]:
    study = case.study
    most = max(thresholds.FEW_PRODUCTS, study.observations / thresholds.ROWS_PER_LEVEL)
    for name, variable in study.variables.by_name.items():
        if name in case.target.variables or (variable.atoms[0],) in study.fixed_effects:
            continue
        if name in study.lines:
            yield name, variable.node, study.lines[name]
        elif (block := study.block_of(variable.atoms[:1]).standardized(study.counts)).width <= most:
            yield name, variable.atoms[0], block


def _products(case: Case) -> dict[str, tuple[Block, Block]]:
    """Each missing product by name, as its two factors: all of them at once could be very wide."""
    study, variables = case.study, case.study.variables
    present = {frozenset(variables.of_term(term)) for term in study.formula.fixed.terms}
    controls, products = list(_controls(case)), {}
    for lower in lower_terms(case.target.variables) if controls else ():
        # With its margins, a product does not depend on where its variables are centered.
        grouped, constant = variables.of_term(lower), Block.constant(study.rows)
        margins = [
            beside(n, [constant, study.block_of(a).standardized(study.counts)])
            for n, a in grouped.items()
        ]
        own = reduce(Block.times, margins).select(slice(1, None))
        operator = ":" if len(grouped) == 1 else " * "
        for name, atom, control in controls:
            if frozenset([*grouped, name]) not in present:
                products[operator.join([*map(label, grouped.values()), str(atom)])] = own, control
    return products


def _predicts_term(case: Case, model: TermFit, columns: Array) -> float:
    """The p-value of a product as a predictor of the part of the term that the test rests on."""
    rows = model.fit.row_covariance
    term = model.estimator @ np.linalg.inv(np.linalg.cholesky(rows.covariance(model.estimator))).T
    shared = columns.T @ term
    explained = np.trace(shared.T @ np.linalg.pinv(rows.grams(Columns([columns]))[0]) @ shared)
    freedom = min(case.target.unit_freedom, model.fit.residual_freedom)
    return float(f_tail(np.array(explained * freedom / shared.size), shared.size, np.inf))

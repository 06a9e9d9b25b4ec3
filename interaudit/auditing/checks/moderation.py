"""Omitted moderation: does the term stand in for a product with a control or a group's level?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.omitted import Product, omitted_products
from interaudit.engine.covariance.estimate import Estimate, f_tail
from interaudit.procedures.adjusted import TermFit, fit_term
from interaudit.procedures.shift import straight_estimator
from interaudit.results import Reason, Status, TermTest
from interaudit.support.arrays import (
    Array,
    Columns,
)
from interaudit.verdicts import rules, thresholds
from interaudit.verdicts.evidence import Finding, flagged_if


class Details(TypedDict, total=False):
    products: list[str]
    added: list[str]
    supported: list[str]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    before: TermTest = field(default_factory=TermTest)
    # Whether the products are those of group means or of units.
    between: bool = False
    # Whether the term was lost already, so that the straight model was the one to test.
    straight: bool = False
    # The variable that moderates everything in the fit that lost the term, and the shares of the
    # estimate that this and that curves take.
    moderator: str | None = None
    shares: tuple[float, float] = (0, 0)


@dataclass(frozen=True)
class _Pulls:
    """How much of an estimate some products would take, judged beside the adjusted fit's curves."""

    model: TermFit
    # The (n,) weights that give 1 for the response.
    estimator: Array

    @classmethod
    def on(cls, model: TermFit, estimator: Array) -> "_Pulls":
        estimate = model.errors.estimate(estimator)
        standard = estimate.whitener @ estimate.values
        return cls(model, estimator @ (estimate.whitener.T @ standard / (standard @ standard)))

    def of(self, products: Sequence[Product]) -> Estimate:
        return self.model.errors.estimate(self._weights(products))

    def _weights(self, products: Sequence[Product]) -> Array:
        columns = np.hstack([product.block().columns for product in products])
        left, mixing = self.model.fit.beyond(columns)
        return np.asarray(left @ (mixing.T @ (columns.T @ self.estimator)))[:, None]

    def take(self, products: Sequence[Product], share: float, level: float) -> bool:
        """Whether they take that share, and more than by chance in a one-sided test."""
        if not products or (pull := self.of(products)).values[0] < share:
            return False
        outcome = self.model.fit.outcome
        # With few clusters, what the products explain would swell the errors that test them.
        if outcome.units.clusters and outcome.family.linear and products[0].kind == "means":
            refit = self.model.refit(fixed=[product.block() for product in products])
            pull = refit.errors.estimate(self._weights(products)) if refit else pull
        # Where they overlap with the term so far, the data can hardly say more than that it falls.
        return pull.p_value < 2 * level * (2 if pull.values[0] >= thresholds.FALLS_AWAY else 1)

    def fewest(self, products: Sequence[Product]) -> list[Product]:
        """Those that take nearly what all of them do, the strongest first."""
        ranked = sorted(products, key=lambda product: -self.of([product]).values[0])
        wanted = thresholds.NEARLY_ALL * min(self.of(products).values[0], 1)
        count = next(
            (n for n in range(1, len(ranked)) if self.of(ranked[:n]).values[0] >= wanted),
            len(ranked),
        )
        return ranked[:count]


def run(case: Case) -> Finding:
    if case.adjusted is None or not (case.stands or case.measured.reported.significant(case.alpha)):
        return case.not_standing()
    if not (products := omitted_products(case)):
        return Result(status=Status.NOT_RUN, details={})
    if (model := case.standing) is None:
        return _for_lost_term(case, case.adjusted.model, products)

    pulls, level = _Pulls.on(model, model.estimator), case.alpha / len(products)
    controls = [product for product in products if product.kind == "control"]
    support = {
        product.name: model.errors.added(product.block().columns).p_value for product in controls
    }
    supported = sorted(
        (p for p in controls if support[p.name] < level), key=lambda p: support[p.name]
    )
    chosen = controls
    affordable = case.target.unit_freedom / thresholds.ROWS_PER_PRODUCT
    if sum(p.width for p in controls) > np.clip(
        affordable, thresholds.FEW_PRODUCTS, thresholds.MOST_PRODUCTS
    ):
        # Double selection: a product matters only if it predicts the response, or the term.
        chosen = [
            p
            for p in controls
            if min(support[p.name], _predicts_term(case, model, p.block().columns)) < 2 * level
        ]
    between = _between(pulls, products, case.alpha)

    def refit_with(some: Sequence[Product]) -> TermFit | None:
        return model.refit(fixed=[product.block() for product in some]) if some else model

    refit = refit_with([*chosen, *between])
    details = Details(
        products=_names(products),
        added=_names([*chosen, *between]),
        supported=_names([*supported, *between]),
        test=case.test(refit),
    )
    lost = case.lost_in(refit)
    fewer = [pulls.fewest(between)] if between else []
    for some in (
        ([supported] if lost else []) + fewer + ([[*supported, *between]] if between else [])
    ):
        if some and case.lost_in(other := refit_with(some)):
            return _overturned(case, details, some, other)
    return Result(status=flagged_if(lost), details=details)


def _between(pulls: _Pulls, products: Sequence[Product], alpha: float) -> list[Product]:
    """The products with means are one hypothesis. The others are one each."""
    means = [product for product in products if product.kind == "means"]
    found = means if pulls.take(means, thresholds.BETWEEN_FALL, alpha) else []
    for kind, share_of_alpha in (("units", 0.5), ("own mean", 0.1)):
        some = [product for product in products if product.kind == kind]
        level = share_of_alpha * alpha / max(len(some), 1)
        found = [*found, *(p for p in some if pulls.take([p], thresholds.BETWEEN_FALL, level))]
    return found


def _for_lost_term(case: Case, model: TermFit, products: Sequence[Product]) -> Result:
    """Whether products account for the reported estimate, with no curve needed."""
    pulls = _Pulls.on(model, straight_estimator(model))
    details = Details(products=_names(products), added=[], supported=[])
    controls = [product for product in products if product.kind == "control"]
    level = case.alpha / len(products)
    clear = [p for p in controls if pulls.take([p], thresholds.BETWEEN_FALL / 2, level)]
    affordable = sum(p.width for p in products) <= min(case.study.observations / 3, 1_000)
    for some in ([*clear, *_between(pulls, products, case.alpha)], products if affordable else []):
        if not pulls.take(some, thresholds.MOST_OF_TERM, case.alpha):
            continue
        some = pulls.fewest(some)
        fixed = [case.target.others, *(product.block() for product in some)]
        refit = fit_term(model.fit.outcome, case.target, fixed, [], model.fit)
        if not case.test(refit).significant(case.alpha):
            details["supported"] = _names(some)
            return replace(_overturned(case, details, some, refit), straight=True)
    return _fully_moderated(case, model, products, details) or Result(
        status=Status.PASSED, details=details, straight=True
    )


def _fully_moderated(
    case: Case, model: TermFit, products: Sequence[Product], details: Details
) -> Result | None:
    """Where the data single out no cause, the one that takes far more of the estimate is named."""
    explained = case.measured.shift.explained or 0
    undecided = rules.decide(case.measured, case.alpha)[1] is Reason.INDISTINGUISHABLE
    if not undecided or explained >= thresholds.MOST_OF_TERM:
        return None
    outcome, others = model.fit.outcome, case.target.others
    straight = fit_term(outcome, case.target, [others], [], model.fit)
    for name in sorted(
        case.target.variables, key=lambda n: case.study.variables.by_name[n].distinct
    ):
        some = [p for p in products if p.variables == (name,) and p.kind in ("control", "units")]
        if straight is None or not 0 < sum(p.width for p in some) <= case.study.observations / 3:
            continue
        refit = fit_term(outcome, case.target, [others, *(p.block() for p in some)], [], model.fit)
        taken = 1 - straight.retained_in(refit) if refit else 0
        if taken >= thresholds.FALLS_AWAY and not case.test(refit).significant(case.alpha):
            found = _overturned(case, details, some, refit)
            return replace(found, straight=True, moderator=name, shares=(taken, explained))
    return None


def _overturned(
    case: Case, details: Details, added: Sequence[Product], refit: TermFit | None
) -> Result:
    names = _names(added)
    return Result(
        status=Status.FLAGGED,
        details={
            **details,
            "added": names,
            "test": case.test(refit),
            "formula": case.formula_with(names),
        },
        overturns=Reason.OMITTED_MODERATION,
        additions=names,
        before=case.measured.adjusted if case.standing else case.measured.reported,
        between=any(product.kind in ("means", "own mean") for product in added),
    )


def _names(products: Sequence[Product]) -> list[str]:
    return [product.name for product in products]


def _predicts_term(case: Case, model: TermFit, columns: Array) -> float:
    """The p-value of a product as a predictor of the part of the term that the test rests on."""
    rows = model.fit.row_covariance
    term = model.estimator @ np.linalg.inv(np.linalg.cholesky(rows.covariance(model.estimator))).T
    shared = columns.T @ term
    explained = np.trace(shared.T @ np.linalg.pinv(rows.grams(Columns([columns]))[0]) @ shared)
    freedom = min(case.target.unit_freedom, model.fit.residual_freedom)
    return float(f_tail(np.array(explained * freedom / shared.size), shared.size, np.inf))

"""Omitted moderation: does the term stand in for a product with a control or a group's level?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.measure import measure
from interaudit.auditing.omitted import Product, omitted_products
from interaudit.engine.covariance.calibrated import Calibrated
from interaudit.engine.covariance.estimate import Estimate
from interaudit.procedures.adjusted import TermFit, fit_term
from interaudit.procedures.shift import straight_estimator
from interaudit.results import Reason, Status
from interaudit.support.arrays import Array
from interaudit.text.checks.moderation import ModerationFinding
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import Alternative, Edit, Finding
from interaudit.verdicts.thresholds import MOST_OF_TERM

# Products with units or their means cost power by their nature, so the estimate must also fall.
BETWEEN_FALL, FALLS_AWAY = 1 / 3, 2 / 3
# The advice names only the products that do this share of what all of them do.
NEARLY_ALL = 0.8
MOST_COLUMNS = 1_000


@dataclass(frozen=True)
class _Pulls:
    """How much of an estimate some products would take, judged beside a fit's columns."""

    model: TermFit
    # The (n,) weights that give 1 for the response.
    shares: Array

    def of(self, products: Sequence[Product]) -> Estimate:
        return self.model.errors.estimate(self._weights(products))

    def _weights(self, products: Sequence[Product]) -> Array:
        columns = np.hstack([product.block().columns for product in products])
        left, mixing = self.model.fit.beyond(columns)
        return np.asarray(left @ (mixing.T @ (columns.T @ self.shares)))[:, None]

    def take(self, products: Sequence[Product], share: float, level: float) -> bool:
        """Whether they take that share, and more than by chance in a one-sided test."""
        if not products or (pull := self.of(products)).values[0] < share:
            return False
        p_value, fit = pull.p_value, self.model.fit
        # What the products explain would swell clustered errors, and few clusters test little.
        if (
            fit.outcome.units.clusters
            and fit.outcome.family.linear
            and products[0].kind in ("means", "trend")
        ):
            p_value = min(
                p_value, Calibrated(even=True).of(fit).estimate(self._weights(products)).p_value
            )
        # Where they overlap with the term so far, the data can hardly say more than that it falls.
        return p_value < 2 * level * (2 if pull.values[0] >= FALLS_AWAY else 1)

    def fewest(self, products: Sequence[Product]) -> list[Product]:
        """Those that take nearly what all of them do, the strongest first."""
        ranked = sorted(products, key=lambda product: -self.of([product]).values[0])
        wanted = NEARLY_ALL * min(self.of(products).values[0], 1)
        count = next(
            (n for n in range(1, len(ranked)) if self.of(ranked[:n]).values[0] >= wanted),
            len(ranked),
        )
        return ranked[:count]


def run(case: Case) -> Finding:
    if not (products := omitted_products(case)):
        return ModerationFinding(status=Status.NOT_RUN, details={})
    model, level, moderator = case.fits[0], case.alpha / len(products), None
    controls = [product for product in products if product.kind == "control"]
    if holds := case.test.significant(case.alpha):
        pulls = _Pulls(model, model.shares)
        support = {own: model.errors.added(own.block().columns).p_value for own in controls}
        chosen = sorted((own for own in controls if support[own] < level), key=support.__getitem__)
        chosen += _between(pulls, products, case.alpha)
    else:
        pulls = _Pulls(model, model.shares_of(straight_estimator(model)))
        clear = [own for own in controls if pulls.take([own], BETWEEN_FALL / 2, level)]
        affordable = products if _affordable(case, products) else []
        tried = ([*clear, *_between(pulls, products, case.alpha)], affordable)
        taking = (some for some in tried if pulls.take(some, MOST_OF_TERM, case.alpha))
        if not (chosen := next(map(pulls.fewest, taking), [])):
            moderator, chosen = _fully_moderated(case, products)
    names, fewest = _names(chosen), _names(pulls.fewest(chosen) if len(chosen) > 1 else chosen)
    plainer = [Edit(tuple(fewest))] * (len(fewest) < len(names))
    alternative = Alternative(Reason.OMITTED_MODERATION, [Edit(tuple(names))], plainer)
    return ModerationFinding(
        details={
            "products": _names(products),
            "added": names,
            "supported": [] if moderator else names,
            "test": case.test,
        },
        alternative=alternative if chosen else None,
        in_words=[product.in_words for product in chosen],
        between=any(product.kind in ("means", "own mean") for product in chosen),
        straight=not holds,
        moderator=moderator,
    )


def _between(pulls: _Pulls, products: Sequence[Product], alpha: float) -> list[Product]:
    """The products with means are one hypothesis. The others are one each."""
    for trend in (product for product in products if product.kind == "trend"):
        if pulls.take([trend], NEARLY_ALL, alpha):  # the plainest cause, where it is enough
            return [trend]
    means = [product for product in products if product.kind == "means"]
    found = pulls.fewest(means) if pulls.take(means, BETWEEN_FALL, alpha) else []
    for kind, share_of_alpha in (("units", 0.5), ("trend", 2), ("own mean", 0.1)):
        if found and pulls.of(found).values[0] >= NEARLY_ALL:
            break
        some = [product for product in products if product.kind == kind]
        level = share_of_alpha * alpha / max(len(some), 1)
        found = [*found, *(p for p in some if pulls.take([p], BETWEEN_FALL, level))]
    return found


def _fully_moderated(case: Case, products: Sequence[Product]) -> tuple[str | None, list[Product]]:
    """Where the data single out no cause, the one that takes far more of the estimate is named."""
    measured, model = measure(case), case.fits[0]
    undecided = rules.decide(measured, case.alpha)[1] is Reason.INDISTINGUISHABLE
    if not undecided or (measured.shift.explained or 0) >= MOST_OF_TERM:
        return None, []
    straight = fit_term(model.fit.outcome, case.target, [case.target.others], [], model.fit)
    by_name = case.study.variables.by_name
    for name in sorted(case.target.variables, key=lambda name: by_name[name].distinct):
        some = [p for p in products if p.variables == (name,) and p.kind in ("control", "units")]
        if not (straight and some and _affordable(case, some)):
            continue
        if _Pulls(straight, straight.shares).of(some).values[0] >= FALLS_AWAY:
            return name, some
    return None, []


def _affordable(case: Case, products: Sequence[Product]) -> bool:
    return sum(own.width for own in products) <= min(case.study.observations / 3, MOST_COLUMNS)


def _names(products: Sequence[Product]) -> list[str]:
    return [product.name for product in products]

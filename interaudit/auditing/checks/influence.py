"""Does the term rest on one row or group, or lie where there are no data?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.covariance.estimate import t_critical
from interaudit.engine.covariance.jackknife import SATURATED
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import quote_name
from interaudit.model.groupings import as_column, model_groups
from interaudit.model.moderators import moderator_groups
from interaudit.procedures.adjusted import TermFit
from interaudit.results import Reason
from interaudit.support.arrays import group_sums, row_squares
from interaudit.support.tally import Tally
from interaudit.text.checks.influence import CommonSupport, InfluenceFinding
from interaudit.verdicts.evidence import Alternative, Edit, Finding, flagged_if
from interaudit.verdicts.thresholds import TELLING_FALL

# Some group always pulls most. It is suspect only this many standard deviations out.
OUTLYING_GROUP = 3.0
# With less of the data in a range common to all levels, slopes are compared by extrapolation.
LEAST_COMMON_SUPPORT = 0.1


@dataclass(frozen=True)
class Suspect:
    """A row, or its level of `groups`, whose removal takes the share `fall` off the estimate."""

    row: int
    fall: float
    outlying: bool
    groups: str | None = None

    @property
    def reason(self) -> Reason:
        return Reason.SINGLE_GROUP if self.groups else Reason.SINGLE_ROW


def run(case: Case) -> Finding:
    model, support = case.fits[0], _common_support(case)
    # In a table, a row is a whole cell of many observations.
    found = [] if model.fit.outcome.tallied else [*_rows(case, model), *_groups(case, model)]
    found.sort(key=lambda suspect: suspect.fall)
    finding = InfluenceFinding(
        status=flagged_if(support is not None and support.share < LEAST_COMMON_SUPPORT),
        details={
            "largest_fall": {str(suspect.reason): suspect.fall for suspect in found},
            "common_support": support.share if support else None,
        },
        support=support,
    )
    suspects = [own for own in found if own.outlying and own.fall >= TELLING_FALL]
    if not suspects:
        return finding
    worst = suspects[-1]
    number = case.study.sample.rows[worst.row] + 1
    condition = f"seq_along({quote_name(column_names(case.study.formula.response)[0])}) != {number}"
    if worst.groups:
        condition = f"{as_column(worst.groups)} != nth({as_column(worst.groups)}, {number})"
    return replace(
        finding,
        alternative=Alternative(worst.reason, [Edit(condition=condition)]),
        place=case.study.sample.place(np.array([worst.row])),
        groups=worst.groups,
    )


def _rows(case: Case, model: TermFit) -> Iterator[Suspect]:
    fit, each, shares = model.fit, model.fit.outcome.each, model.shares
    leverage, single = fit.leverage, fit.outcome.frequencies == 1
    if fit.outcome.mixed:  # the estimator already allows for the group effects
        leverage = leverage - fit.row_covariance.group_leverage - model.errors.dummy_leverage
    falls = each(shares) * fit.residuals / (1 - each(leverage)).clip(1e-3)
    row, room = int(falls.argmax()), model.errors.room
    square = each(fit.row_covariance.weights)[row] * fit.residuals[row] ** 2 / room[row]
    freedom = max(fit.residual_freedom - 1, 1)
    others = (fit.row_covariance.weights @ fit.residuals**2 - square) / freedom
    critical = t_critical(case.alpha / case.study.observations, freedom)
    yield Suspect(row, float(falls[row]), bool(single[row] and square > critical**2 * others))

    # A row alone in its cell has no residual to give it away, and its cell's estimate is that row.
    if (
        alone := np.flatnonzero(
            (room <= SATURATED) & (np.abs(shares) > 1e-6 * np.abs(shares).max())
        )
    ).size:
        estimate = model.estimate
        own, standard = (
            model.estimator[alone] @ estimate.whitener.T,
            estimate.whitener @ estimate.values,
        )
        carried = (own @ standard) ** 2 / row_squares(own) / (standard @ standard)
        yield Suspect(int(alone[carried.argmax()]), 1 - np.sqrt(max(1 - carried.max(), 0)), True)


def _groups(case: Case, model: TermFit) -> Iterator[Suspect]:
    fit, counts = model.fit, case.study.outcome.frequencies
    if model.covariance.lone:  # one cluster is the design, and the errors know it
        return
    random_effects = fit.marginal_residuals - fit.residuals
    for groups in model_groups(case.study):
        codes = groups.codes
        own = (group_sums(codes, counts * random_effects) / np.bincount(codes, counts))[codes]
        totals = group_sums(codes, model.shares * (fit.residuals + own))
        top = int(totals.argmax())
        if len(totals) > 3 and totals[top] > OUTLYING_GROUP * np.delete(totals, top).std():
            yield Suspect(int((codes == top).argmax()), float(totals[top]), True, groups.name)


def _common_support(case: Case) -> CommonSupport | None:
    """The least, over the term's numeric variables and their moderators of up to four levels."""
    found = []
    for name, moderator in permutations(case.target.variables, 2):
        if name not in case.smoothed:
            continue
        x = Tally(case.study.lines[name].columns[:, 0], case.study.counts)
        groups = moderator_groups(case.study, case.target.variables[moderator])
        if len(groups.levels) <= 4:
            levels = [x.where(groups.codes == level) for level in range(len(groups.levels))]
            lows, highs = np.array([own.quantile(np.array([0.025, 0.975])) for own in levels]).T
            inside = x.between(lows.max(), highs.min())
            found.append(CommonSupport(inside.size / x.size, name, moderator))
    return min(found, default=None)

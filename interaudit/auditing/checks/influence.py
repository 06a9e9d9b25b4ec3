"""Does the term rest on a few rows or one group, or lie where there are no data?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.fitted import Fit
from interaudit.model.moderators import moderator_groups
from interaudit.procedures.adjusted import TermFit
from interaudit.results import Reason, Status, TermTest
from interaudit.support.arrays import Array, group_sums
from interaudit.support.tally import Tally
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding, flagged_if


class Details(TypedDict, total=False):
    largest_fall: Mapping[str, float]
    common_support: float | None
    test: TermTest


@dataclass(frozen=True)
class Suspect:
    """Rows whose removal is predicted to take `fall`, a share, off the estimate."""

    # None for a handful, which is flagged but overturns nothing.
    reason: Reason | None
    rows: Array
    fall: float
    # For a group, the factor that it is a level of.
    factor: str | None = None
    fitted_exactly: bool = False


@dataclass(frozen=True, order=True)
class CommonSupport:
    """The share of rows in the range that a variable has at every level of a moderator."""

    share: float
    variable: str
    moderator: str


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    support: CommonSupport | None
    # Where the rows that the term is lost without stand in the file, and their group's factor.
    place: str | None = None
    factor: str | None = None


def run(case: Case) -> Finding:
    if (model := case.standing) is None:
        return case.not_standing()
    suspects, support = list(_suspects(case, model)), _common_support(case)
    details = Details(
        largest_fall={str(s.reason or "handful"): s.fall for s in suspects if not s.fitted_exactly},
        common_support=support.share if support else None,
    )
    for suspect in suspects:
        needed = thresholds.SINGLE_FALL if suspect.reason else thresholds.HANDFUL_FALL
        if suspect.fall < needed / 2:  # the prediction is rough, but not that rough
            continue
        weights = model.fit.outcome.weights.copy()
        # A suspect that is no group has one entry for each observation that it takes.
        removed = weights if suspect.factor else model.fit.outcome.each(weights)
        np.subtract.at(weights, suspect.rows, (1 - 1e-9) * removed[suspect.rows])
        refit = model.refit(replace(model.fit.outcome, weights=weights))
        fell = refit is None or suspect.fitted_exactly or model.retained_in(refit) < 1 - needed
        if fell and case.lost_in(refit):
            return Result(
                status=Status.FLAGGED,
                details={**details, "test": case.test(refit)},
                overturns=suspect.reason,
                support=support,
                place=case.study.sample.place(
                    suspect.rows[:1] if suspect.factor else np.unique(suspect.rows)
                ),
                factor=suspect.factor,
            )
    thin = support is not None and support.share < thresholds.LEAST_COMMON_SUPPORT
    return Result(status=flagged_if(thin), details=details, support=support)


def _suspects(case: Case, model: TermFit) -> Iterator[Suspect]:
    fit, estimate, handful = model.fit, model.estimate, thresholds.HANDFUL
    if fit.outcome.tallied:  # a row is a whole cell, of many observations
        return
    standard = estimate.whitener @ estimate.values
    share = model.estimator @ (estimate.whitener.T @ standard / (standard @ standard))
    leverage, each = fit.leverage, fit.outcome.each
    if fit.outcome.mixed:  # the estimator already allows for the group effects
        leverage = leverage - fit.row_covariance.group_leverage - model.errors.dummy_leverage
    falls = each(share) * fit.residuals / (1 - each(leverage)).clip(1e-3)
    worst = _largest(falls, case.study.counts)
    yield Suspect(Reason.SINGLE_ROW, np.array([falls.argmax()]), float(falls.max()))

    # A row alone in its cell has no residual to give it away, and its cell's estimate is that row.
    alone = np.abs(share) * (each(fit.leverage) > 1 - 1e-6)
    if alone.max() > 1e-6 * np.abs(share).max():
        yield Suspect(Reason.SINGLE_ROW, np.array([alone.argmax()]), 1.0, fitted_exactly=True)

    if groups := list(_outlying_groups(case, fit, share)):
        yield max(groups, key=lambda suspect: suspect.fall)

    opposed = -falls[_largest(-falls, case.study.counts)].sum()
    enough_rows = case.study.observations >= thresholds.ROWS_PER_HANDFUL_ROW * handful
    if enough_rows and falls[worst].sum() > thresholds.ONE_SIDED * opposed:
        yield Suspect(None, worst, float(falls[worst].sum()))


def _largest(falls: Array, counts: Array | None) -> Array:
    """The rows of the handful of observations with the largest falls."""
    handful = min(thresholds.HANDFUL, len(falls) - 1)
    rows = np.argpartition(-falls, handful)[:handful]
    rows = rows[np.argsort(-falls[rows])]
    return (
        rows
        if counts is None
        else np.repeat(rows, counts[rows].clip(max=handful).astype(int))[:handful]
    )


def _outlying_groups(case: Case, fit: Fit, share: Array) -> Iterator[Suspect]:
    study = case.study
    groups = {own.name: own.codes for own in study.random_groups}
    groups |= {effect.name: effect.codes for effect in study.groups_of(study.fixed_effects)}
    groups |= {
        clusters.name: clusters.codes for clusters in case.two_step.study.outcome.units.clusters
    }
    random_effects = fit.marginal_residuals - fit.residuals
    counts = study.outcome.frequencies
    for name, codes in groups.items():
        own = (group_sums(codes, counts * random_effects) / np.bincount(codes, counts))[codes]
        totals = group_sums(codes, share * (fit.residuals + own))
        top = int(totals.argmax())
        if (
            len(totals) > 3
            and totals[top] > thresholds.OUTLYING_GROUP * np.delete(totals, top).std()
        ):
            yield Suspect(
                Reason.SINGLE_GROUP, np.flatnonzero(codes == top), float(totals[top]), name
            )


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

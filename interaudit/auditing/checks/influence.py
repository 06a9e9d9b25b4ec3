"""Influence and support: does the term rest on a few rows or one group, or lie where there
are no data?
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from interaudit.auditing.checks.case import Case, overturning
from interaudit.model.moderators import moderator_groups
from interaudit.procedures.adjusted import TermFit
from interaudit.results import Check
from interaudit.support.arrays import Array, group_sums
from interaudit.text.phrases import p_text, percent

HANDFUL = 5
# Leaving anything out can tip a borderline p-value, so the estimate itself must fall as well.
SINGLE_FALL, HANDFUL_FALL = 0.25, 0.5
OUTLYING, ONE_SIDED = 3.0, 2.0
LEAST_COMMON_SUPPORT = 0.1


@dataclass(frozen=True)
class Suspect:
    """Rows whose removal is predicted to take `fall`, a share, off the estimate."""

    reason: str | None
    name: str
    rows: Array
    fall: float
    fitted_exactly: bool = False


def check_influence(case: Case) -> Check:
    if (model := case.standing) is None:
        return case.not_standing()
    suspects, support = list(_suspects(case, model)), _common_support(case)
    details = {
        "largest_fall": {s.reason or "handful": s.fall for s in suspects if not s.fitted_exactly},
        "common_support": support and support[0],
    }
    for suspect in suspects:
        needed = SINGLE_FALL if suspect.reason else HANDFUL_FALL
        if suspect.fall < needed / 2:
            continue
        weights = model.fit.outcome.weights.copy()
        weights[suspect.rows] *= 1e-9
        refit = model.refit(replace(model.fit.outcome, weights=weights))
        fell = refit is None or suspect.fitted_exactly or model.retained_in(refit) < 1 - needed
        if fell and case.lost_in(refit):
            message = (
                f"The term is lost without {suspect.name} "
                f"({p_text(refit.estimate.p_value if refit else None)})."
            )
            if suspect.reason is None:
                return Check.of(True, message, **details)
            remedy = f"Check {suspect.name} for errors, and report the result with and without it."
            return overturning(message, suspect.reason, remedy, **details)
    if support and support[0] < LEAST_COMMON_SUPPORT:
        share, name, moderator = support
        return Check.of(
            True,
            f"Only {percent(share)} of rows have values of {name} that occur at every level of "
            f"{moderator}, so the comparison rests on extrapolation.",
            **details,
        )
    overlapping = ", and the covariates overlap" if support else ""
    return Check.of(
        False, f"No single row, handful of rows or group carries the term{overlapping}.", **details
    )


def _suspects(case: Case, model: TermFit) -> Iterator[Suspect]:
    sample, fit, estimate = case.study.sample, model.fit, model.estimate
    standard = estimate.whitener @ estimate.values
    share = model.estimator @ (estimate.whitener.T @ standard / (standard @ standard))
    falls = (
        share * fit.residuals / (1 - fit.leverage + fit.row_covariance.group_leverage).clip(1e-3)
    )
    worst = np.argpartition(-falls, HANDFUL)[:HANDFUL]
    first = worst[[falls[worst].argmax()]]
    yield Suspect(
        "single_row", sample.table.place(sample.rows[first]), first, float(falls[first][0])
    )

    # A row alone in its cell has no residual to give it away, and its cell's estimate is that row.
    alone = np.abs(share) * (fit.leverages[0] > 1 - 1e-6)
    if alone.max() > 1e-6 * np.abs(share).max():
        row = np.array([alone.argmax()])
        yield Suspect("single_row", sample.table.place(sample.rows[row]), row, 1.0, True)

    outcome = fit.outcome
    groups = (
        {factor.name: factor.codes for factor in outcome.grouping.factors}
        if outcome.grouping
        else {}
    )
    if outcome.cluster is not None:
        groups[str(case.study.options.cluster)] = outcome.cluster
    candidates = []
    for name, codes in groups.items():
        effects = fit.response - fit.fixed_part - fit.residuals
        own = (group_sums(codes, effects) / np.bincount(codes))[codes] if outcome.mixed else 0
        totals = group_sums(codes, share * (fit.residuals + own))
        top = int(totals.argmax())
        if len(totals) > 3 and totals[top] > OUTLYING * np.delete(totals, top).std():
            rows = np.flatnonzero(codes == top)
            candidates.append(
                Suspect(
                    "single_group",
                    f"the {name} of {sample.table.place(sample.rows[rows[:1]])}",
                    rows,
                    float(totals[top]),
                )
            )
    if candidates:
        yield max(candidates, key=lambda suspect: suspect.fall)
    # Noise puts influential rows on both sides, so only a one-sided handful is suspect.
    opposed = -np.partition(falls, HANDFUL)[:HANDFUL].sum()
    if case.study.rows >= 40 * HANDFUL and falls[worst].sum() > ONE_SIDED * opposed:
        yield Suspect(
            None, sample.table.place(np.sort(sample.rows[worst])), worst, float(falls[worst].sum())
        )


def _common_support(case: Case) -> tuple[float, str, str] | None:
    """The least share of rows in the range that a variable has at every level of another."""
    found = []
    for name, moderator in permutations(case.target.variables, 2):
        if name in case.smoothed:
            x, groups = (
                case.study.lines[name][:, 0],
                moderator_groups(case.study, case.target.variables[moderator]),
            )
            if len(groups.levels) <= 4:
                ends = np.array(
                    [
                        np.quantile(x[groups.codes == level], [0.025, 0.975])
                        for level in range(len(groups.levels))
                    ]
                )
                found.append(
                    (
                        float(((x >= ends[:, 0].max()) & (x <= ends[:, 1].min())).mean()),
                        name,
                        moderator,
                    )
                )
    return min(found, default=None)

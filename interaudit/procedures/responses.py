"""What a response's values and residuals say about how it was recorded."""

from typing import TypedDict

import numpy as np
from scipy.special import digamma, ndtr

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.even import spread_along
from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.engine.fitted import Fit
from interaudit.procedures.adjusted import TermFit
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally
from interaudit.verdicts import thresholds


class Pile(TypedDict):
    value: float
    share: float


class Zeros(TypedDict):
    observed: float
    expected: float


def in_steps(y: Array) -> Array:
    """Steps up from the lowest value, so that units and origin cannot decide what is a floor."""
    return np.asarray(((y - y.min()) / np.diff(np.unique(y)).min()).round(6))


def looks_like_counts(response: Tally) -> bool:
    """Whole numbers from 0 with a thin upper tail and no heap at 0, unlike a rating or a floor."""
    y, share = response.values, response.average
    whole = y.min() == 0 and (y == y.round()).all() and share(y == y.max()) < 0.01
    skewed = share((y - response.mean()) ** 3) > 0.5 * response.deviation() ** 3
    return bool(whole and skewed and share(y == 0) < 4 * share(y == 1))


def find_piles(y: Tally) -> dict[str, Pile]:
    """The ends of the range that hold more rows than the values next to them, with their shares."""
    values, _, counts = y.distinct()
    ends = {"floor": (0, 1), "ceiling": (-1, -2)} if len(values) >= 5 else {}
    return {
        name: Pile(value=float(values[end]), share=float(counts[end] / y.size))
        for name, (end, inner) in ends.items()
        if counts[end] >= max(thresholds.LEAST_PILE * y.size, 5) and counts[end] > counts[inner]
    }


def spread_with_level(model: TermFit, level_from: TermFit | None = None) -> Estimate:
    """A bent scale makes the noise's spread change with the level. Skewed noise does not.

    Groups' own effects stay out of the level: with skewed noise they follow the residuals' size.
    """
    fitted = (level_from or model).fit
    level, dummies = fitted.fixed_part, fitted.outcome.dummies
    if dummies is not None:
        level = fitted.row_covariance.less_absorbed(level)
        level = level - dummies @ np.linalg.lstsq(dummies, level)[0]
    # Ranks keep a few extreme predictions from deciding.
    ranks = np.searchsorted(np.sort(level), level) / len(level) - 0.5
    return spread_along(model.errors, np.column_stack([ranks, ranks**2]))


def cut_off(fitted: Fit) -> dict[str, float]:
    """The ends of the range beyond which a normal model expects rows, though there are none."""
    outcome = fitted.outcome
    spread = np.sqrt(fitted.scale / outcome.each(outcome.weights))
    found = {}
    for name, side, bound in (
        ("floor", 1, outcome.values.min()),
        ("ceiling", -1, outcome.values.max()),
    ):
        beyond = ndtr(side * (bound - fitted.linear_predictor) / spread)
        least = max(thresholds.MISSING_ROWS / outcome.observations, thresholds.MISSING_SHARE)
        if np.average(beyond, weights=outcome.counts) > least:
            found[name] = float(bound)
    return found


def excess_zeros(fitted: Fit) -> Zeros | None:
    """More zeros than a negative binomial has, for overdispersion alone makes some."""
    outcome, y = fitted.outcome, fitted.outcome.values
    if (y == 0).mean() < thresholds.LEAST_PILE or (y % 1).any() or len(np.unique(y)) < 4:
        return None
    eta = np.log(outcome.family.mean(fitted.linear_predictor))  # type: ignore[attr-defined]
    family = NegativeBinomial("log").refitted(eta, outcome)
    mu, size = family.mean(eta), 1 / family.dispersion
    zero = np.exp(-size * np.log1p(mu / size))
    # The score test, less what fitting the mean and the dispersion takes up.
    slope = (y - mu) / (1 + mu / size)
    along = digamma(y + size) - digamma(size) - np.log1p(mu / size) - slope / size
    others = np.column_stack([slope, slope * eta, along])
    roots = np.sqrt(outcome.weights)
    left = (y == 0) - zero
    left = left - others @ np.linalg.lstsq(roots[:, None] * others, roots * left)[0]
    score = (
        outcome.weights
        @ left
        / np.sqrt(outcome.weights @ (outcome.each(outcome.weights) * left**2))
    )
    if ndtr(-score) >= thresholds.BENT_LEVEL:
        return None
    return Zeros(
        observed=float(np.average(y == 0, weights=outcome.counts)),
        expected=float(np.average(zero, weights=outcome.counts)),
    )

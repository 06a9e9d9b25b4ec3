"""What a response's values and residuals say about how it was recorded."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import digamma, ndtr

from interaudit.engine.families.guessing import Guessing
from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.engine.families.positive_counts import PositiveCounts
from interaudit.engine.families.truncated import Truncated
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import FitError
from interaudit.procedures.adjusted import TermFit, fit_term
from interaudit.support.tally import Tally
from interaudit.text.checks.scale import Pile, Zeros

# A smaller pile at a bound, or excess of zeros, bends the means too little to make a product.
LEAST_PILE, LEAST_EXCESS = 0.05, 0.03
# Excess zeros, and a term in them, must show at this level.
ZEROS_LEVEL = 0.01
# Where a model expects this many rows beyond the last one, chance would leave none once in 1,000.
MISSING_ROWS = 7
# Trimming a smaller share bends the means by next to nothing.
MISSING_SHARE = 0.003


def looks_like_counts(response: Tally) -> bool:
    """Whole numbers from 0 with a thin upper tail and no heap at 0, unlike a rating or a floor."""
    y, share = response.values, response.average
    whole = y.min() == 0 and (y == y.round()).all() and share(y == y.max()) < 0.01
    skewed = share((y - response.mean()) ** 3) > 0.5 * response.deviation() ** 3
    return bool(whole and skewed and share(y == 0) < 4 * share(y == 1))


def find_piles(y: Tally) -> dict[str, Pile]:
    """The ends of the range that hold more rows than the values next to them, with their shares."""
    values, counts = y.frequencies()
    ends = {"floor": (0, 1), "ceiling": (-1, -2)} if len(values) >= 5 else {}
    return {
        name: Pile(value=float(values[end]), share=float(counts[end] / y.size))
        for name, (end, inner) in ends.items()
        if counts[end] >= max(LEAST_PILE * y.size, 5) and counts[end] > counts[inner]
    }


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
        least = max(MISSING_ROWS / outcome.observations, MISSING_SHARE)
        if np.average(beyond, weights=outcome.counts) > least:
            found[name] = float(bound)
    return found


def truncated_fit(normal: Fit, refit: Callable[[Outcome, Fit], Fit]) -> tuple[Fit, float] | None:
    """Had rows beyond the response's ends been removed, with how far that lowers the deviance."""
    outcome = normal.outcome
    values = (outcome.values - outcome.values.mean()) / np.sqrt(normal.scale)
    scaled = replace(outcome, values=values)
    family = Truncated().suited_to(values, outcome.weights)
    try:
        # From further away than an ordinary fit, the first step in the precision overshoots.
        truncated = refit(replace(scaled, family=family), refit(scaled, normal))
    except FitError:  # a skewed response can look cut off, and then has no such fit
        return None
    variance = np.average(normal.residuals**2, weights=outcome.weights) / normal.scale
    deviance = outcome.weights.sum() * (1 + np.log(2 * np.pi * variance))
    return truncated, float(deviance - truncated.deviance)


def lies_in_zeros(model: TermFit) -> bool:
    """Whether the term shows in the zeros beyond those that the counts would have of themselves."""
    outcome, target, y = model.fit.outcome, model.target, model.fit.outcome.values
    family, counts = PositiveCounts("log", 0.1), None
    positive = replace(outcome, values=y.clip(1)).setting_aside(y == 0)
    try:
        for _ in range(3):
            counts = fit(
                replace(positive, family=family), [target.others, target.own], start=counts
            )
            family = family.refitted(counts.linear_predictor, counts.outcome)
        assert counts is not None
        floor = 1 - family.above_zero(counts.linear_predictor)
        zeros = replace(
            outcome, values=1.0 * (y == 0), offset=0 * y, family=Guessing("logit", floor=floor)
        )
        found = fit_term(zeros, target, model.fixed, model.ridges, None)
    except FitError:
        return False
    return (
        found is not None
        and found.estimate.p_value < 2 * ZEROS_LEVEL
        and model.retained_in(found) < 0
    )


def excess_zeros(fitted: Fit) -> Zeros | None:
    """More zeros than a negative binomial has, for overdispersion alone makes some."""
    outcome, y = fitted.outcome, fitted.outcome.values
    if (y == 0).mean() < LEAST_PILE or (y % 1).any() or len(np.unique(y)) < 4:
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
    observed, expected = (float(np.average(own, weights=outcome.counts)) for own in (y == 0, zero))
    excess = observed - expected > LEAST_EXCESS and ndtr(-score) < ZEROS_LEVEL
    return Zeros(observed=observed, expected=expected) if excess else None

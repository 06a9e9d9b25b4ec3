"""The adjusted test again, on the other scale or in the other family that a response calls for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.truncation import find_truncation
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.censored import Censored
from interaudit.engine.families.guessing import Guessing, QuasiGuessing
from interaudit.engine.families.likelihood import Support
from interaudit.engine.families.ordinal import Ordinal
from interaudit.engine.families.poisson import Poisson
from interaudit.engine.families.positive_counts import PositiveCounts
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import FitError, NotConverged
from interaudit.procedures import responses
from interaudit.procedures.adjusted import TermFit, adjust
from interaudit.procedures.responses import Pile, Zeros
from interaudit.procedures.transformation import NAMED_POWERS, Transformation, best_transformation
from interaudit.results import TermTest
from interaudit.support.arrays import Array, is_binary
from interaudit.support.tally import Tally
from interaudit.verdicts import thresholds

Kind = Literal[
    "binary", "counts", "power", "free", "rating", "censored", "trimmed", "zeros", "guessing"
]


class Details(TypedDict, total=False):
    scale: str
    test: TermTest
    power: float
    piles: Mapping[str, Pile]
    bounds: Mapping[str, float]
    zeros: Zeros
    chance: float
    crossover: bool


@dataclass(frozen=True)
class Other:
    """`refit` is None where the term cannot be estimated there."""

    kind: Kind
    refit: TermFit | None
    details: Details = field(default_factory=Details)
    # Whether the data show the bend, or the user has declared it.
    favored: bool = True
    # The transformed response, or the link.
    subject: str = ""


def other_scale(case: Case, model: TermFit) -> Other | None:
    outcome = case.study.outcome
    if chance := case.fits.options.chance:
        return _guessing(case, chance)
    if outcome.family.support in (Support.COUNTS, Support.RATES):
        return _without_zeros(case, model)
    return _for_linear(case, model) if outcome.family.linear else None


def _for_linear(case: Case, model: TermFit) -> Other | None:
    outcome, y = case.study.outcome, Tally(case.study.outcome.values, case.study.counts)
    piles, steps = responses.find_piles(y), Tally(responses.in_steps(y.values), y.counts)
    counted = responses.looks_like_counts(steps if set(piles) == {"floor"} else y)
    rated = 2 < len(np.unique(y.values)) <= thresholds.MOST_RATINGS and not counted
    if piles and not counted and (outcome.offset.any() or not rated):
        return _censored(case, model, piles)
    if outcome.offset.any():
        return None
    spread = responses.spread_with_level(model)
    bent = spread.p_value < thresholds.BENT_LEVEL
    if is_binary(y.values):
        binary = replace(outcome, values=steps.values, family=Binomial("logit"))
        return Other("binary", _readjusted(case, binary), {"scale": "log-odds"}, bent)
    if counted:
        return replace(_as_counts(case, steps.values), favored=bent)
    if rated:
        return _as_ratings(case, piles) if bent or piles else None
    return _unbent(case, model, spread) if bent else None


def _straight(case: Case, outcome: Outcome) -> Fit:
    return fit(outcome, [case.target.others, case.target.own])


def _readjusted(case: Case, outcome: Outcome, start: Fit | None = None) -> TermFit | None:
    """The whole adjusted test again, since new working weights need new mimics."""
    if start is None:
        start = _straight(case, outcome)
        outcome = start.outcome  # without any rows that it predicts perfectly
    study = replace(case.study, outcome=outcome)
    adjusted = adjust(study, case.target, case.two_step.smooths, start)
    return adjusted.model if adjusted else None


def _as_counts(case: Case, values: Array) -> Other:
    counts = replace(case.study.outcome, values=values, family=Poisson("log"))
    return Other("counts", _readjusted(case, counts), {"scale": "log"})


def _as_ratings(case: Case, piles: Mapping[str, Pile]) -> Other:
    outcome = case.study.outcome
    ranks = np.unique(outcome.values, return_inverse=True)[1].astype(float)
    starts = [
        _straight(
            case,
            replace(outcome, values=ranks, family=Ordinal(link).suited_to(ranks, outcome.weights)),
        )
        for link in Ordinal.links
    ]
    best = min(starts, key=lambda start: start.deviance)
    details = Details(scale="ordinal", piles=piles) if piles else Details(scale="ordinal")
    return Other(
        "rating", _readjusted(case, best.outcome, best), details, subject=best.outcome.family.link
    )


def _unbent(case: Case, model: TermFit, spread: Estimate) -> Other | None:
    """A transformation or a truncation, whichever explains the response better."""
    found, y = best_transformation(model.fit), model.fit.outcome.values
    if trimmed := _trimmed(case, max(found.gain, thresholds.CLEARLY_BETTER)):
        return trimmed
    if found.gain < thresholds.CLEARLY_BETTER:
        return None
    low, high = thresholds.POWERS_OF_COUNTS
    if (
        found.power is not None
        and low <= found.power <= high
        and y.min() >= 0
        and not (y % 1).any()
    ):
        return _as_counts(case, y)
    refit = _readjusted(case, replace(model.fit.outcome, values=found.values), model.fit)
    after = responses.spread_with_level(refit, model).statistic if refit else 0
    # Noise can also be unequal of itself. A bend is what a transformation evens out.
    evened = after < thresholds.SPREAD_LEFT * spread.statistic
    if found.power is None:
        return Other("free", refit, {"scale": "best-fitting"}, evened)
    scale = NAMED_POWERS.get(found.power, f"power {found.power:g}")
    details = Details(scale=scale, power=found.power)
    return Other("power", refit, details, evened, _transformed_response(case, found))


def _transformed_response(case: Case, found: Transformation) -> str:
    response = f"{case.study.formula.response}" + (f" + {found.shift:.6g}" if found.shift else "")
    return f"log({response})" if found.power == 0 else f"I(({response})^{found.power:g})"


def _trimmed(case: Case, gain_to_beat: float) -> Other | None:
    if (found := case.fits.once(find_truncation)) is None or found.gain <= gain_to_beat:
        return None
    try:
        refit = _readjusted(case, found.fit.outcome, found.fit)
    except FitError:
        return None
    details = Details(scale="truncated", bounds=found.bounds)
    return Other("trimmed", refit, details) if refit else None


def _censored(case: Case, model: TermFit, piles: Mapping[str, Pile]) -> Other:
    outcome, latent = model.fit.outcome, model.fit
    family = Censored(
        dispersion=1.5 * model.fit.scale,
        floor=piles["floor"]["value"] if "floor" in piles else -np.inf,
        ceiling=piles["ceiling"]["value"] if "ceiling" in piles else np.inf,
    )
    for _ in range(20):
        censored = replace(outcome, family=family)
        latent = fit(censored, [*model.fixed, case.target.own], model.ridges, latent)
        before = family.dispersion
        family = family.refitted(latent.linear_predictor, outcome)
        # Fitted values track the noise, so maximum likelihood alone would understate it.
        room = 1 - float(latent.leverage.sum()) / case.study.observations
        family = family.with_dispersion(family.dispersion / max(room, 0.5))
        if abs(family.dispersion / before - 1) < 0.01:
            break
    else:
        raise NotConverged
    refit = _readjusted(case, replace(outcome, family=family), latent)
    return Other("censored", refit, {"scale": "censored", "piles": piles})


def _guessing(case: Case, chance: float) -> Other:
    outcome = case.study.outcome
    exact = is_binary(outcome.values) or not outcome.family.has_scale
    link = outcome.family.link if outcome.family.link in ("probit", "cloglog") else "logit"
    family = (Guessing if exact else QuasiGuessing)(link, floor=chance)
    refit = _readjusted(case, replace(outcome, family=family))
    return Other("guessing", refit, {"scale": "above chance", "chance": chance})


def _without_zeros(case: Case, model: TermFit) -> Other | None:
    """The term may lie in the positive counts, or in whether there are any."""
    if (zeros := responses.excess_zeros(model.fit)) is None:
        return None
    outcome, y = case.study.outcome, case.study.outcome.values
    family = PositiveCounts("log", 0.1)
    positive = replace(outcome, values=y.clip(1), family=family).setting_aside(y == 0)
    start = _straight(case, positive)
    for _ in range(3):
        family = family.refitted(start.linear_predictor, start.outcome)
        start = fit(
            replace(start.outcome, family=family),
            [case.target.others, case.target.own],
            start=start,
        )
    refit, details = _readjusted(case, start.outcome, start), Details(scale="hurdle", zeros=zeros)
    if not case.lost_in(refit):
        return Other("zeros", refit, details, subject="positive")
    # It must show whether or not the counts' own zeros are among the zeros.
    none = replace(outcome, values=(y == 0).astype(float), offset=np.zeros(len(y)))
    hurdle = _readjusted(case, replace(none, values=1 - none.values, family=Binomial("logit")))
    if not case.lost_in(hurdle):
        floor = 1 - family.above_zero((refit.fit if refit else start).linear_predictor)
        inflated = _readjusted(case, replace(none, family=Guessing("logit", floor=floor)))
        if (
            inflated
            and case.test(inflated).significant(case.alpha)
            and model.retained_in(inflated) < 0
        ):
            return Other("zeros", hurdle, details, subject="any")
    return Other("zeros", refit, details, subject="positive")

"""Does the term depend on a transformation, a family, or a floor or ceiling?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np
from scipy.special import boxcox

from interaudit.auditing.case import Case
from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.censored import Censored
from interaudit.engine.families.poisson import Poisson
from interaudit.engine.fit import Fit, fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import FitError, NotConverged
from interaudit.procedures.adjusted import TermFit, adjust
from interaudit.results import Reason, Status, TermTest
from interaudit.support.arrays import Array, is_binary
from interaudit.support.tally import Tally
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding, flagged_if

POWERS = np.round(np.arange(-2, 3.01, 0.25), 2)
NAMED_POWERS = {0: "log", 0.5: "square-root", -1: "reciprocal", 2: "squared"}


class Pile(TypedDict):
    value: float
    share: float


class Details(TypedDict, total=False):
    scale: str
    test: TermTest
    power: float
    piles: Mapping[str, Pile]


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    tried: Literal["link", "offset", "failed", "binary", "counts", "power", "censored"]
    # The model's link, the failure's message, the transformed response, or the formula.
    subject: str = ""
    turned: bool = False


def run(case: Case) -> Finding:
    if (model := case.standing) is None:
        return case.not_standing()
    outcome, y = case.study.outcome, case.study.outcome.values
    if not outcome.family.linear:
        return Result(status=Status.NOT_RUN, details={}, tried="link", subject=outcome.family.link)
    piles = _piles(Tally(y, outcome.counts))
    if piles and not (
        set(piles) == {"floor"} and _looks_like_counts(Tally(_in_steps(y), outcome.counts))
    ):
        return _under_censoring(case, model, piles)
    if outcome.offset.any():
        return Result(status=Status.NOT_RUN, details={}, tried="offset")
    try:
        if is_binary(y):
            binary = replace(outcome, values=(y > y.min()).astype(float), family=Binomial("logit"))
            return _compared(case, _readjusted(case, binary), "binary", {"scale": "log-odds"})
        if piles or _looks_like_counts(Tally(y, outcome.counts)):
            counts = replace(outcome, values=_in_steps(y), family=Poisson("log"))
            return _compared(case, _readjusted(case, counts), "counts", {"scale": "log"})
        return _under_transformation(case, model)
    except FitError as error:  # another scale could not have overturned the term
        return Result(status=Status.NOT_RUN, details={}, tried="failed", subject=str(error))


def _in_steps(y: Array) -> Array:
    """Steps up from the lowest value, so that units and origin cannot decide what is a floor."""
    return np.asarray(((y - y.min()) / np.diff(np.unique(y)).min()).round(6))


def _looks_like_counts(response: Tally) -> bool:
    """Whole numbers from 0 with a thin upper tail and no heap at 0, unlike a rating or a floor."""
    y, share = response.values, response.average
    whole = y.min() == 0 and (y == y.round()).all() and share(y == y.max()) < 0.01
    skewed = share((y - response.mean()) ** 3) > 0.5 * response.deviation() ** 3
    return bool(whole and skewed and share(y == 0) < 4 * share(y == 1))


def _piles(y: Tally) -> dict[str, Pile]:
    """The ends of the range that hold more rows than the values next to them, with their shares."""
    values, _, counts = y.distinct()
    ends = {"floor": (0, 1), "ceiling": (-1, -2)} if len(values) >= 5 else {}
    return {
        name: Pile(value=float(values[end]), share=float(counts[end] / y.size))
        for name, (end, inner) in ends.items()
        if counts[end] >= max(thresholds.LEAST_PILE * y.size, 5) and counts[end] > counts[inner]
    }


def _readjusted(case: Case, outcome: Outcome, start: Fit | None = None) -> TermFit | None:
    """The whole adjusted test again, since new working weights need new mimics."""
    if start is None:
        start = fit(outcome, [case.target.others, case.target.own])
        outcome = start.outcome  # without any rows that it predicts perfectly
    adjusted = adjust(
        replace(case.study, outcome=outcome), case.target, case.two_step.smooths, start
    )
    return adjusted.model if adjusted else None


def _compared(
    case: Case, refit: TermFit | None, tried: Literal["binary", "counts", "power"], details: Details
) -> Result:
    test = case.test(refit)
    return Result(
        status=flagged_if(case.lost_in(refit)),
        details={**details, "test": test},
        tried=tried,
        turned=test.significant(case.alpha),
    )


def _under_transformation(case: Case, model: TermFit) -> Result:
    outcome, y = model.fit.outcome, model.fit.outcome.values
    shift = 0.0 if y.min() > 0 else float(0.01 * np.ptp(y) - y.min())
    logs = np.log(y + shift)
    relative = np.exp(
        logs - np.average(logs, weights=outcome.counts)
    )  # a geometric mean of one makes the Jacobian vanish

    def deviance(power: float) -> float:
        bent = boxcox(relative, power)
        squares = max(bent @ model.fit.project(bent), 1e-300)
        return float(model.fit.penalized.freedom * np.log(squares))

    deviances = {float(power): deviance(power) for power in POWERS}
    rough = min(deviances, key=deviances.__getitem__)
    nearby = rough + np.array([-0.15, -0.1, -0.05, 0.05, 0.1, 0.15])
    deviances |= {round(power, 2): deviance(power) for power in nearby}
    best = min(deviances, key=deviances.__getitem__)
    if deviances[1] - deviances[best] < thresholds.CLEARLY_BETTER:
        return Result(status=Status.PASSED, details={"power": 1.0}, tried="power")
    power = min(
        [*NAMED_POWERS, best], key=lambda p: deviances[p] - thresholds.AS_GOOD * (p in NAMED_POWERS)
    )
    response = f"{case.study.formula.response}" + (f" + {shift:.3g}" if shift else "")
    refit = model.refit(replace(outcome, values=boxcox(relative, power)))
    details = Details(scale=NAMED_POWERS.get(power, f"power {power:g}"), power=float(power))
    return replace(
        _compared(case, refit, "power", details),
        subject=f"log({response})" if power == 0 else f"I(({response})^{power:g})",
    )


def _under_censoring(case: Case, model: TermFit, piles: dict[str, Pile]) -> Result:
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
    lost = case.lost_in(refit)
    return Result(
        status=flagged_if(lost),
        details={"scale": "censored", "test": case.test(refit), "piles": piles},
        overturns=Reason.CENSORING if lost else None,
        tried="censored",
        subject=str(case.study.formula.tree),
    )

"""The response's scale: does the term depend on a transformation, a family, or a
floor or ceiling?"""

from dataclasses import replace

import numpy as np
from scipy.special import boxcox

from interaudit.auditing.checks.case import Case, overturning
from interaudit.engine.censored import Censored
from interaudit.engine.families import Family
from interaudit.engine.fit import Fit, Outcome, fit
from interaudit.engine.maximum import best_dispersion
from interaudit.errors import FitError
from interaudit.procedures.adjusted import TermFit, adjust
from interaudit.procedures.summary import summarize_term
from interaudit.results import Check
from interaudit.support.arrays import Array, is_binary
from interaudit.text.phrases import listing, number, p_text, percent

POWERS = np.round(np.arange(-2, 3.01, 0.25), 2)
NAMED_POWERS = {0: "log", 0.5: "square-root", -1: "reciprocal", 2: "squared"}
CLEARLY_BETTER = 6.63  # chi-square, one degree of freedom, 1%
LEAST_PILE = 0.05


def check_scale(case: Case) -> Check:
    if (model := case.standing) is None:
        return case.not_standing()
    outcome = case.study.outcome
    y = outcome.values
    if not outcome.family.linear:
        return Check.not_run(
            f"The {outcome.family.link} link sets the scale, and the verdict is about that scale."
        )
    piles = _piles(y)
    if piles and not (set(piles) == {"floor"} and _looks_like_counts(_in_steps(y))):
        return _under_censoring(case, model, piles)
    if outcome.offset.any():
        return Check.not_run("An offset ties the response to its given scale.")
    try:
        return _on_another_scale(case, model, bool(piles))
    except FitError as error:  # another scale could not have overturned the term
        return Check.not_run(f"The refit on another scale failed. {error}")


def _on_another_scale(case: Case, model: TermFit, piles: bool) -> Check:
    outcome = case.study.outcome
    y = outcome.values
    if is_binary(y):
        binary = replace(
            outcome, values=(y > y.min()).astype(float), family=Family("binomial", "logit")
        )
        return _on_other_scale(
            case,
            _readjusted(case, binary),
            "log-odds",
            "that a yes/no response suggests",
            "--family binomial",
        )
    if piles or _looks_like_counts(y):
        counts = replace(outcome, values=_in_steps(y), family=Family("poisson", "log"))
        return _on_other_scale(
            case,
            _readjusted(case, counts),
            "log",
            "that counts suggest",
            "--family negative-binomial",
        )
    return _under_transformation(case, model)


def _in_steps(y: Array) -> Array:
    """Steps up from the lowest value, so that units and origin cannot decide what is a floor."""
    return np.asarray(((y - y.min()) / np.diff(np.unique(y)).min()).round(6))


def _looks_like_counts(y: Array) -> bool:
    """Whole numbers from 0 with a thin upper tail and no heap at 0, unlike a rating or a floor."""
    whole = y.min() == 0 and (y == y.round()).all() and (y == y.max()).mean() < 0.01
    return bool(
        whole
        and ((y - y.mean()) ** 3).mean() > 0.5 * y.std() ** 3
        and (y == 0).sum() < 4 * (y == 1).sum()
    )


def _piles(y: Array) -> dict[str, tuple[float, float]]:
    """The ends of the range that hold more rows than the values next to them, with their shares."""
    values, counts = np.unique(y, return_counts=True)
    ends = {"floor": (0, 1), "ceiling": (-1, -2)} if len(values) >= 5 else {}
    return {
        name: (float(values[end]), float(counts[end] / len(y)))
        for name, (end, inner) in ends.items()
        if counts[end] >= max(LEAST_PILE * len(y), 5) and counts[end] > counts[inner]
    }


def _readjusted(case: Case, outcome: Outcome, start: Fit | None = None) -> TermFit | None:
    """The whole adjusted test again, since new working weights need new mimics."""
    if start is None:
        start = fit(outcome, [case.target.others, case.target.columns])
        outcome = start.outcome  # without any rows that it predicts perfectly
    adjusted = adjust(replace(case.study, outcome=outcome), case.target, case.two_step.ranks, start)
    return adjusted.model if adjusted else None


def _on_other_scale(
    case: Case, refit: TermFit | None, scale: str, why: str, how: str, **details: float
) -> Check:
    test = summarize_term(refit, case.alpha)
    if not case.lost_in(refit):
        return Check.of(
            False,
            f"The term also holds on the {scale} scale {why} ({p_text(test.p_value)}).",
            scale=scale,
            test=test,
            **details,
        )
    state = "reversed" if test.significant(case.alpha) else "absent"
    check = Check.of(
        True,
        f"The term is {state} on the {scale} scale {why} ({p_text(test.p_value)}).",
        scale=scale,
        test=test,
        **details,
    )
    return replace(
        check,
        caveat=f"It holds on this scale but is {state} on the {scale} scale.",
        remedy=f"Say why additivity on this scale is the question, or audit again with {how}.",
    )


def _under_transformation(case: Case, model: TermFit) -> Check:
    outcome = model.fit.outcome
    shift = (
        0.0
        if outcome.values.min() > 0
        else float(0.01 * np.ptp(outcome.values) - outcome.values.min())
    )
    logs = np.log(outcome.values + shift)
    relative = np.exp(logs - logs.mean())  # a geometric mean of one makes the Jacobian vanish

    def deviance(power: float) -> float:
        y = boxcox(relative, power)
        return float(model.fit.penalized.freedom * np.log(max(y @ model.fit.project(y), 1e-300)))

    deviances = {float(power): deviance(power) for power in POWERS}
    rough = min(deviances, key=deviances.__getitem__)
    deviances.update(
        {
            round(power, 2): deviance(power)
            for power in rough + np.array([-0.15, -0.1, -0.05, 0.05, 0.1, 0.15])
        }
    )
    best = min(deviances, key=deviances.__getitem__)
    if deviances[1] - deviances[best] < CLEARLY_BETTER:
        return Check.of(
            False,
            "The data favor no other power of the response, and it has no floor or ceiling.",
            power=1.0,
        )
    power = min([*NAMED_POWERS, best], key=lambda p: deviances[p] - 3.84 * (p in NAMED_POWERS))
    response = f"{case.study.formula.response}{f' + {shift:.3g}' * bool(shift)}"
    text = f"log({response})" if power == 0 else f"I(({response})^{power:g})"
    refit = model.refit(replace(outcome, values=boxcox(relative, power)))
    return _on_other_scale(
        case,
        refit,
        NAMED_POWERS.get(power, f"power {power:g}"),
        "that the data favor",
        f"{text} as the response",
        power=float(power),
    )


def _under_censoring(case: Case, model: TermFit, piles: dict[str, tuple[float, float]]) -> Check:
    outcome = model.fit.outcome
    floor, ceiling = (
        piles.get(name, (bound,))[0] for name, bound in (("floor", -np.inf), ("ceiling", np.inf))
    )
    family: Family = Censored(dispersion=1.5 * model.fit.scale, floor=floor, ceiling=ceiling)
    latent = model.fit
    for _ in range(20):
        latent = fit(
            replace(outcome, family=family),
            [*model.fixed, case.target.columns],
            model.blocks,
            latent,
        )
        # Fitted values track the noise, so maximum likelihood alone would understate it.
        before, room = family.dispersion, 1 - float(latent.leverage.sum()) / case.study.rows
        family = best_dispersion(family, outcome.values, latent.linear_predictor, outcome.weights)
        family = family.with_dispersion(family.dispersion / max(room, 0.5))
        if abs(family.dispersion / before - 1) < 0.01:
            break
    else:
        raise FitError("The censored model did not converge.")
    refit = _readjusted(case, replace(outcome, family=family), latent)
    test = summarize_term(refit, case.alpha)
    where = listing(
        f"{percent(share)} of responses at the {name} of {number(value)}"
        for name, (value, share) in piles.items()
    )
    details = {
        "scale": "censored",
        "test": test,
        "piles": {name: {"value": v, "share": s} for name, (v, s) in piles.items()},
    }
    if not case.lost_in(refit):
        return Check.of(
            False,
            f"The term holds in a censored model that allows for {where} ({p_text(test.p_value)}).",
            **details,
        )
    bounds = f"left = {floor:g}, right = {ceiling:g}".replace("inf", "Inf")
    return overturning(
        f"The term is lost in a censored model that allows for {where} ({p_text(test.p_value)}).",
        "censoring",
        f"Fit {case.study.formula.tree} as a censored (Tobit) model with {bounds}, or use a "
        "measure with more range.",
        **details,
    )

"""Does the term depend on a bent response: its scale, its family, its bounds or its zeros?"""

from dataclasses import replace

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.variants import Variant
from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.likelihood import ExponentialFamily, Support
from interaudit.engine.families.poisson import Poisson
from interaudit.engine.families.positive_counts import PositiveCounts
from interaudit.engine.families.truncated import Truncated
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.formula.terms import label
from interaudit.procedures import responses
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.target import bent_product
from interaudit.procedures.transformation import (
    CLEARLY_BETTER,
    Power,
    Rescaling,
    Rescalings,
    implied_share,
    rescalings,
)
from interaudit.results import Reason, Status
from interaudit.support.arrays import Array, is_binary
from interaudit.support.tally import Tally
from interaudit.text.checks.scale import ScaleDetails, ScaleFinding
from interaudit.verdicts.evidence import Alternative, Edit, Finding

# Another scale is worth a refit only if its bend could make this share of the estimate.
TELLING_BEND = 0.25
# A power that gains this much in each row is plainly the better scale, whatever the term.
PLAIN_GAIN = 0.1
RANGES, MOST_BENT_COLUMNS = (30, 10), 27


def run(case: Case) -> Finding:
    outcome, options = case.study.outcome, case.model.options
    found: ScaleFinding | None
    if options.chance and not case.study.spec.options.asymptote:
        found = _guessing(case, options.chance)
    elif outcome.family.support in (Support.COUNTS, Support.RATES) and outcome.family.concave:
        found = _without_zeros(case)
    elif outcome.family.linear and not outcome.offset.any():
        found = _for_linear(case, case.fits[0]) or ScaleFinding(details={})
    else:
        found = _beside_offset(case) if outcome.family.linear else None
    if found is None:
        link = None if outcome.family.linear else outcome.family.link
        return ScaleFinding(status=Status.NOT_RUN, details={}, link=link)
    if options.own_scale and found.alternative and found.alternative.reason is Reason.SCALE:
        return replace(found, alternative=replace(found.alternative, binding=False))
    return found


def _proposal(details: ScaleDetails, *edits: Edit, plainer: tuple[Edit, ...] = ()) -> ScaleFinding:
    reason = Reason.CENSORING if "piles" in details else Reason.SCALE
    return ScaleFinding(details=details, alternative=Alternative(reason, edits, plainer))


def _in_family(name: str, link: str | None = None, response: str | None = None) -> Edit:
    cleared = dict.fromkeys(("theta", "correlation", "series", "sphericity", "dispersion"))
    return Edit(response=response, options={"family": name, "link": link, "ml": False, **cleared})


def _response(case: Case) -> str:
    node = case.study.formula.response
    return str(node) if node.kind in ("name", "call", "brackets") else f"({node})"


def _with_power(case: Case, power: Power) -> Edit:
    return Edit(response=power.typed.format(_response(case)))


def _for_linear(case: Case, model: TermFit) -> ScaleFinding | None:
    y = Tally(case.study.outcome.values, case.study.counts)
    if is_binary(y.values):
        return _as_binary(case, model)
    smooths, most = case.model.ranks.two_step.smooths, min(y.size / 12, MOST_BENT_COLUMNS)
    scales = rescalings(model, bent_product(case.study, smooths, case.term, 2, most))
    given, free = scales.given, scales.free

    def is_supported(scale: Rescaling) -> bool:
        if given.deviance - scale.deviance < scale.margin:
            return False
        plain = scale.power is not None and given.normal - scale.normal > PLAIN_GAIN * y.size
        return plain or implied_share(model, scale) >= TELLING_BEND

    better = list(filter(is_supported, scales.powers))
    named = tuple(_with_power(case, own.power) for own in better if own.power)
    best, bends = better[0] if better else given, implied_share(model, free) >= TELLING_BEND
    piles = responses.find_piles(y)
    if _are_counts(y, scales, bool(piles)) and _link_bends(case, model, y.values, Poisson("log")):
        return _proposal({"scale": "log"}, _in_family("poisson"), plainer=named)
    cut, gain = (
        len(np.unique(y.values)) > RANGES[0],
        given.normal - min(own.deviance for own in (given, best, free)),
    )
    if cut and not piles and _is_truncated(case, model, gain):
        bounds = responses.cut_off(case.model.whole)
        return _proposal({"scale": "truncated", "bounds": bounds}, _in_family("truncated-normal"))
    if bends and (piles or (free.deviance < best.normal and (better or is_supported(free)))):
        edits = _as_ordinal(case)
        edits += [_with_power(case, own.power) for own in scales.powers[:1] if own.power]
        if piles:
            return _proposal({"scale": "ordinal", "piles": piles}, *edits)
        return _proposal({"scale": "ordinal"}, *edits, plainer=named)
    if best.power is None:
        return None
    return _proposal({"scale": best.power.name, "power": best.power.exponent}, named[0])


def _as_ordinal(case: Case) -> list[Edit]:
    """One model for floors, ceilings, ratings and bends. Fewer ranges are easier to fit."""
    cut = [f"ranges({_response(case)}, {count})" for count in RANGES]
    few = len(np.unique(case.study.outcome.values)) <= RANGES[0]
    return [_in_family("ordinal", "probit", own) for own in (None if few else cut[0], cut[1])]


def _beside_offset(case: Case) -> ScaleFinding | None:
    """An offset fixes the scale, but not against a floor. There it becomes a predictor."""
    if not (piles := responses.find_piles(Tally(case.study.outcome.values, case.study.counts))):
        return None
    terms = tuple(f"I({node})" for node in case.study.formula.offsets)
    edits = (replace(edit, terms=terms) for edit in _as_ordinal(case))
    return _proposal({"scale": "ordinal", "piles": piles}, *edits)


def _are_counts(y: Tally, scales: Rescalings, piled: bool) -> bool:
    """Their variance follows their mean, which makes the square root fit best."""
    best = scales.powers[0].power if scales.powers else None
    root = best is not None and best.exponent == 0.5 and not piled
    return scales.uneven and not (y.values % 1).any() and (root or responses.looks_like_counts(y))


def _link_bends(case: Case, model: TermFit, values: Array, family: ExponentialFamily) -> bool:
    """Whether effects that only add up under a link would make a telling share of the estimate."""
    outcome = replace(case.study.outcome.without_random_effects(), values=values, family=family)
    means = family.mean(fit(outcome, [case.target.others]).linear_predictor)
    return (
        model.share_of(means * np.ptp(case.study.outcome.values) / np.ptp(values)) >= TELLING_BEND
    )


def _as_binary(case: Case, model: TermFit) -> ScaleFinding | None:
    y = case.study.outcome.values
    if not _link_bends(case, model, values := 1.0 * (y > y.min()), Binomial("logit")):
        return None
    response = None if (values == y).all() else f"I({_response(case)} > {y.min():.15g})"
    return _proposal({"scale": "log-odds"}, _in_family("binomial", response=response))


def _truncation(model: Variant) -> tuple[Fit, float] | None:
    """Whether rows were cut off is a matter of the response, so one fit decides for all terms."""
    normal = model.whole
    return responses.truncated_fit(normal, model.whole_with) if responses.cut_off(normal) else None


def _is_truncated(case: Case, model: TermFit, gain_to_beat: float) -> bool:
    found = case.model.once(_truncation)
    if found is None or found[1] < max(gain_to_beat, CLEARLY_BETTER):
        return False
    family, unit = found[0].outcome.family, np.sqrt(case.model.whole.scale)
    assert isinstance(family, Truncated)
    means = family.mean(model.without_term(found[0].linear_predictor))
    return model.share_of(unit * means) >= TELLING_BEND


def _guessing(case: Case, chance: float) -> ScaleFinding:
    outcome = case.study.outcome
    exact = is_binary(outcome.values) or not outcome.family.has_scale
    link = outcome.family.link if outcome.family.link in ("probit", "cloglog") else None
    edit = _in_family("binomial" if exact else "quasibinomial", link)
    edit = replace(edit, options={**edit.options, "asymptote": chance})
    return _proposal({"scale": "above chance", "chance": chance}, edit)


def _without_zeros(case: Case) -> ScaleFinding | None:
    """The term may lie in the counts, or in whether there are any."""
    if (zeros := responses.excess_zeros(case.fits[0].fit)) is None:
        return None
    some, details = f"{_response(case)} > 0", ScaleDetails(scale="hurdle", zeros=zeros)
    if responses.lies_in_zeros(case.fits[0]):
        return _proposal(details, _in_family("binomial", response=f"I({some})"))
    main = " + ".join(label(term) for term in case.study.formula.fixed.terms if len(term) == 1)
    inflated = _in_family("negative-binomial")
    inflated = replace(inflated, options={**inflated.options, "zero_inflation": f"~ {main or 1}"})
    return _proposal(details, inflated, replace(_in_family(PositiveCounts.name), condition=some))

"""The first stage: every number of a term, and what its checks find."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from interaudit.auditing.case import Case, Fits
from interaudit.auditing.checks import run_check
from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import FitError
from interaudit.formula.terms import Term, label
from interaudit.procedures.adjusted import Adjusted, TermFit, adjust
from interaudit.procedures.shift import measure_shift
from interaudit.procedures.summary import summarize, summarize_term
from interaudit.procedures.target import isolate
from interaudit.results import CheckName, ShiftTest, TermTest
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import Finding, Measurements, Overlap, Skip, Skipped


def measure_term(fits: Fits, term: Term, reported: TermTest) -> Case:
    study, two_step, alpha = fits.study, fits.ranks.two_step, fits.options.alpha
    contrasts, names = study.contrasts(term)

    def variant(estimate: Estimate | None) -> TermTest | None:
        return summarize(estimate, names, alpha) if estimate else None

    mixed = None
    with suppress(FitError):  # it is for information, and must not cost the verdict
        mixed = two_step.mixed_estimate(contrasts)
    measured = Measurements(
        reported=reported,
        two_step=summarize(two_step.estimate(contrasts), names, alpha),
        two_step_mixed=variant(mixed),
        two_step_robust=variant(two_step.robust_estimate(contrasts)),
        has_curves=bool(study.lines),
        reported_is_robust=study.covariance.robust,
    )
    target = isolate(study, term)
    if adjusted := adjust(study, target, two_step.smooths, two_step.step_one):
        measured = _with_adjusted(measured, adjusted, alpha)
    return Case(fits, target, adjusted, measured, rules.stands(rules.decide(measured, alpha)[0]))


def _with_adjusted(measured: Measurements, adjusted: Adjusted, alpha: float) -> Measurements:
    model, mimicry = adjusted.model, adjusted.mimicry
    shift = measure_shift(model, alpha)
    bounds = (1 - shift.interval[1], 1 - shift.interval[0]) if shift.interval else (None, None)
    return replace(
        measured,
        adjusted=summarize_term(model, alpha),
        shift=ShiftTest(shift.p_value, 1 - shift.retained, *bounds),
        overlap=Overlap(mimicry.overlap, mimicry.chance, mimicry.chance_limit),
        straight_p_value=shift.straight.p_value,
        straight_plain_p_value=shift.straight_plain.p_value,
        completed=bool(model.target.added),
        opposes_reported=_opposes(measured.reported, model),
    )


def _opposes(reported: TermTest, model: TermFit) -> bool:
    """Whether the adjusted estimate points away from the reported one, where they compare."""
    if [coefficient.name for coefficient in reported.coefficients] != model.names:
        return False
    ours = model.in_user_terms(model.estimate)
    theirs = np.array([coefficient.estimate for coefficient in reported.coefficients])
    return bool((ours.whitener @ theirs) @ (ours.whitener @ ours.values) < 0)


def run_checks(case: Case, announce: Callable[[str], None]) -> dict[CheckName, Finding]:
    findings: dict[CheckName, Finding] = dict.fromkeys(CheckName, Skipped(Skip.NOT_CHOSEN))
    for name in case.fits.options.checks:
        announce(f"{label(case.target.term)}: {name}")
        findings[name] = run_check(name, case)
    return findings

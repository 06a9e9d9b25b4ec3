"""The second stage: a term's four tests, as the plain numbers that the rules take."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.pooling import pool
from interaudit.engine.families.likelihood import Support
from interaudit.errors import FitError
from interaudit.procedures.shift import measure_shift, pool_shifts
from interaudit.procedures.summary import opposes, summarize, summarize_pooled
from interaudit.procedures.two_step import TwoStep
from interaudit.results import ShiftTest, TermTest
from interaudit.support.arrays import Array
from interaudit.verdicts.evidence import Measurements, Overlap


def measure(case: Case) -> Measurements:
    study, family, names = case.given.study, case.study.outcome.family, case.hypothesis.names
    judged = [own.two_step.estimate(own.hypothesis.contrasts) for own in case.each]
    measured = Measurements(
        reported=case.reported,
        two_step=summarize_pooled(judged, names, case.alpha),
        two_step_as_coded=_as_coded(case, TwoStep.estimate),
        two_step_mixed=_as_coded(case, TwoStep.mixed_estimate),
        two_step_robust=_as_coded(case, TwoStep.robust_estimate),
        has_curves=bool(study.lines),
        reported_is_robust=study.covariance.robust,
        noise_can_differ=family.has_scale
        or bool(family.shape.size and family.support is Support.COUNTS)
        or family.can_be_overdispersed(study.outcome.values),
        overdispersed=case.given.reported.overdispersion is not None,
        dependent=bool(case.allowances),
        circular=case.circular,
    )
    if not (fits := case.fits):
        return measured
    test, shifts = case.test, [measure_shift(fit, case.alpha) for fit in fits]
    shift = pool_shifts(fits, shifts, case.alpha) if case.imputed else shifts[0]
    straight = pool([f.in_user_terms(own.straight) for f, own in zip(fits, shifts, strict=True)])
    bounds = (1 - shift.interval[1], 1 - shift.interval[0]) if shift.interval else (None, None)
    mimicry = [own.adjusted.mimicry for own in case.each if own.adjusted]
    overlaps = np.mean([(m.overlap, m.chance, m.chance_limit) for m in mimicry], axis=0)
    return replace(
        measured,
        adjusted=test,
        shift=ShiftTest(shift.p_value, 1 - shift.retained, *bounds),
        overlap=replace(Overlap(*overlaps.tolist()), predicted=mimicry[0].predicted),
        straight=summarize(straight, fits[0].names, case.alpha, shift.straight),
        straight_plain_p_value=shift.straight_plain.p_value,
        lone_cluster=fits[0].covariance.lone,
        completed=bool(case.target.added),
        opposes_reported=opposes(case.reported, fits),
    )


def _as_coded(case: Case, test: Callable[[TwoStep, Array], Estimate | None]) -> TermTest | None:
    """A variant of the two-step test, of the term's own coefficients."""
    try:
        found = [test(own.two_step, own.given.study.contrasts(case.term)[0]) for own in case.each]
    except FitError:  # it is for information, and must not cost the verdict
        return None
    names, estimates = case.given.study.contrasts(case.term)[1], [own for own in found if own]
    return summarize_pooled(estimates, names, case.alpha) if estimates else None

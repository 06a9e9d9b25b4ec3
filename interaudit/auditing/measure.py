"""The first stage: every number of a term, and what its checks find."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from interaudit.auditing.case import Case, Fits
from interaudit.auditing.checks import run_check
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.families.likelihood import Support
from interaudit.errors import FitError
from interaudit.formula.terms import Term, label
from interaudit.model.hypothesis import hypothesis_of
from interaudit.procedures.adjusted import Adjusted, TermFit, adjust
from interaudit.procedures.pooling import pool, require_alike
from interaudit.procedures.shift import Shift, measure_shift, pool_shifts
from interaudit.procedures.summary import summarize_pooled, summarize_term
from interaudit.procedures.target import Target, isolate
from interaudit.results import CheckName, ShiftTest, Status, TermTest
from interaudit.support.parallel import each
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import Finding, Measurements, Overlap, Skip, Skipped

# The checks that can overturn a term run on this many imputations, and the middle answer counts.
CHECKED_IMPUTATIONS = 5


def measure_term(imputed: Sequence[Fits], term: Term, reported: Sequence[Estimate]) -> Case:
    """`imputed` has one entry for every imputation, and the case is the first one's."""
    tests = [_run_tests(fits, term, own) for fits, own in zip(imputed, reported, strict=True)]
    cases = tuple(
        _case(fits, own, _measurements([own], fits))
        for fits, own in zip(imputed, tests, strict=True)
    )
    if len(cases) == 1:
        return cases[0]
    pooled = _case(imputed[0], tests[0], _measurements(tests, imputed[0]))
    adjusted = pooled.adjusted if pooled.measured.overlap else None
    return replace(pooled, adjusted=adjusted, imputed=cases)


@dataclass(frozen=True)
class _Tests:
    """A term's tests in one data set."""

    names: list[str]
    reported: Estimate
    two_step: Estimate
    two_step_as_coded: Estimate
    two_step_mixed: Estimate | None
    two_step_robust: Estimate | None
    target: Target
    adjusted: Adjusted | None
    shift: Shift | None


def _run_tests(fits: Fits, term: Term, reported: Estimate) -> _Tests:
    study, two_step, mixed = fits.study, fits.published, None
    (contrasts, names), target = study.contrasts(term), isolate(study, term)
    judged = two_step.estimate(hypothesis_of(two_step.study, term).contrasts)
    with suppress(FitError):  # it is for information, and must not cost the verdict
        mixed = two_step.mixed_estimate(contrasts)
    plain, robust = two_step.estimate(contrasts), two_step.robust_estimate(contrasts)
    adjusted = adjust(study, target, two_step.smooths, fits.ranks.two_step.step_one, fits.start)
    shift = measure_shift(adjusted.model, fits.options.alpha) if adjusted else None
    return _Tests(names, reported, judged, plain, mixed, robust, target, adjusted, shift)


def _case(fits: Fits, tests: _Tests, measured: Measurements) -> Case:
    stands = rules.is_claim(rules.decide(measured, fits.options.alpha)[0])
    return Case(fits, tests.target, tests.adjusted, measured, stands)


def _measurements(tests: Sequence[_Tests], fits: Fits) -> Measurements:
    study, alpha, family = fits.study, fits.options.alpha, fits.study.outcome.family

    def variant(estimates: Sequence[Estimate | None]) -> TermTest | None:
        found = [estimate for estimate in estimates if estimate]
        return summarize_pooled(found, tests[0].names, alpha) if len(found) == len(tests) else None

    measured = Measurements(
        reported=summarize_pooled([t.reported for t in tests], tests[0].names, alpha),
        two_step=summarize_pooled([t.two_step for t in tests], tests[0].names, alpha),
        two_step_as_coded=variant([t.two_step_as_coded for t in tests]),
        two_step_mixed=variant([t.two_step_mixed for t in tests]),
        two_step_robust=variant([t.two_step_robust for t in tests]),
        has_curves=bool(study.lines),
        reported_is_robust=study.covariance.robust,
        noise_can_differ=family.has_scale
        or bool(family.shape.size and family.support is Support.COUNTS)
        or family.can_be_overdispersed(study.outcome.values),
        dependent=bool(fits.sources),
    )
    adjusted, shifts = (
        [t.adjusted for t in tests if t.adjusted],
        [t.shift for t in tests if t.shift],
    )
    if len(adjusted) < len(tests):
        return measured
    models, mimicry = [a.model for a in adjusted], [a.mimicry for a in adjusted]
    if len(models) == 1:
        test, shift = summarize_term(models[0], alpha), shifts[0]
    else:
        require_alike([model.names for model in models])
        test = summarize_pooled([model.user_estimate for model in models], models[0].names, alpha)
        shift = pool_shifts(models, shifts, alpha)
    bounds = (1 - shift.interval[1], 1 - shift.interval[0]) if shift.interval else (None, None)
    overlaps = np.mean([(m.overlap, m.chance, m.chance_limit) for m in mimicry], axis=0)
    return replace(
        measured,
        adjusted=test,
        shift=ShiftTest(shift.p_value, 1 - shift.retained, *bounds),
        overlap=replace(Overlap(*overlaps.tolist()), predicted=mimicry[0].predicted),
        straight_p_value=shift.straight.p_value,
        straight_plain_p_value=shift.straight_plain.p_value,
        completed=bool(models[0].target.added),
        opposes_reported=_opposes(measured.reported, models),
    )


def _opposes(reported: TermTest, models: Sequence[TermFit]) -> bool:
    """Whether the adjusted estimate points away from the reported one, where they compare."""
    if [coefficient.name for coefficient in reported.coefficients] != models[0].names:
        return False
    ours = pool([model.user_estimate for model in models])
    theirs = np.array([coefficient.estimate for coefficient in reported.coefficients])
    return bool((ours.whitener @ theirs) @ (ours.whitener @ ours.values) < 0)


def run_checks(case: Case, announce: Callable[[str], None]) -> dict[CheckName, Finding]:
    def finding(name: CheckName) -> Finding:
        announce(f"{label(case.target.term)}: {name}")
        found = sorted((run_check(name, one) for one in _to_check(case, name)), key=_severity)
        return found[len(found) // 2]

    chosen = case.fits.options.checks
    findings: dict[CheckName, Finding] = dict.fromkeys(CheckName, Skipped(Skip.NOT_CHOSEN))
    return findings | dict(
        zip(chosen, each(finding, chosen, case.study.worth_threads), strict=True)
    )


def _to_check(case: Case, name: CheckName) -> list[Case]:
    if not case.imputed or case.adjusted is None:
        return [case]
    if name not in rules.OVERTURNING:
        return [case.imputed[0]]
    chosen = case.imputed[:CHECKED_IMPUTATIONS]
    return [replace(case, fits=c.fits, target=c.target, adjusted=c.adjusted) for c in chosen]


def _severity(finding: Finding) -> tuple[bool, bool, bool]:
    return finding.overturns is not None, finding.unfinished, finding.status is Status.FLAGGED

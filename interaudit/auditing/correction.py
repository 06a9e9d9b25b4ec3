"""The corrected model: the user's own, with the least that reaches the audit's conclusion.

Every candidate is fitted as it is printed, and must also pass the adjusted test's judgment.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from interaudit.auditing.case import Case
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term, label
from interaudit.formula.values import Factor
from interaudit.model.binding import respecified
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.study import Study
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.procedures.summary import summarize_pooled, summarize_term
from interaudit.procedures.target import isolate
from interaudit.results import CheckName, Corrected, Reason, TermTest, Verdict
from interaudit.verdicts import rules, thresholds
from interaudit.verdicts.evidence import Finding

Curve = tuple[str, tuple[str, ...]]
SPLINE_DEGREES = (3, 5, 9)
# What a formula can mend.
MENDABLE = (
    Reason.INCOMPLETE_MODEL,
    Reason.OMITTED_MODERATION,
    Reason.RANDOM_SLOPE,
    Reason.DEPENDENCE,
    Reason.SCALE,
)


def wants_correction(case: Case, decision: rules.Decision) -> bool:
    verdict, reason = decision
    if verdict is Verdict.ROBUST:  # the term stands, but its size is another
        shift = case.measured.shift
        return (shift.p_value or 0) < case.alpha and abs(
            shift.explained or 0
        ) > thresholds.NOTABLE_SHIFT
    return reason in MENDABLE or verdict in (Verdict.AMBIGUOUS, Verdict.REVERSED, Verdict.MASKED)


def correct(
    case: Case,
    decision: rules.Decision,
    findings: Mapping[CheckName, Finding],
    curves: Sequence[Curve],
) -> Corrected | None:
    """The simplest candidate that agrees with the audit's estimate, or else with its test."""
    if case.adjusted is None:
        return None
    causes = [finding for finding in findings.values() if finding.overturns]
    response = next((cause.response for cause in causes if cause.response), None)
    missing = [name for name in case.target.added if name != "the intercept"]
    missing += [*_groups(case), *(text for cause in causes for text in cause.additions)]
    by_curves = decision[0] is not Verdict.FRAGILE
    if not (by_curves or missing or response):
        return None
    fallback = None
    for added in _curves(case, curves, by_curves, needed=by_curves and not missing):
        text = case.study.formula.adding([*missing, *added], response)
        with suppress(FitError, InputError, np.linalg.LinAlgError):
            if test := _concluding_test(case, text, rules.is_claim(decision[0])):
                if not by_curves or _is_near(test, case.measured.adjusted):
                    return Corrected(text, test)
                fallback = fallback or Corrected(text, test)
    return fallback


def _groups(case: Case) -> Iterator[str]:
    """Random effects for the groupings that were found, with a slope where the term has one."""
    for source in case.fits.sources:
        groups = source.sharing.units
        if source.sharing.kind == "predictors" or groups is None:
            continue
        varying = [label(case.target.variables[name]) for name in case.varying_within(groups.codes)]
        known = any(groups.name == own.name for own in case.two_step.study.random_groups)
        slope = varying[0] if source.robust and len(varying) == 1 else None
        if not (known or source.clustered):
            yield f"(1{f' + {slope}' if slope else ''} | {groups.name})"


def _curves(
    case: Case, likeliest: Sequence[Curve], blamed: bool, needed: bool
) -> Iterator[list[str]]:
    """No curves; squares where the data bend; squares of all that imitate the term; splines."""
    two_step, smooths = case.two_step, case.two_step.smooths
    bent = {
        name
        for name in smooths.ranks
        if two_step.step_one.edf_of(smooths.curve(name).layout) > thresholds.BENT_EDF
    }
    imitating = list(
        dict.fromkeys([*(case.adjusted.mimicry.shares if case.adjusted else ()), *likeliest])
    )
    ladder = [([curve for curve in likeliest if curve[0] in bent], 2), (imitating, 2)]
    ladder += [(imitating, degree) for degree in SPLINE_DEGREES]
    if not blamed:  # adding curves until a p-value crosses alpha would be a search for one
        ladder = ladder[:1]
    seen: list[list[str]] = [[]] if needed else []
    for curves, degree in [([], 0), *ladder]:
        terms = [text for curve in curves if (text := _spelled(case, curve, degree))]
        if terms not in seen:
            seen.append(terms)
            yield terms


def _spelled(case: Case, curve: Curve, degree: int) -> str | None:
    study, (name, moderators) = case.study, curve
    variable = study.variables.by_name[name]
    degree = min(degree, variable.distinct - 1)
    numeric = [atom for atom in variable.atoms if not isinstance(study.value(atom), Factor)]
    held = sum(study.block_of((atom,)).width for atom in numeric)
    if degree <= held:
        return None
    base = variable.node if variable.node.kind in ("name", "call") else f"({variable.node})"
    text = f"I({base}^2)" if degree == 2 else f"splines::ns({variable.node}, {degree})"
    if degree == 2 and not held:  # the variable behind a split has no line yet
        text = f"poly({variable.node}, 2)" if not study.sample.dropped else f"I({base}) + {text}"
    by = [label(study.variables.by_name[other].atoms[:1]) for other in moderators]
    return " * ".join([f"({text})" if by and " + " in text else text, *by])


def _concluding_test(case: Case, text: str, claimed: bool) -> TermTest | None:
    """The model's own test of the term, if it and its adjusted test conclude as the audit did."""
    given = [own.two_step.study for own in case.imputed or (case,)]
    studies = [respecified(study, text) for study in given]
    fits, term = list(map(fit_reported, studies)), same_term_in(studies[0], case.target.term)
    tested = [hypothesis_of(study, term) for study in studies]
    contrasts, names = [own.contrasts for own in tested], [own.names for own in tested]
    if not names[0] or any(own != names[0] for own in names):
        return None
    estimates = [fitted.estimate(own) for fitted, own in zip(fits, contrasts, strict=True)]
    test = summarize_pooled(estimates, names[0], case.alpha)
    if test.significant(case.alpha) != claimed or (claimed and not _same_way(test, case)):
        return None
    if case.imputed:
        return test
    return (
        test
        if _adjusted_test(case, studies[0], fits[0]).significant(case.alpha) == claimed
        else None
    )


def _adjusted_test(case: Case, study: Study, fitted: Reported) -> TermTest:
    """As an audit of the corrected model would run it."""
    outcome, start, same_rows = fitted.outcome, fitted.working, study.rows == case.study.rows
    if case.fits.sources and same_rows and study.formula.random == case.study.formula.random:
        outcome = replace(case.study.outcome, values=outcome.values)
        start = case.fits.ranks.two_step.step_one
    study, k = replace(study, outcome=outcome), case.fits.options.k
    smooths = case.two_step.smooths.for_other(study.variables, k, () if same_rows else None)
    again = adjust(study, isolate(study, same_term_in(study, case.target.term)), smooths, start)
    return summarize_term(again.model if again else None, case.alpha)


def same_term_in(study: Study, term: Term) -> Term:
    return next(own for own in study.formula.fixed.terms if set(own) == set(term))


def _pairs(test: TermTest, adjusted: TermTest) -> Iterator[tuple[float, float]]:
    """Each coefficient of both tests, in the adjusted test's errors."""
    own = {coefficient.name: coefficient.estimate for coefficient in test.coefficients}
    for coefficient in adjusted.coefficients:
        if coefficient.name in own and coefficient.std_error:
            yield own[coefficient.name] / coefficient.std_error, coefficient.statistic


def _same_way(test: TermTest, case: Case) -> bool:
    return sum(ours * theirs for ours, theirs in _pairs(test, case.measured.adjusted)) > 0


def _is_near(test: TermTest, adjusted: TermTest) -> bool:
    return all(
        abs(ours - theirs) < thresholds.NEAR_ERRORS for ours, theirs in _pairs(test, adjusted)
    )

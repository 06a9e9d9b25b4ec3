"""The decision rules. The first that matches decides."""

import math
from collections.abc import Collection, Mapping, Sequence
from statistics import NormalDist

from interaudit.errors import FINDING, NOT_AUDITED, PASSED
from interaudit.results import CheckName, Interaction, Reason, TermTest, Verdict
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Fate, Finding, Measurements, Overlap

Decision = tuple[Verdict, Reason]
# The checks that propose alternatives, in order. A wild row would mislead those after it, and a
# bent scale or a missing slope would make products look supported.
OVERTURNING = (
    CheckName.BASELINE,
    CheckName.INFLUENCE,
    CheckName.SCALE,
    CheckName.HAZARDS,
    CheckName.SLOPES,
    CheckName.MODERATION,
    CheckName.RELIABILITY,
)


def decide(measured: Measurements, alpha: float) -> Decision:
    """The verdict before the checks, for a term that could be fitted."""
    adjusted, shift = measured.adjusted.significant(alpha), measured.shift
    shifted = shift.p_value is not None and shift.p_value < alpha
    explained = shift.explained or 0.0
    if not measured.reported.significant(alpha):
        if adjusted and shifted:
            return Verdict.MASKED, Reason.HIDDEN_BY_CURVES
        return Verdict.NOT_DETECTED, Reason.NOT_SIGNIFICANT
    if measured.circular:
        return Verdict.FRAGILE, Reason.REGRESSION_TO_MEAN
    if measured.overlap is None:
        if measured.has_curves:
            return Verdict.AMBIGUOUS, Reason.INDISTINGUISHABLE
        return Verdict.NOT_APPLICABLE, Reason.NOTHING_TO_SMOOTH
    by_curves = shifted and explained > 0 and _beyond_chance(measured.overlap)
    if measured.dependent and not adjusted and measured.straight_p_value >= alpha:
        if by_curves and explained >= thresholds.MOST_OF_TERM:
            return Verdict.AMBIGUOUS, Reason.EXPLAINED
        return Verdict.FRAGILE, Reason.DEPENDENCE
    if measured.lone_cluster and not adjusted and measured.straight_p_value >= alpha:
        return Verdict.FRAGILE, Reason.SINGLE_GROUP
    if not measured.has_curves and _lost_by_completing(measured, alpha):
        return Verdict.FRAGILE, Reason.INCOMPLETE_MODEL
    if not measured.has_curves and adjusted:
        return Verdict.NOT_APPLICABLE, Reason.NOTHING_TO_SMOOTH
    if adjusted and (explained > 1 or (measured.completed and measured.opposes_reported)):
        return Verdict.REVERSED, Reason.SIGN_CHANGE
    if adjusted:
        return Verdict.ROBUST, Reason.SURVIVES_CURVES
    if by_curves:
        return Verdict.AMBIGUOUS, Reason.EXPLAINED
    if _lost_by_completing(measured, alpha):
        return Verdict.FRAGILE, Reason.INCOMPLETE_MODEL
    if _lost_by_robust_errors(measured, alpha):
        return Verdict.FRAGILE, Reason.ROBUST_ERRORS
    if _beyond_chance(measured.overlap) and measured.overlap.share > thresholds.TELLING_OVERLAP:
        return Verdict.AMBIGUOUS, Reason.INDISTINGUISHABLE
    return Verdict.FRAGILE, Reason.BORDERLINE


def _lost_by_completing(measured: Measurements, alpha: float) -> bool:
    """Under errors of the reported kind, so that only the added terms differ."""
    robust = measured.reported_is_robust
    p_value = measured.straight_p_value if robust else measured.straight_plain_p_value
    return measured.completed and p_value >= alpha


def _lost_by_robust_errors(measured: Measurements, alpha: float) -> bool:
    """Robust errors that are the user's own lose nothing by a stricter form."""
    plain, robust = measured.straight_plain_p_value, measured.straight_p_value
    if measured.overdispersed and robust >= alpha:
        return True
    if measured.reported_is_robust or not measured.noise_can_differ or not plain < alpha <= robust:
        return False
    plain, robust = (abs(NormalDist().inv_cdf(max(p / 2, 1e-300))) for p in (plain, robust))
    return plain > thresholds.WIDER_ERRORS * robust


def _beyond_chance(overlap: Overlap) -> bool:
    """Whether the predictors depend on each other, so that a curve can be a cause at all."""
    clearly = max(thresholds.MOST_OF_TERM, thresholds.TIMES_CHANCE * overlap.chance)
    dependent = overlap.predicted or overlap.share > min(overlap.chance_limit, clearly)
    return dependent and overlap.share > thresholds.LEAST_OVERLAP


def stands(verdict: Verdict) -> bool:
    """Whether the verdict says that the term is there as reported."""
    return verdict in (Verdict.ROBUST, Verdict.NOT_APPLICABLE)


def is_claim(verdict: Verdict) -> bool:
    """Whether it says that there is an interaction, which another cause could then overturn."""
    return stands(verdict) or verdict in (Verdict.MASKED, Verdict.REVERSED)


def fate(before: TermTest, after: TermTest, turned: bool, alpha: float) -> Fate:
    """The one rule for every alternative. Models differ in their units, so statistics compare."""
    if after.significant(alpha):
        return Fate.TURNED if turned else Fate.HOLDS
    assert before.f_statistic  # only a significant term is tried
    left = math.sqrt((after.f_statistic or 0) / before.f_statistic)
    return Fate.TIPPED if left > 1 - thresholds.TELLING_FALL else Fate.LOST


def unfinished(findings: Mapping[CheckName, Finding]) -> list[CheckName]:
    return [name for name in OVERTURNING if findings[name].unfinished]


def after_checks(decision: Decision, findings: Mapping[CheckName, Finding]) -> Decision:
    verdict, reason = decision
    cause = next((finding for finding in findings.values() if finding.overturns), None)
    if cause is None:
        failed = stands(verdict) and unfinished(findings)
        return (Verdict.NOT_AUDITABLE, Reason.CHECK_FAILED) if failed else decision
    assert cause.trial and cause.alternative
    if verdict is Verdict.MASKED:
        return Verdict.NOT_DETECTED, Reason.NOT_SIGNIFICANT
    # Where curves clearly move the estimate they are a cause too, and the sentence names both.
    if reason is Reason.EXPLAINED:
        return decision
    if cause.trial.fate is Fate.TIPPED:
        return Verdict.FRAGILE, Reason.BORDERLINE
    turned = cause.trial.fate is Fate.TURNED
    return Verdict.AMBIGUOUS if turned else Verdict.FRAGILE, cause.alternative.reason


def exit_code(interactions: Sequence[Interaction], fail_on: Collection[Verdict]) -> int:
    open_verdicts = {item.verdict for item in interactions if item.acknowledged is None}
    if Verdict.NOT_AUDITABLE in open_verdicts:
        return NOT_AUDITED
    return FINDING if open_verdicts & set(fail_on) else PASSED

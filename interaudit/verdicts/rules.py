"""The decision rules. The first that matches decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.errors import FINDING, NOT_AUDITED, PASSED
from interaudit.model.study import Study
from interaudit.procedures.adjusted import Adjusted, TermFit
from interaudit.procedures.shift import Shift
from interaudit.results import Check, Interaction, TermTest

# Skewed variables make the limit of chance very wide, but an overlap of most of the term, at twice
# what chance gives on average, is no borderline matter.
MOST = 0.5
OVERTURNING = ("moderation", "slopes", "influence", "scale")


@dataclass(frozen=True)
class Evidence:
    """Which tests are significant, and how the estimate moved."""

    reported: bool
    has_curves: bool
    estimable: bool = False
    adjusted: bool = False
    shift: bool = False
    retained: float = 1.0
    turned_by_completing: bool = False
    lost_by_completing: bool = False
    lost_by_robust_errors: bool = False
    overlap_beyond_chance: bool = True

    @classmethod
    def gather(
        cls, study: Study, reported: TermTest, adjusted: Adjusted | None, shift: Shift | None
    ) -> "Evidence":
        alpha, robust = study.options.alpha, study.wants_robust_errors
        if adjusted is None or shift is None:
            return cls(reported.significant(alpha), bool(study.lines))
        model, mimicry = adjusted.model, adjusted.mimicry
        plain = shift.straight_plain.p_value < alpha
        completed = bool(model.target.added)
        return cls(
            reported.significant(alpha),
            bool(study.lines),
            estimable=True,
            adjusted=model.estimate.p_value < alpha,
            shift=shift.p_value < alpha,
            retained=shift.retained,
            turned_by_completing=completed and _opposes(reported, model),
            lost_by_completing=completed
            and (shift.straight.p_value >= alpha if robust else not plain),
            # Robust errors that are the user's own lose nothing by a stricter form.
            lost_by_robust_errors=plain and not robust and shift.straight.p_value >= alpha,
            overlap_beyond_chance=mimicry.overlap
            > min(mimicry.chance_limit, max(MOST, 2 * mimicry.chance)),
        )


def _opposes(reported: TermTest, model: TermFit) -> bool:
    """Whether the adjusted estimate points away from the reported one, where they compare."""
    if [coefficient.name for coefficient in reported.coefficients] != model.names:
        return False
    ours = model.in_user_terms(model.estimate)
    theirs = np.array([coefficient.estimate for coefficient in reported.coefficients])
    return bool((ours.whitener @ theirs) @ (ours.whitener @ ours.values) < 0)


def decide(evidence: Evidence) -> tuple[str, str]:
    """The verdict and its reason, for a term that could be fitted."""
    if not evidence.reported:
        return (
            ("masked", "hidden_by_curves")
            if evidence.adjusted and evidence.shift
            else ("not_detected", "not_significant")
        )
    if not evidence.has_curves and evidence.lost_by_completing:
        return "fragile", "incomplete_model"
    if not evidence.has_curves:
        return "not_applicable", "nothing_to_smooth"
    if not evidence.estimable:
        return "ambiguous", "indistinguishable"
    if evidence.adjusted:
        turned = evidence.retained < 0 or evidence.turned_by_completing
        return ("reversed", "sign_change") if turned else ("robust", "survives_curves")
    if evidence.shift and evidence.retained < 1:
        return "ambiguous", "explained"
    if evidence.lost_by_completing:
        return "fragile", "incomplete_model"
    if evidence.lost_by_robust_errors:
        return "fragile", "robust_errors"
    return (
        ("ambiguous", "indistinguishable")
        if evidence.overlap_beyond_chance
        else ("fragile", "borderline")
    )


def can_be_overturned(verdict: str) -> bool:
    return verdict in ("robust", "not_applicable")


def is_claim(verdict: str) -> bool:
    """Whether the verdict says, or lets stand, that there is an interaction."""
    return verdict in ("robust", "not_applicable", "masked")


def unfinished(checks: Mapping[str, Check]) -> list[str]:
    return [name for name in OVERTURNING if checks[name].failed]


def after_checks(verdict: str, reason: str, checks: Mapping[str, Check]) -> tuple[str, str]:
    if not can_be_overturned(verdict):
        return verdict, reason
    if causes := [check.overturns for check in checks.values() if check.overturns]:
        return "fragile", causes[0]
    return ("not_auditable", "check_failed") if unfinished(checks) else (verdict, reason)


def exit_code(interactions: Sequence[Interaction], fail_on: Sequence[str]) -> int:
    if any(item.verdict == "not_auditable" for item in interactions):
        return NOT_AUDITED
    failing = any(item.verdict in fail_on and item.acknowledged is None for item in interactions)
    return FINDING if failing else PASSED


def holm(p_values: list[float | None]) -> list[float | None]:
    ordered = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for position, (p, index) in enumerate(ordered):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(ordered) - position)))
    return adjusted

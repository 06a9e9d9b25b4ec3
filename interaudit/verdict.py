"""The decision rules. The first that matches decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from interaudit.errors import FINDING, NOT_AUDITED, PASSED
from interaudit.procedures.adjusted import Adjusted
from interaudit.procedures.shift import Shift
from interaudit.results import Check, Interaction


@dataclass(frozen=True)
class Evidence:
    """Which tests are significant, and how the estimate moved."""

    reported: bool
    has_curves: bool
    estimable: bool = False
    adjusted: bool = False
    shift: bool = False
    retained: float = 1.0
    lost_by_completing: bool = False
    lost_by_robust_errors: bool = False
    overlap_beyond_chance: bool = True

    @classmethod
    def gather(
        cls,
        reported: bool,
        has_curves: bool,
        adjusted: Adjusted | None,
        shift: Shift | None,
        alpha: float,
        robust: bool,
    ) -> "Evidence":
        """`robust` says that the reported errors were robust ones already."""
        if adjusted is None or shift is None:
            return cls(reported, has_curves)
        plain, mimicry = shift.straight_plain.p_value < alpha, adjusted.mimicry
        completed = bool(adjusted.model.target.added)
        return cls(
            reported,
            has_curves,
            estimable=True,
            adjusted=adjusted.model.estimate.p_value < alpha,
            shift=shift.p_value < alpha,
            retained=shift.retained,
            lost_by_completing=completed
            and (shift.straight.p_value >= alpha if robust else not plain),
            # Cluster-robust errors are the user's own, so a stricter form of them loses nothing.
            lost_by_robust_errors=plain and not robust and shift.straight.p_value >= alpha,
            overlap_beyond_chance=mimicry.overlap > mimicry.chance_limit,
        )


def decide(evidence: Evidence) -> tuple[str, str]:
    """The verdict and its reason, for a term that could be fitted."""
    if not evidence.reported:
        return (
            ("masked", "hidden_by_curves")
            if evidence.adjusted and evidence.shift
            else ("not_detected", "not_significant")
        )
    if not evidence.has_curves:
        return "not_applicable", "nothing_to_smooth"
    if not evidence.estimable:
        return "ambiguous", "indistinguishable"
    if evidence.adjusted:
        return (
            ("reversed", "sign_change") if evidence.retained < 0 else ("robust", "survives_curves")
        )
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


def after_checks(verdict: str, reason: str, checks: Mapping[str, Check]) -> tuple[str, str]:
    causes = [check.overturns for check in checks.values() if check.overturns]
    return ("fragile", causes[0]) if causes and can_be_overturned(verdict) else (verdict, reason)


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

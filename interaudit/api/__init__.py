"""The Python interface."""

from interaudit.api.audits import AuditResult, audit
from interaudit.api.batches import AuditResults, assert_unambiguous, audit_all
from interaudit.api.plans import PlanResult, plan
from interaudit.api.shapes import ShapeResult, shape

__all__ = [
    "AuditResult",
    "AuditResults",
    "PlanResult",
    "ShapeResult",
    "assert_unambiguous",
    "audit",
    "audit_all",
    "plan",
    "shape",
]

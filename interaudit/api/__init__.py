"""The Python interface."""

from interaudit.api.audits import AuditResult, assert_unambiguous, audit
from interaudit.api.common import as_json
from interaudit.api.plans import PlanResult, plan
from interaudit.api.shapes import ShapeResult, shape

__all__ = [
    "AuditResult",
    "PlanResult",
    "ShapeResult",
    "as_json",
    "assert_unambiguous",
    "audit",
    "plan",
    "shape",
]

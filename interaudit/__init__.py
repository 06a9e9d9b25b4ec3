"""Audit interaction effects: could a curved main effect explain them?"""

from typing import TYPE_CHECKING, Any

from interaudit.errors import FitError, InputError
from interaudit.version import __version__

if TYPE_CHECKING:
    from interaudit.api import (
        AuditResult,
        AuditResults,
        PlanResult,
        ShapeResult,
        assert_unambiguous,
        audit,
        audit_all,
        plan,
        shape,
    )

__all__ = [
    "AuditResult",
    "AuditResults",
    "FitError",
    "InputError",
    "PlanResult",
    "ShapeResult",
    "__version__",
    "assert_unambiguous",
    "audit",
    "audit_all",
    "plan",
    "shape",
]


def __getattr__(name: str) -> Any:
    """Load the numerical libraries on first use, so that `interaudit --help` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'interaudit' has no attribute {name!r}")
    from interaudit import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__

"""What an audit finds, as frozen records. Their fields are the JSON's keys."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Coefficient:
    """`low` and `high` bound the interval at the audit's alpha."""

    name: str
    estimate: float
    std_error: float
    statistic: float
    low: float
    high: float


@dataclass(frozen=True)
class TermTest:
    """One joint F test; `df_denominator` is None for a chi-square. Empty if it could not be run."""

    p_value: float | None = None
    f_statistic: float | None = None
    df: int | None = None
    df_denominator: float | None = None
    coefficients: tuple[Coefficient, ...] = ()

    def significant(self, alpha: float) -> bool:
        return self.p_value is not None and self.p_value < alpha


@dataclass(frozen=True)
class ShiftTest:
    """`explained` is the share of the estimate that goes when curves are allowed."""

    p_value: float | None = None
    explained: float | None = None
    explained_low: float | None = None
    explained_high: float | None = None


@dataclass(frozen=True)
class Check:
    """`details` join the JSON object. `overturns` makes a robust term fragile, for that reason.

    `caveat` goes into the verdict's sentence, and `remedy` into the advice.
    """

    status: str
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)
    overturns: str | None = None
    caveat: str | None = None
    remedy: str | None = None

    @classmethod
    def failure(cls, why: str, **details: Any) -> "Check":
        return cls("not_run", why, {**details, "failed": True})

    @property
    def failed(self) -> bool:
        return bool(self.details.get("failed"))

    @classmethod
    def not_run(cls, why: str, **details: Any) -> "Check":
        return cls("not_run", why, details)

    @classmethod
    def of(cls, flagged: bool, message: str, **details: Any) -> "Check":
        return cls("flagged" if flagged else "passed", message, details)

    def __getitem__(self, key: str) -> Any:
        return self.details[key]


@dataclass(frozen=True)
class Interaction:
    term: str
    verdict: str
    reason: str
    sentence: str = ""
    next_steps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    overlap: float | None = None
    overlap_by_chance: float | None = None
    detectable_effect: Mapping[str, float] = field(default_factory=dict)
    reported: TermTest = TermTest()
    two_step: TermTest = TermTest()
    two_step_mixed: TermTest | None = None
    two_step_robust: TermTest | None = None
    adjusted: TermTest = TermTest()
    shift: ShiftTest = ShiftTest()
    holm_p_value: float | None = None
    suggested_formula: str | None = None
    acknowledged: str | None = None
    checks: Mapping[str, Check] = field(default_factory=dict)

    def is_named(self, text: str) -> bool:
        return same_term(self.term, text)


def same_term(first: str, second: str) -> bool:
    """Whether two texts name one term, whatever their order and spacing, with : or *."""

    def parts(text: str) -> list[str]:
        return sorted(text.replace(" ", "").replace("**", "^").replace("*", ":").split(":"))

    return parts(first) == parts(second)


@dataclass(frozen=True)
class Model:
    formula: str
    family: str
    link: str
    rows_used: int
    rows_dropped: int
    dropped_because: Mapping[str, int]
    groups: Mapping[str, int]
    clusters: int | None
    converged: bool
    singular: bool
    log_likelihood: float | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """What it takes to repeat the audit. `data` is a file's name without its folder."""

    data: str | None
    sha256: str
    alpha: float
    seed: int
    options: Mapping[str, Any]
    versions: Mapping[str, str]


def plain(value: Any) -> Any:
    """Records as strict JSON values: no NaN, no infinity and no NumPy types."""
    if isinstance(value, Check):
        return {"status": value.status, "message": value.message, **plain(value.details)}
    if is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value

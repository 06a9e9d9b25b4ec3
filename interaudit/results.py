"""What an audit finds, as frozen records. Their fields are the JSON's keys."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from enum import StrEnum, auto
from typing import Any

SCHEMA_VERSION = 1


class Verdict(StrEnum):
    """In the order in which reports list them."""

    REVERSED = auto()
    AMBIGUOUS = auto()
    FRAGILE = auto()
    NOT_AUDITABLE = auto()
    MASKED = auto()
    ROBUST = auto()
    NOT_APPLICABLE = auto()
    NOT_DETECTED = auto()


FINDINGS = (Verdict.AMBIGUOUS, Verdict.REVERSED, Verdict.FRAGILE)


class Reason(StrEnum):
    ALIASED = auto()
    TOO_LARGE = auto()
    FIT_FAILED = auto()
    CHECK_FAILED = auto()
    HIDDEN_BY_CURVES = auto()
    NOT_SIGNIFICANT = auto()
    NOTHING_TO_SMOOTH = auto()
    SIGN_CHANGE = auto()
    SURVIVES_CURVES = auto()
    EXPLAINED = auto()
    INDISTINGUISHABLE = auto()
    INCOMPLETE_MODEL = auto()
    ROBUST_ERRORS = auto()
    BORDERLINE = auto()
    OMITTED_MODERATION = auto()
    RANDOM_SLOPE = auto()
    SINGLE_ROW = auto()
    SINGLE_GROUP = auto()
    CENSORING = auto()
    DEPENDENCE = auto()
    SCALE = auto()
    RELIABILITY = auto()
    REGRESSION_TO_MEAN = auto()
    CHANGING_EFFECT = auto()


class Status(StrEnum):
    PASSED = auto()
    FLAGGED = auto()
    NOT_RUN = auto()


class CheckName(StrEnum):
    """In the order in which they run. Each has a module in auditing/checks and in text/checks."""

    BASIS = auto()
    RESIDUALIZATION = auto()
    SIMULATION = auto()
    SMOOTHERS = auto()
    DEPENDENCE = auto()
    BASELINE = auto()
    INFLUENCE = auto()
    SCALE = auto()
    HAZARDS = auto()
    SLOPES = auto()
    MODERATION = auto()
    RELIABILITY = auto()
    TENSOR = auto()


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
    df: float | None = None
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
    """`details` join the JSON object. Their type is that of the check's finding."""

    status: Status
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return bool(self.details.get("failed"))

    def __getitem__(self, key: str) -> Any:
        return self.details[key]


@dataclass(frozen=True)
class Deciding:
    """The user's model with the alternatives that the data support, and its adjusted test.

    `options` are the words of a command. `scale` names its units, if they are not the user's.
    """

    formula: str
    options: tuple[str, ...]
    test: TermTest
    scale: str | None = None


@dataclass(frozen=True)
class Step:
    """An alternative that was tried, in words, with the term's test in it."""

    check: CheckName
    change: str
    test: TermTest
    adopted: bool
    # False for a term that was lost already, whose ordinary test was the one to repeat.
    adjusted: bool


@dataclass(frozen=True)
class Corrected:
    """A model whose ordinary test reaches the audit's conclusion."""

    formula: str
    options: tuple[str, ...]
    test: TermTest
    # Where the term lies inside a higher-order one, and `test` is of another hypothesis.
    averaged: TermTest | None = None
    description: str = ""
    scale: str | None = None

    @property
    def judged(self) -> TermTest:
        return self.averaged or self.test


@dataclass(frozen=True)
class Interval:
    """A ratio has only the test of its logarithm, and a mean has no test."""

    estimate: float
    low: float
    high: float
    std_error: float | None = None
    statistic: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Pair:
    reported: Interval
    adjusted: Interval


@dataclass(frozen=True)
class Effect:
    """`contrast` names a focal factor's levels, and `within` further moderators' values."""

    value: float | str
    reported: Interval
    adjusted: Interval
    contrast: str | None
    within: Mapping[str, float | str]
    reported_ratio: Interval | None
    adjusted_ratio: Interval | None
    flexible: Interval | None
    rescaled: Interval | None = None


@dataclass(frozen=True)
class Band:
    """An effect along a moderator, with the ranges in which it is significant.

    All but the `pointwise` ranges allow for a test at every value.
    """

    estimate: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    significant: tuple[tuple[float, float], ...]
    pointwise: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class EffectCurve:
    contrast: str | None
    within: Mapping[str, float | str]
    values: tuple[float, ...]
    reported: Band
    adjusted: Band
    flexible: Band | None = None
    rescaled: Band | None = None


@dataclass(frozen=True)
class AverageEffect:
    value: float | str
    contrast: str | None
    within: Mapping[str, float | str]
    reported: Interval
    adjusted: Interval


@dataclass(frozen=True)
class ResponseScale:
    """`differences` are each series' last effect less its first, and `difference` is the first."""

    scale: str
    at: tuple[AverageEffect, ...]
    difference: Pair | None = None
    differences: tuple[AverageEffect, ...] = ()
    # Of whether the adjusted effects differ at all.
    p_value: float | None = None
    with_random_effects: bool = False
    # Whether that, or their direction, is at odds with the verdict.
    disagrees: bool = False


@dataclass(frozen=True)
class Cell:
    at: Mapping[str, float | str]
    reported: Interval
    adjusted: Interval


@dataclass(frozen=True)
class CellRatio:
    """The ratio of one combination of two exposures to another."""

    at: Mapping[str, float | str]
    against: Mapping[str, float | str]
    reported: Interval
    adjusted: Interval


@dataclass(frozen=True)
class Effects:
    """On the link's scale. `significant` is the adjusted band's, if there is only one."""

    of: str
    by: str
    at: tuple[Effect, ...]
    significant: tuple[tuple[float, float], ...] | None
    ratio: str | None
    curves: tuple[EffectCurve, ...]
    # Where other moderators stand. None is each level equally.
    held: Mapping[str, float | str | None] = field(default_factory=dict)
    # The moderator's value whose effect was taken off, where the model determines no more.
    relative_to: float | str | None = None
    cells: tuple[Cell, ...] = ()
    response: ResponseScale | None = None
    joint: tuple[CellRatio, ...] = ()
    reri: Pair | None = None
    # Whether the adjusted numbers are from another, deciding model. If that has a `scale` of its
    # own, they are not, and its effects are the `rescaled` ones.
    by_deciding: bool = False
    scale: str | None = None

    @property
    def is_one_change(self) -> bool:
        """Whether the last effect less the first says all that there is."""
        return len(self.curves) == 1 or (len(self.at) == 2 and self.at[0].value != self.at[1].value)


@dataclass(frozen=True)
class Needed:
    """Totals that give the usual power. A group's is None if more of it alone cannot."""

    rows: int | None
    groups: Mapping[str, int | None]
    # Whether they allow for noise that is clearly not what the model takes it to be.
    uneven: bool = False


@dataclass(frozen=True)
class Standpoint:
    """In words, where the `averaged` test is taken, and the reported one if that differs."""

    averaged: str
    reported: str | None
    # The values of --at that would audit the reported one, if some would.
    at: Mapping[str, str]


@dataclass(frozen=True)
class Interaction:
    term: str
    verdict: Verdict
    reason: Reason
    sentence: str = ""
    next_steps: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    overlap: float | None = None
    overlap_by_chance: float | None = None
    detectable_effect: Mapping[str, float] = field(default_factory=dict)
    reported: TermTest = TermTest()
    # For a term inside a higher-order one: the user's model's test that no coding changes.
    averaged: TermTest | None = None
    standpoint: Standpoint | None = None
    two_step: TermTest = TermTest()
    two_step_averaged: TermTest | None = None
    two_step_mixed: TermTest | None = None
    two_step_robust: TermTest | None = None
    # The adjusted test without its curves.
    straight: TermTest | None = None
    adjusted: TermTest = TermTest()
    steps: tuple[Step, ...] = ()
    deciding: Deciding | None = None
    crossover: bool | None = None
    # "partial" and "generalized", for the reported test of an analysis of variance with strata.
    eta_squared: Mapping[str, float] | None = None
    # What the judged term adds to the R² of a linear model with independent rows.
    r_squared_change: float | None = None
    shift: ShiftTest = ShiftTest()
    holm_p_value: float | None = None
    # The corrected formula, if it needs no other options than the user's.
    suggested_formula: str | None = None
    corrected: Corrected | None = None
    effects: Effects | None = None
    needed: Needed | None = None
    # The parts of `sentence` after the verdict's own, and why the two-step test differs.
    caveats: tuple[str, ...] = ()
    disagreement: str | None = None
    # The lower-order terms that the adjusted test added, and its kind of errors.
    added: tuple[str, ...] = ()
    adjusted_errors: str | None = None
    acknowledged: str | None = None
    checks: Mapping[str, Check] = field(default_factory=dict)

    @property
    def given(self) -> TermTest:
        """The test in the user's model that the verdict starts from."""
        return self.averaged or self.reported

    @property
    def decisive(self) -> TermTest:
        return self.deciding.test if self.deciding else self.adjusted

    @property
    def has_curves(self) -> bool:
        return bool(self.checks["basis"]["k"])

    @property
    def stands_elsewhere(self) -> bool:
        """Whether the reported test is of another hypothesis than that."""
        return bool(self.standpoint and self.standpoint.reported)

    def is_named(self, text: str) -> bool:
        return same_term(self.term, text)


def term_parts(text: str) -> list[str]:
    return sorted(text.replace(" ", "").replace("**", "^").replace("*", ":").split(":"))


def same_term(first: str, second: str) -> bool:
    """Whether two texts name one term, whatever their order and spacing, with : or *."""
    return term_parts(first) == term_parts(second)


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
    observations: int
    errors: str
    weights: str | None
    imputations: int
    # In words, such as "zero-inflated Poisson mixed model with a log link".
    kind: str
    # Of the residuals, for rows one usual step apart.
    correlation: float | None = None


@dataclass(frozen=True)
class Chosen:
    rows: int
    overlap: float
    power: float
    # The power of as many rows drawn at random.
    random_power: float | None


@dataclass(frozen=True)
class Plan:
    term: str
    rows: int
    groups: Mapping[str, int]
    overlap: float
    power: float
    needed: Needed
    chosen: Chosen | None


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
        return plain({"status": value.status, "message": value.message, **value.details})
    if isinstance(value, StrEnum):
        return str(value)
    if is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""What was measured of one term, as plain numbers. The rules and the sentences see nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from interaudit.results import Reason, ShiftTest, Status, TermTest


@dataclass(frozen=True)
class Overlap:
    """The share of the term that curves reproduce, beside what independent covariates give."""

    share: float
    chance: float
    chance_limit: float
    # Whether some curve predicts the term significantly.
    predicted: bool = False


@dataclass(frozen=True)
class Measurements:
    """The tests of a term. Where curves reproduce it entirely, only the first two have numbers."""

    # In the user's model, averaged if the term lies inside a higher-order one.
    reported: TermTest
    two_step: TermTest = field(default_factory=TermTest)
    # These three are of the term's own coefficients, as the published procedure has it.
    two_step_as_coded: TermTest | None = None
    two_step_mixed: TermTest | None = None
    two_step_robust: TermTest | None = None
    adjusted: TermTest = field(default_factory=TermTest)
    shift: ShiftTest = field(default_factory=ShiftTest)
    overlap: Overlap | None = None
    # The completed model without curves, under the adjusted test's errors and model-based ones.
    straight: TermTest = field(default_factory=TermTest)
    straight_plain_p_value: float = 1.0
    has_curves: bool = True
    # Whether lower-order terms had to be added, and the estimate then points the other way.
    completed: bool = False
    opposes_reported: bool = False
    reported_is_robust: bool = False
    # False for single yes/no answers and ratings, whose mean leaves their noise no freedom.
    noise_can_differ: bool = True
    # Whether the reported errors rest on a family's variance that is clearly too small.
    overdispersed: bool = False
    # Whether all but the reported and two-step tests allow for dependence that the model lacks.
    dependent: bool = False
    # Whether a variable of the term was made from one of the response's only two waves.
    circular: bool = False
    # Whether one cluster alone carries the term, so that the reported errors miss its noise.
    lone_cluster: bool = False

    @property
    def straight_p_value(self) -> float:
        return 1.0 if self.straight.p_value is None else self.straight.p_value


@dataclass(frozen=True)
class Edit:
    """A change to a model, in the words in which its user could have typed it."""

    terms: tuple[str, ...] = ()
    # Random slopes, each with its group.
    slopes: tuple[tuple[str, str], ...] = ()
    response: str | None = None
    # What rows must meet, beside any subset that the model has.
    condition: str | None = None
    # Those of ModelOptions.
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Alternative:
    """A change that the data support. The first of its `edits` that can be fitted makes it."""

    reason: Reason
    edits: Sequence[Edit]
    # Those that a reader would sooner fit, for the advice.
    plainer: Sequence[Edit] = ()
    # False where the user has declared that it is not the question.
    binding: bool = True


class Fate(Enum):
    HOLDS = auto()
    # It is no longer significant, but its statistic has hardly fallen.
    TIPPED = auto()
    LOST = auto()
    # It is significant in the other direction.
    TURNED = auto()


@dataclass(frozen=True)
class Trial:
    """The term's test without and with an alternative, and a formula if that alone gives it."""

    edit: Edit
    formula: str | None
    before: TermTest
    after: TermTest
    fate: Fate
    # For a term that is lost already, the tests are the ordinary ones.
    ordinary: bool = False


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A check's answer. Each check adds the facts that its sentences need."""

    status: Status = Status.PASSED
    details: Mapping[str, object] = field(default_factory=dict)
    alternative: Alternative | None = None
    # Filled in once the alternative has been tried.
    trial: Trial | None = None
    unfinished: bool = False

    @property
    def adopted(self) -> bool:
        """Whether its alternative is part of the deciding model."""
        return bool(self.trial and self.alternative and self.alternative.binding)

    @property
    def overturns(self) -> bool:
        return self.adopted and self.trial is not None and self.trial.fate is not Fate.HOLDS


class Skip(Enum):
    NOT_CHOSEN = auto()
    NOT_AUDITED = auto()
    NOT_ESTIMABLE = auto()
    ALREADY_AGAINST = auto()
    NOTHING_TO_LOSE = auto()
    NO_NUMERIC_VARIABLE = auto()
    BY_DESIGN = auto()


@dataclass(frozen=True)
class Skipped(Finding):
    why: Skip
    status: Status = field(default=Status.NOT_RUN, kw_only=True)


@dataclass(frozen=True)
class Failed(Finding):
    error: str
    status: Status = field(default=Status.NOT_RUN, kw_only=True)
    unfinished: bool = field(default=True, kw_only=True)


def flagged_if(condition: bool) -> Status:
    return Status.FLAGGED if condition else Status.PASSED

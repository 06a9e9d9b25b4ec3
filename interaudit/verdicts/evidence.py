"""What was measured of one term, as plain numbers. The rules and the sentences see nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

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
    straight_p_value: float = 1.0
    straight_plain_p_value: float = 1.0
    has_curves: bool = True
    # Whether lower-order terms had to be added, and the estimate then points the other way.
    completed: bool = False
    opposes_reported: bool = False
    reported_is_robust: bool = False
    # False for single yes/no answers and ratings, whose mean leaves their noise no freedom.
    noise_can_differ: bool = True
    # Whether all but the reported and two-step tests allow for dependence that the model lacks.
    dependent: bool = False


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A check's answer. Each check adds the facts that its sentences need."""

    status: Status
    details: Mapping[str, object] = field(default_factory=dict)
    # The reason for which it would make a standing term fragile.
    overturns: Reason | None = None
    unfinished: bool = False
    # What a corrected formula needs: further terms, or another response.
    additions: Sequence[str] = ()
    response: str | None = None


class Skip(Enum):
    NOT_CHOSEN = auto()
    NOT_AUDITED = auto()
    NOT_ESTIMABLE = auto()
    ALREADY_AGAINST = auto()
    NOTHING_TO_LOSE = auto()
    NO_NUMERIC_VARIABLE = auto()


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

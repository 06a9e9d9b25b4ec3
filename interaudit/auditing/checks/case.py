"""Everything known about one term when its checks begin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from interaudit.formula.terms import Term
from interaudit.model.study import Study
from interaudit.procedures.adjusted import Adjusted, TermFit
from interaudit.procedures.reported import Reported
from interaudit.procedures.summary import summarize_term
from interaudit.procedures.target import Target
from interaudit.procedures.two_step import TwoStep
from interaudit.results import Check, TermTest
from interaudit.text.phrases import listing, p_text

NOT_ESTIMABLE = "The adjusted test could not be estimated."
NOTHING_TO_LOSE = "The term is not significant, so there is nothing to lose."


@dataclass(frozen=True)
class Case:
    """`stands` says that the term has passed so far, so that another explanation
    could overturn it."""

    study: Study
    target: Target
    reported: Reported
    two_step: TwoStep
    adjusted: Adjusted | None
    reported_test: TermTest
    two_step_test: TermTest
    adjusted_test: TermTest
    straight_p_value: float | None
    stands: bool

    @property
    def alpha(self) -> float:
        return self.study.options.alpha

    @property
    def term(self) -> Term:
        return self.target.term

    @property
    def smoothed(self) -> list[str]:
        """The term's variables that have a smooth."""
        return [name for name in self.target.variables if name in self.study.lines]

    @property
    def standing(self) -> TermFit | None:
        """The adjusted fit, if the term is significant there and so has something to lose."""
        significant = self.stands and self.adjusted_test.significant(self.alpha)
        return self.adjusted.model if self.adjusted and significant else None

    def not_standing(self) -> Check:
        if self.adjusted is None:
            return Check.not_run(NOT_ESTIMABLE)
        return Check.not_run(
            "The verdict is already against the term."
            if self.reported_test.significant(self.alpha) and not self.stands
            else NOTHING_TO_LOSE
        )

    def lost_in(self, other: TermFit | None) -> bool:
        """Whether the term is no longer significant, or has turned around, in another fit."""
        assert self.adjusted is not None
        if other is None or other.estimate.p_value >= self.alpha:
            return True
        return self.adjusted.model.retained_in(other) < 0


def overturning(message: str, reason: str, remedy: str, **details: Any) -> Check:
    return Check("flagged", message, details, overturns=reason, remedy=remedy)


def lost_to(
    case: Case, additions: Sequence[object], reason: str, refit: TermFit | None, **details: Any
) -> Check:
    """The finding that terms which the data support, once added to the formula, undo this one."""
    names, test = list(map(str, additions)), summarize_term(refit, case.alpha)
    formula = " + ".join([str(case.study.formula.tree), *names])
    message = (
        f"The term is lost once the model has {listing(names)}, which the data support "
        f"({p_text(test.p_value)})."
    )
    details |= {"added": names, "test": test, "formula": formula}
    return overturning(message, reason, f"Fit and report this model instead: {formula}", **details)

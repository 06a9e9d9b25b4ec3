"""Everything that is fitted when a term's checks begin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from interaudit.engine.blocks import beside
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import FitError
from interaudit.inputs.options import AuditOptions
from interaudit.model.hypothesis import Hypothesis, hypothesis_of
from interaudit.model.sharing import Sharing
from interaudit.model.study import Study
from interaudit.procedures.adjusted import Adjusted, TermFit
from interaudit.procedures.allowance import Source
from interaudit.procedures.pooling import moved_alike
from interaudit.procedures.ranks import Settled
from interaudit.procedures.reported import Reported
from interaudit.procedures.shift import straight_estimator
from interaudit.procedures.summary import summarize_pooled, summarize_term
from interaudit.procedures.target import Target
from interaudit.procedures.two_step import TwoStep
from interaudit.results import TermTest
from interaudit.support.arrays import Array, constant_within
from interaudit.support.caching import Once
from interaudit.verdicts.evidence import Measurements, Skip, Skipped

Result = TypeVar("Result")


@dataclass(frozen=True)
class Fits:
    """What a model's terms share. `study` and `ranks` allow for the `sources` of dependence."""

    study: Study
    options: AuditOptions
    reported: Reported
    ranks: Settled
    # The two-step test of the model as it was given.
    published: TwoStep
    sources: Sequence[Source]
    sharings: Sequence[Sharing]
    _once: Once = field(default_factory=Once, repr=False)

    def once(self, compute: Callable[["Fits"], Result]) -> Result:
        """A result that does not depend on the term, computed for the first that needs it."""
        return self._once(compute, lambda: compute(self))

    @property
    def start(self) -> Fit:
        """Where the terms' fits start. With random effects, a good start is worth a fit."""
        several = self.study.outcome.mixed and len(self.study.interactions) > 1
        return self.once(whole_model) if several else self.ranks.two_step.step_one

    def whole(self, outcome: Outcome, start: Fit) -> Fit:
        """All of the user's terms beside the curves. Each term's adjusted fit is close to it."""
        curves = list(self.ranks.two_step.smooths.curves.values())
        fixed = beside("the model", [self.study.fixed, *self.study.lines.values()]).orthonormal()
        return fit(outcome, [fixed], curves, start)


def whole_model(fits: Fits) -> Fit:
    step_one = fits.ranks.two_step.step_one
    try:
        return fits.whole(fits.study.outcome, step_one if fits.sources else fits.reported.working)
    except FitError:
        return step_one


@dataclass(frozen=True)
class Case:
    fits: Fits
    target: Target
    adjusted: Adjusted | None
    measured: Measurements
    # Whether the term has passed so far, so that another cause could overturn it.
    stands: bool
    # Under multiple imputation, each one's own case, and `measured` is pooled from them.
    imputed: tuple["Case", ...] = ()

    @property
    def study(self) -> Study:
        return self.fits.study

    @property
    def two_step(self) -> TwoStep:
        return self.fits.published

    @property
    def alpha(self) -> float:
        return self.fits.options.alpha

    @property
    def hypothesis(self) -> Hypothesis:
        return hypothesis_of(self.two_step.study, self.target.term)

    @property
    def smoothed(self) -> list[str]:
        """The term's variables that have a smooth."""
        return [name for name in self.target.variables if name in self.study.lines]

    @property
    def standing(self) -> TermFit | None:
        """The adjusted fit, if the term is significant there and so has something to lose."""
        significant = self.stands and self.measured.adjusted.significant(self.alpha)
        return self.adjusted.model if self.adjusted and significant else None

    @property
    def reported_effect(self) -> Array:
        """The reported estimate, on the adjusted fit's columns of the term."""
        assert self.adjusted is not None
        model = self.adjusted.model
        reported = {c.name: c.estimate for c in self.measured.reported.coefficients}
        if list(reported) == self.target.names and model.estimable.all():
            return np.asarray(np.linalg.solve(self.target.to_user, list(reported.values())))
        # Completing the model changed the term's columns.
        return np.asarray(straight_estimator(model).T @ model.fit.response)

    def varying_within(self, codes: Array) -> list[str]:
        """The term's variables that are not constant within those groups."""
        return [
            name
            for name, atoms in self.target.variables.items()
            if not constant_within(codes, self.study.block_of(atoms).columns).all()
        ]

    def not_standing(self) -> Skipped:
        if self.adjusted is None:
            return Skipped(Skip.NOT_ESTIMABLE)
        against = self.measured.reported.significant(self.alpha) and not self.stands
        return Skipped(Skip.ALREADY_AGAINST if against else Skip.NOTHING_TO_LOSE)

    def test(self, other: TermFit | None) -> TermTest:
        """The term's test in another fit."""
        own = self.adjusted.model if self.adjusted else None
        if not (self.imputed and own and other) or other.names != own.names:
            return summarize_term(other, self.alpha)
        each = [case.adjusted.model.user_estimate for case in self.imputed if case.adjusted]
        moved = moved_alike(each, own.user_estimate, other.user_estimate)
        return summarize_pooled(moved, own.names, self.alpha)

    def lost_in(self, other: TermFit | None) -> bool:
        """Whether the term is no longer significant, or has turned around, in another fit."""
        assert self.adjusted is not None
        if other is None or not self.test(other).significant(self.alpha):
            return True
        return self.adjusted.model.retained_in(other) < 0

    @property
    def intercepts(self) -> list[str]:
        """The random intercepts that were added for dependence, where a formula can name them."""
        named = [
            s.sharing for s in self.fits.sources if s.sharing.kind == "column" and not s.robust
        ]
        return [f"(1 | {sharing.groups[0].name})" for sharing in named]

    def formula_with(self, additions: Sequence[str]) -> str:
        return self.study.formula.adding([*self.intercepts, *additions])

"""One term in one model: the user's, or an edit of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.auditing.settling import Allowance, settle
from interaudit.auditing.variants import Variant
from interaudit.engine.covariance.pooling import require_alike
from interaudit.formula.terms import Term
from interaudit.model.baselines import Baseline, find_baseline
from interaudit.model.hypothesis import Hypothesis, hypothesis_of
from interaudit.model.separation import depends_on_separated
from interaudit.model.study import Study
from interaudit.model.tables import TermInTable
from interaudit.procedures.adjusted import Adjusted, TermFit, adjust
from interaudit.procedures.ranks import has_interaction_slopes
from interaudit.procedures.shift import straight_estimator
from interaudit.procedures.summary import summarize, summarize_fits, summarize_pooled
from interaudit.procedures.target import Target, isolate
from interaudit.procedures.two_step import TwoStep, run_two_step
from interaudit.results import CheckName, TermTest
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property
from interaudit.verdicts.evidence import Edit


@dataclass(frozen=True, eq=False)
class Case:
    """`given` is the model as it was typed, and `model` the same with its `allowances`."""

    term: Term
    given: Variant
    model: Variant
    allowances: tuple[Allowance, ...] = ()
    # The way from the user's model to `model`. Each step has its plainer edits, then its own.
    path: tuple[tuple[Edit, ...], ...] = ()
    # Under multiple imputation, each one's own case. The tests are then pooled from them.
    imputed: tuple["Case", ...] = ()

    @classmethod
    def unsettled(cls, term: Term, givens: Sequence[Variant]) -> "Case":
        """`givens` are the imputations, or a single model."""
        term = next(own for own in givens[0].study.formula.fixed.terms if set(own) == set(term))
        cases = tuple(cls(term, given, given) for given in givens)
        return replace(cases[0], imputed=cases) if len(cases) > 1 else cases[0]

    @classmethod
    def settled(cls, term: Term, givens: Sequence[Variant]) -> "Case":
        """With the dependence that the first of them shows."""
        case = cls.unsettled(term, givens)
        allowances = settle(case.given, case.term)
        path = tuple((*own.plainer, own.edit) for own in allowances)

        def allowing(own: Case) -> Case:
            model = own.given
            for allowance in allowances:
                model = model.edited(allowance.edit, shared=True)
            return replace(own, model=model, allowances=allowances, path=path)

        return replace(allowing(case), imputed=tuple(map(allowing, case.imputed)))

    def under(self, edit: Edit, plainer: Sequence[Edit] = ()) -> "Case":
        """The one way to refit: the same term, as an audit of the edited model would have it."""
        other = Case.settled(self.term, [own.model.edited(edit) for own in self.each])
        return replace(other, path=(*self.path, (*plainer, edit), *other.path))

    @property
    def each(self) -> Sequence["Case"]:
        return self.imputed or (self,)

    @property
    def formula_alone(self) -> str | None:
        """The model's formula, if it needs no other options than the user's."""
        other_options = any(step[-1].options or step[-1].condition for step in self.path)
        return None if other_options else self.study.spec.text

    def has_units_of(self, other: "Case") -> bool:
        ours, theirs = (
            (own.formula.response, own.outcome.family.link, own.outcome.family.linear)
            for own in (self.study, other.study)
        )
        return ours == theirs

    @property
    def study(self) -> Study:
        return self.model.study

    @property
    def alpha(self) -> float:
        return self.model.options.alpha

    @property
    def hypothesis(self) -> Hypothesis:
        return hypothesis_of(self.given.study, self.term)

    @cached_property
    def target(self) -> Target:
        return self.imputed[0].target if self.imputed else isolate(self.study, self.term)

    @property
    def smoothed(self) -> list[str]:
        """The term's variables that have a smooth."""
        return [name for name in self.target.variables if name in self.study.lines]

    @cached_property
    def baseline(self) -> Baseline | None:
        chosen = CheckName.BASELINE in self.model.options.checks
        return find_baseline(self.study, self.term) if chosen else None

    @property
    def circular(self) -> bool:
        return self.baseline is not None and self.baseline.later_waves < 2

    @property
    def two_step(self) -> TwoStep:
        """Of the model as it was given, at the settled ranks."""
        settled = self.model.ranks.two_step
        if self.model is self.given and not has_interaction_slopes(self.study):
            return settled
        return self.given.once(
            lambda given: run_two_step(given.study, settled.smooths, given.reported.working),
            ("two-step", *settled.smooths.ranks.items()),
        )

    def judged(self, two_step: TwoStep) -> TermTest:
        """A two-step test in this data set, where the term is judged."""
        tested = self.hypothesis
        return summarize(two_step.estimate(tested.contrasts), tested.names, self.alpha)

    @cached_property
    def adjusted(self) -> Adjusted | None:
        """Under multiple imputation, the first one's."""
        if self.imputed:
            return self.imputed[0].adjusted if all(c.adjusted for c in self.imputed) else None
        if self.circular or depends_on_separated(self.study, self.term):
            return None
        first = self.model.ranks.two_step
        return adjust(self.study, self.target, first.smooths, first.step_one, self.model.start)

    @property
    def fits(self) -> list[TermFit]:
        """The adjusted fit of each imputation, or none."""
        return [own.adjusted.model for own in self.each if own.adjusted] if self.adjusted else []

    @cached_property
    def test(self) -> TermTest:
        """The adjusted test."""
        return summarize_fits(self.fits, self.alpha)

    @cached_property
    def reported(self) -> TermTest:
        """The ordinary test of the model as it was given, where the term is judged."""
        require_alike([own.hypothesis.names for own in self.each])
        if not (names := self.hypothesis.names):
            return TermTest()
        found = [own.table.judged for own in self.each]
        return summarize_pooled(found, names, self.alpha)

    @cached_property
    def printed(self) -> TermTest:
        """The same, as the user's software prints it."""
        found, names = zip(*(own.table.printed for own in self.each), strict=True)
        require_alike(names)
        return summarize_pooled(found, names[0], self.alpha)

    @cached_property
    def table(self) -> TermInTable:
        reported = self.given.reported
        return TermInTable(self.given.study, self.term, reported.working, reported.estimate)

    @property
    def reported_effect(self) -> Array:
        """The reported estimate, on the adjusted fit's columns of the term."""
        assert self.adjusted is not None
        model = self.adjusted.model
        reported = {c.name: c.estimate for c in self.reported.coefficients}
        if list(reported) == self.target.names and model.estimable.all():
            return np.asarray(np.linalg.solve(self.target.to_user, list(reported.values())))
        # Completing the model changed the term's columns.
        return np.asarray(straight_estimator(model).T @ model.fit.response)

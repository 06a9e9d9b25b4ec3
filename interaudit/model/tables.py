"""A term's ordinary test in the user's model: as their table prints it, and as it is judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.covariance.by_strata import StrataErrors
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.fitted import Fit
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term, label
from interaudit.inputs.own_fit import PrintedTest
from interaudit.model.anova import TableRow, TermInStrata, marginal_row, sequential_row
from interaudit.model.hypothesis import hypothesis_of, printed_contrasts
from interaudit.model.study import Study
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property


@dataclass(frozen=True, eq=False)
class TermInTable:
    """`estimate` gives combinations of the coefficients of `fit`, with the reported errors."""

    study: Study
    term: Term
    fit: Fit
    estimate: Callable[[Array], Estimate]

    @cached_property
    def _placed(self) -> TermInStrata | None:
        if self.study.strata is None:
            return None
        estimator = self.fit.estimator(hypothesis_of(self.study, self.term).contrasts)
        errors = StrataErrors(self.fit, self.study.strata)
        return TermInStrata(self.study, self.term, errors, estimator)

    def _corrected(self, contrasts: Array) -> Estimate:
        if self._placed is None:
            return self.estimate(contrasts)
        self._placed.require_residuals()
        sphericity = self._placed.sphericity(self.study.spec.options.sphericity)
        return replace(self.estimate(contrasts), sphericity=sphericity)

    @cached_property
    def _row(self) -> TableRow | None:
        if self._placed is None:
            return None
        if self.study.sequential:
            return sequential_row(self.study, self.term)
        # A fit of afex has its own coding. Typed, type III is the averaged test.
        tested = hypothesis_of(self.study, self.term)
        coded = self.study.spec.own_fit is not None
        contrasts, names = (
            self.study.contrasts(self.term) if coded else (tested.contrasts, tested.names)
        )
        return marginal_row(self._placed, self._corrected(contrasts), names)

    @cached_property
    def ours(self) -> tuple[Estimate, list[str]]:
        if self._row is not None:
            return self._row.estimate, self._row.names
        names = self.study.contrasts(self.term)[1]
        return self.estimate(printed_contrasts(self.study, self.term)), names

    @property
    def theirs(self) -> PrintedTest | None:
        own = self.study.spec.own_fit
        return own.table.get(frozenset(self.term)) if own else None

    @property
    def printed(self) -> tuple[Estimate, list[str]]:
        """A table can have its own errors, such as Kenward and Roger's, or a likelihood ratio."""
        (estimate, names), theirs = self.ours, self.theirs
        if theirs is None or min(theirs.statistic, estimate.statistic) < 1e-12:
            return estimate, names
        covariance = estimate.covariance * estimate.statistic / theirs.statistic
        return Estimate(estimate.values, covariance, theirs.freedom, theirs.sphericity), names

    @property
    def judged(self) -> Estimate:
        found = self._corrected(hypothesis_of(self.study, self.term).contrasts)
        if self.theirs is None or not np.isclose(found.statistic, self.ours[0].statistic):
            return found
        printed = self.printed[0]
        covariance = found.covariance * found.statistic / max(printed.statistic, 1e-300)
        return replace(printed, values=found.values, covariance=covariance)

    @property
    def eta_squared(self) -> dict[str, float] | None:
        if self._row is None:
            return None
        given = self.theirs and self.theirs.generalized_eta_squared
        return self._row.eta_squared | ({"generalized": given} if given else {})


def require_own_table(
    study: Study, term: Term, fit: Fit, estimate: Callable[[Array], Estimate]
) -> None:
    """For a fit that has no coefficients to compare, its table shows that ours is the same."""
    own, table = study.spec.own_fit, TermInTable(study, term, fit, estimate)
    if own is None or own.estimate is not None or table.theirs is None:
        return
    try:
        ours, theirs = table.ours[0], table.theirs
    except FitError:  # the term's audit says so
        return
    if not np.allclose(
        [ours.statistic, ours.freedom], [theirs.statistic, theirs.freedom], 1e-3, 1e-6
    ):
        raise InputError(
            f"The fit's table has F = {theirs.statistic:.4g} on {theirs.freedom:g} residual "
            f"degrees of freedom for {label(term)}, and a refit {ours.statistic:.4g} on "
            f"{ours.freedom:g}. If a column in Error() holds numbers, aov took it for a measure: "
            "make it a factor. Then, or if the data have changed, fit it again."
        )

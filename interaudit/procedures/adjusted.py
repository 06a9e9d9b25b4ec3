"""The adjusted test: the term beside unpenalized mimics and penalized rivals, with
robust errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interaudit.engine.fit import Fit, Outcome, fit
from interaudit.engine.inference import Estimate, Jackknife
from interaudit.model.study import Ranks, Study
from interaudit.procedures.rivals import Mimicry, Rival, find_mimics, find_rivals
from interaudit.procedures.target import Target
from interaudit.support.arrays import Array, is_monotone_in

ALL_OVERLAP = 1 - 1e-6


@dataclass(frozen=True)
class TermFit:
    """A fit whose last unpenalized columns are the term's. `fixed` are those before them."""

    target: Target
    fixed: Sequence[Array]
    blocks: Sequence[Array]
    fit: Fit

    @cached_property
    def estimable(self) -> Array:
        """Which of the term's columns the others leave something of."""
        return np.asarray(self.fit.penalized.kept[-self.target.width :])

    @cached_property
    def contrasts(self) -> Array:
        last = self.fit.penalized.fixed
        return np.asarray(
            np.eye(self.fit.columns.width)[:, last - self.target.width : last][:, self.estimable]
        )

    @cached_property
    def estimator(self) -> Array:
        return self.fit.estimator(self.contrasts)

    @cached_property
    def errors(self) -> Jackknife:
        return Jackknife(self.fit)

    @cached_property
    def estimate(self) -> Estimate:
        """The test of the term's orthonormal columns; `in_user_terms` restates it."""
        return self.errors.estimate(self.estimator)

    @property
    def names(self) -> list[str]:
        return [name for name, kept in zip(self.target.names, self.estimable, strict=True) if kept]

    def in_user_terms(self, estimate: Estimate) -> Estimate:
        return estimate.transformed(self.target.to_user[self.estimable][:, self.estimable])

    def retained_in(self, other: "TermFit") -> float:
        """Another fit's estimate as a share of this one's, along this one's direction."""
        values = np.zeros(self.target.width)
        values[other.estimable] = other.estimate.values
        whitener = self.estimate.whitener
        before, after = whitener @ self.estimate.values, whitener @ values[self.estimable]
        return float(before @ after / (before @ before))

    def refit(
        self,
        outcome: Outcome | None = None,
        fixed: Sequence[Array] = (),
        blocks: Sequence[Array] = (),
    ) -> "TermFit | None":
        """The same test with another outcome, or with further columns."""
        return fit_term(
            outcome or self.fit.outcome,
            self.target,
            [*self.fixed, *fixed],
            [*self.blocks, *blocks],
            self.fit,
        )


def fit_term(
    outcome: Outcome,
    target: Target,
    fixed: Sequence[Array],
    blocks: Sequence[Array],
    start: Fit | None,
) -> TermFit | None:
    """None where the other columns leave nothing of the term."""
    result = TermFit(target, fixed, blocks, fit(outcome, [*fixed, target.columns], blocks, start))
    return result if result.estimable.any() else None


@dataclass(frozen=True)
class Adjusted:
    rivals: list[Rival]
    mimicry: Mimicry
    model: TermFit


def _is_curve(study: Study, target: Target) -> bool:
    """A function of one variable. Fitting it would test only the spline's approximation error."""
    values = [study.variables.smoothed.get(name) for name in target.variables]
    if len(values) != 2 or values[0] is None or values[1] is None:
        return len(values) < 2
    return is_monotone_in(values[0], values[1]) or is_monotone_in(values[1], values[0])


def adjust(study: Study, target: Target, ranks: Ranks, start: Fit) -> Adjusted | None:
    """None where curves reproduce the term.

    `start` is a fit whose metric the mimics are found in.
    """
    if not target.width or _is_curve(study, target):
        return None
    rivals = find_rivals(study, target, ranks)
    blocks = [rival.curve for rival in rivals if rival.smoothable]
    mimicry = find_mimics(target, rivals, start.row_covariance)
    if mimicry is None or mimicry.overlap > ALL_OVERLAP:
        return None
    fixed = [target.others, *(rival.line for rival in rivals), *mimicry.mimics]
    model = fit_term(study.outcome, target, fixed, blocks, start)
    return None if model is None else Adjusted(rivals, mimicry, model)

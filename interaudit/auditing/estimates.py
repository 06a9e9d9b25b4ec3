"""The reported or the adjusted model of a case, for estimating anything beside its term."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.blocks import Layout
from interaudit.engine.covariance.estimate import Estimate, t_critical
from interaudit.engine.covariance.pooling import pool
from interaudit.engine.families.likelihood import Likelihood, Support
from interaudit.model.study import Study
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.effects import EffectWeights
from interaudit.results import Interval
from interaudit.support.arrays import Array

RATIOS = {"logit": "odds ratio", "cloglog": "hazard ratio"}
LOG_RATIOS = {
    Support.EVENTS: "hazard ratio",
    Support.COUNTS: "rate ratio",
    Support.RATES: "rate ratio",
    Support.SHARES: "risk ratio",
}


@dataclass(frozen=True)
class Combinations:
    """(p, d) combinations of a fit's coefficients in each imputation, with each one's errors."""

    contrasts: Sequence[Array]
    errors: Sequence[Callable[[Array], Estimate]]

    def single(self, index: int) -> Estimate:
        pairs = zip(self.errors, self.contrasts, strict=True)
        return pool([errors(own[:, [index]]) for errors, own in pairs])

    def along(self, indices: Array) -> Estimate:
        """Many with their covariance. They span few directions, and only those cost."""
        estimates = []
        for errors, own in zip(self.errors, self.contrasts, strict=True):
            basis, sizes, mixing = np.linalg.svd(own[:, indices], full_matrices=False)
            kept = sizes > 1e-7 * sizes[0]
            estimates.append(errors(basis[:, kept]).transformed(mixing[kept].T * sizes[kept]))
        return pool(estimates)


@dataclass(frozen=True)
class Fitted:
    """In each imputation: the study, its fit's columns, and their errors."""

    studies: Sequence[Study]
    layouts: Sequence[Layout]
    errors: Sequence[Callable[[Array], Estimate]]

    @classmethod
    def reported(cls, case: Case) -> "Fitted":
        givens = [own.given for own in case.each]
        studies, errors = [own.study for own in givens], [own.reported.estimate for own in givens]
        return cls(studies, [study.fixed.layout for study in studies], errors)

    @classmethod
    def adjusted(cls, case: Case, fits: Sequence[TermFit] = ()) -> "Fitted":
        fits = fits or case.fits
        studies = [own.study for own in case.each][: len(fits)]
        return cls(studies, [own.fit.layout for own in fits], [own.estimate_of for own in fits])

    def of(self, weights: Callable[[Study], EffectWeights]) -> Combinations:
        pairs = zip(self.studies, self.layouts, strict=True)
        return Combinations([weights(study).contrasts(own) for study, own in pairs], self.errors)


def is_determined(case: Case, weights: EffectWeights) -> bool:
    """Where columns were dropped as aliased, an estimate may depend on which ones."""
    study = case.given.study
    if (kept := study.orthonormal.kept).all():
        return True
    wanted = weights.contrasts(study.design_block.layout)
    estimator = case.given.reported.working.estimator(weights.contrasts(study.fixed.layout))
    gaps = study.design.matrix[:, ~kept].T @ estimator - wanted[~kept]
    return bool((np.abs(gaps).max(axis=1) <= 1e-4 * np.abs(wanted).max()).all())


def interval(estimate: Estimate, alpha: float) -> Interval:
    value, error = float(estimate.values[0]), float(estimate.errors[0])
    reach = t_critical(alpha, estimate.freedom) * error
    statistic = value / error if error else None
    return Interval(value, value - reach, value + reach, error, statistic, estimate.p_value)


def through(function: Callable[[Array], Array], own: Interval) -> Interval:
    """On another scale, where only the test stays the same."""
    with np.errstate(all="ignore"):
        estimate, *ends = function(np.array([own.estimate, own.low, own.high])).tolist()
    return Interval(estimate, min(ends), max(ends), p_value=own.p_value)


def as_ratio(own: Interval) -> Interval:
    return through(lambda values: np.exp(values.clip(-700, 700)), own)


def ratio_name(family: Likelihood) -> str | None:
    if family.link != "log":
        return RATIOS.get(family.link)
    return LOG_RATIOS.get(family.support, "ratio of means")

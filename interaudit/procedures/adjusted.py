"""The adjusted test: the term beside unpenalized mimics and penalized rivals.

The model of zeros or of precision gets no curves. If the lower-order terms that complete a model
would leave nothing of the term, as in a staggered event study, it is tested as written. Under a
binomial identity or log link, curves may take risks past 0 or 1; the variance is then held from a
fifth of the mean risk away from the bound.

HC3 would lose an independent term by its own noise, so its errors are model-based unless the user's
are robust, or Koenker's test, on the term's variables and on its weights, finds unequal noise. In
an Error() stratum each subject weighs as it does in the estimate. A small table is widened by
Pearson's ratio if that is over 1, and tested on the residual degrees of freedom if the ratio is
significant. A mixed model of zeros or of precision takes the larger of HC3 and the model's errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.correlated_fit import by_likelihood
from interaudit.engine.covariance.by_strata import StrataErrors
from interaudit.engine.covariance.calibrated import Calibrated
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.even import EvenErrors, spread_along
from interaudit.engine.covariance.few_clusters import hidden_parts
from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.engine.refinement import refined
from interaudit.engine.strata import Strata
from interaudit.model.anova import TermInStrata
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.mimics import Mimicry, find_mimics
from interaudit.procedures.rivals import Rival, find_rivals, unpenalized
from interaudit.procedures.sparse_cells import wald_over_likelihood
from interaudit.procedures.target import Target, with_margins
from interaudit.support.arrays import Array, is_monotone_in
from interaudit.support.caching import cached_property
from interaudit.verdicts.thresholds import LEAST_OVERLAP

# Past this overlap, what is left of the term is rounding error.
ALL_OVERLAP = 1 - 1e-6
# Errors are model-based only if tests at this level show no sign of unequal noise.
EVEN_NOISE_LEVEL = 0.1


@dataclass(frozen=True)
class TermFit:
    """A fit whose last unpenalized columns are the term's. `fixed` are those before them."""

    target: Target
    fixed: Sequence[Block]
    ridges: Sequence[Block]
    fit: Fit
    covariance: Calibrated = field(default_factory=Calibrated)

    @cached_property
    def estimable(self) -> Array:
        """Which of the term's columns the others leave something of."""
        return np.asarray(self.fit.penalized.kept[-self.target.width :])

    @cached_property
    def contrasts(self) -> Array:
        return self.fit.contrasts_of(self.target.own.layout)[:, self.estimable]

    @cached_property
    def estimator(self) -> Array:
        return self.fit.estimator(self.contrasts)

    @cached_property
    def errors(self) -> Jackknife:
        return self.covariance.of(self.fit)

    @cached_property
    def estimate(self) -> Estimate:
        """The test of the term's orthonormal columns; `in_user_terms` restates it."""
        return self.errors.estimate(self.estimator)

    def estimate_of(self, contrasts: Array) -> Estimate:
        """Any combinations of the coefficients, with the same errors."""
        return self.errors.estimate(self.fit.estimator(contrasts))

    @property
    def names(self) -> list[str]:
        return [name for name, kept in zip(self.target.names, self.estimable, strict=True) if kept]

    @property
    def to_user(self) -> Array:
        return np.asarray(self.target.to_user[self.estimable][:, self.estimable])

    def in_user_terms(self, estimate: Estimate) -> Estimate:
        return estimate.transformed(self.to_user)

    @property
    def user_estimate(self) -> Estimate:
        return self.in_user_terms(self.estimate)

    def shares_of(self, estimator: Array) -> Array:
        """The (n,) weights that give 1 for the response, along the direction of an estimate."""
        estimate = self.errors.estimate(estimator)
        standard = estimate.whitener @ estimate.values
        return np.asarray(estimator @ (estimate.whitener.T @ standard / (standard @ standard)))

    @cached_property
    def shares(self) -> Array:
        return self.shares_of(self.estimator)

    def share_of(self, response: Array) -> float:
        """Another response's estimate, as a share of this one's."""
        return float(self.shares @ response)

    def without_term(self, values: Array) -> Array:
        """Some values, less the part of them that the term would take."""
        own = self.target.own.columns[:, self.estimable]
        return np.asarray(values - own @ (self.estimator.T @ values))

    def retained_in(self, other: "TermFit") -> float:
        """Another fit's estimate as a share of this one's, along this one's direction."""
        theirs = dict(zip(other.names, other.user_estimate.values, strict=True))
        values = np.linalg.solve(self.to_user, [theirs.get(name, 0) for name in self.names])
        whitener = self.estimate.whitener
        before, after = whitener @ self.estimate.values, whitener @ values
        return float(before @ after / (before @ before))

    def widened(
        self,
        fixed: Sequence[Block] = (),
        ridges: Sequence[Block] = (),
        hold_variances: bool = False,
    ) -> "TermFit | None":
        """With further columns, for describing the term. No verdict rests on it."""
        fixed, ridges = [*self.fixed, *fixed], [*self.ridges, *ridges]
        other = fit_term(self.fit.outcome, self.target, fixed, ridges, self.fit, hold_variances)
        return other and replace(other, covariance=self.covariance)


def fit_term(
    outcome: Outcome,
    target: Target,
    fixed: Sequence[Block],
    ridges: Sequence[Block],
    start: Fit | None,
    hold_variances: bool = False,
) -> TermFit | None:
    """None where the other columns leave nothing of the term."""
    first = fit(outcome, [*fixed, target.own], ridges, start, hold_variances)
    result = TermFit(target, fixed, ridges, refined(first, target.own.layout))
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


def adjust(
    study: Study,
    target: Target,
    smooths: Smooths,
    start: Fit,
    closer: Fit | None = None,
    errors: Calibrated | None = None,
    hold_variances: bool = False,
) -> Adjusted | None:
    """None where curves reproduce the term. Mimics are found under the covariance of `start`.

    A `closer` fit only shortens the search. The kind of `errors` is chosen unless it is given.
    """
    if not target.width or _is_curve(study, target):
        return None
    rivals = find_rivals(study, target, smooths)
    ridges = [rival.curve for rival in rivals if rival.smoothable]
    straight = unpenalized(target, rivals)
    mimicry = find_mimics(target, straight, rivals, start)
    if mimicry is None or mimicry.overlap > ALL_OVERLAP:
        return None
    fixed = [*straight, *mimicry.mimics]
    model = fit_term(study.outcome, target, fixed, ridges, closer or start, hold_variances)
    if model is None:
        return None
    if study.outcome.correlation and not study.outcome.units.clusters:
        # Its errors trust the correlation, which the reported fit's misfit may have swelled.
        fitted = by_likelihood(study.outcome, [*fixed, target.own], ridges, model.fit)
        model = replace(model, fit=fitted)
    covariance = errors or _covariance(study, model, mimicry)
    return Adjusted(rivals, mimicry, replace(model, covariance=covariance) if covariance else model)


def _by_strata(study: Study, strata: Strata, model: TermFit) -> Calibrated:
    term = TermInStrata(study, model.target.term, StrataErrors(model.fit, strata), model.estimator)
    sphericity = term.sphericity("huynh-feldt")
    return Calibrated(even=True, strata=strata, sphericity=sphericity, subjects=term.subjects)


def _covariance(study: Study, model: TermFit, mimicry: Mimicry) -> Calibrated | None:
    """Where HC3 or the jackknife as they are would not do."""
    if study.strata:
        return _by_strata(study, study.strata, model)
    for clusters in study.outcome.units.clusters:
        if parts := hidden_parts(model.errors, clusters, model.estimator):
            compared = with_margins(study, study.varying_within(model.target.term, clusters.codes))
            return Calibrated(few=(clusters, compared.columns), lone=any(p.wholly for p in parts))
    # Where curves overlap with the term, HC3's caution also covers what smoothing leaves of them.
    if (mimicry.independent or mimicry.overlap < LEAST_OVERLAP) and _is_even(study, model):
        return Calibrated(even=True)
    if (ratio := wald_over_likelihood(study, model.target, model.fit)) is not None:
        return Calibrated(factor=ratio)
    return Calibrated(even=True) if _residuals_hide_noise(model) else None


def _residuals_hide_noise(model: TermFit) -> bool:
    """In a small group, a zero may be an excess one or the group's level. HC3 then runs small."""
    outcome = model.fit.outcome
    if outcome.family.concave or outcome.units.clusters or not outcome.mixed:
        return False
    sizes = [own.covariance(model.estimator) for own in (EvenErrors(model.fit), model.errors)]
    return bool(np.trace(sizes[0]) > np.trace(sizes[1]))


def _is_even(study: Study, model: TermFit) -> bool:
    """Whether nothing, in the user's options or the residuals, speaks against equal noise."""
    outcome = model.fit.outcome
    if not outcome.family.linear or outcome.units.clusters or study.covariance.robust:
        return False
    carried = outcome.each(model.estimator.T).T / np.sqrt(outcome.each(outcome.weights))[:, None]
    columns = [(carried**2).sum(axis=1), model.target.own.columns]
    for name, atoms in model.target.variables.items():
        line = study.lines[name].columns if name in study.lines else None
        columns += [study.block_of(atoms).columns] if line is None else [line, line**2]
    tests = [spread_along(model.errors, own) for own in (columns[0], np.column_stack(columns))]
    return min(test.p_value for test in tests) > EVEN_NOISE_LEVEL

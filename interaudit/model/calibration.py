"""A study with predictors replaced by the best guesses of their true scores.

With errors of variances D in the measures w, and R what the exact predictors leave of w, the best
linear guess is w − R·cov(R)⁻¹·D (regression calibration). It mixes correlated measures, so a curve
in one true score holds their product.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.fit import fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import InputError
from interaudit.formula.values import Column, Factor
from interaudit.model.binding import bind
from interaudit.model.settings import set_to
from interaudit.model.study import Study
from interaudit.model.thinplate import Values
from interaudit.support.arrays import Array
from interaudit.support.caching import cached_property


def measured_variables(study: Study, reliability: Mapping[str, float]) -> dict[str, float]:
    """Declared reliabilities by variable. A variable goes by its own name or by its column's."""
    found = {}
    for name, value in reliability.items():
        matches = [own for own in study.variables.by_name if study.variables.is_called(own, name)]
        if not matches or matches[0] not in study.lines:
            why = "has only categories" if matches else "is not a predictor in the formula"
            raise InputError(
                f"--reliability names {name!r}, which {why}. It takes one of the model's numeric "
                f"predictors: {', '.join(study.lines) or 'there are none'}."
            )
        if value < 1:
            found[matches[0]] = value
    return found


@dataclass(frozen=True)
class Calibration:
    study: Study
    names: Sequence[str]
    # The main effects of all other predictors.
    exact: Block

    @cached_property
    def _measures(self) -> Array:
        return np.hstack([self.study.lines[name].columns for name in self.names])

    @cached_property
    def _left(self) -> Array:
        study = self.study
        outcome = replace(
            Outcome.plain(self._measures[:, 0], study.counts),
            grouping=study.outcome.without_random_effects().grouping,
        )
        return fit(outcome, [self.exact]).residuals_of(self._measures)

    @cached_property
    def covariance(self) -> Array:
        """That of R, for measures of unit variance."""
        weights = self.study.outcome.frequencies
        return np.asarray(self._left.T @ (weights[:, None] * self._left) / weights.sum())

    @cached_property
    def _free(self) -> Array:
        """A measure that fixed effects determine has no error that could be told from them."""
        return np.asarray(np.diag(self.covariance) > 1e-8)

    def room(self, reliabilities: Array) -> float:
        """The least variance that the true scores have in any direction of their own."""
        true = (self.covariance - np.diag(1 - reliabilities))[self._free][:, self._free]
        return float(np.linalg.eigvalsh(true).min(initial=1))

    def at(self, reliabilities: Array) -> Study:
        study, free = self.study, self._free
        errors = np.zeros_like(self._measures)
        inverse = np.linalg.inv(self.covariance[free][:, free])
        errors[:, free] = self._left[:, free] @ inverse * (1 - reliabilities[free])
        guesses = {}
        for name, error in zip(self.names, errors.T, strict=True):
            x = study.variables.smoothed[name]
            guesses[name] = (x - error * x.std() / study.lines[name].columns.std()).clip(
                x.min(), x.max()
            )
        points = set_to(study, np.arange(study.rows), guesses)
        sample, columns = study.sample, dict(study.sample.columns)
        columns |= {
            name: _replaced(columns[name], sample.rows, new) for name, new in points.changes.items()
        }
        fixed = {
            node: _replaced(sample.evaluator.column(node), sample.rows, new)
            for node, new in points.composites.items()
        }
        evaluator = replace(sample.evaluator, columns=columns, fixed=fixed)
        by_name = dict(study.variables.by_name)
        for name, x in guesses.items():
            by_name[name] = replace(by_name[name], values=x, ordered=Values.of(x, study.counts))
        sample = replace(sample, columns=columns, evaluator=evaluator)
        calibrated = bind(
            study.spec, sample, replace(study.variables, by_name=by_name), study.outcome
        )
        return replace(calibrated, outcome=study.outcome)


def _replaced(whole: Column, rows: Array, new: Column) -> Column:
    if isinstance(whole, Factor) or isinstance(new, Factor):  # a split stays as it was made
        return whole
    whole = whole.copy()
    whole[rows] = new
    return whole

"""Step one again with other smoothers for some variables, and the fitted curves with bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from interaudit.curves.smoothers.interface import Additive, Component, Function
from interaudit.engine.blocks import Block
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.model.points import Points
from interaudit.model.prediction import predictions
from interaudit.model.study import Study
from interaudit.procedures.two_step import TwoStep, additive_block
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class AdditivePart:
    """One variable's part of an additive fit."""

    component: Component
    unpenalized: Block | None
    ridge: Block | None
    # A curve that was fitted elsewhere and enters as an offset, at the rows.
    offset: Array | None = None


@dataclass(frozen=True)
class Curves:
    study: Study
    fit: Fit
    terms: Mapping[str, AdditivePart]

    def at(self, name: str, values: Array) -> tuple[Array, Array]:
        """The linear predictor and its standard error, with everything else at its average."""
        fitted, term = self.fit, self.terms[name]
        points = self.study.points(np.zeros(len(values), dtype=int), {}, {name: values})
        counts = self.study.outcome.frequencies
        shares = counts / counts.sum()
        means = fitted.columns.cross(shares)
        contrasts = np.tile(means[:, None], len(values))
        for block in filter(None, (term.unpenalized, term.ridge)):
            change = predictions(block.layout, points) - (shares @ block.columns)[:, None]
            contrasts += fitted.contrasts_of(block.layout) @ change
        mean = contrasts.T @ fitted.coefficients + shares @ (
            fitted.linear_predictor - fitted.fixed_part
        )
        curve, error = term.component.curve, term.component.error
        if curve is None or error is None or term.offset is None:
            return mean, np.sqrt(
                fitted.scale * ((fitted.solution.root.T @ contrasts) ** 2).sum(axis=0)
            )
        # The smoother never saw the random effects, which leave the level uncertain.
        level = fitted.row_covariance.between_covariance(fitted.estimator(means[:, None]))[0, 0]
        return mean + curve(values) - shares @ term.offset, np.sqrt(
            error(values) ** 2 + fitted.scale * level
        )

    def edf(self, name: str) -> float:
        """Without the intercept, so a straight line has 1."""
        term = self.terms[name]
        if term.offset is not None:
            return term.component.edf
        free = (
            self.fit.contrasts_of(term.unpenalized.layout).any(axis=0).sum()
            if term.unpenalized
            else 0
        )
        return float(free + (self.fit.edf_of(term.ridge.layout) if term.ridge else 0))

    @property
    def gcv(self) -> float:
        outside = sum(max(term.component.edf - 1, 0) for term in self.terms.values())
        rows, outcome = self.study.observations, self.fit.outcome
        deviance = outcome.family.deviance(
            outcome.values, self.fit.linear_predictor, outcome.weights
        )
        return float(rows * deviance / max(rows - self.fit.leverage.sum() - outside, 1e-6) ** 2)


def spline_curves(two_step: TwoStep) -> Curves:
    """Step one's own curves."""
    terms = {
        name: AdditivePart(Component(f"k = {curve.width + 2}"), two_step.study.lines[name], curve)
        for name, curve in two_step.smooths.curves.items()
    }
    return Curves(two_step.study, two_step.step_one, terms)


def working_data(two_step: TwoStep, names: Sequence[str], detail: int) -> Additive:
    """Step one's working response, less its random effects and all that is not these curves."""
    study, step_one = two_step.study, two_step.step_one
    first = {name: two_step.component(name) for name in names}
    return Additive(
        {name: study.variables.smoothed[name] for name in names},
        step_one.residuals + sum(first.values()),
        step_one.row_covariance.weights,
        first,
        detail,
        study.counts,
    )


def fit_curves(two_step: TwoStep, components: Mapping[str, Component]) -> Curves:
    """The other variables keep what step one gave them."""
    study, outcome = two_step.study, two_step.step_one.outcome
    terms = {name: _term(study, name, component) for name, component in components.items()}
    replaced = [study.lines[name] for name in components]
    fixed = [b for blocks in two_step.effects.values() for b in blocks if b not in replaced]
    fixed += [term.unpenalized for term in terms.values() if term.unpenalized]
    curves = two_step.smooths.curves
    ridges = [curves[name] for name in two_step.bent if name not in components]
    ridges += [term.ridge for term in terms.values() if term.ridge]
    offset = outcome.offset + sum(term.offset for term in terms.values() if term.offset is not None)
    result = fit(
        replace(outcome, offset=offset),
        [additive_block(study, fixed)],
        ridges,
        two_step.step_one,
        study.large,
    )
    return Curves(study, result, terms)


def _term(study: Study, name: str, component: Component) -> AdditivePart:
    x = study.variables.smoothed[name]

    def block(build: Function | None) -> Block | None:
        return Block.of(name, build(x), partial(_built_at, build, name)) if build else None

    if component.curve is None:
        return AdditivePart(component, block(component.columns), block(component.ridge))
    # A curve fitted elsewhere keeps a free slope, which the random effects may need to move.
    return AdditivePart(component, study.lines[name], None, component.curve(x))


def _built_at(build: Function, name: str, points: Points) -> Array:
    return build(points.smoothed(name))

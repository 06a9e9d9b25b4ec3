"""Step one again with other smoothers for some variables, and the fitted curves with
their bands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from interaudit.curves.smoothers.interface import Additive, Component, Function
from interaudit.engine.fit import Fit, fit
from interaudit.engine.linalg import Orthonormal, orthonormalize
from interaudit.model.thinplate import ThinPlate
from interaudit.procedures.two_step import TwoStep
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Curves:
    """An additive fit.

    `places` locate each variable's unpenalized columns and ridge coefficients.
    """

    fit: Fit
    x: Mapping[str, Array]
    components: Mapping[str, Component]
    basis: Orthonormal
    places: Mapping[str, tuple[slice, slice | None, int | None]]
    offset_means: Mapping[str, float]

    @cached_property
    def _means(self) -> Array:
        return np.asarray(
            self.fit.columns.cross(np.ones(self.fit.columns.rows)) / self.fit.columns.rows
        )

    def at(self, name: str, values: Array) -> tuple[Array, Array]:
        """The linear predictor and its standard error, with everything else at its average."""
        component, (fixed, ridge, _) = self.components[name], self.places[name]
        rows = np.tile(self._means, (len(values), 1))
        if build := _unpenalized(component, self.x[name]):
            change = np.zeros((len(values), len(self.basis.kept)))
            change[:, fixed] = build(values) - build(self.x[name]).mean(axis=0)
            rows[:, : self.basis.columns.shape[1]] += (
                change[:, self.basis.kept] @ self.basis.to_original
            )
        if component.ridge is not None:
            rows[:, ridge] = component.ridge(values)
        mean = rows @ self.fit.coefficients + np.mean(
            self.fit.linear_predictor - self.fit.fixed_part
        )
        if component.curve is not None and component.error is not None:
            # The smoother never saw the random effects, which leave the level uncertain.
            level = (
                self.fit.scale
                * self.fit.row_covariance.between_covariance(
                    self.fit.estimator(self._means[:, None])
                )[0, 0]
            )
            return mean + component.curve(values) - self.offset_means[name], np.sqrt(
                component.error(values) ** 2 + level
            )
        return mean, np.sqrt(self.fit.scale * ((rows @ self.fit.solution.root) ** 2).sum(axis=1))

    def edf(self, name: str) -> float:
        """Without the intercept, so a straight line has 1."""
        component, (fixed, _, block) = self.components[name], self.places[name]
        if component.curve is not None:
            return component.edf
        return float(
            self.basis.kept[fixed].sum()
            + (0 if block is None else self.fit.solution.block_edf[block])
        )

    @property
    def gcv(self) -> float:
        outside = sum(max(c.edf - 1, 0) for c in self.components.values())
        rows, family, outcome = self.fit.columns.rows, self.fit.outcome.family, self.fit.outcome
        deviance = family.deviance(
            outcome.values, family.mean(self.fit.linear_predictor), outcome.weights
        )
        return float(rows * deviance / max(rows - self.fit.leverage.sum() - outside, 1e-6) ** 2)


def _unpenalized(component: Component, x: Array) -> Function | None:
    """A curve fitted elsewhere keeps a free slope, which the random effects may need to move."""
    return component.columns if component.curve is None else _line(x)


def _line(x: Array) -> Function:
    center, spread = x.mean(), x.std()
    return lambda at: ((at - center) / spread)[:, None]


def thin_plate(spline: ThinPlate, x: Array) -> Component:
    return Component(
        f"k = {spline.columns.shape[1] + 2}",
        _line(x),
        lambda at: spline.columns if at is x else spline.at(at),
    )


def spline_curves(two_step: TwoStep, names: Sequence[str]) -> Curves:
    study = two_step.study
    return fit_curves(
        two_step,
        {
            name: thin_plate(
                study.spline(name, two_step.ranks[name]), study.variables.smoothed[name]
            )
            for name in names
        },
    )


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
    )


def fit_curves(two_step: TwoStep, components: Mapping[str, Component]) -> Curves:
    """The other variables keep what step one gave them."""
    study, outcome = two_step.study, two_step.step_one.outcome
    x = {name: study.variables.smoothed[name] for name in components}
    # A smoothed variable's first column is its line, which the component replaces.
    parts = [
        np.ones((study.rows, 1)),
        *(columns[:, name in components :] for name, columns in two_step.effects.items()),
    ]
    blocks = [curve for name, curve in two_step.curves.items() if name not in components]
    spans, offsets = {}, {}
    for name, component in components.items():
        start, block = sum(part.shape[1] for part in parts), None
        if build := _unpenalized(component, x[name]):
            parts.append(build(x[name]))
        if component.ridge is not None:
            block = len(blocks)
            blocks.append(component.ridge(x[name]))
        if component.curve is not None:
            offsets[name] = component.curve(x[name])
        spans[name] = slice(start, sum(part.shape[1] for part in parts)), block
    basis = orthonormalize(np.hstack(parts))
    ends = basis.columns.shape[1] + np.cumsum([0, *(block.shape[1] for block in blocks)])
    places = {
        name: (fixed, None if b is None else slice(ends[b], ends[b + 1]), b)
        for name, (fixed, b) in spans.items()
    }
    result = fit(
        replace(outcome, offset=outcome.offset + sum(offsets.values())),
        [basis.columns],
        blocks,
        two_step.step_one,
    )
    return Curves(
        result,
        x,
        components,
        basis,
        places,
        {name: float(values.mean()) for name, values in offsets.items()},
    )

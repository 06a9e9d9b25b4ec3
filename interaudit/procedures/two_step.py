"""The two-step test of Matuschek and Kliegl (2018): curves first, then the model on
what is left."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from interaudit.engine.fit import Fit, fit
from interaudit.engine.inference import Estimate, conventional_robust, model_based
from interaudit.engine.linalg import Orthonormal, orthonormalize
from interaudit.errors import InputError
from interaudit.formula.syntax import Node
from interaudit.formula.values import Factor, Value
from interaudit.model.study import Ranks, Study
from interaudit.model.variables import Variable
from interaudit.support import limits
from interaudit.support.arrays import Array, is_binary


@dataclass(frozen=True)
class TwoStep:
    """`curves` are the penalized columns of step one, by variable."""

    study: Study
    ranks: Ranks
    curves: Mapping[str, Array]
    step_one: Fit

    @cached_property
    def step_two(self) -> Fit:
        return second_step(self.study, self.step_one.linear_predictor)

    @cached_property
    def _mixed_step_two(self) -> Fit:
        outcome = self.step_one.outcome
        shifted = replace(outcome, offset=outcome.offset + self.step_one.fixed_part)
        return fit(shifted, [self.study.basis.columns], start=self.step_one)

    def estimate(self, contrasts: Array) -> Estimate:
        return model_based(self.step_two, contrasts)

    def mixed_estimate(self, contrasts: Array) -> Estimate | None:
        """The variant that takes out only the fixed part and refits the random effects."""
        return model_based(self._mixed_step_two, contrasts) if self.study.outcome.mixed else None

    def robust_estimate(self, contrasts: Array) -> Estimate | None:
        """The same estimate with the robust errors that the reported model has, if it has any."""
        return (
            conventional_robust(self.step_two, contrasts)
            if self.study.wants_robust_errors
            else None
        )

    @cached_property
    def effects(self) -> dict[str, Array]:
        return main_effects(self.study)

    def component(self, name: str) -> Array:
        """A variable's fitted main effect at the rows, centered."""
        fitted = self.effects[name] @ self._coefficients[name]
        if name in self.curves:
            fitted += self.curves[name] @ self.step_one.coefficients[self._positions[name]]
        return np.asarray(fitted - fitted.mean())

    @cached_property
    def _coefficients(self) -> dict[str, Array]:
        basis = _additive_basis(self.effects)
        coefficients = np.zeros(len(basis.kept))
        coefficients[basis.kept] = (
            basis.to_original @ self.step_one.coefficients[: self.step_one.penalized.fixed]
        )
        starts = np.cumsum([1, *(columns.shape[1] for columns in self.effects.values())])
        return dict(zip(self.effects, np.split(coefficients, starts)[1:], strict=False))

    @cached_property
    def _positions(self) -> dict[str, slice]:
        ends = self.step_one.penalized.fixed + np.cumsum(
            [0, *(c.shape[1] for c in self.curves.values())]
        )
        return {name: slice(a, b) for name, a, b in zip(self.curves, ends, ends[1:], strict=False)}


def second_step(study: Study, linear_predictor: Array) -> Fit:
    """The whole fixed formula, without random effects, on top of step one's predictor."""
    return fit(replace(study.fixed_outcome, offset=linear_predictor), [study.basis.columns])


def unsmoothed_atoms(study: Study, variable: Variable) -> list[Node]:
    """A smooth replaces its variable's powers and transformations, but not its steps."""
    return [
        atom
        for atom in variable.atoms
        if variable.values is None or _is_step(study.sample.evaluator.value(atom))
    ]


def main_effects(study: Study) -> dict[str, Array]:
    """Step one's unpenalized columns by variable, a smoothed variable's line first."""
    columns = {}
    for name, variable in study.variables.by_name.items():
        parts = [
            study.columns_of((atom,))
            for atom in unsmoothed_atoms(study, variable)
            if (atom,) not in study.absorbed
        ]
        if parts := [study.lines[name], *parts] if name in study.lines else parts:
            columns[name] = parts[0] if len(parts) == 1 else np.hstack(parts)
    return columns


def _is_step(value: Value) -> bool:
    return isinstance(value, Factor) or is_binary(value.columns)


def _additive_basis(effects: Mapping[str, Array]) -> Orthonormal:
    rows = len(next(iter(effects.values())))
    return orthonormalize(np.column_stack([np.ones(rows), *effects.values()]))


def run_two_step(study: Study, ranks: Ranks, start: Fit | None = None) -> TwoStep:
    refuse_if_too_wide(sum(ranks.values()), study.rows)
    curves = study.curves(ranks)
    return TwoStep(
        study,
        ranks,
        curves,
        fit(
            study.outcome,
            [_additive_basis(main_effects(study)).columns],
            list(curves.values()),
            start,
        ),
    )


def refuse_if_too_wide(width: int, rows: int) -> None:
    if width > limits.SPLINE_COLUMNS or width * rows > limits.DESIGN_CELLS:
        raise InputError(
            f"The splines need {width:,} columns, past the limit of {limits.SPLINE_COLUMNS:,} "
            f"columns and {limits.DESIGN_CELLS:,} cells. Lower --k or --max-k, or drop numeric "
            "controls."
        )

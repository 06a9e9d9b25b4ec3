"""The two-step test of Matuschek and Kliegl (2018): curves first, then the model on the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.blocks import Block, beside
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.kinds import ModelBased
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.formula.syntax import Node
from interaudit.formula.values import Factor, Value
from interaudit.model.smooths import Smooths, refuse_if_too_wide
from interaudit.model.study import Study
from interaudit.model.variables import Variable
from interaudit.support.arrays import Array, is_binary
from interaudit.support.caching import cached_property


@dataclass(frozen=True)
class TwoStep:
    study: Study
    smooths: Smooths
    # Step one's unpenalized columns by variable, a smoothed variable's line first.
    effects: Mapping[str, list[Block]]
    step_one: Fit

    @cached_property
    def step_two(self) -> Fit:
        return second_step(self.study, self.step_one)

    @property
    def bent(self) -> list[str]:
        """The variables whose curves did not come out straight."""
        edfs = self.step_one.solution.block_edf
        return [name for name, edf in zip(self.smooths.ranks, edfs, strict=True) if edf > 0]

    @cached_property
    def _mixed_step_two(self) -> Fit:
        outcome = self.step_one.outcome
        shifted = replace(outcome, offset=outcome.offset + self.step_one.fixed_part)
        return fit(shifted, [self.study.fixed], start=self.step_one)

    def estimate(self, contrasts: Array) -> Estimate:
        return ModelBased().estimate(self.step_two, contrasts)

    def mixed_estimate(self, contrasts: Array) -> Estimate | None:
        """The variant that takes out only the fixed part and refits the random effects."""
        mixed = self.study.outcome.mixed
        return ModelBased().estimate(self._mixed_step_two, contrasts) if mixed else None

    def robust_estimate(self, contrasts: Array) -> Estimate | None:
        """The same estimate with the robust errors that the reported model has, if it has any."""
        covariance = self.study.covariance
        return covariance.estimate(self.step_two, contrasts) if covariance.robust else None

    def component(self, name: str) -> Array:
        """A variable's fitted main effect at the rows, centered."""
        curve = [self.smooths.curve(name)] if name in self.smooths.ranks else []
        parts = [
            block.columns @ self.step_one.coefficients_of(block.layout)
            for block in (*self.effects[name], *curve)
        ]
        fitted = np.sum(parts, axis=0)
        return np.asarray(fitted - fitted.mean())


def run_two_step(
    study: Study, smooths: Smooths, start: Fit | None = None, hold_variances: bool = False
) -> TwoStep:
    refuse_if_too_wide(sum(smooths.ranks.values()), study.rows)
    effects = main_effects(study)
    fixed = additive_block(study, [block for blocks in effects.values() for block in blocks])
    step_one = fit(study.outcome, [fixed], list(smooths.curves.values()), start, hold_variances)
    return TwoStep(study, smooths, effects, step_one)


def second_step(study: Study, step_one: Fit) -> Fit:
    """The whole fixed formula, without random effects, on top of step one's predictor."""
    outcome = replace(study.outcome.without_random_effects(), offset=step_one.linear_predictor)
    return fit(outcome, [study.fixed], start=step_one)


def additive_block(study: Study, blocks: list[Block]) -> Block:
    return beside("main effects", [Block.constant(study.rows), *blocks]).orthonormal()


def unsmoothed_atoms(study: Study, variable: Variable) -> list[Node]:
    """A smooth replaces its variable's powers and transformations, but not its steps."""
    return [
        atom for atom in variable.atoms if variable.values is None or _is_step(study.value(atom))
    ]


def main_effects(study: Study) -> dict[str, list[Block]]:
    effects = {}
    for name, variable in study.variables.by_name.items():
        line = [study.lines[name]] if name in study.lines else []
        steps = [(atom,) for atom in unsmoothed_atoms(study, variable)]
        if blocks := line + [study.block_of(term) for term in steps if term not in study.absorbed]:
            effects[name] = blocks
    return effects


def _is_step(value: Value) -> bool:
    return isinstance(value, Factor) or is_binary(value.columns)

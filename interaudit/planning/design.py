"""A pool of predictors as a study, with responses simulated under an assumed effect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from scipy.special import expit, logit

from interaudit.engine.families.likelihood import Support
from interaudit.errors import InputError
from interaudit.formula.design import build_design
from interaudit.formula.terms import label
from interaudit.inputs.options import Options
from interaudit.inputs.spec import ModelSpec, specify
from interaudit.model.binding import bind
from interaudit.model.codes import group_codes
from interaudit.model.study import Study
from interaudit.procedures.target import Target
from interaudit.support.arrays import Array

# The column that stands in for the response. No file is likely to have it.
RESPONSE = ".planned_response"
FAMILIES = ("gaussian", "binomial", "poisson")


@dataclass(frozen=True)
class Assumptions:
    """`effect` is the term's coefficient, `noise` a deviation, and `baseline` a mean response."""

    effect: float
    noise: float | None
    baseline: float | None
    # By group, or by "slope|group".
    variances: Mapping[str, float]

    def __post_init__(self) -> None:
        if not _is_number(self.effect) or not self.effect:
            raise InputError("--effect must be the term's coefficient, a number other than 0.")
        for name, value in (("noise", self.noise), ("baseline", self.baseline)):
            if value is not None and not (_is_number(value) and value > 0):
                raise InputError(f"--{name} must be a number above 0, not {value!r}.")
        for name, value in self.variances.items():
            if not (_is_number(value) and value >= 0):
                raise InputError(f"The variance of {name} must be a number of 0 or more.")


def _is_number(value: object) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def specify_pool(data: object, formula: str, options: Options) -> ModelSpec:
    """Any response in the formula is left aside."""
    if options.model.family not in FAMILIES or options.model.link:
        raise InputError(
            f"A plan takes these families, with their usual links: {', '.join(FAMILIES)}."
        )
    predictors = formula.partition("~")[2] if "~" in formula else formula
    spec = specify(data, f"{RESPONSE} ~ {predictors.strip()}", options)
    stand_in = np.arange(len(spec.table.frame)) % 2.0
    table = replace(spec.table, frame=spec.table.frame.assign(**{RESPONSE: stand_in}))
    return replace(spec, table=table, text=f"~ {predictors.strip()}")


def with_rows(spec: ModelSpec, rows: Array) -> Study:
    frame = spec.table.frame.iloc[rows].assign(**{RESPONSE: np.arange(len(rows)) % 2.0})
    return bind(replace(spec, table=replace(spec.table, frame=frame), edited=True))


@dataclass(frozen=True)
class World:
    """Straight main effects of no size, the term, random effects and noise."""

    study: Study
    target: Target
    assumed: Assumptions

    def __post_init__(self) -> None:
        family, assumed = self.study.outcome.family, self.assumed
        if self.target.width != 1:
            raise InputError(
                f"{label(self.target.term)} has {self.target.width} coefficients in these rows, "
                "and a plan needs one. Keep two levels of each factor with --subset, or use a "
                "number."
            )
        if family.linear != (assumed.noise is not None):
            need = (
                "needs --noise, the residual standard deviation"
                if family.linear
                else "sets its own noise. Remove --noise"
            )
            raise InputError(f"The {family.name} family {need}.")
        if family.linear and assumed.baseline is not None:
            raise InputError("--baseline does not matter in a linear model. Remove it.")
        if family.support is Support.SHARES and (assumed.baseline or 0) >= 1:
            raise InputError("--baseline is the share of successes, so it must be below 1.")
        wanted = list(self._effects)
        given = [name.replace(" ", "") for name in assumed.variances]
        if set(given) != set(wanted):
            options = " ".join(f'--variance "{name}=V"' for name in wanted)
            raise InputError(
                f"Give the variance of each random effect, and of no others: {options}"
                if wanted
                else "The formula has no random effects. Remove --variance."
            )

    @property
    def _effects(self) -> dict[str, tuple[Array, Array]]:
        """Each random effect's column and groups."""
        study, found = self.study, {}
        for random in study.formula.random:
            design = build_design(random.effects, study.value, study.rows)
            codes, group = group_codes(random.group, study.sample.evaluator), label(random.group)
            for name, term, column in zip(design.names, design.terms, design.matrix.T, strict=True):
                found[(f"{name}|{group}" if term else group).replace(" ", "")] = column, codes
        return found

    def size_on(self, target: Target) -> Array:
        """The effect on the term's orthonormal column."""
        return np.asarray(self.assumed.effect / target.to_user[0])

    def draw(self, rng: np.random.Generator) -> Study:
        study, assumed = self.study, self.assumed
        eta = self.target.own.columns @ self.size_on(self.target)
        variances = {name.replace(" ", ""): value for name, value in assumed.variances.items()}
        for name, (column, codes) in self._effects.items():
            eta = eta + column * rng.normal(0, np.sqrt(variances[name]), codes.max() + 1)[codes]
        if assumed.noise is not None:
            values = eta + rng.normal(0, assumed.noise, study.rows)
        elif study.outcome.family.support is Support.SHARES:
            values = 1.0 * (rng.random(study.rows) < expit(logit(assumed.baseline or 0.5) + eta))
        else:
            values = 1.0 * rng.poisson((assumed.baseline or 1) * np.exp(eta.clip(max=20)))
        return replace(study, outcome=replace(study.outcome, values=values))

"""The values at which a variable is held or shown: the user's choice, its levels, or its mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.errors import InputError, cell
from interaudit.formula.functions import column_names
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.inputs.choices import one_of
from interaudit.model.settings import axis_of
from interaudit.model.study import Study
from interaudit.support.arrays import is_binary, nearest_in
from interaudit.support.tally import Tally


@dataclass(frozen=True)
class Place:
    """A value of a variable, or a level's name, with where that is on the variable's axis."""

    value: float | str
    position: float


def levels_of(study: Study, name: str, atoms: Term) -> list[Place] | None:
    """None for a variable that enters as a number of more than two values."""
    value, axis = study.value(atoms[0]), axis_of(study, name)
    if isinstance(value, Factor):
        middles = [
            np.quantile(axis[value.codes == code], 0.5, method="lower")
            for code in range(len(value.levels))
        ]
        return [Place(*pair) for pair in zip(value.levels, map(float, middles), strict=True)]
    if not is_binary(value.columns):
        return None
    ends = value.columns[:, 0]
    return [
        Place(float(end), float(np.quantile(axis[ends == end], 0.5, method="lower")))
        for end in (ends.min(), ends.max())
    ]


def places_of(study: Study, name: str, atoms: Term, shares: Sequence[float]) -> list[Place]:
    """A variable's levels, or its distinct quantiles."""
    if levels := levels_of(study, name, atoms):
        return levels
    axis = Tally(axis_of(study, name), study.population)
    found = np.unique(axis.quantile(np.array(shares)))
    if len(found) < 2:  # nearly all rows have one value
        rest = axis.where(axis.values != found[0])
        found = np.unique([*found, *rest.quantile(np.array([shares[0], shares[-1]]))])
    distinct = study.variables.by_name[name].ordered
    if distinct is not None:  # values that occur, so that they are exact on any scale
        values = distinct.distinct
        found = np.unique(values[nearest_in(values, found)])
    return [Place(value, value) for value in found.tolist()]


def held_at(study: Study, name: str, atoms: Term) -> list[Place]:
    """The one value that --at gives a variable, or else all its levels, or its mean."""
    if len(asked := asked_places(study, name, atoms)) == 1:
        return asked
    mean = float(np.average(axis_of(study, name), weights=study.population))
    return levels_of(study, name, atoms) or [Place(mean, mean)]


def require_places(study: Study) -> None:
    """Each variable that --at names must be in an interaction, and have those values."""
    entering = dict(pair for t in study.interactions for pair in study.variables.of_term(t).items())
    for given in study.spec.options.at:
        name = study.interacting_variable("--at", given)
        asked_places(study, name, entering[name])


def asked_places(study: Study, name: str, atoms: Term) -> list[Place]:
    """Those that --at gives the variable, if any."""
    for given, texts in study.spec.options.at.items():
        if study.variables.is_called(name, given):
            return _read_places(study, name, atoms, given, texts)
    return []


def _read_places(
    study: Study, name: str, atoms: Term, given: str, texts: Sequence[str]
) -> list[Place]:
    if isinstance(factor := study.value(atoms[0]), Factor):
        levels = {str(place.value): place for place in levels_of(study, name, atoms) or ()}
        codes = {f"{code:g}": level for level, code in (factor.numbers or {}).items()}
        texts = [",".join(texts)] if ",".join(texts) in levels else [t.strip() for t in texts]
        texts = [text if text in levels else codes.get(text, text) for text in texts]
        return [levels[one_of(f"level of {given} in --at", text, levels, True)] for text in texts]
    try:
        values = np.array(texts, dtype=float)
    except ValueError as error:
        raise InputError(
            f"{given} holds numbers, so --at needs some, as in {given}=1.5."
        ) from error
    axis, evaluator = axis_of(study, name), study.sample.evaluator
    # A column's own values are meant, also where the model takes their logarithm.
    column = evaluator.columns[given] if [given] == column_names(atoms[0]) else None
    known = column[evaluator.rows] if isinstance(column, np.ndarray) else axis
    if not ((known.min() <= values) & (values <= known.max())).all():
        raise InputError(
            f"--at gives {given} a value outside the data. Choose one from "
            f"{cell(f'{known.min():.6g} to {known.max():.6g}')}."
        )
    if name not in study.lines:
        if not np.isin(values, known).all():
            raise InputError(f"{given} has only two values. Give --at one of them.")
        return [Place(value, float(axis[known == value][0])) for value in values.tolist()]
    if known is not axis:
        values = study.points(np.zeros(len(values), dtype=np.intp), {given: values}).smoothed(name)
    return [Place(value, value) for value in values.tolist()]

"""One spline per person, as in section 4 of Failenschmid and colleagues."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine.fit import Outcome, fit
from interaudit.errors import FitError
from interaudit.formula.values import Factor
from interaudit.model.study import Study
from interaudit.model.thinplate import ThinPlate, Values
from interaudit.procedures.two_step import main_effects
from interaudit.support.arrays import Array

STRAIGHT_EDF = 1.001
LEAST_ROWS = 6
LEAST_AVERAGED = 5
GRID = 30


@dataclass(frozen=True)
class Person:
    """`edf` is None, with a `note`, for a person whose data cannot carry a curve."""

    group: str
    rows: int
    edf: float | None = None
    note: str | None = None
    x: tuple[float, ...] = ()
    fitted: tuple[float, ...] = ()


def fit_people(study: Study, name: str, groups: Factor) -> tuple[Person, ...]:
    """The model's other main effects stay in, as straight lines, where they vary
    within a person."""
    others = np.hstack(
        [
            np.zeros((study.rows, 0)),
            *(columns for other, columns in main_effects(study).items() if other != name),
        ]
    )
    members = np.split(
        np.argsort(groups.codes, kind="stable"), np.cumsum(np.bincount(groups.codes))[:-1]
    )
    x = study.variables.smoothed[name]
    return tuple(
        _fit_person(study, level, rows, x[rows], others[rows])
        for level, rows in zip(groups.levels, members, strict=True)
    )


def _fit_person(study: Study, level: str, rows: Array, x: Array, others: Array) -> Person:
    whole, values = study.outcome, Values.of(x)
    distinct = len(values.distinct)
    others = others[:, np.ptp(others, axis=0) > 0]
    if distinct < 3 or len(rows) < LEAST_ROWS + others.shape[1]:
        return Person(level, len(rows), note="too few rows or distinct values")
    if np.ptp(whole.values[rows]) == 0:
        return Person(level, len(rows), note="the response never varies")
    spline, grid = (
        ThinPlate(values, min(study.options.k, distinct, len(rows) - others.shape[1] - 1)),
        np.linspace(x.min(), x.max(), GRID),
    )
    outcome = Outcome(whole.values[rows], whole.weights[rows], whole.offset[rows], whole.family)
    try:
        result = fit(
            outcome,
            [
                np.column_stack(
                    [np.ones(len(x)), (x - x.mean()) / x.std(), others - others.mean(axis=0)]
                )
            ],
            [spline.columns],
        )
    except FitError:
        return Person(level, len(rows), note="the fit did not converge")
    level_at, slope = result.coefficients[:2]
    fitted = (
        outcome.offset.mean()
        + level_at
        + slope * (grid - x.mean()) / x.std()
        + spline.at(grid) @ result.coefficients[result.penalized.fixed :]
    )
    return Person(
        level,
        len(rows),
        1 + float(result.solution.block_edf[0]),
        None,
        tuple(grid.tolist()),
        tuple(fitted.tolist()),
    )


@dataclass(frozen=True)
class Average:
    """The mean curve of several people, where enough of them have data."""

    people: int
    edfs: tuple[float, float]
    x: Array
    fitted: Array


def average_curve(people: Sequence[Person]) -> Average | None:
    """Each person's level is taken out, and no point rests on so few that it could trace one."""
    if len(people) < LEAST_AVERAGED:
        return None
    starts, ends = np.sort([p.x[0] for p in people]), np.sort([p.x[-1] for p in people])
    low, high = starts[LEAST_AVERAGED - 1], ends[-LEAST_AVERAGED]
    x = np.linspace(low, high, GRID)
    curves = np.array(
        [np.interp(x, p.x, p.fitted, np.nan, np.nan) - np.mean(p.fitted) for p in people]
    )
    enough = np.isfinite(curves).sum(axis=0) >= LEAST_AVERAGED
    if high <= low or enough.sum() < 2:
        return None
    edfs = [person.edf or 0 for person in people]
    mean = np.nanmean(curves[:, enough], axis=0)
    return Average(len(people), (min(edfs), max(edfs)), x[enough], mean)

"""One spline per person, as in section 4 of Failenschmid and colleagues."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.blocks import Block, columns_of
from interaudit.engine.families.likelihood import Support
from interaudit.engine.fit import fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import FitError
from interaudit.formula.values import Factor
from interaudit.model.study import Study
from interaudit.model.thinplate import ThinPlate, Values
from interaudit.procedures.two_step import main_effects
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally
from interaudit.text import notes

LEAST_ROWS = 6
LEAST_AVERAGED = 5
GRID = 30
# A person's spline is straight below this many degrees of freedom: 1, and rounding.
STRAIGHT_EDF = 1.001


@dataclass(frozen=True)
class Person:
    """`edf` is None, with a `note`, for a person whose data cannot carry a curve."""

    group: str
    rows: int
    edf: float | None = None
    note: str | None = None
    x: tuple[float, ...] = ()
    fitted: tuple[float, ...] = ()


def fit_people(study: Study, name: str, groups: Factor, k: int) -> tuple[Person, ...]:
    """The model's other main effects stay in, as straight lines, where they vary in a person."""
    effects = [b for other, blocks in main_effects(study).items() if other != name for b in blocks]
    others = np.hstack([np.zeros((study.rows, 0)), *columns_of(effects)])
    members = np.split(
        np.argsort(groups.codes, kind="stable"), np.cumsum(np.bincount(groups.codes))[:-1]
    )
    x = study.variables.smoothed[name]
    return tuple(
        _fit_person(study, level, rows, x[rows], others[rows], k)
        for level, rows in zip(groups.levels, members, strict=True)
    )


def _fit_person(study: Study, level: str, rows: Array, x: Array, others: Array, k: int) -> Person:
    whole, values = study.outcome, Values.of(x)
    counts = None if whole.counts is None else whole.counts[rows]
    distinct, size = len(values.distinct), Tally(x, counts).size
    others = others[:, np.ptp(others, axis=0) > 0]
    if distinct < 3 or size < LEAST_ROWS + others.shape[1]:
        return Person(level, len(rows), note=notes.PERSON_TOO_SMALL)
    if np.ptp(whole.values[rows]) == 0:
        return Person(level, len(rows), note=notes.PERSON_CONSTANT)
    spline = ThinPlate(values, min(k, distinct, size - others.shape[1] - 1))
    line = Block.of("line", np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()]))
    controls = [Block.of("controls", others - others.mean(axis=0))] if others.size else []
    curve = Block.of("curve", spline.columns)
    outcome = Outcome(
        whole.values[rows], whole.weights[rows], whole.offset[rows], whole.family, counts=counts
    )
    if whole.family.support is Support.ORDERED:  # few people use every category
        used = np.unique(outcome.values, return_inverse=True)[1].astype(float)
        outcome = replace(
            outcome, values=used, family=whole.family.suited_to(used, outcome.weights)
        )
    try:
        result = fit(outcome, [line, *controls], [curve])
    except FitError:
        return Person(level, len(rows), note=notes.PERSON_NOT_CONVERGED)
    grid, (intercept, slope) = (
        np.linspace(x.min(), x.max(), GRID),
        result.coefficients_of(line.layout),
    )
    fitted = outcome.offset.mean() + intercept + slope * (grid - x.mean()) / x.std()
    fitted += spline.at(grid) @ result.coefficients_of(curve.layout)
    return Person(
        level,
        len(rows),
        1 + float(result.solution.block_edf[0]),
        None,
        tuple(grid.tolist()),
        tuple(fitted.tolist()),
    )


@dataclass(frozen=True)
class Crowd:
    """What can be said of all people together."""

    # Those with a curve, from the straightest on, and how many have none.
    fitted: list[Person]
    unfitted: int

    @classmethod
    def of(cls, people: Sequence[Person]) -> "Crowd":
        fitted = [person for person in people if person.edf is not None]
        return cls(sorted(fitted, key=lambda p: round(p.edf or 0, 3)), len(people) - len(fitted))

    @property
    def edfs(self) -> list[float]:
        return [person.edf or 0 for person in self.fitted]

    @property
    def quartiles(self) -> list[float]:
        return np.quantile(self.edfs, [0.25, 0.5, 0.75]).tolist()

    @property
    def averages(self) -> dict[str, "Average"]:
        """The mean curve of each half, or of everyone if a half would be too few."""
        half = len(self.fitted) // 2
        parts = {"everyone": self.fitted}
        if half >= LEAST_AVERAGED:
            parts = {"straighter": self.fitted[:half], "wigglier": self.fitted[half:]}
        return {name: mean for name, part in parts.items() if (mean := _average_curve(part))}


@dataclass(frozen=True)
class Average:
    """The mean curve of several people, where enough of them have data."""

    people: int
    edfs: tuple[float, float]
    x: Array
    fitted: Array


def _average_curve(people: Sequence[Person]) -> Average | None:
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

"""What the figures of a term show, as averages over cells: never a single row."""

from dataclasses import dataclass

import numpy as np

from interaudit.auditing.pipeline import Audit
from interaudit.auditing.readings import (
    RATING_VALUES,
    Account,
    largest,
    ordered_variables,
    readings,
    response_name,
)
from interaudit.auditing.survival_curves import SurvivalPanel, survival_panels
from interaudit.curves.additive import Curves, spline_curves
from interaudit.engine.covariance.estimate import t_critical
from interaudit.formula.terms import Term, label
from interaudit.model.moderators import moderator_groups
from interaudit.model.settings import central_range
from interaudit.model.study import Study
from interaudit.procedures.correlation import dependence
from interaudit.support.arrays import Array
from interaudit.support.limits import LEAST_IN_CELL
from interaudit.support.tally import Tally
from interaudit.text.checks.residualization import Dependence

MOST_LEVELS = 12


@dataclass(frozen=True)
class Axis:
    """A variable in bins. `ticks` label them if it is a factor or has few values."""

    name: str
    codes: Array
    edges: Array
    ticks: tuple[str, ...] | None
    hidden_levels: int = 0


@dataclass(frozen=True)
class Density:
    """Rows by cell, with cells of too few rows left blank."""

    across: Axis
    up: Axis
    counts: Array
    dependence: Dependence | None


@dataclass(frozen=True)
class MainEffect:
    name: str
    x: Array
    fitted: Array
    low: Array
    high: Array
    edf: float


@dataclass(frozen=True)
class View:
    """All that is drawn of one term, beyond its records."""

    response: str
    link: str
    readings: tuple[Account, Account] | None
    density: Density
    main_effects: list[MainEffect]
    survival: list[SurvivalPanel]


def view_of(audit: Audit, name: str, alpha: float, focal: str | None = None) -> View:
    kept, deciding = next(own for own in audit.kept if name in own.terms), audit.deciding.get(name)
    study, curves = kept.two_step.study, spline_curves(kept.two_step)
    term = next(term for term in study.interactions if label(term) == name)
    smoothed = [name for name in study.variables.of_term(term) if name in study.lines]
    return View(
        response_name(study),
        study.outcome.family.link,
        readings(kept.reported, kept.two_step, deciding, term),
        _density(study, *ordered_variables(study, term)[:2]),
        [_main_effect(curves, name, alpha) for name in smoothed],
        survival_panels(study, term, focal),
    )


def _main_effect(curves: Curves, name: str, alpha: float) -> MainEffect:
    study = curves.study
    x = np.linspace(*central_range(study, name), 80)
    if study.variables.by_name[name].distinct <= RATING_VALUES:
        x = np.unique(study.variables.smoothed[name])
    fitted, error = curves.at(name, x)
    reach = t_critical(alpha, np.inf) * error
    return MainEffect(name, x, fitted, fitted - reach, fitted + reach, curves.edf(name))


def chosen_over_pool(study: Study, term: Term, rows: Array | None) -> tuple[Density, Array | None]:
    """The pool's density, and some of its rows as (rows, 2) places on those axes."""
    density = _density(study, *ordered_variables(study, term)[:2])
    if rows is None:
        return density, None
    spread = np.random.default_rng(0).uniform(-0.3, 0.3, (2, len(rows)))
    places = [
        study.variables.smoothed[axis.name][rows] if axis.ticks is None else axis.codes[rows] + own
        for axis, own in zip((density.across, density.up), spread, strict=True)
    ]
    return density, np.column_stack(places)


def _density(study: Study, first: tuple[str, Term], second: tuple[str, Term]) -> Density:
    across, up = _axis(study, *first), _axis(study, *second)
    inside, shape = (
        (across.codes >= 0) & (up.codes >= 0),
        (len(up.edges) - 1, len(across.edges) - 1),
    )
    cells = Tally(up.codes * shape[1] + across.codes, study.counts).where(inside)
    counts = np.bincount(cells.values, cells.counts, shape[0] * shape[1]).astype(int).reshape(shape)
    smoothed = study.variables.smoothed
    values = [smoothed.get(name, study.block_of(atoms).columns) for name, atoms in (first, second)]
    single = all(column.size == study.rows for column in values)
    measure = dependence(values[0].ravel(), values[1].ravel(), study.counts) if single else None
    return Density(across, up, np.where(counts >= LEAST_IN_CELL, counts, 0), measure)


def _axis(study: Study, name: str, atoms: Term) -> Axis:
    if name in study.lines and study.variables.by_name[name].distinct > RATING_VALUES:
        x, count = (
            study.variables.smoothed[name],
            int(
                np.clip(
                    np.sqrt(study.observations / 10),
                    3,
                    min(18, study.variables.by_name[name].distinct // 2),
                )
            ),
        )
        edges = np.linspace(*central_range(study, name), count + 1)
        return Axis(
            name,
            np.where((x >= edges[0]) & (x <= edges[-1]), np.digitize(x, edges[1:-1]), -1),
            edges,
            None,
        )
    groups = moderator_groups(study, atoms, RATING_VALUES)
    hidden = max(len(groups.levels) - MOST_LEVELS, 0)
    groups = groups.reordered([groups.levels[level] for level in largest(groups, MOST_LEVELS)])
    return Axis(name, groups.codes, np.arange(len(groups.levels) + 1) - 0.5, groups.levels, hidden)

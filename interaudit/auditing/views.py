"""What the figures of a term show, as averages over cells: never a single row."""

from dataclasses import dataclass

import numpy as np

from interaudit.auditing.pipeline import Kept
from interaudit.curves.additive import Curves, spline_curves
from interaudit.engine.covariance.estimate import t_critical
from interaudit.formula.terms import Term, label
from interaudit.formula.values import Factor
from interaudit.model.moderators import equal_bins, moderator_groups
from interaudit.model.study import Study
from interaudit.procedures.correlation import Dependence, dependence
from interaudit.procedures.reported import Reported
from interaudit.procedures.two_step import TwoStep
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

LEAST_IN_CELL = 5
MOST_LINES, MOST_PANELS, MOST_LEVELS = 6, 3, 12
RATING_VALUES = 12


@dataclass(frozen=True)
class Line:
    """One moderator group: cell means of x and the response, and each explanation's prediction."""

    label: str
    x: Array
    counts: Array
    observed: Array
    interaction: Array
    curves: Array


@dataclass(frozen=True)
class Panel:
    """`ticks` name the positions on a categorical axis, and `within` any third variable's group."""

    focus: str
    moderator: str
    within: str | None
    ticks: tuple[str, ...] | None
    lines: list[Line]

    def miss(self, reading: str) -> float:
        """The root mean square by which a reading's lines miss the points."""
        misses = [(line.observed - getattr(line, reading)) ** 2 for line in self.lines]
        counts = np.concatenate([line.counts for line in self.lines])
        return float(np.sqrt(np.average(np.concatenate(misses), weights=counts)))


@dataclass(frozen=True)
class Axis:
    """A variable in bins. `ticks` label them if it is a factor or has few values."""

    name: str
    codes: Array
    edges: Array
    ticks: tuple[str, ...] | None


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
    panels: list[Panel]
    density: Density
    main_effects: list[MainEffect]


def view_of(kept: Kept, name: str, alpha: float) -> View:
    study, curves = kept.two_step.study, spline_curves(kept.two_step)
    term = next(term for term in study.interactions if label(term) == name)
    smoothed = [name for name in study.variables.of_term(term) if name in study.lines]
    return View(
        str(study.formula.response),
        study.outcome.family.link,
        rival_panels(study, kept.reported, kept.two_step, term),
        _density(study, *ordered_variables(study, term)[:2]),
        [_main_effect(curves, name, alpha) for name in smoothed],
    )


def _main_effect(curves: Curves, name: str, alpha: float) -> MainEffect:
    study = curves.study
    x = np.linspace(*central_range(study, name), 80)
    if study.variables.by_name[name].distinct <= RATING_VALUES:
        x = np.unique(study.variables.smoothed[name])
    fitted, error = curves.at(name, x)
    reach = t_critical(alpha, np.inf) * error
    return MainEffect(name, x, fitted, fitted - reach, fitted + reach, curves.edf(name))


def ordered_variables(study: Study, term: Term) -> list[tuple[str, Term]]:
    """The variable with the most values first: it goes on the horizontal axis."""
    variables = study.variables.of_term(term).items()
    return sorted(
        variables,
        key=lambda pair: (
            isinstance(study.value(pair[1][0]), Factor),
            -study.variables.by_name[pair[0]].distinct,
        ),
    )


def rival_panels(study: Study, reported: Reported, two_step: TwoStep, term: Term) -> list[Panel]:
    (focus, atoms), (moderator, moderating), *others = ordered_variables(study, term)
    step_one, weights = two_step.step_one, two_step.step_one.row_covariance.weights
    controls = [name for name in two_step.effects if name not in study.variables.of_term(term)]
    removed = sum((two_step.component(name) for name in controls), np.zeros(study.rows))
    # Each model's prediction with its dummies, be they absorbed or not, and no random effects.
    fitted = [fit.working_response - fit.marginal_residuals for fit in (reported.working, step_one)]
    # Absorbed dummies are controls too.
    absorbed = fitted[1] - step_one.fixed_part
    removed = removed + absorbed - absorbed.mean()
    series = [values - removed for values in (step_one.working_response, *fitted)]

    groups = moderator_groups(study, moderating)
    numeric = focus in study.lines and not isinstance(study.value(atoms[0]), Factor)
    across = None if numeric else moderator_groups(study, atoms)
    x = study.variables.smoothed[focus] if across is None else across.codes.astype(float)
    entered = study.block_of(atoms).columns
    straight = (
        numeric and entered.shape[1] == 1 and abs(np.corrcoef(x, entered[:, 0])[0, 1]) > 1 - 1e-9
    )
    straight = straight and len(study.variables.by_name[focus].atoms) == 1
    facets = moderator_groups(study, others[0][1], 2) if others else None
    panels = []
    for facet in _largest(facets, MOST_PANELS) if facets else [None]:
        lines = []
        for group in _largest(groups, MOST_LINES):
            rows = np.flatnonzero(
                (groups.codes == group) & (facets is None or facets.codes == facet)
            )
            own = Tally(x, study.counts).where(rows)
            if own.size < LEAST_IN_CELL:
                continue
            few = across is not None or study.variables.by_name[focus].distinct <= RATING_VALUES
            bins = equal_bins(own, own.size if few else int(np.clip(own.size // 12, 1, 9)))
            counts, totals = np.bincount(bins, own.counts), np.bincount(bins, weights[rows])
            shown = counts >= LEAST_IN_CELL
            means = [
                (np.bincount(bins, weights[rows] * values[rows]) / totals)[shown]
                for values in (x, *series)
            ]
            if straight and shown.sum() > 2:  # the cells' other predictors would put kinks in it
                means[2] = np.polynomial.Polynomial.fit(
                    means[0], means[2], 1, w=np.sqrt(counts[shown])
                )(means[0])
            if shown.any():
                lines.append(Line(groups.levels[group], means[0], counts[shown], *means[1:]))
        within = f"{others[0][0]}: {facets.levels[facet]}" if facets and facet is not None else None
        if lines:
            panels.append(Panel(focus, moderator, within, across.levels if across else None, lines))
    return panels


def _largest(factor: Factor, count: int) -> list[int]:
    return sorted(np.argsort(-np.bincount(factor.codes), kind="stable")[:count].tolist())


def central_range(study: Study, name: str) -> tuple[float, float]:
    """Where a variable has data, without the extremes that would point to single rows."""
    x = study.variables.smoothed[name]
    tail = min(0.1, max(0.005, LEAST_IN_CELL / study.observations))
    low, high = Tally(x, study.counts).quantile(np.array([tail, 1 - tail]))
    return (float(low), float(high)) if high > low else (float(x.min()), float(x.max()))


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
    groups = groups.reordered([groups.levels[level] for level in _largest(groups, MOST_LEVELS)])
    return Axis(name, groups.codes, np.arange(len(groups.levels) + 1) - 0.5, groups.levels)

"""The two readings of a term: the reported model, and the deciding one without the term.

Each is a prediction on a grid, with the moderators at fixed values and everything else averaged
over. Its points come from the same model with both the term and curves: that one's prediction at a
cell's place, plus the cell's mean residual. So they favor neither reading.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.blocks import Layout
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.refinement import refined
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.moderators import equal_bins, moderator_groups, written_name
from interaudit.model.prediction import predictions
from interaudit.model.settings import axis_of, set_to
from interaudit.model.study import Study
from interaudit.procedures.adjusted import fit_term
from interaudit.procedures.reported import Reported
from interaudit.procedures.rivals import find_rivals, unpenalized
from interaudit.procedures.target import isolate
from interaudit.procedures.two_step import TwoStep
from interaudit.support.arrays import Array
from interaudit.support.limits import LEAST_IN_CELL
from interaudit.support.tally import Tally

MOST_LINES, MOST_PANELS, RATING_VALUES = 6, 3, 12
GRID, FEW_ROWS, MANY_ROWS = 25, 48, 2_000
ROWS_PER_POINT, MOST_POINTS = 12, 9


@dataclass(frozen=True)
class Line:
    """One group of the moderator: its points, and a reading's predictions on the grid."""

    label: str
    # Where the moderators stand.
    settings: Mapping[str, float]
    x: Array
    counts: Array
    observed: Array
    grid: Array
    fitted: Array


@dataclass(frozen=True)
class Panel:
    """`ticks` name the positions on a categorical axis, and `within` any third variable's group."""

    focus: str
    moderator: str
    within: str | None
    ticks: tuple[str, ...] | None
    lines: list[Line]


@dataclass(frozen=True)
class Account:
    response: str
    link: str
    panels: list[Panel]
    hidden_rows: int


@dataclass(frozen=True)
class _Predictor:
    """A model's linear predictor, less its offset, averaged over what is not set."""

    study: Study
    layout: Layout
    coefficients: Array
    # What absorbed effects add on average, or any other constant.
    level: float

    @classmethod
    def of(cls, study: Study, fitted: Fit) -> "_Predictor":
        absorbed = fitted.working_response - fitted.marginal_residuals - fitted.fixed_part
        return cls(study, fitted.layout, fitted.coefficients, float(absorbed.mean()))

    def at(self, settings: Mapping[str, Array]) -> Array:
        """Averaged over a few rows, and moved by what many rows add to that at the first place."""
        first = {name: values[:1] for name, values in settings.items()}
        few = self._averaged(settings, FEW_ROWS)
        return np.asarray(few - few[0] + self._averaged(first, MANY_ROWS) + self.level)

    def _averaged(self, settings: Mapping[str, Array], most: int) -> Array:
        rows = np.linspace(0, self.study.rows - 1, min(most, self.study.rows)).round().astype(int)
        if (weights := self.study.population) is not None:
            rows = np.searchsorted(np.cumsum(weights), (rows + 0.5) * weights.mean())
        count = len(next(iter(settings.values())))
        repeated = {name: values.repeat(len(rows)) for name, values in settings.items()}
        points = set_to(self.study, np.tile(rows, count), repeated)
        means = np.full((1, len(rows)), 1 / len(rows))
        return np.asarray(self.coefficients @ predictions(self.layout, points, means))


def ordered_variables(study: Study, term: Term) -> list[tuple[str, Term]]:
    """The variable with the most values first: it goes on the horizontal axis."""
    return sorted(
        study.variables.of_term(term).items(),
        key=lambda pair: (
            isinstance(study.value(pair[1][0]), Factor),
            -study.variables.by_name[pair[0]].distinct,
        ),
    )


def largest(factor: Factor, count: int) -> list[int]:
    return sorted(np.argsort(-np.bincount(factor.codes), kind="stable")[:count].tolist())


def readings(
    reported: Reported, given: TwoStep, deciding: TwoStep | None, term: Term
) -> tuple[Account, Account] | None:
    """None where a model cannot be fitted, or has no prediction off its own rows."""
    try:
        first = _Drawing(given, term)
        second = first if deciding is None else _Drawing(deciding, term)
        return first.as_reported(reported), second.without_term()
    except (FitError, InputError, np.linalg.LinAlgError):
        return None


def response_name(study: Study) -> str:
    return "Hazard" if study.formula.response.is_call("Surv") else str(study.formula.response)


class _Drawing:
    def __init__(self, two_step: TwoStep, term: Term) -> None:
        term = next(own for own in two_step.study.formula.fixed.terms if set(own) == set(term))
        study = self.study = two_step.study
        self.variables = ordered_variables(study, term)
        target = isolate(study, term)
        rivals = find_rivals(study, target, two_step.smooths)
        fixed = unpenalized(target, rivals)
        ridges = [rival.curve for rival in rivals]
        without = refined(
            fit(study.outcome, fixed, ridges, two_step.step_one), target.others.layout
        )
        both = fit_term(study.outcome, target, fixed, ridges, without) if target.width else None
        self.without, self.both = without, both.fit if both else without
        self.neutral = _Predictor.of(study, self.both)

    def as_reported(self, reported: Reported) -> Account:
        # A mixed model's own coefficients are Laplace's, which its working fit does not have.
        own = replace(
            _Predictor.of(self.study, reported.working), coefficients=reported.coefficients
        )
        if self.aligned:
            mean = self.neutral.level + self.both.fixed_part.mean()
            own = replace(own, level=mean - (self.study.fixed.columns @ own.coefficients).mean())
        return self._reading(own, free_levels=False)

    def without_term(self) -> Account:
        """Its moderator's main effect is free, but random slopes can take some of that over."""
        return self._reading(_Predictor.of(self.study, self.without), free_levels=True)

    @property
    def aligned(self) -> bool:
        """Random effects and thresholds give each model's latent scale an origin of its own."""
        outcome = self.study.outcome
        return not outcome.family.linear and (outcome.mixed or self.both.estimates_shape)

    def _reading(self, model: _Predictor, free_levels: bool) -> Account:
        study, ((focus, atoms), (moderator, moderating), *others) = self.study, self.variables
        numeric = focus in study.lines and not isinstance(study.value(atoms[0]), Factor)
        across = None if numeric else moderator_groups(study, atoms)
        groups, panels = moderator_groups(study, moderating), []
        facets = moderator_groups(study, others[0][1], 2) if others else None
        for facet in largest(facets, MOST_PANELS) if facets else [None]:
            inside = np.ones(study.rows, dtype=bool) if facets is None else facets.codes == facet
            fixed = {others[0][0]: self._middle(others[0][0], inside)} if others else {}
            lines = []
            for group in largest(groups, MOST_LINES):
                own = groups.codes == group
                settings = {**fixed, moderator: self._middle(moderator, own)}
                rows = np.flatnonzero(own & inside)
                if len(rows) and (
                    line := self._line(model, groups.levels[group], rows, settings, across)
                ):
                    gaps = line.observed - np.interp(line.x, line.grid, line.fitted)
                    gap = np.average(gaps, weights=line.counts) * free_levels
                    lines.append(replace(line, fitted=line.fitted + gap))
            within = (
                f"{written_name(study, others[0][0])}: {facets.levels[facet]}"
                if facets and facet is not None
                else None
            )
            if lines:
                panels.append(
                    Panel(
                        written_name(study, focus),
                        written_name(study, moderator),
                        within,
                        across.levels if across else None,
                        lines,
                    )
                )
        drawn = sum(line.counts.sum() for panel in panels for line in panel.lines)
        link, hidden = study.outcome.family.link, study.observations - int(drawn)
        return Account(response_name(study), link, panels, hidden)

    def _middle(self, name: str, rows: Array) -> float:
        x = Tally(axis_of(self.study, name), self.study.population).where(rows)
        return float(np.quantile(x.values, 0.5, method="inverted_cdf", weights=x.counts))

    def _line(
        self,
        model: _Predictor,
        label: str,
        rows: Array,
        settings: Mapping[str, float],
        across: Factor | None,
    ) -> Line | None:
        study, focus = self.study, self.variables[0][0]
        x = Tally(axis_of(study, focus), study.counts).where(rows)
        few = study.variables.by_name[focus].distinct <= RATING_VALUES
        count = x.size if few else int(np.clip(x.size // ROWS_PER_POINT, 1, MOST_POINTS))
        bins = equal_bins(x, count) if across is None else across.codes[rows]
        counts = np.bincount(bins, x.counts, 1) if x.counts is not None else np.bincount(bins)
        if not len(shown := np.flatnonzero(counts >= LEAST_IN_CELL)):
            return None
        weights = self.both.row_covariance.weights[rows]
        totals = np.bincount(bins, weights)[shown]
        residuals = np.bincount(bins, weights * self.both.residuals[rows])[shown] / totals
        if across is None:
            places = np.bincount(bins, weights * x.values)[shown] / totals
            grid = np.linspace(places[0], places[-1], GRID if len(shown) > 1 else 1)
        else:
            places = grid = np.array([self._middle(focus, across.codes == code) for code in shown])

        def predicted(by: _Predictor, at: Array) -> Array:
            return by.at({focus: at, **{n: np.full(len(at), own) for n, own in settings.items()}})

        observed, fitted = predicted(self.neutral, places) + residuals, predicted(model, grid)
        if across is not None:
            places = grid = shown.astype(float)
        return Line(label, settings, places, counts[shown], observed, grid, fitted)

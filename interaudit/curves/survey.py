"""Everything that `interaudit shape` finds about one variable."""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.curves.additive import Curves, fit_curves, spline_curves, working_data
from interaudit.curves.fractional import Candidate, PowerTable, atoms_of, compare_powers, recommend
from interaudit.curves.people import STRAIGHT_EDF, Crowd, Person, fit_people
from interaudit.curves.rewrite import rewrite
from interaudit.curves.smoothers.catalog import SMOOTHERS, THIN_PLATE
from interaudit.curves.smoothers.fractional import of_powers
from interaudit.curves.smoothers.interface import MOST_POINTS
from interaudit.curves.smoothers.polynomial import of_degree
from interaudit.engine.covariance.estimate import t_critical
from interaudit.errors import FitError, InputError
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import name_node, quote_name
from interaudit.formula.terms import expand, parse_model
from interaudit.formula.values import Factor
from interaudit.inputs.options import AuditOptions
from interaudit.model.binding import bind
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.procedures.two_step import run_two_step
from interaudit.text import notes

DETAIL, DETAIL_FOR_MANY_ROWS, MANY_ROWS = 96, 32, 20_000


@dataclass(frozen=True)
class Curve:
    """The linear predictor at `x` with a pointwise band, other terms at their averages."""

    smoother: str
    title: str
    setting: str | None = None
    edf: float | None = None
    gcv: float | None = None
    note: str | None = None
    x: tuple[float, ...] = ()
    fitted: tuple[float, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()


@dataclass(frozen=True)
class Shape:
    variable: str
    recommended_formula: str
    recommended: Candidate
    spline: Curve
    smoothers: tuple[Curve, ...]
    fractional_polynomial: PowerTable
    polynomials: tuple[Candidate, ...]
    recommended_curve: Curve
    by: str | None = None
    groups: tuple[Person, ...] | None = None
    share_straight: float | None = None

    @property
    def crowd(self) -> Crowd:
        return Crowd.of(self.groups or ())


def survey(
    given: Study, column: str, by: str | None, reported: Reported, options: AuditOptions
) -> Shape:
    study, name = _on_own_scale(given, column)
    if study is not given:
        reported = fit_reported(study)
    study = replace(study, outcome=reported.outcome)
    two_step = run_two_step(study, Smooths.first(study.variables, options.k), reported.working)
    x = np.unique(study.variables.smoothed[name])
    grid = x if len(x) <= MOST_POINTS else np.linspace(x[0], x[-1], MOST_POINTS)
    critical = t_critical(options.alpha, np.inf)

    def described(smoother: str, title: str, curves: Curves) -> Curve:
        component, (mean, error) = curves.terms[name].component, curves.at(name, grid)
        note = notes.WITHOUT_RANDOM_EFFECTS if component.curve and study.outcome.mixed else None
        columns = (
            tuple(values.tolist())
            for values in (grid, mean, mean - critical * error, mean + critical * error)
        )
        return Curve(
            smoother, title, component.setting, curves.edf(name), curves.gcv, note, *columns
        )

    found = [described(*THIN_PLATE, spline_curves(two_step))]
    data = working_data(
        two_step, [name], DETAIL if study.rows < MANY_ROWS else DETAIL_FOR_MANY_ROWS
    )
    for smoother in SMOOTHERS:
        try:
            found.append(
                described(
                    smoother.name, smoother.title, fit_curves(two_step, smoother.choose(data))
                )
            )
        except FitError as error:
            found.append(Curve(smoother.name, smoother.title, note=notes.not_run(error)))
    powers, polynomials = compare_powers(study, name, two_step.step_one)
    best = recommend(powers, polynomials, options.alpha)
    values = study.variables.smoothed[name]
    form = of_powers(values, best.powers) if best.powers else of_degree(values, best.degree or 1)
    drawn = described("recommended", "Recommended", fit_curves(two_step, {name: form}))
    shape = Shape(name, best.formula, best, found[0], tuple(found), powers, polynomials, drawn)
    if by is None:
        return shape
    people = fit_people(study, name, study.sample.evaluator.factor(name_node(by)), options.k)
    straight = [person.edf < STRAIGHT_EDF for person in people if person.edf is not None]
    return replace(
        shape, by=by, groups=people, share_straight=float(np.mean(straight)) if straight else None
    )


def _on_own_scale(study: Study, column: str) -> tuple[Study, str]:
    """The study with the column untransformed, since the question is which transformation fits."""
    names = [
        name
        for name, v in study.variables.by_name.items()
        if column in (name, *column_names(v.node)[:1])
    ]
    usable = [name for name in names if name in study.lines and atoms_of(study, name)]
    if not usable:
        listed = ", ".join(study.lines) or "none"
        raise InputError(
            f"{column!r} is not a numeric predictor with three or more values in the formula. "
            f"Those are: {listed}."
        )
    variable = study.variables.by_name[usable[0]]
    sources = column_names(variable.node)
    recoded = isinstance(study.sample.columns[sources[0]], Factor)
    if variable.node.kind == "name" or len(sources) > 1 or recoded:
        return study, variable.name
    plain = [quote_name(sources[0])]
    text = rewrite(study.formula, atoms_of(study, variable.name), plain, plain)
    formula = expand(parse_model(text), study.sample.table.names)
    return bind(replace(study.spec, formula=formula), study.sample), sources[0]

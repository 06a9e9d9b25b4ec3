"""Does the two-step test's answer hang on the thin-plate spline? Repeat it with other smoothers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Required, TypedDict

from interaudit.auditing.case import Case, Fits
from interaudit.curves.additive import fit_curves, working_data
from interaudit.curves.smoothers.catalog import SMOOTHERS, THIN_PLATE
from interaudit.curves.smoothers.interface import MOST_POINTS, Additive, Smoother
from interaudit.engine.covariance.kinds import ModelBased
from interaudit.errors import FitError
from interaudit.formula.terms import Term
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.smooths import Ranks
from interaudit.procedures.summary import summarize
from interaudit.procedures.two_step import second_step
from interaudit.results import TermTest
from interaudit.support.parallel import each
from interaudit.text import shape as words
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

DETAIL, DETAIL_IN_LARGE_DATA = 32, 16


class Refit(TypedDict):
    smoother: str
    title: str
    settings: Mapping[str, str]
    note: str | None
    test: TermTest


class Details(TypedDict, total=False):
    fits: Required[list[Refit]]
    shortcuts: list[str]


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    was_significant: bool
    differing: Sequence[Refit]
    # The bins to which a variable was reduced, and the controls that kept the thin-plate spline.
    bins: int | None
    controls: Sequence[str]


def blank(ranks: Ranks) -> Details:
    return {"fits": []}


def run(case: Case) -> Finding:
    if not case.smoothed:
        return Skipped(Skip.NO_NUMERIC_VARIABLE)
    study, ranks, names = case.study, case.two_step.smooths.ranks, _resmoothed(case.fits)
    settings, test = {name: f"k = {ranks[name]}" for name in names}, case.measured.two_step
    fits = [
        Refit(smoother=THIN_PLATE[0], title=THIN_PLATE[1], settings=settings, note=None, test=test)
    ]
    for refit, tests in case.fits.once(_with_each_smoother):
        fits.append({**refit, "test": tests.get(case.target.term, TermTest())})
    was = test.significant(case.alpha)
    ran = [refit for refit in fits if refit["test"].p_value is not None]
    differing = [refit for refit in ran if refit["test"].significant(case.alpha) != was]
    binned = any(study.variables.by_name[name].distinct > MOST_POINTS for name in names)
    return Result(
        status=flagged_if(bool(differing)),
        details={"fits": fits},
        was_significant=was,
        differing=differing,
        bins=MOST_POINTS if binned else None,
        controls=[name for name in ranks if name not in names],
    )


def _resmoothed(fits: Fits) -> list[str]:
    return [name for name in fits.study.lines if name in fits.study.interacting]


def _with_each_smoother(fits: Fits) -> list[tuple[Refit, dict[Term, TermTest]]]:
    """Step one does not depend on the term, so each smoother is fitted once for all terms."""
    detail = DETAIL_IN_LARGE_DATA if fits.study.large else DETAIL
    data = working_data(fits.published, _resmoothed(fits), detail)
    return each(partial(_with_smoother, fits, data), SMOOTHERS, fits.study.worth_threads)


def _with_smoother(
    fits: Fits, data: Additive, smoother: Smoother
) -> tuple[Refit, dict[Term, TermTest]]:
    study, two_step, tests = fits.published.study, fits.published, {}
    refit = Refit(
        smoother=smoother.name, title=smoother.title, settings={}, note=None, test=TermTest()
    )
    try:
        components = smoother.choose(data)
        step_two = second_step(study, fit_curves(two_step, components).fit.linear_predictor)
    except FitError as error:
        return {**refit, "note": words.not_run(error)}, {}
    refit["settings"] = {name: component.setting for name, component in components.items()}
    if study.outcome.mixed and any(component.curve for component in components.values()):
        refit["note"] = words.WITHOUT_RANDOM_EFFECTS
    for term in study.interactions:
        tested = hypothesis_of(study, term)
        contrasts, names = tested.contrasts, tested.names
        estimate = ModelBased().estimate(step_two, contrasts) if names else None
        tests[term] = summarize(estimate, names, fits.options.alpha)
    return refit, tests

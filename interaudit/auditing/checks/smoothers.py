"""Does the two-step test's answer hang on the thin-plate spline? Repeat it with other smoothers."""

from functools import partial

from interaudit.auditing.case import Case
from interaudit.auditing.variants import Variant
from interaudit.curves.additive import fit_curves, working_data
from interaudit.curves.smoothers.catalog import SMOOTHERS, THIN_PLATE
from interaudit.curves.smoothers.interface import MOST_POINTS, Additive, Smoother
from interaudit.engine.covariance.kinds import ModelBased
from interaudit.errors import FitError
from interaudit.formula.terms import Term
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.smooths import Ranks
from interaudit.model.study import Study
from interaudit.procedures.summary import summarize
from interaudit.procedures.two_step import TwoStep, second_step
from interaudit.results import TermTest
from interaudit.support.parallel import each
from interaudit.text import notes
from interaudit.text.checks.smoothers import Resmoothed, SmoothersDetails, SmoothersFinding
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

# Basis functions for each variable. Many variables share a number, as the cost goes with its cube.
DETAIL, DETAIL_IN_LARGE_DATA, LEAST_DETAIL, SHARED_DETAIL = 32, 16, 10, 320


def blank(ranks: Ranks) -> SmoothersDetails:
    return {"fits": []}


def run(case: Case) -> Finding:
    if not case.smoothed:
        return Skipped(Skip.NO_NUMERIC_VARIABLE)
    study, ranks, names = case.study, case.two_step.smooths.ranks, _resmoothed(case.study)
    settings, test = {name: f"k = {ranks[name]}" for name in names}, case.judged(case.two_step)
    fits = [
        Resmoothed(
            smoother=THIN_PLATE[0], title=THIN_PLATE[1], settings=settings, note=None, test=test
        )
    ]
    others = partial(_with_each_smoother, case.two_step)
    for refit, tests in case.given.once(others, ("smoothers", *ranks.items())):
        fits.append({**refit, "test": tests.get(case.target.term, TermTest())})
    was = test.significant(case.alpha)
    ran = [refit for refit in fits if refit["test"].p_value is not None]
    differing = [refit for refit in ran if refit["test"].significant(case.alpha) != was]
    binned = any(study.variables.by_name[name].distinct > MOST_POINTS for name in names)
    return SmoothersFinding(
        status=flagged_if(bool(differing)),
        details={"fits": fits},
        was_significant=was,
        differing=differing,
        bins=MOST_POINTS if binned else None,
        controls=[name for name in ranks if name not in names],
    )


def _resmoothed(study: Study) -> list[str]:
    return [name for name in study.lines if name in study.interacting]


def _with_each_smoother(
    two_step: TwoStep, given: Variant
) -> list[tuple[Resmoothed, dict[Term, TermTest]]]:
    """Step one does not depend on the term, so each smoother is fitted once for all terms."""
    study, names = given.study, _resmoothed(given.study)
    most = DETAIL_IN_LARGE_DATA if study.large else DETAIL
    data = working_data(two_step, names, min(most, max(SHARED_DETAIL // len(names), LEAST_DETAIL)))
    return each(
        partial(_with_smoother, two_step, data, given.options.alpha), SMOOTHERS, study.worth_threads
    )


def _with_smoother(
    two_step: TwoStep, data: Additive, alpha: float, smoother: Smoother
) -> tuple[Resmoothed, dict[Term, TermTest]]:
    study, tests = two_step.study, {}
    refit = Resmoothed(
        smoother=smoother.name, title=smoother.title, settings={}, note=None, test=TermTest()
    )
    try:
        components = smoother.choose(data)
        step_two = second_step(study, fit_curves(two_step, components).fit)
    except FitError as error:
        return {**refit, "note": notes.not_run(error)}, {}
    refit["settings"] = {name: component.setting for name, component in components.items()}
    if study.outcome.mixed and any(component.curve for component in components.values()):
        refit["note"] = notes.WITHOUT_RANDOM_EFFECTS
    for term in study.interactions:
        tested = hypothesis_of(study, term)
        contrasts, names = tested.contrasts, tested.names
        estimate = ModelBased().estimate(step_two, contrasts) if names else None
        tests[term] = summarize(estimate, names, alpha)
    return refit, tests

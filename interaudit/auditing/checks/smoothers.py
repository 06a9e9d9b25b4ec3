"""Does the two-step test's answer hang on the thin-plate spline? Repeat it with other smoothers."""

from functools import cached_property
from typing import Any

from interaudit.auditing.checks.case import Case
from interaudit.curves.additive import fit_curves, working_data
from interaudit.curves.smoothers.catalog import SMOOTHERS, THIN_PLATE, WITHOUT_RANDOM_EFFECTS
from interaudit.curves.smoothers.interface import MOST_POINTS
from interaudit.engine.inference import model_based
from interaudit.errors import FitError
from interaudit.formula.terms import Term
from interaudit.procedures.summary import summarize
from interaudit.procedures.two_step import TwoStep, second_step
from interaudit.results import Check, TermTest
from interaudit.text.phrases import listing

DETAIL, DETAIL_IN_LARGE_DATA = 32, 16


class SmootherPanel:
    """Step one does not depend on the term, so each smoother is fitted once for all terms."""

    def __init__(self, two_step: TwoStep) -> None:
        self.two_step, study = two_step, two_step.study
        self.names = [name for name in two_step.curves if name in study.interacting]

    @cached_property
    def fits(self) -> list[tuple[dict[str, Any], dict[Term, TermTest]]]:
        study = self.two_step.study
        data = working_data(
            self.two_step, self.names, DETAIL if not study.large else DETAIL_IN_LARGE_DATA
        )
        found = []
        for smoother in SMOOTHERS:
            entry: dict[str, Any] = {
                "smoother": smoother.name,
                "title": smoother.title,
                "settings": {},
                "note": None,
            }
            tests = {}
            try:
                components = smoother.choose(data)
                refit = second_step(
                    study, fit_curves(self.two_step, components).fit.linear_predictor
                )
            except FitError as error:
                entry["note"] = f"Not run. {error}"
            else:
                entry["settings"] = {
                    name: component.setting for name, component in components.items()
                }
                if study.outcome.mixed and any(
                    component.curve for component in components.values()
                ):
                    entry["note"] = WITHOUT_RANDOM_EFFECTS
                for term in study.interactions:
                    contrasts, names = study.contrasts(term)
                    tests[term] = summarize(
                        model_based(refit, contrasts) if names else None, names, study.options.alpha
                    )
            found.append((entry, tests))
        return found

    @property
    def shortcuts(self) -> list[str]:
        study, notes = self.two_step.study, []
        if any(study.variables.by_name[name].distinct > MOST_POINTS for name in self.names):
            notes.append(
                f"Tuning and the local fits use up to {MOST_POINTS} bins of each variable, pyGAM "
                "a grid of cells in large data, and the Gaussian processes are low-rank."
            )
        if controls := [name for name in self.two_step.curves if name not in self.names]:
            notes.append(f"{listing(controls)} kept the thin-plate spline.")
        return notes


def check_smoothers(case: Case, panel: SmootherPanel) -> Check:
    if not case.smoothed:
        return Check.not_run("The term has no numeric variable.")
    settings = {name: f"k = {case.two_step.ranks[name]}" for name in panel.names}
    fits: list[dict[str, Any]] = [
        {
            "smoother": THIN_PLATE[0],
            "title": THIN_PLATE[1],
            "settings": settings,
            "note": None,
            "test": case.two_step_test,
        }
    ]
    fits += [{**entry, "test": tests.get(case.term, TermTest())} for entry, tests in panel.fits]
    ran = [entry for entry in fits if entry["test"].p_value is not None]
    was = case.two_step_test.significant(case.alpha)
    differing = [entry["title"] for entry in ran if entry["test"].significant(case.alpha) != was]
    state = "significant" if was else "not significant"
    message = f"All {len(ran)} smoothers agree that the two-step test is {state}."
    if differing:
        message = (
            f"The two-step test is {state} with the thin-plate spline, but {len(differing)} of "
            f"{len(ran)} smoothers disagree: {'; '.join(differing)}."
        )
    return Check.of(bool(differing), message, fits=fits, shortcuts=panel.shortcuts)

"""The stages of an audit, in order."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from interaudit.auditing.checks.basis import Basis, check_basis, settle_basis
from interaudit.auditing.checks.case import Case
from interaudit.auditing.checks.influence import check_influence
from interaudit.auditing.checks.moderation import check_moderation
from interaudit.auditing.checks.residualization import check_residualization
from interaudit.auditing.checks.scale import check_scale
from interaudit.auditing.checks.simulation import check_simulation
from interaudit.auditing.checks.slopes import check_slopes
from interaudit.auditing.checks.smoothers import SmootherPanel, check_smoothers
from interaudit.auditing.checks.tensor import check_tensor
from interaudit.auditing.describe import describe_model, overdispersion
from interaudit.curves.fractional import suggest_formula
from interaudit.engine.inference import Estimate, t_critical
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term, label
from interaudit.inputs.options import CHECKS
from interaudit.model.separation import depends_on_separated, separated_place
from interaudit.model.study import Ranks, Study, with_unnamed_sources
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.procedures.shift import Shift, measure_shift
from interaudit.procedures.summary import summarize, summarize_term
from interaudit.procedures.target import isolate
from interaudit.procedures.two_step import TwoStep
from interaudit.results import Check, Interaction, Model, ShiftTest, TermTest, same_term
from interaudit.text.verdicts import curved_variables, explain, held_with_sources, lost_with_sources
from interaudit.verdicts import rules

Progress = Callable[[str, int, int], None]
GivenEstimate = Callable[[Term], Estimate]
ALIASED = (
    "The term repeats other columns of the model, so it has no estimate of its own. Look for empty "
    "cells of the design, or for predictors that determine each other, and remove one. Center "
    "any variable that lies very far from zero."
)


@dataclass(frozen=True)
class Findings:
    """The records, with the fits that figures are drawn from.

    `with_sources` is the audit with curves of columns that the formula does not name, for the
    terms whose verdicts that made stricter.
    """

    model: Model
    interactions: tuple[Interaction, ...]
    study: Study
    reported: Reported | None
    two_step: TwoStep | None
    with_sources: "Findings | None" = None

    def behind(self, item: Interaction) -> "Findings":
        """The audit that an item's numbers come from."""
        other = self.with_sources
        return other if other and item.term in (i.term for i in other.interactions) else self


def run_audit(
    study: Study, progress: Progress | None = None, given: GivenEstimate | None = None
) -> Findings:
    """`given` supplies the reported estimates where the user has fitted the model already."""
    findings = _audit_study(study, progress, given)
    if study.variables.unnamed_sources:
        findings = _tried_with_sources(findings, progress, given)
    corrected = rules.holm([item.adjusted.p_value for item in findings.interactions])
    pairs = zip(findings.interactions, corrected, strict=True)
    return replace(findings, interactions=tuple(replace(i, holm_p_value=p) for i, p in pairs))


def _tried_with_sources(
    findings: Findings, progress: Progress | None, given: GivenEstimate | None
) -> Findings:
    """A column that the formula does not name can make a verdict stricter, never kinder."""
    study, sources = findings.study, findings.study.variables.unnamed_sources
    concerned = {
        item.term: split
        for item in findings.interactions
        if rules.is_claim(item.verdict)
        and (split := {name: sources[name] for name in _sources(study, item) if name in sources})
    }
    if not concerned:
        return findings
    other = with_unnamed_sources(study)
    other = replace(other, options=replace(other.options, terms=tuple(concerned)))
    tried = _audit_study(other, progress, given)
    items, stricter = {item.term: item for item in findings.interactions}, []
    for item in (item for item in tried.interactions if item.term in concerned):
        if rules.is_claim(item.verdict):
            items[item.term] = held_with_sources(items[item.term], item, concerned[item.term])
        else:
            items[item.term] = lost_with_sources(item, concerned[item.term])
            stricter.append(item)
    return replace(
        findings,
        interactions=tuple(items.values()),
        with_sources=replace(tried, interactions=tuple(stricter)) if stricter else None,
    )


def _sources(study: Study, item: Interaction) -> list[str]:
    term, variables = next(t for t in study.interactions if label(t) == item.term), study.variables
    return [variables.written_owner[part] for atom in term for part in variables.parts[atom]]


def _audit_study(study: Study, progress: Progress | None, given: GivenEstimate | None) -> Findings:
    terms = chosen_terms(study)
    steps = 2 + len(terms) * (1 + len(study.options.checks))
    done = count()
    reported = None

    def announce(stage: str) -> None:
        if progress is not None:
            progress(stage, next(done), steps)

    try:
        announce("Fitting the model")
        fitted = fit_reported(study.outcome, study.basis.columns, study.wants_robust_errors)
        study, reported = (
            replace(study, outcome=fitted.working.outcome),
            fitted,
        )  # carries an estimated dispersion
        announce("Fitting the curves")
        basis = settle_basis(study, reported.working)
    except FitError as error:
        failed = tuple(_unaudited(term, "fit_failed", str(error)) for term in terms)
        return Findings(
            describe_model(study, reported, converged=False), failed, study, reported, None
        )

    auditor = _TermAuditor(study, reported, basis, announce, given)
    found = [auditor.audit(term) for term in terms]
    converged = all(item.reason != "fit_failed" for item in found)
    return Findings(
        describe_model(study, reported, converged), tuple(found), study, reported, basis.two_step
    )


def chosen_terms(study: Study) -> list[Term]:
    available = study.interactions
    if not available:
        why = " ".join(filter(None, ["The formula has no interaction to audit.", study.curve_note]))
        raise InputError(f"{why} Add one with * or :, as in y ~ x * z.")
    wanted: set[Term] = set()
    for text in study.options.terms:
        by_label = [term for term in available if same_term(label(term), text)]
        by_variables = [
            term for term in available if same_term(":".join(study.variables.of_term(term)), text)
        ]
        if not by_label and not by_variables:
            listed = ", ".join(map(label, available))
            raise InputError(
                f"The model has no interaction {text!r}. Its interactions are: {listed}."
            )
        wanted.update(by_label or by_variables)
    return [term for term in available if term in wanted or not wanted]


def _with_usual_keys(name: str, check: Check, ranks: Ranks) -> Check:
    """Scripts find the same keys whether or not a check ran."""
    usual: dict[str, dict[str, object]] = {
        "basis": {"k": ranks},
        "residualization": {"fits": []},
        "smoothers": {"fits": []},
        "simulation": {"null_rejection": None, "power": None},
    }
    return replace(check, details={**usual.get(name, {}), **check.details})


def _unaudited(term: Term, reason: str, why: str, reported: TermTest | None = None) -> Interaction:
    checks = {
        name: _with_usual_keys(name, Check.not_run("The term could not be audited."), {})
        for name in CHECKS
    }
    return Interaction(
        label(term), "not_auditable", reason, why, reported=reported or TermTest(), checks=checks
    )


class _TermAuditor:
    def __init__(
        self,
        study: Study,
        reported: Reported,
        basis: Basis,
        announce: Callable[[str], None],
        given: GivenEstimate | None,
    ) -> None:
        self.study = study
        self.reported = reported
        self.basis = basis
        self.announce = announce
        self.given = given
        self.overdispersion = overdispersion(reported.working)
        self.checks: dict[str, Callable[[Case], Check]] = {
            "basis": partial(check_basis, basis=basis),
            "residualization": check_residualization,
            "simulation": check_simulation,
            "smoothers": partial(check_smoothers, panel=SmootherPanel(basis.two_step)),
            "moderation": check_moderation,
            "slopes": check_slopes,
            "influence": check_influence,
            "scale": check_scale,
            "tensor": check_tensor,
        }

    def audit(self, term: Term) -> Interaction:
        self.announce(f"Testing {label(term)}")
        study = self.study
        contrasts, names = study.contrasts(term)
        if not names:
            return _unaudited(term, "aliased", ALIASED)
        if depends_on_separated(study, term):
            return _unaudited(
                term,
                "fit_failed",
                "The predictors separate the outcomes "
                f"{separated_place(study, name_all_levels=True)}: those rows are predicted "
                "perfectly, so the term runs to infinity and its test means nothing. Merge those "
                "levels with others, or remove their rows.",
            )
        reported = None
        try:
            reported = summarize(
                self.given(term) if self.given else self.reported.estimate(contrasts),
                names,
                study.options.alpha,
            )
            return self._test(term, reported)
        except (FitError, np.linalg.LinAlgError) as error:
            return _unaudited(term, "fit_failed", str(error), reported)
        except InputError as error:  # a term past the limits must not cost the others their results
            if len(chosen_terms(study)) == 1:
                raise
            return _unaudited(term, "too_large", str(error), reported)

    def _test(self, term: Term, reported: TermTest) -> Interaction:
        study, two_step, alpha = self.study, self.basis.two_step, self.study.options.alpha
        contrasts, names = study.contrasts(term)
        target = isolate(study, term)
        adjusted = adjust(study, target, two_step.ranks, two_step.step_one)
        shift = measure_shift(adjusted.model, alpha) if adjusted else None
        decision = rules.decide(rules.Evidence.gather(study, reported, adjusted, shift))
        two_step_test = summarize(two_step.estimate(contrasts), names, alpha)
        adjusted_test = summarize_term(adjusted.model if adjusted else None, alpha)
        case = Case(
            study=study,
            target=target,
            reported=self.reported,
            two_step=two_step,
            adjusted=adjusted,
            reported_test=reported,
            two_step_test=two_step_test,
            adjusted_test=adjusted_test,
            straight_p_value=shift.straight.p_value if shift else None,
            stands=rules.can_be_overturned(decision[0]),
        )
        checks = {name: self._check(name, case) for name in CHECKS}
        mixed, robust = None, two_step.robust_estimate(contrasts)
        with suppress(FitError):  # it is for information, and must not cost the verdict
            mixed = two_step.mixed_estimate(contrasts)
        wants_formula = decision[0] == "ambiguous" and "smoothers" in study.options.checks
        item = Interaction(
            label(term),
            *rules.after_checks(*decision, checks),
            variables=tuple(target.variables),
            overlap=adjusted.mimicry.overlap if adjusted else 1.0,
            overlap_by_chance=adjusted.mimicry.chance if adjusted else None,
            detectable_effect=_detectable(adjusted_test, alpha),
            reported=reported,
            two_step=two_step_test,
            two_step_mixed=summarize(mixed, names, alpha) if mixed else None,
            two_step_robust=summarize(robust, names, alpha) if robust else None,
            adjusted=adjusted_test,
            shift=_shift_test(shift),
            suggested_formula=suggest_formula(two_step, curved_variables(case))
            if wants_formula
            else None,
            checks=checks,
        )
        return explain(item, case, self.overdispersion)

    def _check(self, name: str, case: Case) -> Check:
        check = Check.not_run("Not among the chosen checks.")
        if name in self.study.options.checks:
            self.announce(f"{label(case.term)}: {name}")
            try:
                check = self.checks[name](case)
            except (FitError, InputError, np.linalg.LinAlgError) as error:
                check = Check.failure(f"Its refit failed. {error}")
        return _with_usual_keys(name, check, self.basis.ranks)


def _detectable(test: TermTest, alpha: float) -> dict[str, float]:
    """The size of each coefficient that the adjusted test finds four times in five."""
    freedom = test.df_denominator or np.inf
    multiple = t_critical(alpha, freedom) + t_critical(0.4, freedom)
    return {coefficient.name: multiple * coefficient.std_error for coefficient in test.coefficients}


def _shift_test(shift: Shift | None) -> ShiftTest:
    if shift is None:
        return ShiftTest()
    bounds = (1 - shift.interval[1], 1 - shift.interval[0]) if shift.interval else (None, None)
    return ShiftTest(shift.p_value, 1 - shift.retained, *bounds)

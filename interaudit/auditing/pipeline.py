"""An audit from start to end: fit what all terms share, then measure, decide and word each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from interaudit.auditing.case import Fits
from interaudit.auditing.measure import measure_term, run_checks
from interaudit.auditing.records import model_record, term_record, unaudited
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term, label
from interaudit.inputs.options import AuditOptions
from interaudit.model.own_estimates import OwnEstimates
from interaudit.model.separation import depends_on_separated, separated_places
from interaudit.model.study import Study, with_sources
from interaudit.procedures.pooling import require_alike
from interaudit.procedures.ranks import follow_ranks, settle_ranks
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.procedures.summary import holm, summarize_pooled
from interaudit.procedures.two_step import TwoStep
from interaudit.results import Interaction, Model, Reason, same_term
from interaudit.text import notes
from interaudit.text import verdicts as words
from interaudit.verdicts import rules

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Kept:
    """The fits that the figures and the R script of some `terms` are made from."""

    reported: Reported
    two_step: TwoStep
    terms: tuple[str, ...]


@dataclass(frozen=True)
class Audit:
    """The first of `kept` is the user's model. It is missing if that could not be fitted."""

    model: Model
    interactions: tuple[Interaction, ...]
    kept: tuple[Kept, ...]


def run_audit(
    studies: Sequence[Study], options: AuditOptions, progress: Progress | None = None
) -> Audit:
    """`studies` are the imputations, or a single one. The first makes the decisions for all."""
    audit = _audit_terms(studies, options, chosen_terms(studies[0], options.terms), progress)
    if studies[0].variables.unnamed_sources:
        audit = _tried_with_sources(audit, studies, options, progress)
    corrected = holm([item.adjusted.p_value for item in audit.interactions])
    pairs = zip(audit.interactions, corrected, strict=True)
    return replace(audit, interactions=tuple(replace(item, holm_p_value=p) for item, p in pairs))


def chosen_terms(study: Study, asked: Sequence[str]) -> list[Term]:
    available = study.interactions
    if not available:
        curves = f" {notes.curves_not_audited(study.curve_terms)}" if study.curve_terms else ""
        raise InputError(
            f"The formula has no interaction to audit.{curves} Add one with * or :, as in y ~ x * "
            "z."
        )
    wanted: set[Term] = set()
    for text in asked:
        by_label = [term for term in available if same_term(label(term), text)]
        by_variables = [
            t for t in available if same_term(":".join(study.variables.of_term(t)), text)
        ]
        if not by_label and not by_variables:
            listed = ", ".join(map(label, available))
            raise InputError(
                f"The model has no interaction {text!r}. Its interactions are: {listed}."
            )
        wanted.update(by_label or by_variables)
    wanted = wanted or set(available) - set(study.control_terms)
    return [term for term in available if term in wanted]


def _audit_terms(
    studies: Sequence[Study],
    options: AuditOptions,
    terms: Sequence[Term],
    progress: Progress | None,
) -> Audit:
    steps, done = 2 + len(terms) * (1 + len(options.checks)), count()

    def announce(stage: str) -> None:
        if progress is not None:
            progress(stage, next(done), steps)

    study, reported = studies[0], None
    own = OwnEstimates(study, study.spec.own_fit) if study.spec.own_fit else None
    try:
        announce("Fitting the model")
        reported = fit_reported(study)
        study = replace(study, outcome=reported.outcome)
        announce("Fitting the curves")
        fits = Fits(study, options, reported, settle_ranks(study, options, reported.working))
        each = [fits, *(_following(fits, other) for other in studies[1:])]
    except FitError as error:
        failed = tuple(unaudited(term, Reason.FIT_FAILED, str(error)) for term in terms)
        return Audit(model_record(study, reported, converged=False), failed, ())

    items = tuple(_audit_term(each, term, own, announce, alone=len(terms) == 1) for term in terms)
    converged = all(item.reason is not Reason.FIT_FAILED for item in items)
    kept = Kept(reported, fits.ranks.two_step, tuple(item.term for item in items))
    return Audit(model_record(study, reported, converged), items, (kept,))


def _following(first: Fits, study: Study) -> Fits:
    reported = fit_reported(study)
    study = replace(study, outcome=reported.outcome)
    ranks = follow_ranks(first.ranks, study, first.options, reported.working)
    return Fits(study, first.options, reported, ranks)


def _audit_term(
    each: Sequence[Fits],
    term: Term,
    own: OwnEstimates | None,
    announce: Callable[[str], None],
    alone: bool,
) -> Interaction:
    announce(f"Testing {label(term)}")
    alpha = each[0].options.alpha
    contrasts, names = zip(*(fits.study.contrasts(term) for fits in each), strict=True)
    if not any(names):
        return unaudited(term, Reason.ALIASED, words.ALIASED)
    for study in (fits.study for fits in each):
        if depends_on_separated(study, term):
            places = separated_places(study, name_all_levels=True)
            return unaudited(term, Reason.FIT_FAILED, words.separated(places))
    # Outside the try: a fit that is not the formula's is bad input, whatever other terms there are.
    estimates = [own.of(contrasts[0], each[0].reported.coefficients)] if own else []
    reported = None
    try:
        require_alike(names)
        estimates = estimates or [
            f.reported.estimate(c) for f, c in zip(each, contrasts, strict=True)
        ]
        reported = summarize_pooled(estimates, names[0], alpha)
        case = measure_term(each, term, estimates)
        findings = run_checks(case, announce)
        decision = rules.after_checks(rules.decide(case.measured, alpha), findings)
        return term_record(case, decision, findings)
    except (FitError, np.linalg.LinAlgError) as error:
        return unaudited(term, Reason.FIT_FAILED, str(error), reported)
    except InputError as error:  # a term past the limits must not cost the others their results
        if alone:
            raise
        return unaudited(term, Reason.TOO_LARGE, str(error), reported)


def _tried_with_sources(
    audit: Audit, studies: Sequence[Study], options: AuditOptions, progress: Progress | None
) -> Audit:
    """A column that the formula does not name can make a verdict stricter, never kinder."""
    items, variables = {item.term: item for item in audit.interactions}, studies[0].variables
    splits: dict[Term, dict[str, str]] = {}
    for term in studies[0].interactions:
        if (item := items.get(label(term))) and rules.is_claim(item.verdict):
            factors = [variables.written_owner[p] for atom in term for p in variables.parts[atom]]
            if sources := {f: c for f, c in variables.unnamed_sources.items() if f in factors}:
                splits[term] = sources
    if not splits:
        return audit
    declared = [with_sources(study, variables.unnamed_sources) for study in studies]
    tried = _audit_terms(declared, options, list(splits), progress)
    stricter = tuple(item.term for item in tried.interactions if not rules.is_claim(item.verdict))
    for item, sources in zip(tried.interactions, splits.values(), strict=True):
        if item.term in stricter:
            items[item.term] = words.lost_with_sources(item, sources)
        else:
            items[item.term] = words.held_with_sources(items[item.term], item, sources)
    kept = [replace(k, terms=tuple(t for t in k.terms if t not in stricter)) for k in audit.kept]
    kept += [replace(k, terms=stricter) for k in tried.kept if stricter]
    return Audit(audit.model, tuple(items.values()), tuple(kept))

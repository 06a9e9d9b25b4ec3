"""An audit from start to end: fit what all terms share, then measure, decide and word each."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from interaudit.auditing.case import Fits
from interaudit.auditing.fitting import Fitting
from interaudit.auditing.measure import measure_term, run_checks
from interaudit.auditing.records import model_record, term_record, unaudited
from interaudit.engine.families.likelihood import Support
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term, label
from interaudit.inputs.options import AuditOptions
from interaudit.model.binding import with_sources
from interaudit.model.calibration import measured_variables
from interaudit.model.hypothesis import hypothesis_of, printed_contrasts
from interaudit.model.places import require_places
from interaudit.model.separation import depends_on_separated, separated_places
from interaudit.model.sharing import require_time
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.pooling import require_alike
from interaudit.procedures.reported import Reported
from interaudit.procedures.rivals import refuse_if_too_many
from interaudit.procedures.summary import holm, summarize_pooled
from interaudit.procedures.two_step import TwoStep
from interaudit.results import FINDINGS, Interaction, Model, Reason, TermTest, same_term
from interaudit.support.parallel import each, on_calling_thread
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
    """`kept` has no entry for a term that could not be audited."""

    model: Model
    interactions: tuple[Interaction, ...]
    kept: tuple[Kept, ...]
    study: Study

    @property
    def has_our_errors(self) -> bool:
        """Whether a fitted model's errors are those that the command would report, unlike HC3's."""
        terms = {label(term): term for term in self.study.interactions}
        for kept in self.kept:
            for item in (item for item in self.interactions if item.term in kept.terms):
                ours = kept.reported.refitted(self.study.contrasts(terms[item.term])[0]).errors
                theirs = [coefficient.std_error for coefficient in item.reported.coefficients]
                if not np.allclose(ours, theirs, 1e-3, 0):
                    return False
        return True


def run_audit(
    studies: Sequence[Study], options: AuditOptions, progress: Progress | None = None
) -> Audit:
    """`studies` are the imputations, or a single one. The first makes the decisions for all."""
    _require_fitting_options(studies[0], options)
    terms = chosen_terms(studies[0], options.terms)
    _require_room(studies[0], terms, options.k)
    audit = _audit_terms(studies, options, terms, progress)
    if studies[0].variables.unnamed_sources:
        audit = _tried_with_sources(audit, studies, options, progress)
    corrected = holm([item.adjusted.p_value for item in audit.interactions])
    pairs = zip(audit.interactions, corrected, strict=True)
    return replace(audit, interactions=tuple(replace(item, holm_p_value=p) for item, p in pairs))


def _require_fitting_options(study: Study, options: AuditOptions) -> None:
    if options.time:
        require_time(study, options.time)
    measured_variables(study, options.reliability)
    if options.focal:
        study.interacting_variable("--focal", options.focal)
    require_places(study)
    outcome = study.outcome
    of_shares = outcome.family.linear or outcome.family.support in (
        Support.SHARES,
        Support.FRACTIONS,
    )
    if options.chance and not (
        of_shares and outcome.values.min() >= 0 and outcome.values.max() <= 1
    ):
        raise InputError(
            "--chance needs a response of right and wrong answers as 1 and 0, or shares from 0 to "
            "1. Divide percentages by 100, or remove the option."
        )


def _require_room(study: Study, terms: Sequence[Term], k: int) -> None:
    """Where every term is past the limits, say so before anything is fitted."""
    ranks = Smooths.first(study.variables, k).ranks
    for term in terms[:-1]:
        with suppress(InputError):
            return refuse_if_too_many(study, study.variables.of_term(term), ranks)
    return refuse_if_too_many(study, study.variables.of_term(terms[-1]), ranks)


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
            on_calling_thread(lambda: progress(stage, next(done), steps))

    try:
        announce("Fitting the model")
        fitting = Fitting(studies, options, terms)
    except FitError as error:
        failed = tuple(unaudited(term, Reason.FIT_FAILED, str(error)) for term in terms)
        return Audit(model_record(studies[0], None, converged=False), failed, (), studies[0])

    announce("Fitting the curves")
    items, shared = [], dict[int, Kept]()
    audited = partial(_audit_term, fitting, announce=announce, alone=len(terms) == 1)
    for item, fits in each(audited, terms, studies[0].worth_threads):
        items.append(item)
        if fits is not None:
            kept = shared.get(id(fits), Kept(fits.reported, fits.published, ()))
            shared[id(fits)] = replace(kept, terms=(*kept.terms, item.term))
    converged = all(item.reason is not Reason.FIT_FAILED for item in items)
    model = model_record(fitting.given[0].study, fitting.reported[0], converged)
    return Audit(model, tuple(items), tuple(shared.values()), studies[0])


def _audit_term(
    fitting: Fitting,
    term: Term,
    announce: Callable[[str], None],
    alone: bool,
) -> tuple[Interaction, Fits | None]:
    announce(f"Testing {label(term)}")
    studies = [model.study for model in fitting.given]
    if not any(study.contrasts(term)[1] for study in studies):
        return unaudited(term, Reason.ALIASED, words.ALIASED), None
    for study in studies:
        if depends_on_separated(study, term):
            places = separated_places(study, name_all_levels=True)
            return unaudited(term, Reason.FIT_FAILED, words.separated(places)), None
    reported, tested = None, [hypothesis_of(study, term) for study in studies]
    try:
        require_alike([study.contrasts(term)[1] for study in studies])
        reported = _as_printed(fitting, term)
        if not all(own.names for own in tested):
            return unaudited(term, Reason.ALIASED, words.NO_ROWS_THERE, reported), None
        pairs = zip(fitting.reported, tested, strict=True)
        estimates = [fitted.estimate(own.contrasts) for fitted, own in pairs]
        case = measure_term(fitting.for_term(term), term, estimates)
        findings = run_checks(case, announce)
        decision = rules.after_checks(rules.decide(case.measured, case.alpha), findings)
        return term_record(case, decision, findings, reported), case.fits
    except (FitError, np.linalg.LinAlgError) as error:
        return unaudited(term, Reason.FIT_FAILED, str(error), reported), None
    except InputError as error:  # a term past the limits must not cost the others their results
        if alone:
            raise
        return unaudited(term, Reason.TOO_LARGE, error.shared, reported), None


def _as_printed(fitting: Fitting, term: Term) -> TermTest:
    estimates = [
        fitted.estimate(printed_contrasts(model.study, term))
        for fitted, model in zip(fitting.reported, fitting.given, strict=True)
    ]
    names = fitting.given[0].study.contrasts(term)[1]
    return summarize_pooled(estimates, names, fitting.options.alpha)


def _tried_with_sources(
    audit: Audit, studies: Sequence[Study], options: AuditOptions, progress: Progress | None
) -> Audit:
    """A column that the formula does not name can make a verdict stricter, never kinder."""
    items, variables = {item.term: item for item in audit.interactions}, studies[0].variables
    splits: dict[Term, dict[str, str]] = {}
    for term in studies[0].interactions:
        if (item := items.get(label(term))) and _passes(item):
            factors = [variables.written_owner[p] for atom in term for p in variables.parts[atom]]
            if sources := {f: c for f, c in variables.unnamed_sources.items() if f in factors}:
                splits[term] = sources
    if not splits:
        return audit
    declared = [with_sources(study, variables.unnamed_sources) for study in studies]
    tried = _audit_terms(declared, options, list(splits), progress)
    stricter = tuple(item.term for item in tried.interactions if not _passes(item))
    for item, sources in zip(tried.interactions, splits.values(), strict=True):
        if item.term in stricter:
            items[item.term] = words.lost_with_sources(item, sources)
        else:
            items[item.term] = words.held_with_sources(items[item.term], item, sources)
    kept = [replace(k, terms=tuple(t for t in k.terms if t not in stricter)) for k in audit.kept]
    kept += [replace(k, terms=stricter) for k in tried.kept if stricter]
    return replace(audit, interactions=tuple(items.values()), kept=tuple(kept))


def _passes(item: Interaction) -> bool:
    """A claim that would not fail CI."""
    return rules.is_claim(item.verdict) and item.verdict not in FINDINGS

"""An audit from start to end: for each term, settle, measure, try alternatives, decide and word."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.deciding import run_checks
from interaudit.auditing.measure import measure
from interaudit.auditing.records import model_record, term_record, unaudited
from interaudit.auditing.variants import REFIT_ERRORS, Value, Variant
from interaudit.engine.families.likelihood import Support
from interaudit.errors import FitError, InputError, NoInteraction
from interaudit.formula.terms import Term, label
from interaudit.inputs.options import AuditOptions
from interaudit.inputs.spec import ModelSpec
from interaudit.model.anova import require_whole_subjects
from interaudit.model.binding import with_sources
from interaudit.model.calibration import measured_variables
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.places import require_places
from interaudit.model.separation import depends_on_separated, is_eventless, separated_places
from interaudit.model.series import read_time
from interaudit.model.sharing import require_coordinates
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.model.tables import require_own_table
from interaudit.procedures.own_fit import with_own_numbers
from interaudit.procedures.reported import Reported
from interaudit.procedures.rivals import refuse_if_too_many
from interaudit.procedures.summary import holm
from interaudit.procedures.two_step import TwoStep
from interaudit.results import FINDINGS, Interaction, Model, Reason, same_term
from interaudit.support.parallel import each, on_calling_thread
from interaudit.support.workers import can_fork, forked
from interaudit.text import notes
from interaudit.text import verdicts as words
from interaudit.verdicts import rules

Progress = Callable[[str, int, int], None]
# A term with its two-step test, its corrected model, and step one of another deciding model.
Audited = tuple[Interaction, TwoStep | None, ModelSpec | None, TwoStep | None]

# Up to this many, one term's checks are most of the work, and threads serve those.
FEW_TERMS = 4


@dataclass(frozen=True)
class Caller:
    """What the caller wants and allows. None of it changes a result."""

    progress: Progress | None = None
    # Whether figures, a script or a corrected model may be asked for, which need the fits.
    draws: bool = True
    may_fork: bool = False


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
    # Each term's corrected model, if it has one.
    corrections: Mapping[str, ModelSpec] = field(default_factory=dict)
    # Step one of each term's deciding model, if that is not the user's.
    deciding: Mapping[str, TwoStep] = field(default_factory=dict)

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


def run_audit(studies: Sequence[Study], options: AuditOptions, caller: Caller) -> Audit:
    """`studies` are the imputations, or a single one. The first makes the decisions for all."""
    terms = chosen_terms(studies[0], options.terms)
    _require_fitting_options(studies[0], options)
    _require_room(studies[0], terms, options.k)
    audit = _audit_terms(studies, options, terms, caller)
    if studies[0].variables.unnamed_sources:
        audit = _tried_with_sources(audit, studies, options, caller)
    corrected = holm([item.adjusted.p_value for item in audit.interactions])
    pairs = zip(audit.interactions, corrected, strict=True)
    return replace(audit, interactions=tuple(replace(item, holm_p_value=p) for item, p in pairs))


def _require_fitting_options(study: Study, options: AuditOptions) -> None:
    if time := study.spec.options.time:
        read_time(study.spec, time, study.sample.rows)
    if study.spec.options.sphericity:
        require_whole_subjects(study)
    require_coordinates(study, options.place)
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
        raise NoInteraction(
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
    caller: Caller,
) -> Audit:
    steps, done = 2 + len(terms) * (1 + len(options.checks)), count()

    def announce(stage: str) -> None:
        if (progress := caller.progress) is not None:
            on_calling_thread(lambda: progress(stage, next(done), steps))

    try:
        announce("Fitting the model")
        givens = _fit_given(studies, options, terms)
    except FitError as error:
        failed = tuple(unaudited(term, Reason.FIT_FAILED, str(error)) for term in terms)
        return Audit(model_record(studies[0], None, converged=False), failed, (), studies[0])

    announce("Fitting the curves")
    items, shared, corrections = [], dict[int, Kept](), dict[str, ModelSpec]()
    deciding = dict[str, TwoStep]()
    for item, two_step, corrected, other in _each_term(givens, terms, announce, caller):
        items.append(item)
        deciding |= {item.term: other} if other else {}
        corrections |= {item.term: corrected} if corrected else {}
        if two_step is not None:
            kept = shared.get(id(two_step), Kept(givens[0].reported, two_step, ()))
            shared[id(two_step)] = replace(kept, terms=(*kept.terms, item.term))
    converged = all(item.reason is not Reason.FIT_FAILED for item in items)
    model = model_record(givens[0].study, givens[0].reported, converged)
    return Audit(model, tuple(items), tuple(shared.values()), studies[0], corrections, deciding)


def _each_term(
    givens: Sequence[Variant],
    terms: Sequence[Term],
    announce: Callable[[str], None],
    caller: Caller,
) -> Iterator[Audited]:
    first, study = givens[0], givens[0].study
    alone, forks = len(terms) == 1, caller.may_fork and can_fork()
    caller = replace(caller, may_fork=forks and alone)
    audited = partial(_audit_term, givens, alone=alone, caller=caller)
    if not (forks and study.worth_threads and len(terms) > FEW_TERMS):
        yield from each(partial(audited, announce=announce), terms, study.worth_threads)
        return
    # The first leaves the fits that all terms share, which each process would otherwise repeat.
    yield audited(terms[0], announce=announce)
    terms = terms[1:]
    known: list[object] = [study, study.spec.table]
    with suppress(*REFIT_ERRORS):  # each term then meets the error itself
        known += [first.ranks.two_step, *first.ranks.two_step.smooths.curves.values()]
    with forked(lambda index: audited(terms[index], announce=len), len(terms), known) as found:
        for result, term in zip(found, terms, strict=True):
            for _ in range(1 + len(first.options.checks)):
                announce(f"Finished {label(term)}")
            yield result


def _fit_given(
    studies: Sequence[Study], options: AuditOptions, terms: Sequence[Term]
) -> list[Variant]:
    first = Variant.fitted(studies[0], options, None)
    first = replace(first, reported=with_own_numbers(first.study, first.reported, terms))
    for term in terms:
        require_own_table(first.study, term, first.reported.working, first.reported.estimate)
    return [first, *(Variant.fitted(study, options, first) for study in studies[1:])]


def _audit_term(
    givens: Sequence[Variant],
    term: Term,
    announce: Callable[[str], object],
    alone: bool,
    caller: Caller,
) -> Audited:
    announce(f"Testing {label(term)}")
    studies, reported = [given.study for given in givens], None
    if not any(study.contrasts(term)[1] for study in studies):
        return unaudited(term, Reason.ALIASED, words.ALIASED), None, None, None
    for study in studies:
        if depends_on_separated(study, term):
            places = separated_places(study, name_all_levels=True)
            why = words.separated(places, is_eventless(study))
            return unaudited(term, Reason.FIT_FAILED, why), None, None, None
    try:
        reported = Case.unsettled(term, givens).printed
        if not all(hypothesis_of(study, term).names for study in studies):
            return unaudited(term, Reason.ALIASED, words.NO_ROWS_THERE, reported), None, None, None
        case = Case.settled(term, givens)
        measured = measure(case)
        decision = rules.decide(measured, case.alpha)
        tried = run_checks(
            case, decision[0], lambda name: announce(f"{label(term)}: {name}"), caller.may_fork
        )
        decision = rules.after_checks(decision, tried.findings)
        item, corrected = term_record(case, measured, tried, decision)
        if not caller.draws:
            return item, None, None, None
        other = tried.case.model.ranks.two_step if tried.case.path and tried.case.adjusted else None
        return item, case.two_step, corrected, other
    except (FitError, np.linalg.LinAlgError) as error:
        return unaudited(term, Reason.FIT_FAILED, str(error), reported), None, None, None
    except InputError as error:  # a term past the limits must not cost the others their results
        if alone:
            raise
        return unaudited(term, Reason.TOO_LARGE, error.shared, reported), None, None, None


def _tried_with_sources(
    audit: Audit, studies: Sequence[Study], options: AuditOptions, caller: Caller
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
    tried = _audit_terms(declared, options, list(splits), caller)
    stricter = tuple(item.term for item in tried.interactions if not _passes(item))
    for item, sources in zip(tried.interactions, splits.values(), strict=True):
        if item.term in stricter:
            items[item.term] = words.lost_with_sources(item, sources)
        else:
            items[item.term] = words.held_with_sources(items[item.term], item, sources)
    kept = [replace(k, terms=tuple(t for t in k.terms if t not in stricter)) for k in audit.kept]
    kept += [replace(k, terms=stricter) for k in tried.kept if stricter]

    def merged(first: Mapping[str, Value], second: Mapping[str, Value]) -> dict[str, Value]:
        found = {term: own for term, own in first.items() if term not in stricter}
        return found | {term: own for term, own in second.items() if term in stricter}

    return replace(
        audit,
        interactions=tuple(items.values()),
        kept=tuple(kept),
        corrections=merged(audit.corrections, tried.corrections),
        deciding=merged(audit.deciding, tried.deciding),
    )


def _passes(item: Interaction) -> bool:
    """A claim that would not fail CI."""
    return rules.is_claim(item.verdict) and item.verdict not in FINDINGS

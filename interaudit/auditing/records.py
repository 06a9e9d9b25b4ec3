"""The last stage: measurements and a decision, put into words as the records that users get."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from interaudit.auditing.case import Case
from interaudit.auditing.checks import blank_details
from interaudit.auditing.conditional import conditional_effects
from interaudit.auditing.correction import correct, wants_correction
from interaudit.auditing.sizes import needed_for_reported
from interaudit.auditing.standpoint import differ, standpoint_of
from interaudit.engine.covariance.even import EvenErrors
from interaudit.engine.families.likelihood import Support
from interaudit.formula.terms import Term, label
from interaudit.model.panels import behind_bar, counted_dummies
from interaudit.model.separation import separated_places
from interaudit.model.smooths import Ranks
from interaudit.model.study import Study
from interaudit.procedures.power import units_of
from interaudit.procedures.reported import Reported
from interaudit.procedures.summary import detectable_effect
from interaudit.results import (
    Check,
    CheckName,
    Interaction,
    Model,
    Reason,
    Status,
    TermTest,
    Verdict,
)
from interaudit.text import checks as check_words
from interaudit.text import notes
from interaudit.text import verdicts as verdict_words
from interaudit.text.checks.parts import Wording
from interaudit.verdicts.evidence import Finding, Skip, Skipped
from interaudit.verdicts.rules import OVERTURNING, Decision

# A smooth is named as a cause if it imitates the term by this share of what the best one does.
CREDITED_SHARE = 0.25
# Errors that differ from other software's by less than this factor need no word.
NOTABLE_RATIO = 1.02


def model_record(study: Study, reported: Reported | None, converged: bool) -> Model:
    outcome, sample, options = study.outcome, study.sample, study.spec.options
    random = outcome.grouping.random if outcome.grouping else []
    maximum = reported.maximum if reported else None
    return Model(
        formula=study.spec.text,
        family=outcome.family.name,
        link=outcome.family.link,
        rows_used=len(sample.rows),
        rows_dropped=sum(sample.dropped.values()),
        dropped_because=sample.dropped,
        groups={factor.name: factor.levels for factor in random},
        clusters=outcome.units.coarsest.count if outcome.units.coarsest else None,
        converged=converged,
        singular=reported is not None and reported.singular,
        log_likelihood=maximum.log_likelihood if maximum and outcome.family.is_likelihood else None,
        notes=(*study.notes, *_fit_notes(study, reported), *_panel_notes(study)),
        observations=outcome.tallied or study.observations,
        imputations=study.imputations,
        errors=notes.reported_errors(
            [own.name for own in outcome.units.clusters], study.covariance.robust
        ),
        weights=options.weights and f"{options.weight_type} weights from {options.weights}",
    )


def _fit_notes(study: Study, reported: Reported | None) -> Iterator[str]:
    outcome, family = study.outcome, study.outcome.family
    if reported and reported.singular:
        yield notes.SINGULAR
    if outcome.separated is not None:
        places = separated_places(study, name_all_levels=False)
        yield notes.separated(places, int(outcome.separated.sum()))
    if study.curve_terms:
        yield notes.curves_not_audited(study.curve_terms)
    if reported and reported.overdispersion:
        counts = family.support is Support.COUNTS
        yield notes.overdispersed(family.name, reported.overdispersion, counts)
    if reported and study.spec.own_fit is None and reported.repaired is not None:
        yield notes.indefinite_covariance(bool(study.formula.absorbed))
    if study.spec.options.ml and family.linear:
        yield notes.MAXIMUM_LIKELIHOOD


def _panel_notes(study: Study) -> Iterator[str]:
    if study.control_terms:
        yield notes.control_terms(list(map(label, study.control_terms)))
    if study.spec.own_fit is not None or study.outcome.mixed:
        return
    if study.formula.absorbed and not study.covariance.robust:
        first = study.formula.absorbed[0]
        is_column = len(first) == 1 and first[0].kind == "name"
        yield notes.panel_errors(first[0].value if is_column else None)
    if study.formula.absorbed and study.outcome.family.shape.size:
        yield notes.UNLIKE_FIXEST
    if study.formula.absorbed or not (clusters := study.outcome.units.clusters):
        return
    effects = study.groups_of(study.fixed_effects)
    spared = study.dummies_of(study.fixed_effects) + 1 - counted_dummies(effects, clusters)
    freedom = study.observations - study.fixed.width - study.dummies_of(study.absorbed)
    if (ratio := (1 + spared / freedom) ** 0.5) > NOTABLE_RATIO:
        spelling = behind_bar(study.formula, study.fixed_effects)
        yield notes.dummies_in_errors(list(map(label, study.fixed_effects)), ratio, spelling)


def unaudited(
    term: Term, reason: Reason, why: str, reported: TermTest | None = None
) -> Interaction:
    skipped = Skipped(Skip.NOT_AUDITED)
    checks = {
        str(name): _check(name, skipped, check_words.word(name, skipped), {}) for name in CheckName
    }
    return Interaction(
        label(term),
        Verdict.NOT_AUDITABLE,
        reason,
        why,
        reported=reported or TermTest(),
        checks=checks,
    )


def term_record(
    case: Case, decision: Decision, findings: Mapping[CheckName, Finding], printed: TermTest
) -> Interaction:
    measured, ranks = case.measured, case.two_step.smooths.ranks
    wordings = {name: check_words.word(name, finding) for name, finding in findings.items()}
    for name in set(findings) - set(OVERTURNING) if case.imputed else ():
        if findings[name].status is not Status.NOT_RUN:
            message = notes.in_first_imputation(wordings[name].message)
            wordings[name] = replace(wordings[name], message=message)
    curves, wanted = _likeliest_curves(case), wants_correction(case, decision)
    corrected = correct(case, decision, findings, curves) if wanted else None
    undecided = decision[0] is Verdict.AMBIGUOUS or decision[1] is Reason.BORDERLINE
    needed = needed_for_reported(case) if undecided else None
    standpoint = standpoint_of(case.two_step.study, case.target.term, printed, measured.reported)
    as_coded = measured.two_step_as_coded or measured.two_step
    story = verdict_words.Story(
        *decision,
        measured=measured,
        findings=findings,
        wordings=wordings,
        alpha=case.alpha,
        variables=tuple(case.target.variables),
        smoothed=case.smoothed,
        curves=curves,
        added=case.target.added,
        printed=printed,
        standpoint=standpoint,
        mixed=case.two_step.study.outcome.mixed,
        overdispersion=case.fits.reported.overdispersion,
        corrected=corrected,
        wants_correction=wanted,
        needed=needed,
        rows=case.study.outcome.tallied or case.study.observations,
        groups={own.name: own.count for own in units_of(case.study)},
    )
    return Interaction(
        label(case.target.term),
        *decision,
        sentence=verdict_words.sentence(story),
        next_steps=tuple(verdict_words.next_steps(story)),
        notes=tuple(verdict_words.remarks(story)),
        variables=tuple(case.target.variables),
        overlap=measured.overlap.share if measured.overlap else 1.0,
        overlap_by_chance=measured.overlap.chance if measured.overlap else None,
        detectable_effect=detectable_effect(measured.adjusted, case.alpha),
        reported=printed,
        averaged=measured.reported if standpoint else None,
        standpoint=standpoint,
        two_step=as_coded,
        two_step_averaged=measured.two_step if differ(as_coded, measured.two_step) else None,
        two_step_mixed=measured.two_step_mixed,
        two_step_robust=measured.two_step_robust,
        adjusted=measured.adjusted,
        shift=measured.shift,
        suggested_formula=corrected.formula if corrected else None,
        corrected=corrected,
        effects=conditional_effects(case, findings[CheckName.TENSOR].status is Status.FLAGGED),
        needed=needed,
        caveats=tuple(verdict_words.caveats(story)),
        disagreement=verdict_words.disagreement(story),
        added=case.target.added,
        adjusted_errors=_adjusted_errors(case),
        checks={str(n): _check(n, findings[n], wordings[n], ranks) for n in findings},
    )


def _adjusted_errors(case: Case) -> str:
    clusters = [own.name for own in case.study.outcome.units.clusters]
    return notes.adjusted_errors(
        clusters, bool(case.adjusted and isinstance(case.adjusted.model.errors, EvenErrors))
    )


def _check(name: CheckName, finding: Finding, wording: Wording, ranks: Ranks) -> Check:
    details = {**blank_details(name, ranks), **finding.details, **wording.details}
    return Check(
        finding.status, wording.message, details | ({"failed": True} if finding.unfinished else {})
    )


def _likeliest_curves(case: Case) -> list[tuple[str, tuple[str, ...]]]:
    """The smooths that imitate the term most, each with its moderators."""
    shares = case.adjusted.mimicry.shares if case.adjusted else {}
    least = CREDITED_SHARE * max(shares.values(), default=0)
    credited = [rival for rival, share in shares.items() if share > least]
    return credited or [(name, ()) for name in case.smoothed or case.study.lines]

"""The last stage: measurements and a decision, put into words as the records that users get."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.checks import blank_details
from interaudit.auditing.conditional import conditional_effects
from interaudit.auditing.correction import correct, wants_correction
from interaudit.auditing.deciding import POOLED, Tried
from interaudit.auditing.response import beside_verdict
from interaudit.auditing.standpoint import differ, standpoint_of
from interaudit.auditing.variants import REFIT_ERRORS, Variant
from interaudit.engine.covariance.calibrated import Calibrated
from interaudit.engine.covariance.kinds import ModelBased
from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.cox import Cox
from interaudit.engine.families.likelihood import Support
from interaudit.formula.terms import Term, label
from interaudit.inputs.options import AuditOptions, FileOptions, Options, as_words
from interaudit.inputs.spec import ModelSpec
from interaudit.model.moderators import written_name
from interaudit.model.panels import behind_bar, counted_dummies
from interaudit.model.separation import is_eventless, separated_places
from interaudit.model.smooths import Ranks
from interaudit.model.study import Study
from interaudit.procedures.crossover import Crossover, find_crossover
from interaudit.procedures.power import Precision, needed_sizes, units_of
from interaudit.procedures.reported import Reported
from interaudit.procedures.summary import detectable_effect
from interaudit.results import (
    Check,
    CheckName,
    Corrected,
    Deciding,
    Interaction,
    Model,
    Needed,
    Reason,
    Status,
    Step,
    TermTest,
    Verdict,
)
from interaudit.text import checks as check_words
from interaudit.text import notes
from interaudit.text import verdicts as verdict_words
from interaudit.text.checks.parts import Wording
from interaudit.text.effects import link_scale
from interaudit.text.paragraph import described
from interaudit.verdicts.evidence import Finding, Measurements, Skip, Skipped
from interaudit.verdicts.rules import Decision, is_claim

# A smooth is named as a cause if it imitates the term by this share of what the best one does.
CREDITED_SHARE = 0.25
# Errors that differ from other software's by less than this factor need no word.
NOTABLE_RATIO = 1.02


def model_record(study: Study, reported: Reported | None, converged: bool) -> Model:
    outcome, sample, options = study.outcome, study.sample, study.spec.options
    random = outcome.grouping.random if outcome.grouping else []
    maximum = reported.maximum if reported else None
    clusters = outcome.units.clusters if options.clusters else ()
    correlation = (reported.outcome if reported else outcome).correlation
    errors = notes.reported_errors([own.name for own in clusters], study.covariance.robust)
    if study.strata or options.is_survey:
        errors = notes.by_strata(options.sphericity) if study.strata else notes.BY_DESIGN
    return Model(
        formula=study.spec.text,
        family=outcome.family.name,
        link=outcome.family.link,
        rows_used=len(sample.rows),
        rows_dropped=sum(sample.dropped.values()),
        dropped_because=sample.dropped,
        groups={factor.name: factor.levels for factor in random},
        clusters=min((own.count for own in clusters), default=None),
        converged=converged,
        singular=reported is not None and reported.singular and not study.strata,
        log_likelihood=maximum.log_likelihood if maximum and outcome.family.is_likelihood else None,
        notes=(*study.notes, *_fit_notes(study, reported), *_panel_notes(study)),
        observations=outcome.tallied or study.observations,
        imputations=study.imputations,
        errors=errors,
        kind=notes.kind(
            outcome.family.name,
            outcome.family.link,
            bool(random) and not study.strata,
            bool(options.zero_inflation),
            None if options.correlation == "independence" else options.correlation,
        ),
        correlation=correlation.value if correlation and reported else None,
        weights=options.weights and f"{options.weight_type} weights from {options.weights}",
    )


def _fit_notes(study: Study, reported: Reported | None) -> Iterator[str]:
    outcome, family = study.outcome, study.outcome.family
    options, structure = study.spec.options, study.spec.own_fit and study.spec.own_fit.structure
    if reported and reported.singular and not study.strata:
        yield notes.SINGULAR
    if study.spec.own_fit and study.spec.own_fit.averaged:
        yield notes.CELL_MEANS
    if structure:
        yield notes.approximated(structure)
    if reported and (own := reported.outcome.correlation):
        time = options.time if options.correlation == "ar1" else None
        yield notes.correlated(
            str(options.correlation), own.value, own.series.name, time, own.unit, study.is_gee
        )
    if isinstance(family, Cox) and family.sets:
        tied = family.sets.ties[-1] + 1 < len(family.sets.ties)
        yield notes.events(outcome.events, (options.ties or "efron") if tied else None)
    if survey := outcome.units.survey:
        yield notes.survey(survey.freedom, len(study.spec.replicates))
    if options.zero_inflation or options.dispersion:
        yield notes.submodel(str(study.spec.submodel), bool(options.zero_inflation))
    if study.formula.strata and not study.strata:
        yield notes.STRATA_AS_INTERCEPTS
    if outcome.separated is not None:
        places = separated_places(study, name_all_levels=False)
        yield notes.separated(places, int(outcome.separated.sum()), is_eventless(study))
    if reported and isinstance(given := reported.given.family, Binomial) and given.margin:
        yield notes.past_bounds(family.link)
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
    if study.spec.own_fit is not None or not study.outcome.independent or study.is_gee:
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
    case: Case, measured: Measurements, tried: Tried, decision: Decision
) -> tuple[Interaction, ModelSpec | None]:
    """And the corrected model, if there is one."""
    findings, ranks = tried.findings, case.two_step.smooths.ranks
    wordings = {name: check_words.word(name, finding) for name, finding in findings.items()}
    for name in set(findings) - set(POOLED) if case.imputed else ():
        if findings[name].status is not Status.NOT_RUN:
            message = notes.in_first_imputation(wordings[name].message)
            wordings[name] = replace(wordings[name], message=message)
    curves, wanted = _likeliest_curves(case), wants_correction(measured, decision, tried)
    mended = correct(case, measured, decision, tried, curves) if wanted else None
    corrected, spec = (
        (_corrected(mended, case), mended.given.study.spec) if mended else (None, None)
    )
    del mended  # its fits are as large as the user's model's
    declared = case.model.options.reliability if findings[CheckName.RELIABILITY].adopted else {}
    typed, scale = _typed(tried.case.model, tried.case.term, declared), _scale(tried.case, case)
    deciding = Deciding(*typed, tried.test, scale)
    steps = tuple(
        Step(
            name, wordings[name].change, found.trial.after, found.adopted, not found.trial.ordinary
        )
        for name, found in findings.items()
        if found.trial
    )
    given = Deciding(*_typed(case.given, case.term, {}), measured.adjusted)
    undecided = decision[0] is Verdict.AMBIGUOUS or decision[1] is Reason.BORDERLINE
    # One imputation's precision leaves out what the missing values cost.
    needed = _needed(case) if undecided and tried.case is case and not case.imputed else None
    standpoint = standpoint_of(case.given.study, case.term, case.printed, measured.reported)
    as_coded, crossover = measured.two_step_as_coded or measured.two_step, _crossover(case)
    effects = conditional_effects(case, tried.case, bool(wordings[CheckName.TENSOR].remedy))
    effects = effects and replace(effects, scale=scale if effects.at[0].rescaled else None)
    effects = beside_verdict(effects, is_claim(decision[0]), case.alpha)
    family = case.study.outcome.family
    story = verdict_words.Story(
        *decision,
        measured=measured,
        deciding=deciding,
        steps=steps,
        errors=_adjusted_errors(case),
        findings=findings,
        wordings=wordings,
        alpha=case.alpha,
        variables=tuple(case.target.variables),
        smoothed=case.smoothed,
        curves=curves,
        added=case.target.added,
        printed=case.printed,
        eta_squared=None if case.imputed else case.table.eta_squared,
        sphericity=case.fits[0].covariance.sphericity if case.fits else 1.0,
        standpoint=standpoint,
        crossover=[written_name(case.study, n) for n in (crossover.of, *crossover.by)]
        if crossover
        else None,
        scale=link_scale(family.name, family.link),
        effects=effects,
        mixed=case.given.study.outcome.mixed,
        overdispersion=case.given.reported.overdispersion,
        corrected=corrected,
        given=given,
        wants_correction=wanted,
        needed=needed,
        rows=case.study.outcome.tallied or case.study.observations,
        groups={own.name: own.count for own in units_of(case.study)},
    )
    checks = {str(n): _check(n, findings[n], wordings[n], ranks) for n in findings}
    if not isinstance(findings[CheckName.SCALE], Skipped):
        own = checks[CheckName.SCALE]
        checks["scale"] = replace(own, details={**own.details, "crossover": bool(crossover)})
    item = Interaction(
        label(case.term),
        *decision,
        sentence=verdict_words.sentence(story),
        next_steps=tuple(verdict_words.next_steps(story)),
        notes=tuple(verdict_words.remarks(story)),
        variables=tuple(case.target.variables),
        overlap=measured.overlap.share if measured.overlap else 1.0,
        overlap_by_chance=_by_chance(case, measured),
        detectable_effect=detectable_effect(measured.adjusted, case.alpha),
        reported=case.printed,
        averaged=measured.reported if standpoint else None,
        standpoint=standpoint,
        two_step=as_coded,
        two_step_averaged=measured.two_step if differ(as_coded, measured.two_step) else None,
        two_step_mixed=measured.two_step_mixed,
        two_step_robust=measured.two_step_robust,
        straight=measured.straight if measured.has_curves and case.adjusted else None,
        adjusted=measured.adjusted,
        steps=steps,
        shift=measured.shift,
        deciding=deciding,
        eta_squared=story.eta_squared,
        crossover=bool(crossover) if case.adjusted else None,
        suggested_formula=corrected.formula
        if corrected and corrected.options == given.options
        else None,
        corrected=corrected,
        effects=effects,
        r_squared_change=_r_squared_change(case),
        needed=needed,
        caveats=tuple(verdict_words.caveats(story)),
        disagreement=verdict_words.disagreement(story),
        added=case.target.added,
        adjusted_errors=story.errors,
        checks=checks,
    )
    return item, spec


def _typed(
    model: Variant, term: Term, reliability: Mapping[str, float]
) -> tuple[str, tuple[str, ...]]:
    """The formula, and the options that give the model's tests again."""
    spec, own = model.study.spec, model.options
    terms = (label(term),) if term in model.study.control_terms else ()
    audit = AuditOptions(
        terms,
        own.alpha,
        own.k,
        own.max_k,
        checks=own.checks,
        place=own.place,
        reliability=reliability,
    )
    file = FileOptions(**{name: getattr(spec.reading, name) for name in vars(FileOptions())})
    return spec.text, tuple(as_words(Options(spec.options, audit, file).changed()))


def _corrected(case: Case, original: Case) -> Corrected:
    averaged = case.reported if differ(case.printed, case.reported) else None
    words = described(model_record(case.given.study, None, converged=True))
    typed = _typed(case.given, case.term, {})
    return Corrected(*typed, case.printed, averaged, words, _scale(case, original))


def _scale(case: Case, original: Case) -> str | None:
    if case.has_units_of(original):
        return None
    family = case.study.outcome.family
    latent = None if family.linear else link_scale(family.name, family.link) or "latent"
    return latent or str(case.study.formula.response)


def _by_chance(case: Case, measured: Measurements) -> float | None:
    """Where curves may differ with a moderator, the figure is only a loose upper bound."""
    if not (case.adjusted and measured.overlap) or any(r.moderators for r in case.adjusted.rivals):
        return None
    return measured.overlap.chance


def _r_squared_change(case: Case) -> float | None:
    outcome, changes = case.given.study.outcome, []
    if not (outcome.family.linear and outcome.independent and case.hypothesis.names):
        return None
    for own in case.each:
        fit = own.given.reported.working
        test, weights = ModelBased().estimate(fit, own.hypothesis.contrasts), fit.outcome.weights
        total = weights @ (fit.response - np.average(fit.response, weights=weights)) ** 2
        changes.append(test.statistic * test.rank * fit.scale / total)
    return float(np.mean(changes))


def _needed(case: Case) -> Needed | None:
    """The sizes that would find an effect of the reported size."""
    if case.adjusted is None:
        return None
    return needed_sizes(case.study, Precision.of(case.adjusted, case.reported_effect), case.alpha)


def _crossover(case: Case) -> Crossover | None:
    if case.test.significant(case.alpha):
        with suppress(*REFIT_ERRORS):  # a model may have no prediction where it has no data
            return find_crossover(case.study, case.fits[0], case.alpha)
    return None


def _adjusted_errors(case: Case) -> str:
    outcome = case.fits[0].fit.outcome if case.fits else case.study.outcome
    clusters = [own.name for own in outcome.units.clusters]
    errors = case.fits[0].covariance if case.fits else Calibrated()
    if outcome.units.survey and not errors.lone:
        return f"{notes.BY_DESIGN}, corrected for leverage"
    if errors.strata:
        return notes.by_strata("huynh-feldt" if errors.sphericity < 1 else None)
    even = errors.even or bool(outcome.tallied or outcome.correlation)
    return notes.adjusted_errors(
        clusters,
        even,
        errors.few[0].name if errors.few and errors.lone else None,
        errors.factor != 1,
    )


def _check(name: CheckName, finding: Finding, wording: Wording, ranks: Ranks) -> Check:
    details = {**blank_details(name, ranks), **finding.details, **wording.details}
    if finding.trial:
        details |= {"test": finding.trial.after}
        details |= {"formula": finding.trial.formula} if finding.trial.formula else {}
    return Check(
        finding.status, wording.message, details | ({"failed": True} if finding.unfinished else {})
    )


def _likeliest_curves(case: Case) -> list[tuple[str, tuple[str, ...]]]:
    """The smooths that imitate the term most, each with its moderators."""
    shares = case.adjusted.mimicry.shares if case.adjusted else {}
    least = CREDITED_SHARE * max(shares.values(), default=0)
    credited = [rival for rival, share in shares.items() if share > least]
    return credited or [(name, ()) for name in case.smoothed or case.study.lines]

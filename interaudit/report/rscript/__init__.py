"""A short R script that reproduces the reported and two-step numbers, for a skeptic."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from interaudit.auditing.pipeline import Kept
from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.likelihood import ExponentialFamily, Likelihood, Support
from interaudit.formula.functions import FUNCTIONS, function_of
from interaudit.inputs.spec import ModelSpec
from interaudit.model.binding import bind
from interaudit.model.study import Study
from interaudit.report.rscript.data import cleaning, reading
from interaudit.report.rscript.models import by_fixest, reported_lines, two_step_lines
from interaudit.report.rscript.outcomes import cox_lines, glmmtmb_lines, is_cox, survey_lines
from interaudit.report.rscript.repeated import (
    anova_lines,
    correlated_lines,
    correlated_two_step,
    has_script,
)
from interaudit.report.rscript.spelling import is_fixest, uses

# With more, gam takes minutes.
MOST_DUMMIES = 500
WITHOUT_CURVES = (
    "# The report's deciding test adds any curves, and its own errors, to the next model"
)


def r_script(
    kept: Sequence[Kept], others: Mapping[str, Collection[ModelSpec]], path: str | None
) -> str:
    """Empty where no short script gives the reported numbers. `others` are models by their kind."""
    if not kept:
        return ""
    study = kept[0].two_step.study
    if not _is_scripted(study):
        return ""
    specs = {_key(s): (kind, s) for kind, own in others.items() for s in own}
    deciding = set(map(_key, others["deciding"]))
    further = [(kind, own) for kind, s in specs.values() if _is_scripted(own := bind(s))]
    studies = [*(own.two_step.study for own in kept), *(own for _, own in further)]
    same_rows = [own for own in studies if own.spec.subset == study.spec.subset]
    lines = [*_preamble(studies), *reading(study, path), *cleaning(same_rows), ""]
    lines += _model_lines(study, "reported")
    used = study.rows if is_cox(study) else study.observations
    lines.append(f"stopifnot(sum(d$.used, na.rm = TRUE) == {used})  # the rows of the audit")
    dummies = sum(effect.count for effect in study.groups_of(study.formula.absorbed))
    if not _is_in_glm(study.outcome.family) or uses(study, "i") or dummies > MOST_DUMMIES:
        lines += ["", "# No short script gives this model's two-step test"]
    else:
        write = correlated_two_step if study.outcome.correlation else two_step_lines
        steps = ("\n".join(write(own.two_step.study, own.two_step)) for own in kept)
        lines += [f"\n{text}" for text in dict.fromkeys(steps)]
    for kind, own in sorted(further, key=lambda pair: pair[1].spec.subset != study.spec.subset):
        lines += ["", *[WITHOUT_CURVES] * (_key(own.spec) in deciding)]
        if own.spec.subset != study.spec.subset:
            lines += [*reading(own, path), *cleaning([own])]
        lines += _model_lines(own, kind)
    return "\n".join(lines) + "\n"


def _key(spec: ModelSpec) -> tuple[str, str]:
    return spec.text, repr(spec.options)


def _is_in_glm(family: Likelihood) -> bool:
    return isinstance(family, ExponentialFamily) and not (
        isinstance(family, Binomial) and family.margin
    )


def _is_scripted(study: Study) -> bool:
    family, is_survey = study.outcome.family, study.spec.options.is_survey
    lacking = not family.r_source or (family.support is Support.ORDERED and is_fixest(study))
    lacking |= is_survey and bool(family.shape.size or is_fixest(study))
    structure = study.spec.own_fit and study.spec.own_fit.structure
    return study.imputations == 1 and not (lacking or structure) and has_script(study)


def _model_lines(study: Study, name: str) -> Iterator[str]:
    if study.spec.options.correlation:
        return correlated_lines(study, name)
    if study.spec.options.is_survey:
        return survey_lines(study, name)
    if is_cox(study) or not study.outcome.family.concave:
        return (cox_lines if is_cox(study) else glmmtmb_lines)(study, name)
    if study.strata:
        return anova_lines(study, name)
    by_bar = is_fixest(study) and not study.outcome.mixed
    return (by_fixest if by_bar else reported_lines)(study, name)


def _preamble(studies: Sequence[Study]) -> Iterator[str]:
    study = studies[0]
    mixed = any(own.outcome.mixed for own in studies)
    yield "library(mgcv)" + "; library(lme4)" * mixed + "; library(fixest)" * is_fixest(study)
    yield from ["library(survival)"] * is_cox(study)
    parts = [part for own in studies for part, _ in own.spec.parts]
    trees = filter(None, [*parts, study.spec.subset])
    used = {function_of(node) for tree in trees for node in tree.walk()}
    for name, function in FUNCTIONS.items():
        if function.r_source and name in used:
            yield f"{name} <- {function.r_source}"
    if study.spec.options.contrasts == "sum":
        yield 'options(contrasts = c("contr.sum", "contr.poly"))'

"""R code for the models of the survival, survey and glmmTMB packages."""

from collections.abc import Iterator

from interaudit.engine.families.likelihood import Support
from interaudit.formula.survival import surv_parts
from interaudit.formula.syntax import quote_text
from interaudit.model.study import Study
from interaudit.report.rscript.models import (
    fixed_in_r,
    groups_in_r,
    offsets_in_r,
    random_in_r,
    terms_in_r,
)
from interaudit.report.rscript.spelling import in_r, texts

TMB_FAMILIES = {"negative-binomial": "glmmTMB::nbinom2", "beta": "glmmTMB::beta_family"}


def is_cox(study: Study) -> bool:
    return study.outcome.family.support is Support.EVENTS


def _formula(study: Study) -> str:
    response = str(in_r(study.formula.response, study))
    if is_cox(study) and (parts := surv_parts(study.formula.response))[1].kind == "number":
        response = f"Surv(1 + 0 * .w, {in_r(parts[2] or parts[1], study)})"
    right = [fixed_in_r(study), *offsets_in_r(study), *random_in_r(study)]
    return f"{response} ~ {' + '.join(right)}"


def _ties(study: Study) -> str:
    return f"method = {quote_text(study.spec.options.ties or 'efron')}"


def cox_lines(study: Study, name: str) -> Iterator[str]:
    clusters = study.spec.clusters
    errors = f"robust = {str(study.covariance.robust).upper()}"
    yield f"# The {name} model" + " (coxph takes one set of clusters)" * (len(clusters) > 1)
    if clusters:
        errors = "cluster = .c"
        yield f"d$.c <- {groups_in_r(clusters[0], study)}"
    yield f"{name} <- coxph({_formula(study)},"
    yield f"  d, .w, .used, {_ties(study)}, {errors})"
    yield f"print(coef(summary({name})))"


def survey_lines(study: Study, name: str) -> Iterator[str]:
    spec, family = study.spec, study.outcome.family
    yield f"# The {name} model"
    if spec.replicates:
        yield f"design <- survey::svrepdesign(d[d$.used, ], d[d$.used, {texts(spec.replicates)}],"
        yield f'  d[d$.used, {quote_text(str(spec.options.weights))}], type = "other", mse = TRUE,'
        yield f"  scale = {spec.options.replicate_scale:.15g}, rscales = 1)"
    else:
        strata, units = spec.survey_strata, (*spec.clusters, ())[0]
        yield f"d$.h <- {groups_in_r(strata, study) if strata else 1}; d$.w[is.na(d$.w)] <- 0"
        yield f"d$.c <- {groups_in_r(units, study) if units else 'seq_len(nrow(d))'}"
        yield "design <- survey::svydesign(~ .c, strata = ~ .h, weights = ~ .w,"
        yield "  data = d[!is.na(d$.h) & !is.na(d$.c), ]); design <- subset(design, .used)"
    if is_cox(study):
        yield f"{name} <- survey::svycoxph({_formula(study)}, design, {_ties(study)})"
    else:
        yield f"{name} <- survey::svyglm({_formula(study)}, design, family = {family.r_source})"
    yield f"print(coef(summary({name})))"


def glmmtmb_lines(study: Study, name: str) -> Iterator[str]:
    options, further = study.spec.options, study.spec.submodel
    family = TMB_FAMILIES.get(options.family, options.family)
    more = ""
    if further:
        argument = "ziformula" if options.zero_inflation else "dispformula"
        more = f", {argument} = ~ {' + '.join(terms_in_r(further, study))}"
    lacking = " (R lacks these errors for it, so compare the estimates)" * study.covariance.robust
    yield f"# The {name} model{lacking}"
    yield f"{name} <- glmmTMB::glmmTMB({_formula(study)}, droplevels(d[d$.used, ]),"
    yield f"  {family}({quote_text(study.outcome.family.link)}), weights = .w{more})"
    yield f"print(coef(summary({name}))$cond)"

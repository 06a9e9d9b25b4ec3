"""A study's model, fitted by statsmodels on the same columns."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.stats import gumbel_l
from statsmodels.miscmodels.ordinal_model import OrderedModel

from interaudit.engine.families.likelihood import Support
from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.errors import InputError
from interaudit.formula.design import build_design
from interaudit.formula.terms import Term
from interaudit.model.study import Study
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.support import limits

FAMILIES = {
    "gaussian": "Gaussian",
    "binomial": "Binomial",
    "quasibinomial": "Binomial",
    "poisson": "Poisson",
    "quasipoisson": "Poisson",
    "gamma": "Gamma",
    "inverse-gaussian": "InverseGaussian",
    "negative-binomial": "NegativeBinomial",
}
LINKS = {
    "identity": "Identity",
    "log": "Log",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "inverse": "InversePower",
    "inverse-squared": "InverseSquared",
    "sqrt": "Sqrt",
}


def fit_in_statsmodels(study: Study, term: Term) -> Any:
    """With the report's errors, and with its degrees of freedom for the term."""
    if study.imputations > 1:
        raise _lacking("multiple imputation")
    if not study.outcome.family.r_source:
        raise _lacking("truncated responses or a lower asymptote")
    if study.outcome.family.support is Support.EVENTS or not study.outcome.family.concave:
        raise InputError(
            f"corrected_model() does not return {study.outcome.family.name} models. Fit the "
            "corrected formula yourself, or run the report's R script."
        )
    if study.outcome.correlation:
        raise _lacking("correlated residuals, as nlme and geepack estimate them")
    reported = fit_reported(study)
    result = _fitted(study, reported)
    # Its intercept is another where dummies or thresholds stand beside it.
    shown = np.array([bool(own) for own in study.design.terms])[study.orthonormal.kept]
    shown |= not (study.absorbed or study.outcome.family.support is Support.ORDERED)
    names = np.array(study.design.names)[study.orthonormal.kept][shown]
    ours = reported.estimate(study.orthonormal.to_original[shown].T).covariance
    places = np.ix_(*[result.params.index.get_indexer(names)] * 2)
    covariance, inner = np.array(result.cov_params()), result._results
    covariance *= np.median(np.diag(ours) / np.diag(covariance[places]))
    covariance[places] = ours
    freedom = reported.estimate(study.contrasts(term)[0]).freedom
    inner.cov_params_default, inner.use_t, inner._cache = covariance, bool(freedom < 1e9), {}
    inner.df_resid_inference = freedom
    return result


def _fitted(study: Study, reported: Reported) -> Any:
    outcome, columns = study.outcome, _columns(study)
    family, plain = outcome.family, (outcome.weights == 1).all()
    if outcome.mixed:
        return _mixed(study, columns)
    errors = _errors(study)
    if family.support is Support.ORDERED:
        if not plain or errors:
            raise _lacking("weighted or clustered ordinal models")
        law = gumbel_l if family.link == "cloglog" else family.link
        model = OrderedModel(outcome.values, columns.iloc[:, 1:], outcome.offset, law)
        return model.fit(method="bfgs", maxiter=1000, gtol=1e-8, disp=False)
    if family.linear and outcome.counts is None:
        return sm.WLS(outcome.values - outcome.offset, columns, outcome.weights).fit(
            use_t=True, **errors
        )
    has_size = isinstance(family, NegativeBinomial)
    shape = {"alpha": reported.outcome.family.dispersion} if has_size else {}
    law = getattr(sm.families, FAMILIES[family.name])(
        getattr(sm.families.links, LINKS[family.link])(), **shape
    )
    weights = {"freq_weights": outcome.counts, "var_weights": outcome.each(outcome.weights)}
    model = sm.GLM(outcome.values, columns, law, offset=outcome.offset, **weights)
    return model.fit(scale="X2" if family.has_scale else 1.0, tol=1e-11, **errors)


def _lacking(what: str) -> InputError:
    return InputError(
        f"There is no statsmodels result for {what}. Fit the corrected formula in R, or audit it."
    )


def _columns(study: Study) -> "pd.DataFrame":
    design, kept = study.design, study.orthonormal.kept
    columns = pd.DataFrame(design.matrix[:, kept], columns=np.array(design.names)[kept])
    if study.dummies_of(study.absorbed) > limits.FIXED_COLUMNS:
        raise _lacking("so many fixed effects")
    dummies = [
        pd.get_dummies(own.codes, prefix=own.name, drop_first=True, dtype=float)
        for own in study.groups_of(study.absorbed)
    ]
    return pd.concat([columns, *dummies], axis=1)


def _errors(study: Study) -> dict[str, Any]:
    if clusters := study.groups_of(study.spec.clusters):
        groups = np.column_stack([own.codes for own in clusters]).squeeze()
        return {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    return {"cov_type": "HC1"} if study.covariance.robust else {}


def _mixed(study: Study, columns: "pd.DataFrame") -> Any:
    outcome, (first, *others) = study.outcome, study.formula.random
    for beyond, what in (
        (not outcome.family.linear, "a generalized mixed model"),
        (len(study.random_groups) > 1, "random effects of several groupings"),
        (not first.correlated or others, "uncorrelated random effects"),
        ((outcome.weights != 1).any(), "a weighted mixed model"),
        (outcome.units.clusters, "a mixed model with clustered errors"),
    ):
        if beyond:
            raise _lacking(what)
    effects = build_design(first.effects, study.value, study.rows)
    slopes = pd.DataFrame(effects.matrix, columns=effects.names)
    model = sm.MixedLM(
        outcome.values - outcome.offset, columns, study.random_groups[0].codes, slopes
    )
    return model.fit(reml=not study.spec.options.ml)

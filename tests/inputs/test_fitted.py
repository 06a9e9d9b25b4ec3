import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.regression.mixed_linear_model import MixedLMParams

import interaudit
from tests.support import draw, study

DATA = study().set_index("item", drop=False)
HOLED = DATA.assign(y=DATA.y.mask(DATA.u < 0.7), z=DATA.z.mask(DATA.w < 0.4)).reset_index(drop=True)


def held(coefficients, covariances):
    free = MixedLMParams.from_components(coefficients, covariances)
    return smf.mixedlm("y ~ x * z", study(), groups="subject", re_formula="~x").fit(free=free)


FITS = {
    "ols with missing rows": lambda: smf.ols("y ~ center(x) * z * h", HOLED).fit(),
    "text levels in Python's order": lambda: smf.ols("y ~ np.log(u) * g", DATA).fit(),
    "sum coding": lambda: smf.ols("y ~ x * C(g, Sum)", DATA).fit(),
    "HC1": lambda: smf.ols("y ~ x * z", DATA).fit(cov_type="HC1"),
    "cluster": lambda: smf.ols("y ~ x * z + C(ruler)", DATA).fit(
        cov_type="cluster", cov_kwds={"groups": DATA.subject}, use_t=True
    ),
    "wls": lambda: smf.wls("y ~ x * z", DATA, weights=DATA.w).fit(),
    "gamma": lambda: smf.glm(
        "time ~ x * z", DATA, family=sm.families.Gamma(sm.families.links.Log())
    ).fit(),
    "frequencies": lambda: smf.glm(
        "count ~ x * z", DATA, family=sm.families.Poisson(), freq_weights=DATA.f
    ).fit(),
    "trials": lambda: smf.glm(
        "hits + I(8 - hits) ~ x * z", DATA, family=sm.families.Binomial()
    ).fit(),
    "patsy's own scale": lambda: smf.ols("y ~ scale(x) * scale(z)", DATA.head(30)).fit(),
    "functions that we lack": lambda: smf.ols("np.cbrt(time) ~ np.tanh(x) * z", DATA).fit(),
    "polars": lambda: smf.ols("y ~ x * z", pl.from_pandas(study())).fit(),
    "odd unused columns": lambda: smf.wls(
        "y ~ x * z",
        DATA.assign(a=[[1]] * 480, b=DATA.f.astype("Int64").where(DATA.f > 1), c=b"\xe9"),
        weights=DATA.w**2,
    ).fit(),
    "held size": lambda: smf.glm(
        "count ~ x * z", DATA, family=sm.families.NegativeBinomial(alpha=0.5)
    ).fit(),
    "a table": lambda: smf.glm(
        "yes ~ x * z", DATA, family=sm.families.Binomial(), var_weights=DATA.f
    ).fit(),
    "uncorrelated": lambda: held(np.ones(4), np.eye(2)),
    "logit": lambda: smf.logit("yes ~ x * z", DATA).fit(disp=0),
    "probit": lambda: smf.probit("yes ~ x * z", DATA).fit(disp=0),
    "exposure": lambda: smf.poisson("count ~ x * z", DATA, exposure=DATA.u).fit(disp=0),
    "slopes": lambda: smf.mixedlm("y ~ x * z", DATA, groups="subject", re_formula="~x").fit(),
    "nested": lambda: smf.mixedlm(
        "y ~ x * z", study(), groups="school", re_formula="1", vc_formula={"s": "0 + C(subject)"}
    ).fit(),
}


@pytest.mark.parametrize("name", FITS)
def test_reported_numbers_are_the_objects_own(name):
    fitted = FITS[name]()
    result = interaudit.audit(fitted, checks=[])
    ours = [c for item in result for c in item.reported.coefficients]
    own = [key for key in fitted.model.exog_names if ":" in key]
    assert sorted(c.estimate for c in ours) == pytest.approx(sorted(fitted.params[own]))
    assert sorted(c.std_error for c in ours) == pytest.approx(sorted(fitted.bse[own]))
    assert result.model.rows_used == len(fitted.model.endog)
    if (last := result.interactions[-1]).reported.df == 1:
        assert last.reported.p_value == pytest.approx(fitted.pvalues[own[-1]], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "formula", "options"),
    [
        ("wls", "y ~ x * z", {"weights": "w", "weight_type": "precision"}),
        ("cluster", "y ~ x * z + factor(ruler)", {"cluster": "subject"}),
        ("exposure", "count ~ x * z + offset(log(u))", {"family": "poisson"}),
        ("trials", "cbind(hits, 8 - hits) ~ x * z", {"family": "binomial"}),
        ("slopes", "y ~ x * z + (x|subject)", {}),
        ("uncorrelated", "y ~ x * z + (x||subject)", {}),
        ("held size", "count ~ x * z", {"family": "negative-binomial", "theta": 2}),
        (
            "a table",
            "yes ~ x * z",
            {"family": "binomial", "weights": "f", "weight_type": "frequency"},
        ),
        ("nested", "y ~ x * z + (1|school/subject)", {}),
    ],
)
def test_the_refits_inherit_the_model(name, formula, options):
    inherited, stated = (
        interaudit.audit(FITS[name](), checks=[]),
        interaudit.audit(DATA, formula, checks=[], **options),
    )
    assert inherited["x:z"].adjusted.f_statistic == pytest.approx(
        stated["x:z"].adjusted.f_statistic, rel=1e-3
    )


def test_what_cannot_be_inherited_is_refused():
    for fitted in (
        sm.OLS(DATA.y, np.ones(480)).fit(),
        smf.rlm("y ~ x * z", DATA).fit(),
        smf.ols("y ~ x * z", DATA).fit(cov_type="HAC", cov_kwds={"maxlags": 2}),
    ):
        with pytest.raises(interaudit.InputError):
            interaudit.audit(fitted)


def test_assert_unambiguous():
    assert (
        interaudit.assert_unambiguous(draw("clean", 0.5), "y ~ x * z", checks=[])["x:z"].verdict
        == "robust"
    )
    with pytest.raises(AssertionError, match="Ambiguous  x:z"):
        interaudit.assert_unambiguous(smf.ols("y ~ x * z", draw("kink")).fit(), checks=[])


@pytest.mark.parametrize(
    "formula", ["y ~ I(cigs > 2) * x", "y ~ blank * x", "y ~ digits * x", "y ~ coded * x + spaced"]
)
def test_every_test_uses_the_objects_rows_and_levels(formula):
    data = study().assign(
        cigs=lambda d: d.u.where(d.h == "a"),
        blank=lambda d: d.g.replace({"low": "", "Mid": "NA"}),
        digits=lambda d: d.g.map({"low": "1", "Mid": "01", "high": "10"}),
        coded=lambda d: d.f.mask(d.index < 9, -999),
        spaced=lambda d: d.g.replace({"low": "high ", "Mid": "High"}),
    )
    fitted = smf.ols(formula, data).fit()
    result = interaudit.audit(fitted, checks=[])
    item = result.interactions[0]
    assert result.model.rows_used == len(result.step_one_residuals()) == fitted.nobs == 480
    assert item.two_step.df_denominator == fitted.df_resid
    assert [c.statistic for c in item.reported.coefficients] == pytest.approx(
        fitted.tvalues.filter(like=":").tolist()
    )


def stripped():
    fitted = smf.ols("y ~ x * z", DATA).fit()
    fitted.remove_data()
    return fitted


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (lambda: smf.ols("y ~ x * z", DATA).fit_regularized(alpha=0.1), {}, "regularized"),
        (
            lambda: smf.ols("y ~ x * z", DATA).fit_regularized(alpha=0.1, refit=True),
            {},
            "regularized",
        ),
        (
            lambda: smf.logit("yes ~ x * z", DATA).fit_regularized(alpha=2, disp=0),
            {},
            "regularized",
        ),
        (lambda: smf.glm("y ~ x * z", DATA).fit_constrained("x = 1"), {}, "constrained"),
        (lambda: smf.logit("yes ~ x * z", DATA).fit(maxiter=1, disp=0), {}, "not converge"),
        (
            lambda: smf.glm("count ~ x * z", DATA, family=sm.families.Poisson()).fit(maxiter=1),
            {},
            "not converge",
        ),
        (lambda: held(np.array([1, 1, 0, 1]), np.eye(2)), {}, "starting values"),
        (stripped, {}, "remove_data"),
        (lambda: smf.ols("y ~ x * g", DATA, drop_cols=["x:g[T.low]"]).fit(), {}, "columns dropped"),
        (lambda: smf.ols("x ~ u * w", HOLED).fit(), {"cluster": "z"}, "missing z"),
        (FITS["cluster"], {"cluster": "item"}, "own cluster"),
        (FITS["logit"], {"robust_errors": True}, "own robust_errors"),
        (FITS["wls"], {"weight_type": "frequency"}, "precision weights"),
    ],
)
def test_unusable_fits_and_ignored_arguments_are_refused_by_name(make, options, cause):
    with pytest.raises(interaudit.InputError, match=cause):
        interaudit.audit(make(), **options)


def test_options_beside_a_finished_audit_are_refused():
    with pytest.raises(interaudit.InputError, match="alpha would have no effect"):
        interaudit.assert_unambiguous(interaudit.audit(FITS["HC1"](), checks=[]), alpha=0.01)

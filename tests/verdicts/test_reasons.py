"""Every reason for a verdict, from data made to have it, beside least squares by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import interaudit
from interaudit.results import Reason

SQUARES = " + I(x**2) + I(z**2)"


def covariates(seed, rows=600, r=0.7):
    x, other, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return pd.DataFrame({"x": x, "z": r * x + np.sqrt(1 - r * r) * other, "e": noise})


def made(y, seed=0, rows=600, r=0.7, **columns):
    return covariates(seed, rows, r).assign(**columns).assign(y=lambda d: d.eval(y))


def t_by_hand(data, more="", errors="nonrobust"):
    return smf.ols("y ~ x * z" + more, data).fit(cov_type=errors).tvalues["x:z"]


def with_exact_t(data, wanted):
    """The data with the reported t set to a value."""
    fitted = smf.ols("y ~ x * z", data).fit()
    return data.assign(y=data.y + (wanted * fitted.bse - fitted.params)["x:z"] * data.x * data.z)


def group_slopes(slopes):
    return made(
        "e + slope * x * z", rows=1200, r=0, g=np.arange(1200) % 12, slope=np.tile(slopes, 100)
    )


def alternating(period):
    return np.arange(600) // period % 2


# The data, the formula, and what least squares must show for the reason to be the right one.
CASES = {
    "not_significant": (made("x + e"), "", lambda d: abs(t_by_hand(d)) < 1.9),
    "survives_curves": (made("x * z + e"), "", lambda d: t_by_hand(d, SQUARES, "HC3") > 3),
    "explained": (
        made("x**2 + e"),
        "",
        lambda d: t_by_hand(d) > 9 and abs(t_by_hand(d, SQUARES)) < 1.5,
    ),
    "sign_change": (
        made("2 * x**2 - x * z + e"),
        "",
        lambda d: t_by_hand(d) > 3 > -3 > t_by_hand(d, SQUARES),
    ),
    "hidden_by_curves": (
        with_exact_t(made("x**2 + e"), 0),
        "",
        lambda d: abs(t_by_hand(d)) < 0.1 and t_by_hand(d, SQUARES) < -3,
    ),
    "indistinguishable": (
        with_exact_t(made("e", r=0.97), 4),
        "",
        lambda d: t_by_hand(d) > 3 and abs(t_by_hand(d, SQUARES)) < 1.5,
    ),
    "robust_errors": (
        with_exact_t(made("e * x * z", r=0), 3),
        "",
        lambda d: t_by_hand(d, errors="HC3") < 1.5 < 2.9 < t_by_hand(d),
    ),
    "incomplete_model": (
        made("x + e", r=0).assign(z=lambda d: d.z + 2),
        "y ~ z + x:z",
        lambda d: smf.ols("y ~ z + x:z", d).fit().tvalues["x:z"] > 9 and abs(t_by_hand(d)) < 1.5,
    ),
    "nothing_to_smooth": (
        made("e").assign(x=alternating(1), z=alternating(2), y=lambda d: d.y + d.x * d.z),
        "",
        lambda d: t_by_hand(d) > 3,
    ),
    "omitted_moderation": (
        made("x * w + e", r=0, w=lambda d: d.z + covariates(5).x),
        "y ~ x * z + w",
        lambda d: t_by_hand(d, " + w" + SQUARES) > 9 and abs(t_by_hand(d, " + x * w")) < 1.5,
    ),
    "random_slope": (
        group_slopes(np.tile([1.2, -0.8], 6)),
        "y ~ x * z + (1|g)",
        lambda d: (
            t_by_hand(d) > 3
            and abs(
                smf.ols("y ~ x * z", d)
                .fit(cov_type="cluster", cov_kwds={"groups": d.g})
                .tvalues["x:z"]
            )
            < 1.5
        ),
    ),
    "censoring": (
        made("x + z + e", r=0).assign(latent=lambda d: d.y, y=lambda d: d.y.clip(0)),
        "",
        lambda d: t_by_hand(d, SQUARES, "HC3") > 3 and abs(t_by_hand(d.assign(y=d.latent))) < 1.5,
    ),
    "aliased": (
        made("e").assign(x=alternating(1), z=1 - alternating(1)),
        "",
        lambda d: not (d.x * d.z).any(),
    ),
}


@pytest.mark.parametrize("reason", CASES)
def test_reason(reason):
    data, formula, shown_by_hand = CASES[reason]
    assert shown_by_hand(data)
    columns = [name for name in data if name not in ("e", "latent", "slope")]
    result = interaudit.audit(data[columns], formula or "y ~ x * z", simulations=0)
    assert result["x:z"].reason is Reason(reason)


def test_borderline():
    data = made("e", seed=16, r=0)
    errors = smf.ols("y ~ x * z", data).fit()
    data = with_exact_t(data, 1.97 * errors.HC1_se["x:z"] / errors.bse["x:z"])
    assert t_by_hand(data, errors="HC3") < 1.96 < t_by_hand(data, errors="HC1")
    item = interaudit.audit(data, "y ~ x * z", checks=[], robust_errors=True)["x:z"]
    assert item.reason is Reason.BORDERLINE


def test_even_noise_and_independent_predictors_cost_a_term_nothing():
    data = with_exact_t(made("e", seed=16, r=0), 2.05)
    item = interaudit.audit(data, "y ~ x * z", checks=[])["x:z"]
    assert item.adjusted.coefficients[0].statistic == pytest.approx(2.05, abs=0.05)


def test_single_row():
    data = made("e").assign(x=alternating(1), z=alternating(2))
    data = data[(data.x * data.z == 0) | (data.index == 3)]
    data.loc[3, "y"] = 9
    assert t_by_hand(data) > 3 and (data.x * data.z).sum() == 1
    item = interaudit.audit(data, "y ~ x * z", checks=["influence"])["x:z"]
    assert item.reason is Reason.SINGLE_ROW and "without row 4." in item.sentence


def test_single_group():
    data = group_slopes(np.r_[3, np.zeros(11)])
    assert abs(t_by_hand(data[data.g > 0])) < 1.5 < 3 < t_by_hand(data, SQUARES, "HC3")
    item = interaudit.audit(data, "y ~ x * z + (1|g)", checks=["influence"])["x:z"]
    assert item.reason is Reason.SINGLE_GROUP and "the g of row 1 " in item.sentence


def test_fit_failed():
    data = made("x > z")
    assert (data.y == (data.x - data.z > 0)).all()
    item = interaudit.audit(data, "y ~ x * z", family="binomial")["x:z"]
    assert item.reason is Reason.FIT_FAILED


def test_too_large_costs_only_the_term_that_is(monkeypatch):
    monkeypatch.setattr("interaudit.support.limits.SPLINE_COLUMNS", 40)
    data = made("e", u=covariates(2).x, v=covariates(3).x)
    result = interaudit.audit(data, "y ~ x * z * u + x:v + v", checks=[])
    assert result["x:z:u"].reason is Reason.TOO_LARGE is not result["x:v"].reason


@pytest.mark.parametrize(("limit", "terms"), [(25, []), (40, ["x:z:u"])])
def test_a_model_past_the_limits_is_refused_before_any_fit(monkeypatch, limit, terms):
    monkeypatch.setattr("interaudit.support.limits.SPLINE_COLUMNS", limit)
    data, stages = made("e", u=covariates(2).x), []
    with pytest.raises(interaudit.InputError, match="The splines need"):
        interaudit.audit(data, "y ~ x * z * u", terms=terms, progress=lambda *s: stages.append(s))
    assert not stages


def slopes_too_large(monkeypatch, groups):
    monkeypatch.setattr("interaudit.auditing.checks.slopes.AFFORDABLE_OPERATIONS", 0)
    rows = np.arange(1200)
    y = "x * z + e + (g - 6) * (x + z + x * z / 9) / 3"
    data = made(y, rows=1200, r=0, g=rows % 12, h=rows // 20, i=rows % 7)
    return data, interaudit.audit(data, f"y ~ x * z + {groups}", checks=["slopes"])


def test_clusters_stand_in_for_slopes_that_are_too_large(monkeypatch):
    data, result = slopes_too_large(monkeypatch, "(1|g) + (1|h)")
    typed = interaudit.audit(data, "y ~ x * z + (1|g) + (1|h)", cluster=["g", "h"], checks=[])
    assert result["x:z"].deciding.test == typed["x:z"].adjusted
    assert "with errors clustered by g and h" in result["x:z"].checks["slopes"].message
    assert result.exit_code() == 0


def test_check_failed(monkeypatch):
    result = slopes_too_large(monkeypatch, "(1|g) + (1|h) + (1|i)")[1]
    assert result["x:z"].reason is Reason.CHECK_FAILED and result.exit_code() == 3

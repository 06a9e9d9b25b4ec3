"""Strata, correlated residuals and estimating equations, beside R's stored results and by hand."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import interaudit
from interaudit.engine.correlation import Autoregressive, Exchangeable
from interaudit.engine.fit import fit
from interaudit.engine.units import Clusters
from interaudit.procedures.reported import fit_reported
from tests.support import ROOT, audited_as_typed, bound, t, term

FOLDER = ROOT / "tests/reference/repeated"
CASES = json.loads((FOLDER / "results.json").read_text())
CELLS, WAVES = (pd.read_csv(FOLDER / name) for name in ("cells.csv", "waves.csv"))
MIXED = "y ~ g * a * b + Error(id/(a * b))"


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c['formula']} {c.get('options', '')}")
def test_the_reported_tests_are_those_of_r(case):
    options, path = case.get("options", {}), FOLDER / case["file"]
    result = interaudit.audit(path, case["formula"], checks=[], **options)
    tolerance = 0.02 if "|" in case["formula"] else 1e-3
    assert len(case["tests"]) == len(result.interactions)
    for row in case["tests"]:
        item = result[row["term"]]
        ours = item.reported
        assert ours.f_statistic == pytest.approx(row["f"], rel=tolerance)
        assert [ours.df, ours.df_denominator or 0] == pytest.approx(
            [row["df"], row.get("df2", 0)], 1e-5
        )
        assert np.log(ours.p_value) == pytest.approx(np.log(row["p"]), rel=tolerance, abs=1e-3)
        for kind in {"partial", "generalized"} & set(row):
            assert item.eta_squared[kind] == pytest.approx(row[kind], rel=1e-4)
        assert item.adjusted.p_value is not None
    if "correlation" in case:
        assert result.model.correlation == pytest.approx(case["correlation"], abs=1e-4)


@pytest.mark.parametrize("value", [-0.2, 0.7])
@pytest.mark.parametrize("kind", ["ar1", "exchangeable"])
def test_the_operators_are_those_of_the_dense_matrix(kind, value):
    rng = np.random.default_rng(0)
    series, time = np.divmod(rng.permutation(40)[:17], 8)
    series, order = np.minimum(series, 4), np.lexsort((time, series))
    steps = np.where(np.diff(series[order], prepend=-1), np.inf, np.diff(time[order], prepend=0))
    lags, groups = np.abs(time[:, None] - time), Clusters("s", series)
    own = (
        Autoregressive(groups, value, order, steps)
        if kind == "ar1"
        else Exchangeable(groups, value)
    )
    dense = (series[:, None] == series) * value ** (lags if kind == "ar1" else lags > 0)
    white, colored = own.whiten(np.eye(17)), own.color(np.eye(17))
    assert own.times(np.eye(17)) == pytest.approx(dense)
    assert white.T @ white == pytest.approx(np.linalg.inv(dense))
    assert colored @ colored.T == pytest.approx(dense)
    assert own.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])


def test_with_crossed_groups_the_fit_is_generalized_least_squares():
    data = WAVES.assign(item=np.random.default_rng(0).integers(0, 70, len(WAVES)))
    data["y"] += np.random.default_rng(1).normal(size=70)[data.item]
    options = {"correlation": "ar1", "time": "week", "series": "id"}
    fitted = fit_reported(bound(data, "y ~ x * z + (1|id) + (1|item)", **options)).working
    people, weeks = (data[name].to_numpy() for name in ("id", "week"))
    dense = (people[:, None] == people) * fitted.outcome.correlation.value ** np.abs(
        weeks[:, None] - weeks
    )
    for factor, root in zip(
        fitted.outcome.grouping.factors, fitted.point.row_covariance.roots, strict=True
    ):
        dense += root[0, 0] ** 2 * (factor.codes[:, None] == factor.codes)
    columns = fitted.columns.blocks[0]
    by_hand = sm.GLS(data.y.to_numpy(), columns, sigma=dense).fit()
    assert fitted.coefficients == pytest.approx(by_hand.params)
    assert fitted.covariance(np.eye(4)) == pytest.approx(by_hand.cov_params())


def test_the_order_of_the_rows_plays_no_part_once_time_is_named():
    options = {"correlation": "ar1", "time": "day", "checks": ["dependence", "slopes"]}
    first, second = (
        term(data, "y ~ x * z + (1|id)", **options) for data in (WAVES, WAVES.sort_values("y"))
    )
    assert t(first.deciding.test) == pytest.approx(t(second.deciding.test), abs=1e-3)


def test_in_a_balanced_design_the_adjusted_test_is_the_table_with_huynh_and_feldts_correction():
    formula = "y ~ a * b + Error(id/(a * b))"
    adjusted, table = term(CELLS, formula).adjusted, term(CELLS, formula, sphericity="hf").reported
    assert (adjusted.f_statistic, adjusted.p_value) == pytest.approx(
        (table.f_statistic, table.p_value)
    )


def test_simple_effects_have_the_errors_of_their_own_strata():
    item = term(CELLS, "y ~ b * a + Error(id/(a * b))")
    wide = CELLS.pivot_table("y", ["id", "a"], "b")
    changes = (wide["on"] - wide["off"]).unstack()
    effect = item.effects.at[0].reported
    pooled_error = np.sqrt(changes.var().mean() / 17)
    assert effect.estimate == pytest.approx(changes["low"].mean())
    assert (effect.high - effect.estimate) / pooled_error == pytest.approx(2.01, abs=0.02)


def test_a_covariate_of_subjects_gets_a_curve_in_each_condition():
    rng, person, a = np.random.default_rng(0), np.repeat(np.arange(120), 2), np.arange(240) % 2
    age = rng.normal(size=120)
    group = age**2 + rng.normal(size=120) > 1
    y = rng.normal(a * age[person] ** 2 + rng.normal(size=120)[person], 0.5)
    data = pd.DataFrame({"y": y, "a": a, "g": 1 * group[person], "age": age[person], "id": person})
    item = term(data, "y ~ (age + g) * a + Error(id/a)", terms=["g:a"])
    assert t(item.reported) > 4 and abs(t(item.adjusted)) < 3
    assert "age by a" in item.sentence


def test_found_serial_dependence_is_the_model_that_its_user_could_type():
    noise = sm.tsa.ArmaProcess([1, -0.8]).generate_sample(
        (3, 400), distrvs=np.random.default_rng(0).normal, axis=1
    )
    data = pd.DataFrame(dict(zip("yxz", noise, strict=True))).assign(week=np.arange(400))
    item = term(data, checks=["dependence"])
    assert item.deciding.formula == "y ~ x * z" and "ar1" in item.deciding.options
    assert audited_as_typed(data, item.deciding, "x:z").adjusted == item.adjusted


@pytest.mark.parametrize("seed", range(4))
def test_the_correlation_is_the_likeliest_of_all(seed):
    rng, (person, week) = np.random.default_rng(seed), np.divmod(np.arange(160), 10)
    x, z, noise = rng.normal(size=(3, 160))
    y = noise + rng.normal(0, 10, 16)[person] + rng.normal(0, 0.4, 16)[person] * week
    data = pd.DataFrame({"y": y, "x": x, "z": z, "id": person, "week": week + 0.5 * (week > 6)})
    study = bound(data, "y ~ x * z + week + (week|id)", correlation="ar1", time="week")

    def deviance(value):
        own = study.outcome.correlation.at(value)
        fitted = fit(replace(study.outcome, correlation=own), [study.fixed])
        return fitted.point.value + own.log_determinant

    found = fit_reported(study).outcome.correlation.value
    assert deviance(found) < min(map(deviance, np.linspace(0.01, 0.99, 12))) + 1e-3


def test_found_groups_leave_the_series_as_they_were():
    rng, (person, week) = np.random.default_rng(0), np.divmod(np.arange(600), 20)
    x, z, noise = rng.normal(size=(3, 600))
    y = noise + rng.normal(size=30)[person] + rng.normal(size=20)[week] * (1 + x * z)
    data = pd.DataFrame({"y": y, "x": x, "z": z, "id": person, "week": week})
    item = term(data, "y ~ x * z + (1|id)", correlation="ar1", time="week", checks=["dependence"])
    assert "--series id" in " ".join(item.deciding.options)
    assert item.adjusted_errors.endswith("clustered by id and week")


def test_a_small_noisy_group_has_welchs_error():
    rng, (person, a) = np.random.default_rng(0), np.divmod(np.arange(120), 2)
    g = 1 * (person < 12)
    data = pd.DataFrame({"y": rng.normal(0, 1 + 2 * g), "g": g, "a": a, "id": person})
    item, changes = term(data, "y ~ g * a + Error(id/a)"), np.diff(data.y)[::2]
    welch = np.sqrt(changes[:12].var(ddof=1) / 12 + changes[12:].var(ddof=1) / 48)
    assert item.adjusted.coefficients[0].std_error == pytest.approx(welch, rel=0.03)
    pooled = (12 * changes[:12].var() + 48 * changes[12:].var()) / 58 * (1 / 12 + 1 / 48)
    assert item.reported.coefficients[0].std_error == pytest.approx(np.sqrt(pooled))


@pytest.mark.parametrize("structure", ["Independence", "Exchangeable", "Autoregressive"])
def test_a_gee_of_statsmodels_keeps_its_numbers(structure):
    data, made = WAVES.sort_values(["id", "week"]), getattr(sm.cov_struct, structure)
    working = made(grid=True) if structure == "Autoregressive" else made()
    fitted = smf.gee(
        "hit ~ x * z", "id", data, cov_struct=working, family=sm.families.Binomial()
    ).fit()
    result = interaudit.audit(fitted, simulations=19)
    assert result["x:z"].reported.p_value == pytest.approx(fitted.pvalues["x:z"])
    assert "clustered by id" in result["x:z"].adjusted_errors


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x * z + (1|id)", {"time": "site"}, "site repeats within id, as in rows"),
        ("y ~ x * z + (1|id)", {"time": "holes"}, "holes is empty in row"),
        ("y ~ x * z + (1|id)", {"time": "arm"}, "needs a column of numbers"),
        ("y ~ x * z + (1|id) + (1|wave)", {}, "cross. Say in --series"),
        ("y ~ x * z + (1|id)", {"series": "site"}, "within one group"),
        ("y ~ x * z", {"correlation": "exchangeable"}, "Name them in --series"),
        ("y ~ x * z", {"correlation": "unstructured"}, "Choose from"),
        ("y ~ x * z", {"correlation": None, "series": "id"}, "needs --correlation"),
        ("y ~ x * z | id", {}, "factor\\(firm\\)"),
        ("hit ~ x * z + (1|id)", {"family": "binomial"}, "needs --cluster and no random"),
        ("rating ~ x * z", {"family": "ordinal", "cluster": "id"}, "--cluster alone"),
        ("y ~ arm * week + Error(id/week)", {"correlation": None}, "Write factor\\(week\\)"),
    ],
)
def test_a_correlation_that_cannot_be_is_refused(formula, options, words):
    data = WAVES.assign(holes=WAVES.week.mask(WAVES.index == 5))
    with pytest.raises(interaudit.InputError, match=words):
        term(data, formula, **{"correlation": "ar1"} | options)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (MIXED, {"sphericity": "gg", "subset": "whole == 1"}, "3 of them lack one"),
        ("y ~ g * a + Error(id/a)", {"sphericity": "gg", "subset": "whole == 1"}, "equally many"),
        ("y ~ g * a + (1|id)", {"sphericity": "gg"}, "needs an analysis of variance"),
        ("y ~ g * a + Error(id) + Error(id:a)", {}, "one Error"),
        ("y ~ g * Error(id)", {}, "only be added"),
    ],
)
def test_strata_that_cannot_be_are_refused(formula, options, words):
    with pytest.raises(interaudit.InputError, match=words):
        term(CELLS, formula, **options)


def test_a_stratum_without_residuals_gives_no_verdict():
    item = term(CELLS, "y ~ a * b + Error(a:b)")
    assert item.verdict == "not_auditable" and "no residual degrees" in item.sentence


@pytest.mark.parametrize(
    ("data", "formula", "options"),
    [
        (CELLS, "y ~ (age + g) * a + Error(id/a)", {"sphericity": "gg"}),
        (WAVES, "y ~ x * z + (1|id)", {"correlation": "ar1", "time": "week"}),
        (WAVES, "y ~ x * z", {"correlation": "ar1", "time": "step"}),
        (
            WAVES,
            "hit ~ x * z",
            {"correlation": "exchangeable", "cluster": "id", "family": "binomial"},
        ),
    ],
)
def test_every_check_and_report_runs(data, formula, options):
    result = interaudit.audit(data, formula, **options)
    for item in result.interactions:
        assert not any(check.failed for check in item.checks.values()) and item.effects
        assert 0.02 < item.checks["simulation"]["null_rejection"]["adjusted"] < 0.08
    assert 'class="r-script"' in result.to_html()

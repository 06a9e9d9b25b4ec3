from collections import Counter

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import interaudit
from benchmarks.scenarios import SCENARIOS
from interaudit.results import CheckName
from tests.support import draw, t, term

OVERTURNING = ["moderation", "slopes", "influence", "scale"]


def test_k_rises_for_a_fast_wave_and_the_verdict_follows():
    data = draw("fast-wave", seed=1)
    item = term(data, checks=["basis"])
    assert item.checks["basis"]["k"]["x"] >= 20 and item.checks["basis"]["k"]["z"] == 10
    assert item.verdict == "ambiguous"
    capped = term(data, checks=["basis"], max_k=10).checks["basis"]
    assert capped["k"] == {"x": 10, "z": 10} and capped.status == "flagged"


def test_twice_the_k_is_for_the_terms_own_variables():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 4)), columns=["y", "x", "z", "u"])
    found = interaudit.audit(data, "y ~ x * (z + u)", checks=["basis"])
    assert found["x:z"].checks["basis"]["tests"][1]["k"] == {"x": 20, "z": 20, "u": 10}
    assert found["x:u"].checks["basis"]["tests"][1]["k"] == {"x": 20, "z": 10, "u": 20}


def test_large_data_keep_their_variances_only_where_a_refit_informs(monkeypatch):
    rng = np.random.default_rng(0)
    (x, u, noise), g = rng.normal(size=(3, 6000)), np.arange(6000) % 300
    z = 0.6 * x + 0.8 * u
    y = 0.3 * x**2 + 0.3 * x * z + noise + rng.normal(size=300)[g]
    data, checks = pd.DataFrame({"y": y, "x": x, "z": z, "g": g}), ["basis", "reliability"]
    free = term(data, "y ~ x * z + (1|g)", checks)
    monkeypatch.setattr("interaudit.model.study.LARGE_ROWS", 100)
    held = term(data, "y ~ x * z + (1|g)", checks)
    assert (held.verdict, held.deciding) == (free.verdict, free.deciding)
    doubled = [t(own.checks["basis"]["tests"][1]["adjusted"]) for own in (held, free)]
    assert doubled[0] == pytest.approx(doubled[1], 1e-3)
    calibrated = [t(own.checks["reliability"]["test"]) for own in (held, free)]
    assert calibrated[0] == pytest.approx(calibrated[1], 1e-2)


def test_k_doubling_respects_clusters():
    def doubled(seed):
        rng = np.random.default_rng(seed)
        g = np.repeat(np.arange(40), 15)
        x, z, shared = rng.normal(size=(3, 40))[:, g]
        data = pd.DataFrame({"x": x, "z": z, "g": g, "y": shared + rng.normal(size=600)})
        return max(term(data, checks=["basis"], cluster="g").checks["basis"]["k"].values()) > 10

    assert sum(map(doubled, range(30))) <= 5


def test_residualization_equals_least_squares_and_sees_curved_dependence():
    data = draw("curved-dependence")
    fits = {
        (f["residualized"], f["method"]): f
        for f in term(data, checks=["residualization"]).checks["residualization"]["fits"]
    }
    assert len(fits) == 6
    before = fits["z", "linear"]["dependence_before"]
    assert abs(before["correlation"]) < 0.1 and before["nonlinear"] > 0.85
    assert (
        fits["z", "linear"]["dependence_after"]["nonlinear"]
        > 0.85
        > 0.15
        > fits["z", "spline"]["dependence_after"]["nonlinear"]
    )
    freed = data.assign(z=smf.ols("z ~ x + I(x**2)", data).fit().resid)
    assert t(fits["z", "quadratic"]["test"]) == pytest.approx(
        smf.ols("y ~ x * z", freed).fit().tvalues["x:z"]
    )


def test_smoothers_flag_the_rigid_forms_that_miss_a_cubic():
    erring = Counter()
    for seed in range(5):
        data = draw("curved-dependence", seed=seed)
        check = term(data, checks=["smoothers"]).checks["smoothers"]
        wrong = [fit["smoother"] for fit in check["fits"] if fit["test"].p_value < 0.05]
        assert len(check["fits"]) == 9 and (check.status == "flagged") == bool(wrong)
        erring.update(wrong)
    rigid = [erring.pop(name, 0) for name in ("quadratic", "fractional_polynomial")]
    assert rigid[0] >= 3 and sum(rigid) > erring.total()


def test_a_missing_pygam_is_reported(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, "pygam", None)
    fits = term(draw("small"), checks=["smoothers"]).checks["smoothers"]["fits"]
    assert [f["smoother"] for f in fits if f["test"].p_value is None] == ["p_spline"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("omitted-moderation", "omitted_moderation"),
        ("missing-slope", "random_slope"),
        ("floor", "censoring"),
    ],
)
def test_another_cause_makes_a_robust_term_fragile(name, reason):
    formula = SCENARIOS[name].formula
    robust = [
        data
        for seed in range(20)
        if term(data := draw(name, seed=seed), formula).verdict == "robust"
    ][:4]
    items = [term(data, formula, OVERTURNING) for data in robust]
    overturned = [
        (item, data) for item, data in zip(items, robust, strict=True) if item.reason == reason
    ]
    assert len(overturned) >= 2
    item, data = overturned[0]
    assert item.verdict == "fragile" and item.next_steps
    for check in item.checks.values():
        if "formula" in check.details:
            assert term(data, check["formula"], terms=["x:z"]).verdict != "robust"


def test_a_single_group_is_named():
    items = [
        term(draw("one-wild-group", seed=seed), "y ~ x * z + (1|g)", ["influence"])
        for seed in range(10)
    ]
    assert not any(item.verdict == "robust" for item in items)
    assert any(
        item.reason == "single_group" and "the g of row 1" in item.sentence for item in items
    )


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("log-scale", "lost with log(y)"),
        ("binary-as-linear", "lost on the log-odds scale"),
    ],
)
def test_a_change_of_scale_overturns_unless_the_given_scale_is_the_question(name, scale):
    item = term(draw(name), checks=OVERTURNING)
    assert (item.verdict, item.reason) == ("fragile", "scale")
    item = term(draw(name), checks=OVERTURNING, own_scale=True)
    assert item.verdict == "robust" and scale in item.sentence


def test_an_interaction_that_is_not_a_product_is_flagged():
    x, z, noise = np.random.default_rng(0).uniform(-2, 2, (3, 800))
    item = term(pd.DataFrame({"x": x, "z": z, "y": np.cos(2 * x) * z + noise}), checks=["tensor"])
    assert (item.verdict, item.checks["tensor"].status) == ("not_detected", "flagged")


def test_covariates_that_hardly_overlap_are_flagged():
    rng = np.random.default_rng(0)
    z = np.repeat([0, 1], 200)
    x = rng.normal(size=400) + 4.5 * z
    check = term(
        pd.DataFrame({"x": x, "z": z, "y": 3 * x * z + rng.normal(size=400)}), checks=["influence"]
    ).checks["influence"]
    assert check.status == "flagged" and "extrapolation" in check.message


def test_a_clean_interaction_passes_and_every_check_reports():
    item = term(
        draw("clean-controls", 0.5),
        SCENARIOS["clean-controls"].formula,
        list(CheckName),
        simulations=199,
    )
    assert item.verdict == "robust"
    assert {name: check.status for name, check in item.checks.items()} == {
        **dict.fromkeys(list(CheckName), "passed"),
        "slopes": "not_run",
        "hazards": "not_run",
    }


def test_a_row_alone_in_its_cell_cannot_carry_the_term():
    data = draw("clean").head(120).assign(g=list("abc") * 40, h=list("uuuvvu") * 20)
    data.loc[2, ["h", "y"]] = "v", 9.0
    assert term(data, "y ~ x + g * h", ["influence"]).reason == "single_row"


def test_omitted_moderation_of_a_three_way_term_does_not_depend_on_centering():
    x, z, w, v, noise = np.random.default_rng(0).normal(size=(5, 600))
    data = pd.DataFrame({"x": x, "z": z, "w": w, "v": w + v, "y": 0.4 * x * z * (w + v) + noise})
    for shift in (0, 10):
        assert (
            term(data + shift, "y ~ x * z * w + v", ["moderation"], terms=["x:z:w"]).reason
            == "omitted_moderation"
        )


def test_a_floor_is_found_beside_an_offset():
    assert term(draw("floor"), "y ~ x * z + offset(x / 100)", ["scale"]).reason == "censoring"


@pytest.mark.parametrize("name", [*OVERTURNING, "tensor"])
def test_a_check_that_could_overturn_and_fails_is_not_passed(name, monkeypatch):
    def failing(case):
        raise interaudit.FitError("It did not converge.")

    monkeypatch.setattr(f"interaudit.auditing.checks.{name}.run", failing)
    result = interaudit.audit(draw("clean", 0.5), "y ~ x * z", checks=[name])
    item = result["x:z"]
    assert item.checks[name].failed
    if name in OVERTURNING:
        assert (item.verdict, item.reason, result.exit_code([])) == (
            "not_auditable",
            "check_failed",
            3,
        )
        assert name in item.sentence and "It did not converge." in result.to_html()
    else:
        assert item.verdict == "robust"

import json

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_smoothing_spline
from scipy.special import expit

import interaudit
from interaudit.curves.smoothers import gaussian_process, local
from interaudit.curves.smoothers.interface import Binned
from tests.support import REFERENCE, STUDY, study

rng = np.random.default_rng(0)
X = np.sort(rng.uniform(0.5, 6, 60))
Y = np.sin(1.5 * X) + 0.3 * rng.normal(size=60)


@pytest.fixture(scope="module")
def curves():
    shape = interaudit.shape(pd.DataFrame({"x": X, "y": Y}), "y ~ x", "x", k=55).shape
    return {curve.smoother: curve for curve in shape.smoothers}


def setting(curve):
    return [
        float(word.rstrip(","))
        for word in curve.setting.split()
        if word[-1].isdigit() or word[-1] == ","
    ]


def test_every_smoother_but_the_rigid_ones_finds_the_curve(curves):
    for name in set(curves) - {"quadratic", "fractional_polynomial"}:
        curve, truth = curves[name], np.sin(1.5 * X)
        assert np.mean((curve.fitted - truth) ** 2) < 0.03, name
        assert np.mean((truth >= curve.low) & (truth <= curve.high)) > 0.75, name


@pytest.mark.parametrize("name", ["quadratic", "polynomial"])
def test_polynomials_equal_numpy(curves, name):
    degree = int(setting(curves[name])[0])
    fitted = np.polynomial.Polynomial.fit(X, Y, degree)(X)
    assert curves[name].fitted == pytest.approx(fitted)
    assert curves[name].gcv == pytest.approx(60 * ((Y - fitted) ** 2).sum() / (59 - degree) ** 2)


def test_fractional_polynomial_equals_least_squares(curves):
    first, second = setting(curves["fractional_polynomial"])
    power = X**first if first else np.log(X)
    design = np.column_stack(
        [
            np.ones(60),
            power,
            power * np.log(X) if first == second else X**second if second else np.log(X),
        ]
    )
    assert curves["fractional_polynomial"].fitted == pytest.approx(
        design @ np.linalg.lstsq(design, Y)[0]
    )


def test_full_rank_thin_plate_is_scipys_smoothing_spline(curves):
    misses = [
        np.abs(make_smoothing_spline(X, Y, lam=lam)(X) - curves["thin_plate"].fitted).max()
        for lam in np.geomspace(1e-3, 1, 150)
    ]
    assert min(misses) < 0.005


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("gp_squared_exponential", lambda r: np.exp(-(r**2) / 2)),
        ("gp_matern", lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)),
    ],
)
def test_gaussian_process_equals_dense_kriging(curves, name, kernel):
    def kriging(length, ratio):
        covariance = ratio * kernel(np.abs(X[:, None] - X) / length)
        inverse = np.linalg.inv(covariance + np.eye(60))
        left = Y - inverse.sum(axis=0) @ Y / inverse.sum()
        deviance = (
            np.log(inverse.sum())
            - np.linalg.slogdet(inverse)[1]
            + 59 * np.log(left @ inverse @ left)
        )
        return deviance, Y - inverse @ left

    ratios = np.geomspace(1, 300, 120)
    deviance, fitted = min(
        (kriging(setting(curves[name])[0], ratio) for ratio in ratios), key=lambda pair: pair[0]
    )
    assert curves[name].fitted == pytest.approx(fitted, abs=0.005)
    assert (
        deviance
        < min(
            kriging(length, ratio)[0]
            for length in np.geomspace(0.3, 6, 25)
            for ratio in ratios[::4]
        )
        + 0.2
    )


def test_low_rank_features_approximate_the_kernel():
    features = gaussian_process.features(
        gaussian_process.squared_exponential, np.linspace(0, 6, 20), 1.0
    )(X)
    assert features @ features.T == pytest.approx(np.exp(-((X[:, None] - X) ** 2) / 2), abs=1e-5)


@pytest.mark.parametrize("degree", [1, 3])
def test_local_polynomial_equals_a_weighted_fit_at_each_point(degree):
    expected = [
        np.polyfit(X - at, Y, degree, w=np.sqrt((1 - ((X - at) / 1.2) ** 2).clip(0)))[-1]
        for at in X
    ]
    assert local.smoother_matrix(X, X, np.ones(60), degree, 1.2) @ Y == pytest.approx(
        expected, abs=1e-6
    )


def test_binning_keeps_the_sum_of_squares():
    points = Binned.of(np.arange(60) // 4, X, Y, np.ones(60))
    assert points.squares(np.zeros(15)) == pytest.approx(Y @ Y)


def test_p_splines_equal_pygam_run_directly(curves):
    import pygam

    direct = pygam.LinearGAM(pygam.s(0, lam=setting(curves["p_spline"])[0])).fit(X, Y)
    assert curves["p_spline"].fitted == pytest.approx(direct.predict(X), abs=0.005)
    assert curves["p_spline"].edf == pytest.approx(direct.statistics_["edof"] - 1, abs=0.01)


@pytest.mark.parametrize(
    ("family", "power", "size"), [("gaussian", -1, 4), ("binomial", 2, 0.06), ("poisson", 0, 1)]
)
def test_known_powers_are_recovered_in_mixed_models(family, power, size):
    rng, person, time = np.random.default_rng(1), *np.divmod(np.arange(6000), 10)
    eta = (
        size * ((time + 1.0) ** power if power else np.log(time + 1))
        - 2 * (family == "binomial")
        + 0.5 * rng.normal(size=600)[person]
    )
    y = {
        "gaussian": rng.normal(eta),
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
    }[family]
    data = pd.DataFrame({"y": y, "time": time, "id": person})
    found = interaudit.shape(
        data, "y ~ time + (1|id)", "time", family=family
    ).shape.fractional_polynomial
    assert (found.powers, found.shift, len(found.table)) == ((power,), 1, 44)
    assert found.tests[0].p_value < 0.001


@pytest.mark.parametrize("case", REFERENCE["likelihoods"], ids=lambda case: case["formula"])
def test_likelihoods_equal_lme4(case):
    formula = (
        f"{case['formula'].split()[0]} ~ u + (1{' + u' * ('(1 +' in case['formula'])} | subject)"
    )
    table = interaudit.shape(
        STUDY, formula, "u", family=case["family"]
    ).shape.fractional_polynomial.table
    ours = {candidate.formula: candidate.log_likelihood for candidate in table}
    assert ours[case["formula"]] == pytest.approx(case["log_likelihood"], abs=2e-3)


def test_a_straight_line_is_recommended_unless_the_data_support_more():
    day, lines = np.tile(np.arange(1, 21), 10), 0
    for seed in range(20):
        data = pd.DataFrame({"day": day, "y": np.random.default_rng(seed).normal(size=200)})
        found = interaudit.shape(data, "y ~ day", "day")
        if found.shape.recommended_formula == "y ~ day":
            lines += 1
            assert "A straight line is recommended" in " ".join(repr(found).split())
    assert lines >= 18


def test_one_curve_per_person_equals_mgcv(command, tmp_path):
    code, out, _ = command(
        "shape",
        STUDY,
        "--formula",
        "y ~ x + (1|subject)",
        "--variable",
        "x",
        "--by",
        "subject",
        "--json",
        "s.json",
        "--html",
        "s.html",
    )
    groups = json.loads((tmp_path / "s.json").read_text())["groups"]
    assert (
        code == 0
        and "Of 24 curves" in out
        and "The wigglier half" in (tmp_path / "s.html").read_text()
    )
    assert [group["edf"] for group in groups[:6]] == pytest.approx(REFERENCE["people"], abs=0.01)


def test_a_variable_that_cannot_curve_is_refused():
    with pytest.raises(interaudit.InputError, match="Those are: x"):
        interaudit.shape(STUDY, "y ~ x + g", "g")


def test_the_page_names_no_person_and_draws_no_single_curve():
    data = study().assign(who=lambda d: "Patient" + d.subject.astype(str), age=lambda d: d.school)
    for rows, formula, figures in ((data, "y ~ x + age + who", 2), (data.head(80), "y ~ x", 0)):
        found = interaudit.shape(rows, formula, "x", by="who")
        page = found.to_html()
        assert "Patient" in found.to_json() and "Patient" not in page
        assert page.count("The average of 12 curves") == page.count("The average of") == figures


def test_a_singular_fit_is_reported():
    assert interaudit.shape(study(), "flat ~ x + (1|item)", "x").model.singular

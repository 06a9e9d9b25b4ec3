"""Effects on the scales that people publish, beside R's stored results and known truths."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import interaudit
from interaudit.procedures.bands import simultaneous_critical
from tests.support import ROOT, term

FOLDER = ROOT / "tests/reference/outcomes"
PEOPLE = pd.read_csv(FOLDER / "people.csv")
CASES = json.loads((FOLDER / "effects.json").read_text())


def stored(kind):
    cases = [case for case in CASES if case["kind"] == kind]
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c['formula']} {c['options']}")


def effects_in(case):
    return term(PEOPLE, case["formula"], **(case["options"] or {})).effects


def assert_same(intervals, numbers):
    ours, theirs = np.array([(own.estimate, own.std_error) for own in intervals]), np.array(numbers)
    assert np.abs((ours[:, 0] - theirs[:, 0]) / theirs[:, 1]).max() < 0.01
    assert ours[:, 1] == pytest.approx(theirs[:, 1], rel=0.02)


@stored("response")
def test_average_effects_are_those_of_marginaleffects(case):
    response = effects_in(case).response
    assert_same([own.reported for own in (*response.at, response.difference)], case["numbers"])


@stored("reri")
def test_the_excess_risk_is_that_of_marginaleffects(case):
    assert_same([effects_in(case).reri.reported], case["numbers"])


@stored("cells")
def test_cell_means_are_those_of_emmeans(case):
    means = [own.reported for own in effects_in(case).cells]
    ours = np.array([(own.estimate, own.low, own.high) for own in means])
    assert ours == pytest.approx(np.array(case["numbers"]), abs=1e-3)


@stored("bounds")
def test_the_pointwise_bounds_are_those_of_interactions(case):
    curve = effects_in(case).curves[0]
    ends = (curve.values[0], curve.values[-1])
    ours = [own for span in curve.reported.pointwise for own in span if own not in ends]
    inside = [own for own in case["numbers"] if ends[0] < own < ends[1]]
    assert ours and ours == pytest.approx(inside, abs=0.01)


def test_absorbed_effects_keep_their_part_in_the_average():
    bar, dummies = (
        term(PEOPLE, f"count ~ arm * z {part}", family="poisson").effects.response.difference
        for part in ("| id", "+ factor(id)")
    )
    assert bar.adjusted.estimate == pytest.approx(dummies.adjusted.estimate, rel=1e-4)
    assert bar.adjusted.std_error == pytest.approx(dummies.adjusted.std_error, rel=1e-2)


def test_a_sample_of_many_rows_gives_nearly_their_average(monkeypatch):
    def difference():
        return term(PEOPLE, "event ~ arm * z + x", family="binomial").effects.response.difference

    whole = difference().reported
    monkeypatch.setattr("interaudit.procedures.response_scale.LEAST_ROWS", 100)
    monkeypatch.setattr("interaudit.procedures.response_scale.MOST_ROWS", 100)
    assert 0 < abs(difference().reported.estimate - whole.estimate) < 0.1 * whole.std_error


def exposures(product, rows=8000):
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 2, (2, rows))
    y = 1 * (rng.random(rows) < expit(-3.5 + 2 * x + 2 * z + product * x * z))
    return pd.DataFrame({"y": y, "x": x, "z": z})


@pytest.mark.parametrize(
    ("product", "words"), [(0, "does change with z, from"), (-0.8, "changes the other way")]
)
def test_where_the_scales_disagree_the_default_output_says_so(product, words):
    result = interaudit.audit(exposures(product), "y ~ x * z", family="binomial", checks=[])
    sentence = result["x:z"].sentence
    assert f"on the log-odds scale; the effect of x on the probability {words}" in sentence
    assert len(result.summary().splitlines()) <= 3 + 16
    assert "RERI" in result.paragraph("x:z") and "RERI" in result.to_html()
    assert result.to_frame().difference_adjusted_estimate[0] > 0
    assert list(result.cells_frame().kind) == ["mean"] * 4 + ["odds ratio"] * 5
    assert result.effects_frame().response_reported_std_error.notna().all()


def test_where_they_agree_only_the_scale_is_named():
    sentence = term(exposures(1), family="binomial").sentence
    assert "That is on the log-odds scale." in sentence and "probability" not in sentence


def test_the_table_of_exposures_holds_the_cells_own_risk_ratios():
    data = exposures(-0.5)
    effects, risks = term(data, family="binomial", link="log").effects, data.groupby(["x", "z"]).y
    assert effects.ratio == "risk ratio"
    for own in effects.joint:
        at, against = (risks.mean()[tuple(cell.values())] for cell in (own.at, own.against))
        assert own.reported.estimate == pytest.approx(at / against, rel=1e-4)


def test_the_response_scale_follows_the_deciding_model():
    rng = np.random.default_rng(0)
    x, u, noise = rng.normal(size=(3, 4000))
    z = u + 0.5 * noise
    y = rng.poisson(np.exp(0.3 * x * u))
    data = pd.DataFrame({"y": y, "x": x, "z": z, "u": u})
    item = term(data, "y ~ x * z + u", family="poisson", checks=["moderation"])
    difference = item.effects.response.difference
    assert item.effects.by_deciding and item.reason == "omitted_moderation"
    assert difference.reported.statistic > 10 and abs(difference.adjusted.statistic) < 3


def test_a_moderation_paper_finds_its_numbers():
    item, full = term(PEOPLE, "y ~ x * z + x * u", terms=["x:z"], at={"z": [1]}), "y ~ x * (z + u)"
    fitted = smf.ols(full, PEOPLE).fit()
    theirs = fitted.t_test(f"x + x:z + {PEOPLE.u.mean():.12f} * x:u = 0")
    ours = item.effects.at[0].reported
    assert [ours.std_error, ours.statistic, ours.p_value] == pytest.approx(
        [theirs.sd.item(), theirs.tvalue.item(), theirs.pvalue.item()], rel=1e-4
    )
    assert item.effects.held == {"u": pytest.approx(PEOPLE.u.mean())}
    change = fitted.rsquared - smf.ols(f"{full} - x:z", PEOPLE).fit().rsquared
    assert item.r_squared_change == pytest.approx(change)


@pytest.mark.parametrize("freedom", [8, np.inf])
def test_the_band_holds_everywhere_as_often_as_it_says(freedom):
    rng, line = np.random.default_rng(0), np.c_[np.ones(21), np.linspace(-2, 2, 21)]
    spread = np.sqrt(rng.chisquare(min(freedom, 1e9), 40_000) / min(freedom, 1e9))
    ratios = np.abs(line @ rng.normal(size=(2, 40_000))) / np.linalg.norm(line, axis=1)[:, None]
    beyond = ratios.max(axis=0) / spread > simultaneous_critical(line @ line.T, freedom, 0.05)
    assert 0.04 < beyond.mean() < 0.053  # the formula is an upper bound


@pytest.mark.parametrize("seed", range(6))
def test_the_pointwise_region_is_the_tables(seed):
    data = PEOPLE.sample(150, random_state=seed)
    at = {"z": np.linspace(-1.5, 1.5, 13).tolist()}
    effects = term(data, cluster="id", at=at).effects
    for model in ("reported", "adjusted"):
        band = getattr(effects.curves[0], model)
        for own in effects.at:
            inside = [
                any(low <= own.value <= high for low, high in spans)
                for spans in (band.pointwise, band.significant)
            ]
            assert inside[0] == (getattr(own, model).p_value < 0.05) and inside[1] <= inside[0]


def test_a_curved_term_shows_how_its_curves_differ():
    rng = np.random.default_rng(0)
    x, g = rng.uniform(-2, 2, 900), rng.integers(0, 2, 900)
    data = pd.DataFrame({"y": rng.normal(g * x**2), "x": x, "g": g})
    effects = term(data, "y ~ poly(x, 2) * g").effects
    curve = effects.curves[0]
    assert effects.of == "g"
    assert curve.adjusted.estimate == pytest.approx(np.square(curve.values), abs=0.4)
    for own in term(data, "y ~ poly(x, 2) * g", focal="x").effects.at:
        truth = 2 * own.value * own.within["x"]
        assert abs(own.reported.estimate - truth) < 3.5 * own.reported.std_error


def test_a_difference_in_differences_is_given_as_one():
    rng, (state, year) = np.random.default_rng(0), np.divmod(np.arange(320), 8)
    data = pd.DataFrame({"state": state, "year": year, "treated": state % 2, "post": year // 4})
    data["y"] = rng.normal(data.treated * data.post + rng.normal(size=40)[state])
    item = term(data, "y ~ treated * post | state + year", cluster="state")
    (effect,) = item.effects.at
    assert (item.effects.relative_to, effect.value) == (0, 1)
    assert effect.adjusted.low == pytest.approx(item.adjusted.coefficients[0].low)
    study = term(data, "y ~ i(year, treated, ref = 3) | state + year", cluster="state")
    assert [own.reported.estimate for own in study.effects.at] == pytest.approx(
        [own.estimate for own in study.reported.coefficients]
    )


def test_a_risk_near_one_is_not_cut_short_under_a_log_link():
    a, b = np.indices((2, 2)).reshape(2, -1).repeat(200, axis=1)
    risks = np.array([0.5, 0.6, 0.7, 0.97])[2 * a + b]
    data = pd.DataFrame({"a": a, "b": b, "y": 1 * (np.arange(800) % 200 < 200 * risks)})
    cell = term(data, "y ~ a * b", family="binomial", link="log").effects.cells[-1]
    assert (cell.reported.estimate, cell.adjusted.estimate) == pytest.approx((0.97, 0.97))

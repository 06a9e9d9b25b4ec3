"""Verdicts on data with a known truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import interaudit
from benchmarks.scenarios import SCENARIOS
from tests.support import draw, study, t, term


@pytest.mark.parametrize(
    "name",
    [
        "quadratic",
        "curved-dependence",
        "three-way",
        "two-way-in-three-way",
        "items-dependent",
        "logistic",
        "15-clusters",
    ],
)
def test_adjusted_test_holds_its_level_and_finds_real_terms(name):
    scenario = SCENARIOS[name]

    def rejections(effect, runs):
        items = [
            term(
                draw(name, effect, seed),
                scenario.formula,
                terms=[scenario.term],
                **scenario.options,
            )
            for seed in range(runs)
        ]
        return sum(item.adjusted.p_value < 0.05 for item in items)

    assert rejections(0, 60) <= 8  # a level of 5% exceeds this 3 times in 1,000
    assert rejections(2 * scenario.effect, 10) >= 9


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1e-6, -3, 1e7]), st.sampled_from([0, 50, 1e5]))
def test_units_centering_row_order_and_reference_level_change_nothing(seed, unit, shift):
    data = draw("three-way", 0.3, seed).head(300)
    moved = data.assign(
        x=(data.x + shift) * unit, y=(data.y + shift) * unit, g=data.g.map({"a": "z", "b": "a"})
    )
    first, second = (
        term(data, "y ~ x * z * g"),
        term(moved.sample(frac=1, random_state=seed), "y ~ x * z * g", contrasts="sum"),
    )
    assert (first.verdict, first.reason) == (second.verdict, second.reason)
    assert abs(t(second.adjusted)) == pytest.approx(abs(t(first.adjusted)), abs=0.01)
    assert second.overlap == pytest.approx(first.overlap, abs=1e-3)


def test_overlap_matches_theory_for_normal_covariates():
    x, u, y = np.random.default_rng(0).normal(size=(3, 30_000))
    item = term(pd.DataFrame({"x": x, "z": 0.5 * x + np.sqrt(0.75) * u, "y": y}))
    assert item.overlap == pytest.approx(4 * 0.25 / 1.25**2, abs=0.02)
    assert item.overlap_by_chance < 0.01


def test_a_model_without_main_effects_is_completed():
    item = term(draw("missing-main-effect"), "y ~ g + g:x")
    assert (item.verdict, item.reason, item.reported.df, item.adjusted.df) == (
        "fragile",
        "incomplete_model",
        2,
        1,
    )


def test_completing_a_model_can_turn_the_sign_or_lose_a_categorical_term():
    data = draw("clean") + 5
    assert (
        term(
            data.assign(y=5 * data.x + 5 * data.z - 0.5 * data.x * data.z + data.y), "y ~ x:z"
        ).verdict
        == "reversed"
    )
    cells = study().assign(y=lambda d: d.w + (d.h == "a"))
    assert term(cells, "y ~ g + g:h").reason == "incomplete_model"


def test_a_declared_source_with_gaps_costs_no_rows():
    data = draw("median-splits").assign(X=lambda d: d.x > 0, x=lambda d: d.x.mask(d.index < 50))
    assert (
        interaudit.audit(data, "y ~ X * z", checks=[], split_from={"X": "x"}).model.rows_used
        == 1000
    )


def test_a_term_that_is_a_curve():
    data = draw("kink").assign(post=lambda d: (d.x > 0.5).astype(int))
    item = term(data, "y ~ x * post")
    assert (item.verdict, item.reason, item.adjusted.p_value) == (
        "ambiguous",
        "indistinguishable",
        None,
    )
    with pytest.raises(interaudit.InputError, match="a curve"):
        term(data, "y ~ x * I(x^2)")


def test_an_aliased_term_is_not_auditable():
    assert term(study().assign(copy=lambda d: d.h), "y ~ h * copy + x").verdict == "not_auditable"


def test_a_level_held_by_one_row():
    data = draw("likert", 0.5)
    data.loc[0, "x"] = 9
    assert term(data.assign(odd=["b"] + ["a"] * 399), "y ~ x * z + odd").verdict == "robust"


@pytest.mark.parametrize("centered", [False, True])
def test_typed_products_and_squares_are_recognized(centered):
    data = draw("straight", 0.5).assign(x=lambda d: d.x + 4)
    x = data.x - centered * data.x.mean()
    result = interaudit.audit(
        data.assign(int_1=(x * data.z).round(3), sq=x**2), "y ~ x + z + sq + int_1", checks=[]
    )
    assert [item.term for item in result] == ["int_1"]
    assert t(result["int_1"].adjusted) == pytest.approx(
        t(term(data, "y ~ x * z + I(x^2)").adjusted), abs=0.02
    )


@pytest.mark.parametrize("seed", range(3))
def test_splits_put_the_smooth_on_their_source(seed):
    data = draw("median-splits", seed=seed).assign(
        X=lambda d: np.where(d.x > 0, "hi", "lo"), Z=lambda d: (d.z > 0) * 1
    )
    written, found = term(data, "y ~ I(x > 0) * I(z > 0)"), term(data, "y ~ X * Z")
    assert written.verdict == found.verdict and written.variables == found.variables == ("x", "z")
    assert found.adjusted.p_value == pytest.approx(written.adjusted.p_value)
    assert term(data[["y", "X", "Z"]], "y ~ X * Z").variables == ("X", "Z")
    noisy = data.assign(x=data.x.round(1), z=data.z.round(1))
    assert term(noisy, "y ~ X * Z", split_from={"X": "x", "Z": "z"}).variables == ("x", "z")


def test_serial_numbers_are_not_taken_for_the_source_of_a_split():
    data = study().assign(arm=lambda d: np.where(d.subject > 12, "b", "a"), number=range(480))
    assert term(data[["y", "x", "arm", "subject", "number"]], "y ~ x * arm").variables == (
        "x",
        "arm",
    )


@pytest.mark.parametrize("random", ["", " + (1|subject)"])
def test_separation_is_not_auditable(random):
    item = term(
        study().assign(yes=lambda d: d.yes * (d.h == "a")),
        f"yes ~ x * h{random}",
        family="binomial",
    )
    assert item.verdict == "not_auditable" and "separate" in item.sentence


def test_overdispersion_is_named_in_the_verdict():
    item = term(draw("overdispersed-counts", 0.3), family="poisson")
    assert "overdispersion" in item.sentence


def test_frequency_weights_equal_repeated_rows():
    data = study()
    formula = "y ~ median_split(x) * scale(z)"
    weighted = term(data, formula, weights="f", weight_type="frequency")
    repeated = term(data.loc[data.index.repeat(data.f)], formula)
    assert t(weighted.adjusted) == pytest.approx(t(repeated.adjusted), rel=1e-9)
    assert weighted.adjusted.p_value == pytest.approx(repeated.adjusted.p_value, rel=1e-9)


def test_a_step_in_a_clustered_running_variable_is_still_a_curve():
    x = np.repeat(np.arange(-15, 15), 10)
    data = pd.DataFrame(
        {
            "x": x,
            "post": (x >= 0) * 1,
            "y": np.abs(x) + np.random.default_rng(0).normal(0, 0.3, 300),
        }
    )
    assert term(data, "y ~ x * post", cluster="x").adjusted.p_value is None
    assert term(data.assign(hinge=np.maximum(x, 0)), "y ~ x * hinge").adjusted.p_value is None


def test_repeated_rows_do_not_let_the_splines_interpolate():
    item = term(
        draw("clean", 1).head(100).assign(f=5),
        checks=["basis"],
        weights="f",
        weight_type="frequency",
    )
    assert item.verdict == "robust" and max(item.checks["basis"]["k"].values()) <= 25


def test_which_column_is_the_product():
    data = study().assign(
        a=lambda d: np.where(d.h == "a", -1, 1), xa=lambda d: d.x * d.a, ratio=lambda d: d.u / d.w
    )
    assert term(data, "y ~ a + xa + x").term == "xa"
    assert term(data.assign(p=(0.3 * data.x * 0.3 * data.z).round(2)), "y ~ x + z + p").term == "p"
    assert term(data.assign(x_low=data.x * (data.g == "low")), "y ~ x + g + x_low").variables == (
        "x",
        "g",
    )
    three = data.assign(xz=data.x * data.z, xzu=data.x * data.z * data.u)
    assert set(term(three, "y ~ x + z + u + xz + xzu").variables) == {"x", "z", "u"}
    for formula in ("y ~ u + w + ratio", "y ~ u + w + I(u/w)"):
        with pytest.raises(interaudit.InputError, match="no interaction"):
            term(data, formula)


def test_a_split_is_found_despite_rounding_and_a_missing_source_value():
    data = draw("median-splits", seed=1).assign(X=lambda d: d.x > 0, Z=lambda d: d.z > 0).round(1)
    data.loc[0, "x"] = np.nan
    result = interaudit.audit(data, "y ~ X * Z", checks=[])
    assert result["X:Z"].variables == ("x", "z") and result.model.rows_dropped == 0
    with pytest.raises(interaudit.InputError, match="does not look like a split"):
        term(data, "y ~ X * Z", split_from={"X": "y"})


def test_curves_are_not_said_to_account_for_a_term_that_mostly_remains():
    kinds = set()
    for seed in range(50):
        x, u, noise = np.random.default_rng(seed).normal(size=(3, 600))
        z = 0.3 * x + u
        data = pd.DataFrame({"x": x, "z": z, "y": 0.08 * x**2 + 0.06 * x * z + noise})
        if (item := term(data, "y ~ x * z")).reason == "explained":
            kinds.add(most := item.shift.explained >= 0.5)
            assert ("can account for" in item.sentence) == most
            assert ("takes part of" in item.sentence) != most
    assert kinds == {True, False}

"""Designs from textbooks: maps, few treated clusters, baselines, sparse cells and spare columns."""

import zlib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catalog import FALSE, TRUE
from error_rates import CHECKS

import interaudit
from interaudit.verdicts.rules import is_claim
from tests.support import audited_as_typed, t, term


def drawn(name, seed=0):
    return (FALSE | TRUE)[name].draw(np.random.default_rng([zlib.crc32(name.encode()), seed]))


def audited(name, data=None, **options):
    study, data = (FALSE | TRUE)[name], drawn(name) if data is None else data
    return term(data, study.formula, CHECKS, **(study.options | options))


def found(item):
    return [(own["kind"], *own["columns"]) for own in item.checks["dependence"]["found"]]


@pytest.mark.parametrize(
    "names", [("lat", "lon"), ("Latitude", "LONG"), ("utm_y", "utm_x"), ("northing", "easting")]
)
def test_coordinates_are_known_by_their_usual_names(names):
    data = drawn("smooth_maps").rename(columns=dict(zip(("lat", "lon"), names, strict=True)))
    item = audited("smooth_maps", data)
    assert found(item) == [("place", *names)]
    assert item.adjusted.coefficients[0].std_error > 2 * item.reported.coefficients[0].std_error


def test_other_coordinates_must_be_declared():
    data = drawn("smooth_maps").rename(columns={"lat": "u", "lon": "v"})
    assert not found(audited("smooth_maps", data))
    declared = audited("smooth_maps", data, place=["u", "v"])
    assert t(declared.adjusted) == pytest.approx(t(audited("smooth_maps").adjusted), abs=1e-6)


@pytest.mark.parametrize(
    ("place", "words"),
    [(["lat"], "--place"), (["lat", "lom"], "Did you mean 'lon'"), (["lat", "y"], "y is not one")],
)
def test_a_place_that_cannot_be_one_is_refused(place, words):
    with pytest.raises(interaudit.InputError, match=words):
        audited("smooth_maps", place=place)


def test_a_lone_treated_state_is_set_against_the_same_contrast_in_the_others():
    data = drawn("one_treated_state")
    changes = data.pivot_table("y", "state", "z").diff(axis=1)[1]
    others = changes[1:]
    by_hand = (changes[0] - others.mean()) / (others.std() * np.sqrt(1 + 1 / len(others)))
    item = audited("one_treated_state")
    assert t(item.adjusted) == pytest.approx(by_hand, rel=0.02)
    assert abs(t(item.reported)) > 5 * abs(by_hand)


@pytest.mark.parametrize("shocks", [0, 0.3])
def test_a_large_treated_state_among_small_ones_keeps_its_level_and_a_clear_effect(shocks):
    def is_found(seed, effect):
        rng = np.random.default_rng(seed)
        cell = np.repeat(np.arange(120), np.repeat(np.r_[60, rng.integers(2, 12, 29)], 4))
        state, year = np.divmod(cell, 4)
        data = pd.DataFrame({"state": state, "year": year, "x": state == 0, "z": year > 1}) * 1
        data["y"] = rng.normal(effect * data.x * data.z + shocks * rng.normal(size=120)[cell])
        return term(data, "y ~ x:z | state + year", cluster="state").adjusted.significant(0.05)

    assert sum(is_found(seed, 0) for seed in range(60)) <= 8
    assert sum(is_found(seed, 1 + 2 * shocks) for seed in range(10)) >= 8


@pytest.mark.parametrize("name", ["baseline_by_time", "low_scorers_by_time"])
def test_two_waves_cannot_show_that_change_depends_on_the_first(name):
    item = audited(name)
    assert (item.verdict, item.reason) == ("fragile", "regression_to_mean")
    assert item.checks["baseline"]["wave"] == "0" and item.adjusted.p_value is None
    assert item.next_steps


def test_with_more_waves_the_later_ones_decide():
    data = drawn("centered_baseline_in_four_waves")
    item = audited("centered_baseline_in_four_waves")
    later = smf.ols("y ~ x:z + z + C(id)", data[data.z > 0]).fit()
    assert item.deciding.options[:2] == ("--subset", "z != 0")
    assert item.deciding.test.coefficients[0].estimate == pytest.approx(later.params["x:z"], 1e-2)


def test_a_randomized_arm_is_no_baseline():
    assert "wave" not in audited("randomized_arm_by_time").checks["baseline"].details


def test_sparse_cells_get_the_likelihood_ratio():
    for seed in range(3):
        data = drawn("sparse_cells_that_interact", seed)
        full, null = (
            smf.glm(f"y ~ x {operator} z", data, family=sm.families.Poisson()).fit()
            for operator in "*+"
        )
        item, ratio = term(data, family="poisson"), null.deviance - full.deviance
        assert 3 * item.reported.f_statistic < ratio
        assert item.adjusted.f_statistic > item.reported.f_statistic
        assert 0.7 < 3 * item.adjusted.f_statistic / ratio < 1.5


def test_two_rows_that_agree_by_chance_do_not_narrow_the_interval():
    x, z = np.repeat([0, 0, 1, 1], [40, 40, 40, 2]), np.repeat([0, 1, 0, 1], [40, 40, 40, 2])
    y = np.r_[np.random.default_rng(0).normal(size=120), 1.0, 1.01]
    item = term(pd.DataFrame({"x": x, "z": z, "y": y}), robust_errors=True)
    plain = smf.ols("y ~ x * z", {"x": x, "z": z, "y": y}).fit().bse["x:z"]
    assert item.adjusted.coefficients[0].std_error > 0.95 * plain


def test_a_product_that_crosses_only_because_it_is_straight_is_no_crossover():
    data = drawn("steep_lognormal")
    line = smf.ols("y ~ x * z", data).fit().params
    assert line["z"] + line["x:z"] * data.x.quantile(0.05) < 0 < line["z"]
    assert term(data).crossover is False and term(drawn("real_crossover")).crossover is True


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("steep_lognormal", "log(y)"),
        ("ten_a_cell_in_logs", "log(y)"),
        ("times_that_add_as_speeds", "-1/y"),
    ],
)
def test_a_bent_scale_is_named_as_a_transformation(name, response):
    items = [audited(name, drawn(name, seed)) for seed in range(9)]
    assert sum(is_claim(item.verdict) for item in items) <= 2
    assert sum(response in item.deciding.formula for item in items) >= 5


@pytest.mark.parametrize(
    ("name", "spare"),
    [
        ("with_ranks_of_other_columns", ["a", "b", "c", "line"]),
        ("with_a_band_of_a_control", ["band"]),
        ("sorted_twice_with_ids", ["id"]),
    ],
)
def test_ranks_bands_and_row_numbers_change_nothing(name, spare):
    for seed in range(4):
        data = drawn(name, seed)
        assert audited(name, data).deciding == audited(name, data.drop(columns=spare)).deciding


@pytest.mark.parametrize("labels", [["low", "mid", "high"], [1, 2, 3]])
@pytest.mark.parametrize("kind", ["its bands", "its source", "its consequence"])
def test_a_spare_column_that_tells_of_the_response_marks_no_classes(kind, labels):
    rng, person = np.random.default_rng(0), np.arange(960) // 12
    x, z, level = rng.normal(size=(3, 80))[:, person]
    y = 0.4 * x + 0.4 * x * z + 0.6 * level + rng.normal(size=960)
    seen = y + rng.normal(size=960) * (kind == "its consequence")
    data = pd.DataFrame({"y": y > 0.5 if kind == "its source" else y, "x": x, "z": z, "id": person})
    family = "binomial" if kind == "its source" else "gaussian"
    spare = data.assign(spare=np.array(labels)[np.digitize(seen, [-0.5, 0.5])])
    plain, item = (
        term(d, "y ~ x * z + (1|id)", ["dependence"], family=family) for d in (data, spare)
    )
    assert item.verdict == "robust" and item.adjusted == plain.adjusted


def test_classes_are_found_though_their_numbers_also_mark_tracks():
    rng, room = np.random.default_rng(0), np.arange(1800) // 15
    x, z, level = rng.normal(size=(3, 120))[:, room]
    y = 0.4 * level + 0.7 * (room % 3 == 1) + rng.normal(size=40)[room // 3] + rng.normal(size=1800)
    data = pd.DataFrame({"y": y, "x": x > 0, "z": z > 0, "school": room // 3, "room": room % 3})
    check = term(data, "y ~ x * z + (1|school)", ["dependence"]).checks["dependence"]
    assert "the same room within school" in check.message


def test_the_corrected_model_leaves_no_dependence_within_its_groups():
    rng, school, room = np.random.default_rng(0), np.arange(2400) // 80, np.arange(2400) // 20
    x, z = rng.normal(size=(2, 120))[:, room] + 0.2 * rng.normal(size=(2, 2400))
    y = rng.normal(2 * rng.normal(size=30)[school] + 0.7 * rng.normal(size=120)[room])
    data = pd.DataFrame({"y": y, "x": x > 0, "z": z > 0, "school": school, "room": room})
    item = term(data, checks=["dependence"])
    assert item.reason == "dependence"
    assert audited_as_typed(data, item.corrected, "x:z").checks["dependence"].status == "passed"


@pytest.mark.parametrize(
    "name", ["table_with_other_interactions", "ratings_with_a_missing_product"]
)
def test_a_missing_product_of_controls_is_no_dependence(name):
    assert not any(found(audited(name, drawn(name, seed))) for seed in range(3))


def test_a_supported_slope_decides_even_where_the_term_survives_it():
    rng, person, x = np.random.default_rng(0), np.repeat(np.arange(30), 20), np.arange(600) % 2
    slopes = 2 * (person % 2) + rng.normal(size=30)[person]
    y = rng.normal(slopes * x + rng.normal(size=30)[person])
    data = pd.DataFrame({"y": y, "x": x, "z": person % 2, "id": person})
    item = term(data, "y ~ x * z + (1|id)", ["slopes"])
    changes = data.pivot_table("y", ["id", "z"], "x").diff(axis=1)[1].rename("d").reset_index()
    assert item.verdict == "not_applicable" and "(1 + x | id)" in item.deciding.formula
    assert t(item.deciding.test) == pytest.approx(
        smf.ols("d ~ z", changes).fit().tvalues["z"], 0.03
    )
    assert t(item.deciding.test) < 0.6 * t(item.adjusted)
    assert audited_as_typed(data, item.deciding, "x:z").adjusted == item.deciding.test


def test_a_nested_model_is_completed_alike_under_any_contrasts():
    a, b, c = np.random.default_rng(0).integers(0, [[2], [3], [2]], (3, 300))
    y = np.random.default_rng(1).normal(a * c + b * c)
    data = pd.DataFrame({"y": y, "a": a, "b": b, "c": c}).astype(dict.fromkeys("abc", "category"))
    first, second = (
        term(data, "y ~ a / (b * c)", terms=["a:c"], contrasts=coding).adjusted
        for coding in ("treatment", "sum")
    )
    assert first.f_statistic == pytest.approx(second.f_statistic)

"""Properties of the adjusted test for families other than the Gaussian."""

import numpy as np
import pandas as pd
import pytest

import interaudit
from tests.support import MODELS, draw, t, term

PANEL = pd.read_csv(MODELS / "panel.csv")


def test_a_glmms_adjusted_estimate_is_on_the_reported_scale():
    items = [
        term(draw("glmm-300-groups-of-6", 0.6, seed), "y ~ x * z + (1|g)", family="binomial")
        for seed in range(8)
    ]
    reported, adjusted = (
        np.mean([getattr(item, test).coefficients[0].estimate for item in items])
        for test in ("reported", "adjusted")
    )
    assert adjusted == pytest.approx(reported, rel=0.05)  # quasi-likelihood gives four fifths


@pytest.mark.parametrize("formula", ["hit ~ x * z", "hit ~ x * z + (1 | firm)"])
def test_two_categories_are_a_logistic_model(formula):
    ordinal, logistic = (term(PANEL, formula, family=name) for name in ("ordinal", "binomial"))
    assert t(ordinal.reported) == pytest.approx(t(logistic.reported), abs=0.001)
    assert t(ordinal.adjusted) == pytest.approx(t(logistic.adjusted), abs=0.02)


def test_only_the_order_of_the_categories_matters():
    plain = term(PANEL, "rating ~ x * z", family="ordinal")
    turned = term(PANEL, "I(-rating^3) ~ x * z", family="ordinal")
    assert t(turned.adjusted) == pytest.approx(-t(plain.adjusted), abs=0.002)


def test_text_needs_an_order():
    data = PANEL.assign(rating=np.array(["low", "mid", "high"])[PANEL.rating // 2])
    with pytest.raises(interaudit.InputError, match=r"ordered\(rating, levels"):
        term(data, "rating ~ x * z", family="ordinal")
    formula = 'ordered(rating, levels = c("low", "mid", "high")) ~ x * z'
    expected = term(PANEL, "I(rating %/% 2) ~ x * z", family="ordinal")
    assert term(data, formula, family="ordinal").reported == expected.reported


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * z + (1 | firm)", {}),
        ("y ~ ns(x, 3) * z | year", {"cluster": "firm"}),
        ("hit ~ x * z + (1 | firm)", {"family": "binomial"}),
        ("count ~ x * z", {"family": "quasipoisson"}),
        ("rating ~ x * z", {"family": "ordinal"}),
    ],
)
def test_frequency_weights_are_repeated_rows_in_every_kind_of_model(formula, options):
    weighted = term(PANEL, formula, weights="f", weight_type="frequency", **options)
    repeated = term(PANEL.loc[PANEL.index.repeat(PANEL.f)], formula, **options)
    for test in ("reported", "two_step", "adjusted"):
        assert t(getattr(weighted, test)) == pytest.approx(t(getattr(repeated, test)), abs=0.002)


def test_frequency_weights_have_no_limit():
    data, options = PANEL.assign(f=PANEL.f * 10**7), {"weights": "f", "weight_type": "frequency"}
    many, few = (term(d, "hit ~ x * z", family="binomial", **options) for d in (data, PANEL))
    assert t(many.reported) == pytest.approx(10**3.5 * t(few.reported), rel=1e-4)


def test_a_stray_code_is_not_taken_for_the_highest_category():
    data = PANEL.assign(rating=PANEL.rating.mask(PANEL.index % 20 == 0, 8))
    with pytest.raises(interaudit.InputError, match="--na rating=8"):
        term(data, "rating ~ x * z", family="ordinal")
    without = term(data[data.rating < 8], "rating ~ x * z", family="ordinal")
    assert (
        term(data, "rating ~ x * z", family="ordinal", na="rating=8").reported == without.reported
    )


def test_people_who_skip_a_category_still_get_a_curve():
    found = interaudit.shape(PANEL, "rating ~ x", "x", by="state", family="ordinal", subset="w > 2")
    assert sum(person.edf is not None for person in found.shape.groups) >= 8


def test_shape_takes_a_factor_as_a_number():
    data = PANEL.assign(rating=pd.Categorical(PANEL.rating.map(dict(enumerate("_abcde")))))
    found = interaudit.shape(data, "y ~ as.numeric(rating) + z", "rating")
    assert found.shape.spline.edf == pytest.approx(
        interaudit.shape(PANEL, "y ~ rating + z", "rating").shape.spline.edf
    )


@pytest.mark.parametrize("family", ["binomial", "ordinal"])
def test_a_mixed_model_with_three_values_of_a_predictor(family):
    """Both mimics of such a variable can be the same column."""
    for seed in range(6):
        rng, (person, item) = np.random.default_rng(seed), np.divmod(np.arange(240), 3)
        x, z = rng.exponential(size=3)[item], rng.normal(size=80)[person]
        data = pd.DataFrame({"x": x, "z": z + (seed % 2) * x, "g": person})
        data["y"] = (x + rng.normal(size=80)[person] + rng.logistic(size=240) > 1) * 1
        assert term(data, "y ~ x * z + (1 | g)", family=family).adjusted.p_value is not None


@pytest.mark.parametrize(("seed", "glmmtmbs_z"), [(4, 0.68432), (5, 1.37709), (18, 1.28594)])
def test_zero_inflation_in_pairs_of_rows_reaches_the_usual_maximum(seed, glmmtmbs_z):
    rng, g = np.random.default_rng(seed), np.arange(160) // 2
    x, z = rng.normal(size=(2, 160))
    y = rng.poisson(np.exp(1 + 0.1 * x * z + rng.normal(size=80)[g])) * (rng.random(160) < 0.7)
    data = pd.DataFrame({"y": y, "x": x, "z": z, "g": g})
    item = term(data, "y ~ x * z + (1|g)", family="poisson", zero_inflation="~ 1")
    assert t(item.reported) == pytest.approx(glmmtmbs_z, abs=0.005)


def test_zero_inflation_in_small_groups_gets_errors_near_the_reported_ones():
    ratios = []
    for seed in range(6):
        rng, g = np.random.default_rng(seed), np.arange(600) // 4
        x, z = rng.normal(size=(2, 600))
        y = rng.poisson(np.exp(1 + 0.7 * rng.normal(size=150)[g])) * (rng.random(600) < 0.7)
        data = pd.DataFrame({"y": y, "x": x, "z": z, "g": g})
        item = term(data, "y ~ x * z + (1|g)", family="poisson", zero_inflation="~ 1")
        ours, theirs = (own.coefficients[0].std_error for own in (item.adjusted, item.reported))
        ratios.append(ours / theirs)
    assert min(ratios) > 0.9 and max(ratios) < 1.3  # HC3 alone falls to 0.73

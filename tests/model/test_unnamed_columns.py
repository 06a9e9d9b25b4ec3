"""A column that the formula does not name can make a verdict stricter, never kinder."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import interaudit
from tests.support import draw, term


def trial(seed, effect):
    rng = np.random.default_rng(seed)
    treat, age = rng.integers(0, 2, 300), rng.integers(18, 70, 300)
    y = 0.02 * age + effect * treat * age + rng.normal(size=300)
    return pd.DataFrame({"y": y, "treat": treat, "age": age, "site": rng.integers(0, 3, 300)})


LEFTOVERS = {
    "product": lambda d, rng: d.treat * d.age,
    "effect-coded product": lambda d, rng: (d.treat - 0.5) * np.log(d.age - 17),
    "months of training": lambda d, rng: d.treat * rng.uniform(1, 12, len(d)),
    "condition code": lambda d, rng: 3 * d.treat + rng.integers(1, 4, len(d)),
    "cell of the model": lambda d, rng: 0.3 * d.site + d.treat,
    "prediction": lambda d, rng: 55 * d.treat + d.age + d.site,
    "entry number": lambda d, rng: d.treat.rank(method="first"),
    "date": lambda d, rng: pd.to_datetime(90 * d.treat + rng.integers(0, 90, len(d)), unit="D"),
    "noise": lambda d, rng: rng.normal(size=len(d)),
    "gaps": lambda d, rng: np.where(rng.random(len(d)) < 0.5, np.nan, -999),
    "words": lambda d, rng: rng.choice(["a", "A", "1", "n/a"], len(d)),
}


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([0, 0.015, 0.04]), st.permutations(list(LEFTOVERS)))
def test_unrelated_columns_change_nothing(seed, effect, names):
    data, rng = trial(seed, effect), np.random.default_rng([seed, 1])
    wide = data.assign(**{name: LEFTOVERS[name](data, rng) for name in names})
    plain, padded = (
        interaudit.audit(frame, "y ~ treat * age + factor(site)", checks=[]).to_dict()
        for frame in (data, wide[[*names, *data]])
    )
    assert padded == plain


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([0, 0.3]))
def test_a_real_source_can_only_take_a_claim_away_and_is_then_named(seed, effect):
    data = draw("median-splits", effect, seed).head(300).assign(high=lambda d: d.x > 0)
    data = data.rename(columns={"x": "score"})
    without, found = term(data.drop(columns="score"), "y ~ high * z"), term(data, "y ~ high * z")
    if found.verdict == without.verdict:
        assert (found.sentence, found.adjusted) == (without.sentence, without.adjusted)
    else:
        assert without.verdict in ("robust", "masked") and found.verdict not in ("robust", "masked")
        assert "high looks like a split of score" in found.sentence
        assert term(data, "y ~ high * z", split_from={"high": ""}).verdict == without.verdict


def test_each_terms_figures_and_script_come_from_the_audit_that_decided_it():
    data = draw("median-splits", seed=1).assign(
        X=lambda d: d.x > 0, a=np.tile([0, 1], 500), b=np.tile([0, 0, 1, 1], 250)
    )
    result = interaudit.audit(data.assign(y=data.y + data.a * data.b), "y ~ X * z + a * b")
    assert (result["X:z"].verdict, result["a:b"].verdict) == ("ambiguous", "robust")
    page = result.to_html()
    assert "Main effect of x" in page and page.count("# Step one") == 2


@pytest.mark.parametrize(
    "product",
    [
        "I(x * z / 100)",
        "I(-x / 2 * z)",
        "I((x - 1) * (z + 2) + 3)",
        "scale(x * z)",
        "I(x * z + x)",
        "I((x + z)^2 - x^2 - z^2)",
    ],
)
def test_a_product_is_audited_however_it_is_written(product):
    data = draw("straight", 0.2)
    found, expected = term(data, f"y ~ x + z + {product}"), term(data)
    assert found.adjusted.p_value == pytest.approx(expected.adjusted.p_value, rel=1e-3)


def test_a_product_with_a_dummy_written_as_a_choice():
    data = trial(0, 0.04)
    found = term(data, "y ~ treat + age + ifelse(treat == 1, age, 0)")
    assert found.adjusted.p_value == pytest.approx(term(data, "y ~ treat * age").adjusted.p_value)

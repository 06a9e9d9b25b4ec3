"""A term inside a higher-order one is judged averaged, so that its coding changes no verdict."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import interaudit
from tests.support import t, term

SUMS = "y ~ C(a, Sum) * C(b, Sum) * C(c, Sum)"


def factorial(seed, rows=300):
    rng = np.random.default_rng(seed)
    a, b, c = (rng.choice(n, rows, p=rng.dirichlet([9] * n)) for n in (2, 3, 3))
    x, g = rng.normal(3, size=rows), rng.integers(0, 20, rows)
    w = 0.4 * x + rng.normal(5, size=rows)
    y = 0.5 * a * b * (c - 0.5) + 0.2 * (x - 3) * a * (w - 5) + 0.2 * x**2 + rng.normal(size=rows)
    y += rng.normal(size=20)[g] / 2
    named = {
        name: np.char.add(name, own.astype(str)) for name, own in zip("abc", (a, b, c), strict=True)
    }
    return pd.DataFrame({"y": y, "yes": 1 * (y > np.median(y)), "x": x, "w": w, "g": g, **named})


def recoded(data, rng):
    shuffled = {n: pd.Categorical(data[n], rng.permutation(sorted(set(data[n])))) for n in "abc"}
    return data.assign(x=data.x - rng.normal(3), w=10 * data.w + rng.normal(), **shuffled)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a * b * c", {}),
        ("y ~ x * a * w", {"robust_errors": True}),
        ("y ~ x * a * c + (1 | g)", {}),
        ("yes ~ w * a * b", {"family": "binomial"}),
        ("y ~ (x + I(x^2)) * a", {}),
        ("y ~ a * b * poly(w, 2)", {}),
    ],
)
def test_no_verdict_changes_with_reference_levels_contrasts_or_centering(formula, options, seed):
    data, rng = factorial(seed), np.random.default_rng(seed)
    first, second = (
        interaudit.audit(own, formula, simulations=0, contrasts=contrasts, **options)
        for own, contrasts in ((data, "treatment"), (recoded(data, rng), "sum"))
    )
    for ours, theirs in zip(first, second, strict=True):
        assert (ours.verdict, ours.reason) == (theirs.verdict, theirs.reason)
        assert ours.given.f_statistic == pytest.approx(theirs.given.f_statistic, rel=1e-4)
        assert ours.adjusted.f_statistic == pytest.approx(theirs.adjusted.f_statistic, 0.01, 0.001)


def test_the_averaged_tests_are_those_of_type_three():
    data = factorial(0)
    result = interaudit.audit(data, "y ~ a * b * c", checks=[])
    table = sm.stats.anova_lm(smf.ols(SUMS, data).fit(), typ=3)
    for name in ("a:b", "a:c", "b:c"):
        row = ":".join(f"C({own}, Sum)" for own in name.split(":"))
        assert result[name].averaged.p_value == pytest.approx(table["PR(>F)"][row])
    printed = smf.ols("y ~ a * b * c", data).fit().tvalues["a[T.a1]:b[T.b1]"]
    assert t(result["a:b"].reported) == pytest.approx(printed)
    assert result["a:b:c"].averaged is None
    for text in (result.summary(), result.to_markdown(), result.to_html()):
        assert "with c at c0" in text and "averaged over c" in text


@pytest.mark.parametrize(
    ("formula", "centered"),
    [
        ("y ~ x * a * w", "y ~ x * a * center(w)"),
        ("y ~ x * a * log(w)", "y ~ x * a * center(log(w))"),
        ("y ~ x * a + I(x^2) * a", "y ~ x * a + I(center(x)^2) * a"),
        ("y ~ x * a + x * w + a * w + xw:a", "y ~ x * a * center(w)"),
    ],
)
def test_numbers_stand_at_their_mean(formula, centered):
    data = factorial(1).assign(xw=lambda d: (d.x - 1) * (d.w - 2))
    ours, theirs = (interaudit.audit(data, own, checks=[])["x:a"] for own in (formula, centered))
    assert t(ours.averaged) == pytest.approx(t(theirs.reported))
    assert ours.stands_elsewhere and not theirs.stands_elsewhere


@pytest.mark.parametrize(
    ("formula", "at", "there"),
    [
        ("y ~ x * a * c", {"c": "c2"}, "y ~ x * a * relevel(factor(c), 'c2')"),
        ("y ~ x * a * w", ["w=7"], "y ~ x * a * I(w - 7)"),
        ("y ~ x * a * log(w)", {"w": [7]}, "y ~ x * a * I(log(w) - log(7))"),
    ],
)
def test_at_audits_the_simple_interaction(formula, at, there):
    item = interaudit.audit(factorial(2), formula, at=at, checks=[])["x:a"]
    simple = interaudit.audit(factorial(2), there, checks=[])["x:a"]
    assert t(item.averaged) == pytest.approx(t(simple.reported))
    slopes = [effect.adjusted.estimate for effect in item.effects.at]
    assert slopes[1] - slopes[0] == pytest.approx(item.adjusted.coefficients[0].estimate, 1e-4)


def test_at_places_the_conditional_effects():
    effects = term(factorial(0), "y ~ w * x", at={"w": [6, 7.5]}).effects
    assert (effects.of, [effect.value for effect in effects.at]) == ("x", [6, 7.5])


@pytest.mark.parametrize(
    ("at", "cause"),
    [("g=1", "no interaction"), ("a=a7", "level of a"), ("w=99", "outside"), ("w=low", "numbers")],
)
def test_a_place_that_is_none_is_refused(at, cause):
    with pytest.raises(interaudit.InputError, match=cause):
        term(factorial(0), "y ~ x * a * w + g", at=at)


def test_with_an_empty_cell_the_rows_weigh_the_levels():
    data = factorial(0).query("not (a == 'a0' and b == 'b0' and c == 'c0')")
    found = [
        interaudit.audit(own, "y ~ a * b * c", checks=[])["a:b"]
        for own in (data, recoded(data, np.random.default_rng(0)))
    ]
    whole = smf.ols("y ~ a * b * c", data).fit()
    without, beside = (smf.ols(f"y ~ (a + b) * c{more}", data).fit() for more in ("", " + a:b"))
    expected = (without.ssr - beside.ssr) / 2 / whole.scale
    assert [item.averaged.f_statistic for item in found] == pytest.approx([expected] * 2)
    there = interaudit.audit(data, "y ~ a * b * c", checks=[], at="c=c0")["a:b"]
    assert there.verdict == "not_auditable"

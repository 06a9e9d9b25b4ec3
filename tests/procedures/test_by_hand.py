"""The tests' numbers against plain least squares.

Variables with three values make every curve a quadratic, so the flexible model can be written down.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.multitest import multipletests

import interaudit
from tests.support import t, term


def three_valued(seed=3, rows=3000, effect=0.15):
    rng = np.random.default_rng(seed)
    x = rng.integers(-1, 2, rows)
    z = np.where(rng.random(rows) < 0.5, x, rng.integers(-1, 2, rows))
    group = np.arange(rows) % 60
    noise = (1 + 0.5 * np.abs(x)) * rng.normal(size=rows)
    y = 0.5 * x**2 + 0.3 * z**2 + effect * x * z + noise + 0.5 * rng.normal(size=60)[group]
    return pd.DataFrame({"y": y, "x": x, "z": z, "group": group})


DATA = three_valued()
STRAIGHT = smf.ols("y ~ x * z", DATA).fit()
CURVED = smf.ols("y ~ x * z + I(x**2) + I(z**2)", DATA).fit(cov_type="HC3")


def weights_of(fitted):
    return np.linalg.pinv(fitted.model.exog)[fitted.model.exog_names.index("x:z")]


def joint_covariance():
    """Of the straight and the curved estimate, both from the curved model's HC3 residuals."""
    residuals = CURVED.resid.to_numpy() / (1 - CURVED.get_influence().hat_matrix_diag)
    scores = np.array([weights_of(STRAIGHT), weights_of(CURVED)]) * residuals
    return scores @ scores.T


def test_the_adjusted_test_is_hc3_beside_the_curves():
    found = term(DATA).adjusted.coefficients[0]
    assert (found.estimate, found.std_error) == pytest.approx(
        (CURVED.params["x:z"], CURVED.bse["x:z"])
    )


def test_the_shift_tests_p_value():
    data = DATA.assign(y=DATA.y - 0.45 * DATA.x**2 - 0.25 * DATA.z**2)  # the same residuals
    difference = (weights_of(STRAIGHT) - weights_of(CURVED)) @ data.y
    error = np.sqrt(np.array([1, -1]) @ joint_covariance() @ [1, -1])
    expected = 2 * stats.t.sf(abs(difference) / error, CURVED.df_resid)
    assert 0.001 < expected < 0.9
    assert term(data).shift.p_value == pytest.approx(expected, rel=1e-3)


def test_the_shifts_interval_holds_the_ratios_that_a_t_test_accepts():
    item, covariance = term(DATA), joint_covariance()
    before, after = STRAIGHT.params["x:z"], CURVED.params["x:z"]
    critical = stats.t.ppf(0.975, item.adjusted.df_denominator)

    def excess(explained):
        pair = np.array([explained - 1, 1])
        return abs(pair @ [before, after]) / np.sqrt(pair @ covariance @ pair) - critical

    explained = 1 - after / before
    ends = [optimize.brentq(excess, explained, explained + side) for side in (-3, 3)]
    shift = item.shift
    assert [shift.explained, shift.explained_low, shift.explained_high] == pytest.approx(
        [explained, *ends]
    )


def test_the_overlap_is_the_share_of_the_product_that_the_squares_explain():
    product = DATA.assign(p=DATA.x * DATA.z)
    left = [smf.ols(f"p ~ x + z{more}", product).fit().ssr for more in ("", " + I(x**2) + I(z**2)")]
    assert term(DATA).overlap == pytest.approx(1 - left[1] / left[0])


def test_the_detectable_effect_is_found_four_times_in_five():
    item = term(DATA.head(200))
    size, test = item.detectable_effect["x:z"], item.adjusted
    critical = stats.t.ppf(0.975, test.df_denominator)
    power = stats.nct.sf(critical, test.df_denominator, size / test.coefficients[0].std_error)
    assert power == pytest.approx(0.8, abs=0.002)
    found = [term(three_valued(seed, 200, size)).adjusted.p_value < 0.05 for seed in range(150)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.1)


def strongly_curved():
    """Curves so clear that their penalty shrinks next to nothing."""
    return DATA.assign(y=DATA.y + 30 * DATA.x**2 + 30 * DATA.z**2)


def test_the_two_step_test_with_the_reported_models_robust_errors():
    data = strongly_curved()
    left = data.assign(y=smf.ols("y ~ C(x) + C(z)", data).fit().resid)
    expected = smf.ols("y ~ x * z", left).fit(cov_type="cluster", cov_kwds={"groups": data.group})
    item = term(data, cluster="group")
    assert t(item.two_step_robust) == pytest.approx(expected.tvalues["x:z"], abs=0.01)
    assert t(item.two_step) == pytest.approx(
        smf.ols("y ~ x * z", left).fit().tvalues["x:z"], abs=0.01
    )


def test_the_two_step_test_with_random_effects_in_step_two():
    data = strongly_curved()
    first = smf.mixedlm("y ~ C(x) + C(z)", data, groups="group").fit(method="powell")
    left = data.assign(y=data.y - first.predict(data))
    expected = smf.mixedlm("y ~ x * z", left, groups="group").fit(method="powell")
    item = term(data, "y ~ x * z + (1|group)")
    assert t(item.two_step_mixed) == pytest.approx(expected.tvalues["x:z"], abs=0.01)


def test_holms_correction():
    data = DATA.assign(u=np.random.default_rng(0).normal(size=len(DATA)))
    items = interaudit.audit(data, "y ~ (x + z + u)^2", checks=[]).interactions
    expected = multipletests([item.adjusted.p_value for item in items], method="holm")[1]
    assert [item.holm_p_value for item in items] == pytest.approx(expected)

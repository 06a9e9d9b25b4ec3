import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import interaudit
from interaudit.results import CheckName
from tests.support import study, t, term

# These rows also share subjects, and allowing for that would change the adjusted test.
CHECKS = [name for name in CheckName if name != "dependence"]
DATA = study().assign(
    race=lambda d: np.where((d.yes == 0) & (d.index < 9), "another", d.h),
    count=lambda d: d["count"] * (d.ruler > 2),
    clumped=lambda d: d.clumped * (d.subject > 1),
    flag=lambda d: d.yes * d.u * (d.index % 7 == 0),
)


@pytest.mark.parametrize(
    ("formula", "family", "left", "place"),
    [
        ("yes ~ x * z + race", "binomial", "race != 'another'", "where race is another"),
        ("yes ~ x * z + race + (1|item)", "binomial", "race != 'another'", "race is another"),
        ("count ~ x * z + factor(ruler)", "poisson", "ruler > 2", "2 levels of factor(ruler)"),
        ("clumped ~ x * z + factor(subject)", "negative-binomial", "subject > 1", "1 level of"),
    ],
)
def test_a_term_that_it_does_not_touch_is_as_on_the_other_rows(formula, family, left, place):
    result = interaudit.audit(DATA, formula, family=family, simulations=19, checks=CHECKS)
    expected = term(DATA.query(left), formula, family=family)
    assert t(result["x:z"].reported) == pytest.approx(t(expected.reported), abs=1e-3)
    assert t(result["x:z"].adjusted) == pytest.approx(t(expected.adjusted), abs=0.1)
    assert not any(check.failed for check in result["x:z"].checks.values())
    assert result.model.rows_used == 480 and place in " ".join(result.model.notes)


def test_separation_by_a_numeric_control_equals_statsmodels_on_the_other_rows():
    result = interaudit.audit(DATA, "yes ~ x * z + flag", family="binomial", checks=[])
    expected = smf.glm("yes ~ x * z", DATA.query("flag == 0"), family=sm.families.Binomial()).fit()
    assert t(result["x:z"].reported) == pytest.approx(expected.tvalues["x:z"], abs=1e-4)
    assert "for some values of flag" in result.model.notes[0]


def test_a_term_that_it_touches_is_not_auditable_and_the_level_is_named():
    result = interaudit.audit(DATA, "yes ~ x * race + z * u", family="binomial", checks=[])
    assert result["x:race"].verdict == "not_auditable" != result["z:u"].verdict
    assert "where race is another" in result["x:race"].sentence


def test_an_empty_cell_is_named():
    data = DATA.assign(yes=DATA.yes * ((DATA.g != "low") | (DATA.h != "a")))
    assert "g is low and h is a" in term(data, "yes ~ g * h", family="binomial").sentence


def test_complete_separation():
    item = term(DATA.assign(yes=DATA.x > 0), "yes ~ x * z", family="binomial")
    assert item.verdict == "not_auditable" and "separate" in item.sentence


@pytest.mark.parametrize("seed", range(6))
def test_a_count_that_is_zero_wherever_a_measure_is_not(seed):
    rng = np.random.default_rng(seed)
    data = DATA.assign(q=(rng.normal(size=480) - 1).clip(0)).assign(n=lambda d: d.f * (d.q == 0))
    expected = term(data.query("q == 0"), "n ~ x * z", family="poisson")
    found = term(data, "n ~ x * z + q", family="poisson")
    assert t(found.reported) == pytest.approx(t(expected.reported), abs=1e-3)


def test_rows_that_are_only_far_out_are_not_called_separated():
    for seed in range(30):
        x, z, noise = np.random.default_rng(seed).normal(size=(3, 40))
        data = pd.DataFrame({"x": x * np.exp(z), "z": z, "y": 1 * (4 * x + noise > 0)})
        fitted = smf.glm("y ~ x * z", data, family=sm.families.Binomial()).fit()
        if fitted.bse.max() < 50:
            result = interaudit.audit(data, "y ~ x * z", family="binomial", checks=[])
            assert not any("separation" in note for note in result.model.notes)

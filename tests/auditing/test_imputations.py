import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import interaudit
from tests.support import MODELS, draw, study, t, term

IMPUTED = pd.read_csv(MODELS / "imputed.csv")


def stacked(sets):
    return pd.concat([one.assign(Imputation_=number) for number, one in enumerate(sets, 1)])


@pytest.mark.parametrize("formula", ["y ~ x * z", "y ~ x * g + z", "y ~ x * z + (1 | subject)"])
def test_copies_of_one_data_set_add_nothing(formula):
    alone, copies = term(study(), formula), term(stacked([study()] * 4), formula)
    for name in ("reported", "two_step", "adjusted"):
        assert getattr(copies, name).f_statistic == pytest.approx(getattr(alone, name).f_statistic)
    assert copies.shift.explained == pytest.approx(alone.shift.explained, abs=1e-6)
    assert copies.overlap == pytest.approx(alone.overlap)


def test_the_adjusted_test_is_rubins_rules_on_separate_audits():
    data = draw("imputations", 0.4)
    each = [term(one).adjusted.coefficients[0] for _, one in data.groupby("Imputation_")]
    estimates, within = [c.estimate for c in each], np.mean([c.std_error**2 for c in each])
    expected = np.mean(estimates) / np.sqrt(within + (1 + 1 / 5) * np.var(estimates, ddof=1))
    assert t(term(data).adjusted) == pytest.approx(expected)


def test_a_check_overturns_a_pooled_term():
    data, rng = draw("omitted-moderation"), np.random.default_rng(1)
    sets = [data.assign(y=data.y + 0.3 * rng.normal(size=len(data))) for _ in range(6)]
    item = term(stacked(sets), "y ~ x * z + c0 + c1", ["moderation", "tensor"])
    assert item.reason == "omitted_moderation"
    assert "First imputation only" in item.checks["tensor"].message


def test_any_column_can_number_them_or_none():
    expected, renamed = term(IMPUTED).reported, IMPUTED.rename(columns={".imp": "set"})
    assert term(renamed.sample(frac=1, random_state=1), imputations="set").reported.p_value == (
        pytest.approx(expected.p_value)
    )
    assert interaudit.audit(IMPUTED, "y ~ x * z", imputations="", checks=[]).model.rows_used > 720
    assert (
        term(IMPUTED, subset=".imp == 2").reported == term(IMPUTED[IMPUTED[".imp"] == 2]).reported
    )


def test_imputations_that_hold_only_the_filled_rows_are_refused():
    partial = IMPUTED[(IMPUTED[".imp"] == 0) | (IMPUTED[".id"] < 50)]
    with pytest.raises(interaudit.InputError, match="mi convert flong"):
        term(partial)
    assert term(partial, subset=".imp > 0").reported.p_value


def test_a_fit_to_the_whole_stack_is_refused():
    with pytest.raises(interaudit.InputError, match="took them for different people"):
        interaudit.audit(smf.ols("y ~ x * z", IMPUTED).fit())


def test_a_level_that_one_imputation_lacks_stops_the_term():
    data = study()
    item = term(stacked([data, data[data.g != data.g.max()]]), "y ~ x * g")
    assert item.verdict == "not_auditable" and "cannot be pooled" in item.sentence

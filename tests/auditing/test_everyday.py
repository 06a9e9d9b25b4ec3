"""Everyday studies with a known truth: the cause is named, and following the advice works."""

import zlib

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from catalog import FALSE, TRUE
from scipy import optimize, special, stats

import interaudit
from interaudit.engine.blocks import Block
from interaudit.engine.families.guessing import Guessing
from interaudit.engine.families.positive_counts import PositiveCounts
from interaudit.engine.families.truncated import Truncated
from interaudit.engine.fit import fit
from interaudit.engine.outcome import Outcome
from tests.support import t, term

CHECKS = ["dependence", "baseline", "moderation", "slopes", "scale", "reliability"]
CLAIMS = ("robust", "masked", "reversed", "not_applicable")


def drawn(name, seed=0):
    return (FALSE | TRUE)[name].draw(np.random.default_rng([zlib.crc32(name.encode()), seed]))


def audited(name, seed=0, data=None, **options):
    study = (FALSE | TRUE)[name]
    data = drawn(name, seed) if data is None else data
    return term(data, study.formula, CHECKS, **(study.options | options))


def first_with(name, reason):
    return next((i, drawn(name, s)) for s in range(20) if (i := audited(name, s)).reason == reason)


@pytest.mark.parametrize(
    ("name", "reason", "words"),
    [
        ("forgotten_subjects", "dependence", "the same subject"),
        ("forgotten_items", "dependence", "the same item"),
        ("repeated_rows_without_id", "dependence", "values of x"),
        ("one_response_copied_to_every_row", "dependence", "120 groups"),
        ("classes_numbered_within_schools", "dependence", "room within school"),
        ("trials_taken_for_people", "dependence", "the same v7"),
        ("time_series", "dependence", "along week"),
        ("daily_counts_with_dates", "dependence", "along when"),
        ("diary_with_memory", "dependence", "along q within person"),
        ("smooth_maps", "dependence", "lat and lon"),
        ("one_treated_state", "single_group", "One cluster alone"),
        ("low_scorers_by_time", "regression_to_mean", "egression to the mean"),
        ("spending_with_a_floor", "censoring", "floor"),
        ("slopes_differ_by_firm", "omitted_moderation", "x × the mean of z in each firm"),
        ("regional_year_shocks", "omitted_moderation", "z:year"),
        ("curve_in_person_means", "omitted_moderation", "the mean of x in each person"),
        ("uneven_rating_scale", "scale", "ordinal model"),
        ("lognormal_times", "scale", "log(y)"),
        ("large_counts_as_linear", "scale", "log scale"),
        ("percent_scores_near_the_top", "scale", "ordinal model"),
        ("trimmed_response", "scale", "above 0.799"),
        ("excess_zeros", "scale", "excess zeros"),
        ("two_choice_guessing", "scale", "guessing rate of 50%"),
        ("unreliable_predictors", "reliability", "x (.80) and z (.80)"),
    ],
)
def test_a_false_interaction_is_not_claimed_and_its_cause_is_named(name, reason, words):
    assert sum(audited(name, seed).verdict in CLAIMS for seed in range(7)) <= 2
    item, data = first_with(name, reason)
    assert item.verdict == "fragile" and words in item.sentence
    for check in (own for own in item.checks.values() if own.status == "flagged"):
        if "formula" in check.details and check["test"] == item.deciding.test:
            followed = term(data, check["formula"], terms=[item.term], **FALSE[name].options)
            assert followed.verdict not in CLAIMS


@pytest.mark.parametrize("name", TRUE)
def test_a_true_interaction_stands(name):
    verdicts = [audited(name, seed).verdict for seed in range(3)]
    assert sum(verdict in ("robust", "not_applicable") for verdict in verdicts) >= 2


def test_a_found_grouping_gives_the_test_that_declaring_it_would():
    data = drawn("forgotten_subjects")
    found, declared = audited("forgotten_subjects"), term(data, "y ~ x * z + (1|subject)")
    assert t(found.adjusted) == pytest.approx(t(declared.adjusted), abs=1e-3)
    assert t(found.reported) == pytest.approx(smf.ols("y ~ x * z", data).fit().tvalues["x:z"])
    assert t(found.two_step) == pytest.approx(t(term(data).two_step))


@pytest.mark.parametrize("name", ["time_series", "forgotten_items", "diary_with_memory"])
def test_neither_names_nor_the_order_of_rows_matter(name):
    data = drawn(name)
    other = data.sample(frac=1, random_state=1).rename(columns={"week": "a", "item": "b", "q": "c"})
    assert t(audited(name, data=other).adjusted) == pytest.approx(t(audited(name).adjusted), 1e-3)


def test_irregular_time_must_be_declared():
    data = drawn("time_series")
    data["week"] = np.random.default_rng(0).exponential(size=400).cumsum()
    assert not audited("time_series", data=data).checks["dependence"]["found"]
    found = audited("time_series", data=data, time="week").checks["dependence"]["found"]
    assert [(one["kind"], one["columns"]) for one in found] == [("time", ["week"])]


def test_dependence_is_allowed_for_in_every_imputation():
    data = drawn("forgotten_subjects")
    stacked = pd.concat([data.assign(Imputation_=number) for number in (1, 2, 3)])
    pooled, single = (audited("forgotten_subjects", data=own) for own in (stacked, data))
    assert t(pooled.adjusted) == pytest.approx(t(single.adjusted), abs=1e-3)


def test_absorbed_and_expanded_effects_get_the_same_products():
    data = drawn("slopes_differ_by_firm")
    bar = term(data, "y ~ x * z | firm", ["moderation"], cluster="firm").checks["moderation"]
    dummies = audited("slopes_differ_by_firm").checks["moderation"]
    assert bar["added"] == dummies["added"] == ["x:ave(z, firm)"]
    assert t(bar["test"]) == pytest.approx(t(dummies["test"]), abs=1e-6)


def test_group_means_are_those_of_pandas_and_leave_gaps_to_their_own_rows():
    data = drawn("slopes_differ_by_firm").assign(z=lambda d: d.z.mask(d.index % 17 == 0))
    means = data.assign(m=data.groupby("firm").z.transform("mean"))
    ours = term(data, "y ~ x * z + x:ave(z, firm, is.na(z))", terms=["x:z"])
    assert t(ours.reported) == pytest.approx(smf.ols("y ~ x * z + x:m", means).fit().tvalues["x:z"])


def test_the_tipping_point_is_where_a_declared_reliability_turns_the_verdict():
    data = drawn("unreliable_predictors", 1)
    item = term(data, checks=["reliability"])
    point = item.checks["reliability"]["tipping_point"]
    assert (
        item.verdict == "robust"
        and f"reliability above {point:.2f}".replace("0.", ".") in item.sentence
    )
    verdicts = [
        term(data, checks=["reliability"], reliability=dict.fromkeys("xz", value)).verdict
        for value in (point, point + 0.01)
    ]
    assert verdicts == ["fragile", "robust"]


def test_calibration_recovers_the_product_of_the_true_scores_even_if_it_was_typed_in():
    rng = np.random.default_rng(0)
    data = pd.concat([TRUE["measured_with_error"].draw(rng) for _ in range(20)])
    options = {"checks": ["reliability"], "reliability": {"x": 0.8, "z": 0.8}}
    check = term(data, **options).checks["reliability"]
    assert check["test"].coefficients[0].estimate == pytest.approx(0.45, abs=0.04)
    typed = term(data.assign(xz=data.x * data.z), "y ~ x + z + xz", **options)
    assert t(typed.checks["reliability"]["test"]) == pytest.approx(t(check["test"]), abs=1e-3)


def test_a_crossover_is_told_from_an_effect_that_only_grows():
    x, z, noise = np.random.default_rng(0).uniform(-1, 1, (3, 600))
    for main, crosses in ((0, True), (2, False)):
        data = pd.DataFrame({"x": x, "z": z, "y": main * (x + z) + x * z + noise})
        item = term(data, checks=["scale"])
        assert item.checks["scale"]["crossover"] is crosses and "crossover" in item.sentence


def test_a_model_of_factors_reads_as_having_passed():
    data = drawn("trials_of_people").groupby(["v7", "task", "arm"], as_index=False).mean()
    result = interaudit.audit(data, "y ~ task * arm + (1|v7)", simulations=0)
    assert "✓ Passed" in repr(result) and "passed the checks of" in result["task:arm"].sentence


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "weak"}, "Did you mean 'week'"),
        ({"time": "y"}, "names the response"),
        ({"time": "week", "checks": ["basis"]}, "needs the dependence check"),
        ({"chance": 0.5}, "right and wrong answers"),
        ({"chance": 50}, "between 0 and 1"),
        ({"reliability": {"week": 0.8}}, "not a predictor"),
        ({"reliability": ["x=80"]}, "up to 1"),
        ({"reliability": ["0.8"]}, "COLUMN=NUMBER"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, words):
    with pytest.raises(interaudit.InputError, match=words):
        interaudit.audit(drawn("time_series"), "y ~ x * z", **options)


def likeliest(log_density, start):
    return optimize.minimize(lambda p: -log_density(p).sum(), start, tol=1e-9).x


def coefficients(data, family):
    columns = np.column_stack([np.ones(len(data)), data.x, data.z])
    y = data.y.to_numpy(float)
    fitted = fit(Outcome(y, np.ones(len(y)), 0 * y, family), [Block.of("all", columns)])
    return fitted, columns, y


def test_the_truncated_fit_maximizes_scipys_likelihood():
    fitted, columns, y = coefficients(drawn("trimmed_response"), Truncated(ceiling=0.8))

    def log_density(p):
        mean = columns @ p[:3]
        return stats.truncnorm.logpdf(y, -np.inf, (0.8 - mean) / p[3], mean, p[3])

    variance = fitted.outcome.family.dispersion
    expected = likeliest(log_density, [0, 0.5, 0.5, 1])
    assert [*fitted.coefficients * variance, variance**0.5] == pytest.approx(expected, abs=1e-3)


def test_the_fit_to_positive_counts_maximizes_scipys_likelihood():
    data = drawn("zero_inflated_visits").query("y > 0")
    fitted, columns, y = coefficients(data, PositiveCounts("log", 0.25))

    def log_density(p):
        law = stats.nbinom(4, 4 / (4 + np.exp(columns @ p)))
        return law.logpmf(y) - law.logsf(0)

    assert fitted.coefficients == pytest.approx(likeliest(log_density, [1, 0, 0]), abs=1e-4)


def test_the_guessing_fit_maximizes_scipys_likelihood():
    fitted, columns, y = coefficients(drawn("two_choice_guessing"), Guessing("logit", floor=0.5))
    expected = likeliest(
        lambda p: stats.bernoulli.logpmf(y, 0.5 + special.expit(columns @ p) / 2), [0, 1, 1]
    )
    assert fitted.coefficients == pytest.approx(expected, abs=1e-3)


def test_units_that_are_numbered_by_condition_are_not_taken_for_time():
    unit, period = np.divmod(np.arange(1000), 10)
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=1000)
        data = pd.DataFrame({"id": unit, "t": period, "x": 1 * (unit < 50), "z": 1 * (period > 4)})
        item = term(data.assign(y=0.2 * data.x * data.z * period + noise), checks=["dependence"])
        assert ["id"] not in [one["columns"] for one in item.checks["dependence"]["found"]]


def test_a_small_table_gets_the_verdict_of_its_observations():
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "z": [0, 1, 0, 1], "hits": [20, 22, 19, 52]})
    people = cells.loc[cells.index.repeat(60)].assign(
        y=lambda d: 1 * (np.arange(240) % 60 < d.hits)
    )
    table, rows = (
        interaudit.audit(data, f"{response} ~ x * z", family="binomial")
        for data, response in ((cells, "cbind(hits, 60 - hits)"), (people[["x", "z", "y"]], "y"))
    )
    assert table.model.observations == 240
    assert table["x:z"].verdict == rows["x:z"].verdict == "not_applicable"
    assert t(table["x:z"].adjusted) == pytest.approx(t(rows["x:z"].adjusted), rel=0.03)


def test_a_small_table_that_fits_badly_gets_wider_errors():
    rng, x, z = np.random.default_rng(0), np.arange(12) % 2, np.arange(12) // 6
    claims = [
        term(
            pd.DataFrame({"y": rng.poisson(rng.gamma(4, 20, 12)), "x": x, "z": z}), family="poisson"
        )
        for _ in range(100)
    ]
    assert np.mean([item.reported.significant(0.05) for item in claims]) > 0.4
    assert np.mean([item.adjusted.significant(0.05) for item in claims]) < 0.12

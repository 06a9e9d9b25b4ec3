"""Survival times, surveys, zero-inflated counts and proportions, beside R and statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from catalog import FALSE, TRUE
from scipy.special import polygamma
from statsmodels.othermod.betareg import BetaModel

import interaudit
from interaudit.auditing.survival_curves import survival_panels
from interaudit.engine.families.beta import Beta, trigamma
from interaudit.engine.families.zero_inflated import InflatedNegativeBinomial, InflatedPoisson
from interaudit.engine.risk_sets import RiskCovariance, RiskSets
from tests.support import ROOT, audited_as_typed, bound, t, term

FOLDER = ROOT / "tests/reference/outcomes"
CASES = json.loads((FOLDER / "results.json").read_text())
PEOPLE = pd.read_csv(FOLDER / "people.csv")
COX, SAMPLED = "Surv(time, event) ~ x * z", {"weights": "w", "weight_type": "sampling"}
DESIGN = SAMPLED | {"strata": "stratum", "cluster": "psu"}


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c['formula']} {c['options'] or ''}")
def test_the_reported_tests_are_those_of_r(case):
    item = term(FOLDER / "people.csv", case["formula"], **(case["options"] or {}))
    estimates, errors = np.array([(c.estimate, c.std_error) for c in item.reported.coefficients]).T
    assert errors == pytest.approx(case["errors"], rel=1e-3)
    assert np.abs((estimates - case["estimates"]) / errors).max() < 2e-3
    assert item.reported.df_denominator == case["df"]
    assert item.adjusted.p_value is not None and item.effects


@pytest.mark.parametrize("efron", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_risk_sets_information_is_the_likelihoods_curvature(seed, efron):
    rng = np.random.default_rng(seed)
    stop, strata, event = rng.integers(1, 7, 40), np.arange(40) % 2, rng.integers(0, 2, 40)
    start, eta, prior = stop - rng.integers(1, 5, 40), rng.normal(size=40), rng.uniform(1, 2, 40)
    rows = RiskCovariance(RiskSets.of(start, stop, event, strata, efron), eta, prior)
    information = np.zeros((40, 40))
    for stratum, time in set(zip(strata[event > 0], stop[event > 0], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (stop >= time)
        tied = at_risk & (stop == time) & (event > 0)
        for gone in efron * np.arange(tied.sum()) / tied.sum():
            shares = prior * np.exp(eta) * (at_risk - gone * tied)
            shares /= shares.sum()
            information += prior[tied].mean() * (np.diag(shares) - np.outer(shares, shares))
    assert rows.solve(np.eye(40)) == pytest.approx(information, abs=1e-10)
    scores = information @ rng.normal(size=(40, 2))
    assert information @ rows.lifted(scores) == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("kind", [Beta, InflatedPoisson, InflatedNegativeBinomial])
def test_derivatives_are_those_of_the_density(kind):
    rng = np.random.default_rng(0)
    y = rng.uniform(0.05, 0.95, 30) if kind is Beta else 1.0 * rng.poisson(1.2, 30)
    eta, point = rng.normal(size=30), rng.normal(size=1 + kind.constants)

    def moved(step):
        return kind(kind.links[0]).with_shape(point + step[1:]), eta + step[0]

    def slope(of, index):
        step = 1e-5 * np.eye(len(point) + 1)[index]
        return (of(*moved(step)) - of(*moved(-step))) / 2e-5

    found = moved(np.zeros(len(point) + 1))[0].derivatives(y, eta)
    for i, row in enumerate(found.observed):
        assert found.scores[i] == pytest.approx(slope(lambda f, e: f.log_densities(y, e), i), 1e-5)
        for j, second in enumerate(row):
            curvature = slope(lambda f, e, j=j: f.derivatives(y, e).scores[j], i)
            assert second == pytest.approx(-curvature, abs=1e-5)


def test_trigamma_is_scipys():
    x = np.geomspace(1e-4, 1e5, 50)
    assert trigamma(x) == pytest.approx(polygamma(1, x), rel=1e-9)


def test_a_cox_audit_depends_only_on_the_order_of_times():
    first, second = term(PEOPLE, COX), term(PEOPLE.assign(time=np.exp(PEOPLE.time)), COX)
    assert t(first.adjusted) == pytest.approx(t(second.adjusted), rel=1e-6)


def test_splitting_the_follow_up_changes_no_reported_number():
    early = PEOPLE.assign(start=0, time=PEOPLE.time.clip(upper=0.5))
    early["event"] *= PEOPLE.time <= 0.5
    split = pd.concat([early, PEOPLE[PEOPLE.time > 0.5].assign(start=0.5)]).query("time > 0")
    whole = term(PEOPLE.query("time > 0"), COX)
    assert t(term(split, "Surv(start, time, event) ~ x * z").reported) == pytest.approx(
        t(whole.reported)
    )


def test_matched_pairs_have_the_errors_of_their_differences():
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 2, (2, 1200))
    pairs = pd.DataFrame({"x": x, "z": z, "case": np.arange(1200) % 2, "set": np.arange(1200) // 2})
    item = term(pairs, "Surv(1, case) ~ x * z + strata(set)")
    differences = np.diff(np.c_[x, z, x * z], axis=0)[::2]
    logit = sm.GLM(np.ones(600), differences, sm.families.Binomial()).fit(cov_type="HC0")
    assert item.adjusted.coefficients[0].std_error == pytest.approx(logit.bse[2], rel=0.02)


def test_an_effect_that_wears_off_is_named_and_its_model_can_be_typed():
    data = FALSE["a_treatment_that_wears_off"].draw(np.random.default_rng(0))
    item = term(data, COX, checks=["hazards"])
    assert item.reason == "changing_effect" and item.deciding.formula.endswith("+ strata(x)")
    assert "The effect of x changes over time" in item.sentence
    assert audited_as_typed(data, item.deciding, "x:z").verdict == "not_detected"
    true = TRUE["a_subgroup_beside_a_waning_effect"].draw(np.random.default_rng(0))
    assert term(true, COX, checks=["hazards"]).verdict == "robust"


@pytest.mark.parametrize("seed", range(3))
def test_strata_of_a_predictor_show_no_dependence_among_independent_people(seed):
    people = FALSE["a_marker_of_early_risk"].draw(np.random.default_rng(seed))
    item = term(people, f"{COX} + strata(ranges(x, 10))", checks=["dependence"])
    assert item.checks["dependence"]["found"] == []
    assert item.adjusted.df_denominator > 100


def test_strata_with_interactions_of_their_own_are_clusters():
    rng = np.random.default_rng(0)
    x, z, site = rng.normal(size=1500), rng.integers(0, 2, 1500), np.arange(1500) % 30
    time = rng.exponential(np.exp(-z - rng.normal(size=30)[site] * x * z))
    people = pd.DataFrame({"x": x, "z": z, "site": site, "time": time, "event": 1})
    item = term(people, f"{COX} + strata(site)", checks=["dependence"])
    assert [own["allowed_by"] for own in item.checks["dependence"]["found"]] == ["clusters"]


def test_effects_are_hazard_ratios():
    effects = term(PEOPLE, "Surv(time, event) ~ arm * g").effects
    fitted = sm.PHReg.from_formula("time ~ arm * g", PEOPLE, status="event", ties="efron").fit()
    assert effects.ratio == "hazard ratio"
    assert effects.at[0].reported_ratio.estimate == pytest.approx(np.exp(fitted.params[2]), 1e-4)


def test_survival_curves_are_kaplan_and_meiers_and_end_at_five_people():
    study = bound(PEOPLE, "Surv(time, event) ~ arm * g")
    panel = survival_panels(study, study.interactions[0], "arm")[0]
    own, shares = PEOPLE.query("g == 'a' and arm == 0"), panel.groups[0].shares
    curve, shown = sm.SurvfuncRight(own.time, own.event), ~np.isnan(shares)
    places = np.searchsorted(curve.surv_times, panel.times[shown], side="right")
    assert shares[shown] == pytest.approx(np.r_[1, curve.surv_prob][places])
    assert (shown == [(own.time > time).sum() >= 5 for time in panel.times]).all()
    page = interaudit.audit(PEOPLE, "Surv(time, event) ~ arm * g", checks=[]).to_html()
    assert "Survival by arm (g: a)" in page and "Hazard ratio for arm" in page


def test_events_of_one_and_two_are_read_as_in_r():
    result = interaudit.audit(PEOPLE.assign(event=PEOPLE.event + 1), COX, checks=[])
    assert result.interactions[0].reported == term(PEOPLE, COX).reported
    assert any("2 is the event" in note for note in result.model.notes)


def test_a_cell_without_events_is_named():
    data = PEOPLE.assign(event=PEOPLE.event * ((PEOPLE.g != "b") | (PEOPLE.arm == 0)))
    item = term(data, "Surv(time, event) ~ arm * g")
    assert item.verdict == "not_auditable"
    assert "no events where arm is 1 and g is b" in item.sentence


def test_replicate_weights_give_the_errors_of_refits():
    weights = {f"rep{own}": PEOPLE.w * (PEOPLE.id != own) * 40 / 39 for own in range(1, 41)}
    options = SAMPLED | {"replicate_weights": "rep", "replicate_scale": 39 / 40}
    found = term(PEOPLE.assign(**weights), "y ~ arm * u", **options).reported
    refits = [sm.WLS.from_formula("y ~ arm * u", PEOPLE, weights=w).fit() for w in weights.values()]
    error = np.std([own.params["arm:u"] for own in refits]) * np.sqrt(39)
    assert found.coefficients[0].std_error == pytest.approx(error, rel=0.05)
    assert found.df_denominator == 36


def test_a_surveys_percentiles_are_weighted():
    data = PEOPLE.assign(w=np.where(PEOPLE.z > 0, 9, 1))
    places = [own.value for own in term(data, **DESIGN).effects.at]
    assert places == pytest.approx(np.quantile(data.z.repeat(data.w), [0.16, 0.5, 0.84]), abs=0.05)


def test_counts_without_excess_zeros_or_spread_end_at_the_poisson_model():
    data = PEOPLE.assign(count=np.random.default_rng(0).binomial(6, 0.3, len(PEOPLE)))
    plain = term(data, "count ~ x * z", family="poisson")
    item = term(data, "count ~ x * z", family="negative-binomial", zero_inflation="~ 1")
    assert t(item.reported) == pytest.approx(t(plain.reported), abs=1e-3)
    assert t(item.adjusted) == pytest.approx(t(plain.adjusted), abs=0.02)


def test_risks_that_the_line_takes_below_zero_are_audited_with_a_note():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(-1, 1, (2, 2000))
    data = pd.DataFrame({"x": x, "z": z, "y": 1 * (rng.random(2000) < 0.5 * x.clip(0))})
    result = interaudit.audit(data, "y ~ x * z", family="binomial", link="identity", checks=[])
    assert any("fitted risks reach 0 or 1" in note for note in result.model.notes)
    assert abs(t(result.interactions[0].adjusted)) < 3


def fits_of_statsmodels():
    cox = {"data": PEOPLE, "status": "event"}
    yield sm.PHReg.from_formula("time ~ x * z + g", **cox, ties="efron").fit()
    yield sm.PHReg.from_formula("month ~ x * z", **cox, entry="entry", strata="g").fit()
    yield sm.PHReg.from_formula("time ~ x * z", **cox).fit(groups=PEOPLE.id)
    yield BetaModel.from_formula("share ~ x * z", PEOPLE, exog_precision_formula="u").fit(disp=0)
    for kind in (sm.ZeroInflatedPoisson, sm.ZeroInflatedNegativeBinomialP):
        zeros = sm.add_constant(PEOPLE.u)
        yield kind.from_formula("count ~ x * z", PEOPLE, exog_infl=zeros).fit(maxiter=300, disp=0)


def test_fits_of_statsmodels_keep_their_numbers():
    for fitted in fits_of_statsmodels():
        (item,) = interaudit.audit(fitted, checks=[]).interactions
        own = np.asarray(fitted.tvalues)[fitted.model.exog_names.index("x:z")]
        assert t(item.reported) == pytest.approx(own) and item.adjusted.p_value is not None


@pytest.mark.parametrize(
    ("changes", "formula", "options", "words"),
    [
        ({"time": PEOPLE.time - 0.01}, COX, {}, "time is negative in row"),
        ({"event": PEOPLE.id % 3}, COX, {}, "has the values 0, 1, 2.*event == 2"),
        ({"event": PEOPLE.g}, COX, {}, "holds text"),
        ({"event": 0}, COX, {}, "No row has an event"),
        ({}, "Surv(month, entry, event) ~ x * z", {}, 'subset "entry > month"'),
        ({}, 'Surv(entry, month, type = "interval2") ~ x * z', {}, "interval censoring"),
        ({}, f"{COX} + (1|id)", {}, "strata.site. or --cluster"),
        ({}, f"{COX} + frailty(id)", {}, "use --cluster"),
        ({}, COX, {"family": "poisson"}, "belong to a Cox model"),
        ({}, "y ~ x * z + strata(g)", {}, "belong to a Cox model"),
        ({"psu": PEOPLE.psu * (PEOPLE.stratum != 4)}, "y ~ x * z", DESIGN, "stratum 4 .* only one"),
        ({}, "y ~ x * z", DESIGN | {"subset": "psu == 1"}, "no degrees of freedom"),
        ({}, "y ~ x * z", DESIGN | {"weight_type": "frequency"}, "takes sampling weights"),
        ({}, "y ~ x * z", SAMPLED | {"replicate_weights": "r"}, "replicate-scale"),
        ({"share": PEOPLE.share.round(1)}, "share ~ x * z", {"family": "beta"}, "quasibinomial"),
        ({}, "y ~ x * z", {"zero_inflation": "~ 1"}, "needs --family poisson"),
        ({}, "count ~ x * z | u", {"family": "poisson", "zero_inflation": "1"}, "--zero-inflation"),
        ({}, "count ~ x * z", {"family": "poisson", "zero_inflation": "~ (1|id)"}, "plain"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(changes, formula, options, words):
    with pytest.raises(interaudit.InputError, match=words):
        term(PEOPLE.assign(**changes), formula, **options)

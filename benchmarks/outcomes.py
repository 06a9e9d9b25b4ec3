"""Survival times, surveys, zero-inflated counts, proportions and risk differences.

As in `repeated`, each design with curved main effects is a scenario, and a study with a clear term.
"""

import numpy as np
import pandas as pd
from repeated import TRUE_COUNTS, with_clear_terms
from scenarios import Scenario, bowl, correlated
from scipy.special import expit, ndtr
from studies import study

FALSE = {}
SURVIVAL = "Surv(time, event) ~ x * z"


def predictors(rng, rows, effect, bound=np.inf):
    x, z = np.clip(correlated(rng, rows, 0.6), -bound, bound)
    return pd.DataFrame({"x": x, "z": z}), bowl(x, z) + effect * x * z


def followed(rng, times, share=0.7):
    """Follow-up ends at random, so that about that share of the events are seen."""
    ended = rng.uniform(0, 2 * np.quantile(times, share), len(times))
    return {"time": np.minimum(times, ended), "event": 1 * (times <= ended)}


def cohort(rows, share, ties=False):
    def draw(rng, effect):
        data, eta = predictors(rng, rows, effect)
        data = data.assign(**followed(rng, rng.weibull(1.5, rows) * np.exp(-eta / 1.5), share))
        return data.assign(time=np.ceil(8 * data.time)) if ties else data

    return draw


def treated_by_severity(rng, effect):
    """In hospitals with baselines of their own, people enter late and the sicker get treated."""
    z, site = rng.normal(size=600), rng.integers(0, 8, 600)
    x, start = 1 * (rng.random(600) < expit(2 * z)), rng.uniform(0, 0.5, 600)
    rates = np.exp(0.25 * z**2 + 0.3 * z + effect * x * z + rng.normal(size=8)[site])
    seen = followed(rng, rng.exponential(1 / rates))
    columns = {"x": x, "z": z, "site": site, "start": start, "stop": start + seen["time"]}
    return pd.DataFrame(columns | {"event": seen["event"]})


def matched_sets(rng, effect):
    (data, eta), match = predictors(rng, 900, effect), np.repeat(np.arange(300), 3)
    draws = (eta + rng.gumbel(size=900)).reshape(-1, 3)
    return data.assign(match=match, case=1 * (draws == draws.max(1, keepdims=True)).ravel())


def recurrences(rng, effect):
    """Four spells of each person, whose frailty is on the scale of time."""
    (data, eta), person = predictors(rng, 600, effect), np.repeat(np.arange(150), 4)
    shared = np.sqrt(0.5) * (rng.normal(size=150)[person] + rng.normal(size=600))
    times = -np.log(ndtr(shared)) * np.exp(-eta)
    return data.assign(id=person, **followed(rng, times))


def surveyed(strata, per_stratum, size, answers=False):
    """Sampling units differ in their level and in their own interaction."""

    def draw(rng, effect):
        units = strata * per_stratum
        unit = np.repeat(np.arange(units), size)
        data, eta = predictors(rng, len(unit), effect)
        level, slope = rng.normal(0, [[0.3], [0.1]], (2, units))[:, unit]
        eta = eta + level + slope * data.x * data.z
        y = 1 * (rng.random(len(eta)) < expit(eta - 1)) if answers else rng.normal(eta)
        stratum, psu = np.divmod(unit, per_stratum)
        weights = rng.lognormal(5, 0.5, len(unit)) * (1 + (data.x > 0))
        return data.assign(y=y, stratum=stratum, psu=psu, w=weights, adult=rng.random(len(y)) < 0.6)

    return draw


def jackknifed(rng, effect):
    data = surveyed(1, 40, 20)(rng, effect)
    replicates = {f"rep{unit}": data.w * (data.psu != unit) * 40 / 39 for unit in range(40)}
    return data.drop(columns=["psu", "stratum"]).assign(**replicates)


def inflated(size=None, groups=0):
    def draw(rng, effect):
        (data, eta), group = predictors(rng, 600, effect, 2), np.arange(600) % max(groups, 1)
        means = np.exp(0.7 + eta + rng.normal(0, 0.4, 600)[group] * bool(groups))
        means = means * rng.gamma(size, 1 / size, 600) if size else means
        counts = rng.poisson(means) * (rng.random(600) > expit(0.7 * data.x - 1))
        return data.assign(y=counts, g=group)

    return draw


def proportions(rows, widening=0.0, groups=0):
    def draw(rng, effect):
        (data, eta), group = predictors(rng, rows, effect), np.arange(rows) % max(groups, 1)
        mean = expit(eta - 1 + rng.normal(0, 0.4, rows)[group] * bool(groups))
        precision = np.exp(2.5 + widening * data.z)
        y = rng.beta(mean * precision, (1 - mean) * precision).clip(1e-6, 1 - 1e-6)
        return data.assign(y=y, g=group)

    return draw


def risks(rng, effect):
    z = rng.uniform(-1, 1, 1500)
    x = 1 * (rng.random(1500) < expit(3 * z))
    risk = 0.05 + 0.3 * z**2 + 0.15 * x + effect * x * (z + 1)
    return pd.DataFrame({"y": 1 * (rng.random(1500) < risk), "x": x, "z": z})


WEIGHTED = {"weights": "w", "weight_type": "sampling"}
DESIGN = WEIGHTED | {"strata": "stratum", "cluster": "psu"}
INFLATED = TRUE_COUNTS | {"family": "negative-binomial", "zero_inflation": "~ x"}
BETA = {"family": "beta"}
GROUPED = "y ~ x * z + (1|g)"
CURVES = {
    "cox": Scenario(cohort(400, 0.7), 0.33, SURVIVAL),
    "cox-few-events": Scenario(cohort(600, 0.1), 0.6, SURVIVAL),
    "cox-tied-times": Scenario(cohort(400, 0.7, ties=True), 0.33, SURVIVAL),
    "cox-strata-late-entry": Scenario(
        treated_by_severity, 0.55, "Surv(start, stop, event) ~ x * z + strata(site)"
    ),
    "cox-clustered": Scenario(recurrences, 0.28, SURVIVAL, options={"cluster": "id"}),
    "conditional-logit": Scenario(matched_sets, 0.4, "Surv(1, case) ~ x * z + strata(match)"),
    "survey": Scenario(surveyed(15, 2, 30), 0.22, options=DESIGN),
    "survey-subpopulation": Scenario(
        surveyed(20, 3, 30, answers=True),
        0.42,
        options=DESIGN | {"family": "binomial", "subset": "adult"},
    ),
    "survey-replicates": Scenario(
        jackknifed, 0.22, options=WEIGHTED | {"replicate_weights": "rep", "replicate_scale": 0.975}
    ),
    "zero-inflated-poisson": Scenario(inflated(), 0.17, options=INFLATED | {"family": "poisson"}),
    "zero-inflated-negative-binomial": Scenario(inflated(3), 0.24, options=INFLATED),
    "zero-inflated-mixed": Scenario(
        inflated(groups=30), 0.17, GROUPED, options=INFLATED | {"family": "poisson"}
    ),
    "beta": Scenario(proportions(300), 0.19, options=BETA),
    "beta-dispersion": Scenario(proportions(300, 0.5), 0.19, options=BETA | {"dispersion": "~ z"}),
    "beta-small": Scenario(proportions(60, 0.5), 0.6, options=BETA | {"dispersion": "~ z"}),
    "beta-mixed": Scenario(proportions(300, groups=25), 0.19, GROUPED, options=BETA),
    "risk-differences": Scenario(risks, 0.16, options={"family": "binomial", "link": "identity"}),
}
TRUE = with_clear_terms(CURVES)


def waning(rng, x, eta, early, late):
    """The log hazard ratio of x changes once, when about half of the events have been."""
    first, second = (rng.exponential(np.exp(-eta - size * x)) for size in (early, late))
    return followed(rng, np.where(first < 0.8, first, 0.8 + second), 0.95)


@study(FALSE, SURVIVAL)
def a_treatment_that_wears_off(rng):
    x, z = rng.integers(0, 2, 1000), rng.normal(size=1000)
    return {"x": x, "z": z, **waning(rng, x, z, -1.2, 0)}


@study(FALSE, SURVIVAL)
def a_marker_of_early_risk(rng):
    x, z = rng.normal(size=1000), rng.integers(0, 2, 1000)
    return {"x": x, "z": z, **waning(rng, x, 1.5 * z - 0.7, 0.7, 0)}


@study(TRUE, SURVIVAL)
def a_subgroup_beside_a_waning_effect(rng):
    x, z = rng.integers(0, 2, 1000), rng.normal(size=1000)
    return {"x": x, "z": z, **waning(rng, x, z - 0.5 * x * z, -1.2, 0)}

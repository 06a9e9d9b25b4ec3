"""Repeated measures: error strata, correlated residuals and estimating equations.

Each design has curved main effects. It is a scenario with a small interaction or none, and a study
with a large one.
"""

from functools import partial

import numpy as np
import pandas as pd
from scenarios import Scenario, bowl, correlated
from scipy.special import ndtr
from scipy.stats import poisson
from studies import Study, series, study

FALSE = {}
WELL_POWERED = 1.8


def covariate_by_condition(rng, effect):
    """The groups differ in a covariate whose curve differs between three unequal conditions."""
    person, z = np.divmod(np.arange(180), 3)
    age = rng.normal(size=60)
    x = (age**2 + rng.normal(0, 0.7, 60) > 0.8)[person] * 1
    noise = rng.normal(size=60)[person] + rng.normal(size=180) * np.array([0.5, 0.7, 1.4])[z]
    y = 0.4 * z * age[person] ** 2 + effect * x * z + noise
    return pd.DataFrame(
        {"y": y, "x": x, "z": np.array(list("pqr"))[z], "age": age[person], "id": person}
    )


def split_plot(rng, effect):
    """The whole plots' treatment goes with the soil of their subplots."""
    plot = np.repeat(np.arange(16), 6)
    block, z = np.divmod(plot, 2)
    x = rng.normal(z)
    noise = rng.normal(size=8)[block] + rng.normal(0, 0.6, 16)[plot] + rng.normal(size=96)
    y = 0.35 * x**2 + effect * x * z + noise
    return pd.DataFrame({"y": y, "x": x, "z": z, "block": block})


def followed(count, length, memory, record=None, level=0.0):
    """Series with missing waves. x and z remember too, and z has a part that stays."""

    def draw(rng, effect):
        person, week = np.divmod(np.arange(count * length), length)
        first, second = (
            np.concatenate([series(rng, length, 0.5) for _ in range(count)]) for _ in "xz"
        )
        x, z = first, 0.6 * first + 0.6 * second + 0.5 * rng.normal(size=count)[person]
        noise = np.concatenate([memory(rng, length) for _ in range(count)])
        mean = bowl(x, z) + effect * x * z
        y = record(mean, noise) if record else mean + noise + level * rng.normal(size=count)[person]
        data = pd.DataFrame({"y": y, "x": x, "z": z, "id": person, "week": week})
        return data[rng.random(len(data)) > 0.1]

    return draw


def fading(rng, length):
    return series(rng, length, 0.7)


def lasting(rng, length):
    return np.sqrt(0.5) * (rng.normal() + rng.normal(size=length))


def widening(rng, length):
    """Neither kind: a random walk."""
    return rng.normal(0, 0.5, length).cumsum()


def answers(mean, noise):
    return 1 * (ndtr(noise) < 1 / (1 + np.exp(0.5 - mean)))


def counts(mean, noise):
    return poisson.ppf(ndtr(noise), np.exp(0.5 + mean.clip(max=4)))


def rated_by_extremes(rng, effect):
    x, z = correlated(rng, 500, 0.6)
    y = np.searchsorted([-1.5, -0.5, 0.3, 1.2], bowl(x, z) + effect * x * z - rng.gumbel(size=500))
    return pd.DataFrame({"y": y, "x": x, "z": z})


MIXED, AR1 = "y ~ x * z + (1|id)", {"correlation": "ar1", "time": "week"}
BY_ID, EXCHANGEABLE = {"series": "id"}, {"correlation": "exchangeable"}
GEE = {"cluster": "id"}
# A count of 77 or 99 that stands apart would be taken for a missing code.
TRUE_COUNTS = {"not_na": [str(code) for code in (66, 77, 88, 96, 97, 98, 99)]}
CURVES = {
    "repeated-measures-ancova": Scenario(
        covariate_by_condition, 0.85, "y ~ (age + x) * z + Error(id/z)", is_coefficient=False
    ),
    "split-plot": Scenario(split_plot, 0.85, "y ~ x * z + Error(block/z)"),
    "gls-ar1": Scenario(followed(40, 8, fading), 0.27, options=AR1 | BY_ID),
    "gls-ar1-one-series": Scenario(followed(1, 250, fading), 0.38, options=AR1),
    "gls-exchangeable": Scenario(followed(50, 5, lasting), 0.37, options=EXCHANGEABLE | BY_ID),
    "lme-ar1": Scenario(followed(30, 12, fading, level=1), 0.28, MIXED, options=AR1),
    "lme-ar1-6-series": Scenario(followed(6, 40, fading, level=1), 0.27, MIXED, options=AR1),
    "lme-ar1-wrong-structure": Scenario(followed(30, 10, widening), 0.2, MIXED, options=AR1),
    "gee-linear": Scenario(followed(60, 5, widening), 0.23, options=EXCHANGEABLE | GEE),
    "gee-binomial-ar1": Scenario(
        followed(150, 5, fading, answers), 0.55, options=AR1 | GEE | {"family": "binomial"}
    ),
    "gee-poisson": Scenario(
        followed(60, 5, lasting, counts),
        0.2,
        options=EXCHANGEABLE | GEE | TRUE_COUNTS | {"family": "poisson"},
    ),
    "gee-independence": Scenario(
        followed(120, 5, lasting, answers),
        0.7,
        options=GEE | {"correlation": "independence", "family": "binomial"},
    ),
    "ordinal-cloglog": Scenario(
        rated_by_extremes, 0.3, options={"family": "ordinal", "link": "cloglog"}
    ),
}


def with_clear_terms(scenarios):
    return {
        f"{name}-with-a-clear-term": Study(
            partial(own.draw, effect=WELL_POWERED * own.effect),
            own.formula,
            own.options | {"terms": [own.term]},
        )
        for name, own in scenarios.items()
    }


TRUE = with_clear_terms(CURVES)


def conditions(rng, groups, spreads, effect=0.0):
    """Each person's scores drift apart over five conditions, so sphericity fails."""
    group = np.repeat(np.arange(len(groups)), groups)
    scores = (rng.normal(size=(len(group), 5)) * np.array(spreads)[group, None]).cumsum(axis=1)
    person, z = np.divmod(np.arange(scores.size), 5)
    y = scores.ravel() + effect * group[person] * z
    return {
        "y": y,
        "x": np.array(list("ab"))[group[person]],
        "z": np.array(list("pqrst"))[z],
        "id": person,
    }


@study(FALSE, "y ~ x * z + Error(id/z)")
def conditions_without_sphericity(rng):
    return conditions(rng, [10, 10], [1, 1])


@study(FALSE, "y ~ x * z + Error(id/z)", sphericity="greenhouse-geisser")
def a_small_noisy_group(rng):
    return conditions(rng, [10, 30], [2, 1])


@study(TRUE, "y ~ x * z + Error(id/z)")
def groups_that_drift_apart(rng):
    return conditions(rng, [10, 10], [1, 1], effect=1.2)

"""Designs from textbooks, each beside a true neighbor: bends, few clusters, baselines and maps."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit
from studies import study

FALSE, TRUE = {}, {}
PANEL = {"formula": "y ~ x:z | state + year", "cluster": "state"}
RETEST = "y ~ x * z + (1|id)"


def in_logs(rng, slope, shift, product):
    x, z = rng.normal(size=600), rng.integers(0, 2, 600)
    logs = 1 + slope * x + shift * z + product * x * z + rng.normal(0, 0.3, 600)
    return {"y": np.exp(logs), "x": x, "z": z}


@study(FALSE)
def steep_lognormal(rng):
    """A straight product crosses here, though the effect of z is positive everywhere."""
    return in_logs(rng, 1, 0.5, 0)


@study(TRUE)
def real_crossover(rng):
    return in_logs(rng, 0.2, 0, 0.15)


def cells(each, first=2, second=2):
    return np.divmod(np.arange(each * first * second) % (first * second), second)


@study(FALSE)
def ten_a_cell_in_logs(rng):
    x, z = cells(10)
    return {"y": rng.lognormal(0.7 * (x + z), 0.25), "x": x, "z": z}


@study(TRUE)
def ten_a_cell(rng):
    x, z = cells(10)
    return {"y": rng.normal(8 + x + z + 2.6 * x * z), "x": x, "z": z}


def states(rng, treated, effect=0.0, count=50, years=30):
    state, year = np.divmod(np.arange(count * years), years)
    x, z = (state < treated).astype(int), (year >= years // 2).astype(int)
    y = rng.normal(effect * x * z + rng.normal(size=count)[state])
    return {"y": y, "x": x, "z": z, "state": state, "year": year}


@study(FALSE, **PANEL)
def one_treated_state(rng):
    return states(rng, 1)


@study(FALSE, **PANEL)
def two_treated_states(rng):
    return states(rng, 2)


@study(TRUE, **PANEL)
def one_treated_state_far_out(rng):
    return states(rng, 1, effect=2)


def waves(rng, people=200, count=2, noise=0.7, gain=0.0):
    """x is the first measurement. True scores grow by `gain` times themselves at each wave."""
    growth = 1 + gain * np.arange(count)[:, None]
    scores = growth * rng.normal(size=people) + rng.normal(0, noise, (count, people))
    wave, person = np.divmod(np.arange(count * people), people)
    return {"y": scores.ravel(), "x": scores[0, person], "z": wave, "id": person}


@study(FALSE, RETEST)
def baseline_by_time(rng):
    return waves(rng)


@study(FALSE, RETEST)
def low_scorers_by_time(rng):
    columns = waves(rng)
    return columns | {"x": np.where(columns["x"] < np.median(columns["x"]), "low", "high")}


@study(TRUE, RETEST)
def randomized_arm_by_time(rng):
    columns = waves(rng)
    arm = columns["id"] % 2
    return columns | {"x": arm, "y": columns["y"] + 0.6 * arm * columns["z"]}


def fields(rng, count, side=24, reach=2.5):
    """Smooth random surfaces of unit variance, on a square grid."""
    edge = int(4 * reach)
    white = rng.normal(size=(count, side + 2 * edge, side + 2 * edge))
    smooth = gaussian_filter(white, (0, reach, reach))[:, edge:-edge, edge:-edge].reshape(count, -1)
    return smooth / smooth.std(axis=1, keepdims=True)


def on_a_map(rng, effect):
    x, z, shared = fields(rng, 3)
    north, east = np.divmod(np.arange(576), 24) + rng.uniform(-0.4, 0.4, (2, 576))
    y = rng.normal(effect * x * z + shared, 0.5)
    return {"y": y, "x": x, "z": z, "lat": 40 + north / 10, "lon": east / 10 - 100}


@study(FALSE)
def smooth_maps(rng):
    return on_a_map(rng, 0)


@study(TRUE)
def interaction_on_a_map(rng):
    return on_a_map(rng, 0.9)


# Misfit of the mean, and unused columns, are no dependence between rows.


@study(TRUE, "y ~ x * z + (1|plant)")
def saturating_doses(rng):
    plant = np.repeat(np.arange(16), 7)
    x, z = np.tile([1, 2, 3, 4, 6, 8, 12], 16), plant % 2
    mean = (30 + 14 * z) * -np.expm1(-x / 2) + rng.normal(0, 2, 16)[plant]
    return {"y": rng.normal(mean, 1.5), "x": x, "z": z, "plant": plant}


@study(TRUE, "y ~ x * z + a + b", family="binomial")
def table_with_other_interactions(rng):
    x, z, b = rng.integers(0, 2, (3, 2400))
    a = rng.integers(0, 4, 2400)
    chance = expit(0.5 * x + 0.3 * z + x * z + 0.9 * (a - 1.5) * (2 * b - 1) - 0.5)
    return {"y": rng.binomial(1, chance), "x": x, "z": z, "a": np.array(list("pqrs"))[a], "b": b}


@study(TRUE, family="binomial")
def sorted_twice_with_ids(rng):
    x, z = rng.normal(size=(2, 500))
    y, sex = rng.binomial(1, expit(0.3 * (x + z) + 0.55 * x * z)), rng.choice(["f", "m"], 500)
    order = np.lexsort((y, sex))
    columns = {name: own[order] for name, own in {"y": y, "x": x, "z": z, "sex": sex}.items()}
    return columns | {"id": np.arange(1, 501)}

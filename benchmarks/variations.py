"""The everyday studies of `studies.py` in other sizes, names, row orders and families."""

import numpy as np
import pandas as pd
from scipy.special import expit
from studies import additive, correlated, interacting, series, study

FALSE, TRUE = {}, {}
BINOMIAL = {"family": "binomial"}


def shuffled(rng, columns):
    order = rng.permutation(len(next(iter(columns.values()))))
    return {name: np.asarray(values)[order] for name, values in columns.items()}


def panel_series(rng, units, length, phi):
    return np.concatenate([series(rng, length, phi) for _ in range(units)])


def classes(rng, effect):
    room = np.repeat(np.arange(60), rng.integers(3, 30, 60))
    x, z = (values[room] for values in correlated(rng, 60, 0.2))
    latent = 0.3 * x + effect * x * z + 0.7 * rng.normal(size=60)[room]
    return latent, {"x": x, "z": z, "notes": np.char.add("K", room.astype(str))}


@study(FALSE, **BINOMIAL)
def unequal_classes_pass_or_fail(rng):
    latent, columns = classes(rng, 0)
    return shuffled(rng, columns | {"y": rng.binomial(1, expit(latent))})


@study(TRUE)
def unequal_classes(rng):
    latent, columns = classes(rng, 0.8)
    return shuffled(rng, columns | {"y": latent + rng.normal(size=len(latent))})


def trials(rng, effect, slopes):
    person = np.repeat(np.arange(32), 40)
    task, arm = np.tile([0, 1], 640), person % 2
    y = (rng.normal(size=32) * 0.5)[person] + slopes * rng.normal(size=32)[person] * task
    y += effect * task * arm + rng.normal(size=1280)
    names = np.array(["a", "b"])
    return {"y": y, "task": names[task], "arm": names[arm], "v7": 500 + 3 * person}


@study(FALSE, "y ~ task * arm")
def trials_taken_for_people(rng):
    return trials(rng, 0, 0.7)


@study(TRUE, "y ~ task * arm")
def trials_of_people(rng):
    return trials(rng, 1.2, 0.4)


@study(FALSE, "y ~ a * b")
def two_by_two_of_litters(rng):
    litter = np.repeat(np.arange(16), 12)
    y = 0.8 * rng.normal(size=16)[litter] + rng.normal(size=192)
    return {"y": y, "a": litter % 2, "b": litter // 8, "cage": litter}


@study(FALSE, "y ~ x * z + (1|school)")
def classes_numbered_within_schools(rng):
    room = np.repeat(np.arange(60), 15)
    x, z = (values[room].round(1) for values in correlated(rng, 60, 0.3))
    y = rng.normal(size=15)[room // 4] + 0.6 * rng.normal(size=60)[room] + rng.normal(size=900)
    return {"y": y, "x": x, "z": z, "school": room // 4, "room": room % 4}


@study(FALSE)
def one_response_copied_to_every_row(rng):
    x, z, y = additive(rng, 120)
    return shuffled(rng, {"y": y.repeat(6), "x": x.repeat(6), "z": z.repeat(6)})


@study(FALSE, family="poisson")
def daily_counts_with_dates(rng):
    x, z, rate = series(rng, 500, 0.9), series(rng, 500, 0.85), series(rng, 500, 0.85)
    dates = pd.date_range("2020-01-01", periods=500).strftime("%Y-%m-%d")
    y = rng.poisson(np.exp(1.5 + 0.2 * x + 0.4 * rate))
    return shuffled(rng, {"y": y, "x": x, "z": z, "when": dates})


def diary(rng, effect):
    person, day = np.divmod(np.arange(30 * 40), 40)
    x, z, noise = (panel_series(rng, 30, 40, phi) for phi in (0.85, 0.85, 0.75))
    y = rng.normal(size=30)[person] + 0.3 * x + effect * x * z + noise
    return {"y": y, "x": x, "z": z, "person": person, "q": day}


@study(FALSE, "y ~ x * z + (1|person)")
def diary_with_memory(rng):
    return shuffled(rng, diary(rng, 0))


@study(TRUE, "y ~ x * z + (1|person)")
def diary_with_an_interaction(rng):
    return diary(rng, 0.25)


@study(FALSE, "y ~ x * z | person + q")
def panel_without_clusters(rng):
    return diary(rng, 0)


@study(TRUE)
def slow_series(rng):
    x, z, noise = series(rng, 400, 0.9), series(rng, 400, 0.9), series(rng, 400, 0.8)
    return {"y": 0.3 * x * z + noise, "x": x, "z": z, "month": 1990 + np.arange(400) / 12}


def traits(rng, units, length, between, within):
    unit = np.repeat(np.arange(units), length)
    trait, x = rng.normal(size=units)[unit], rng.normal(size=len(unit))
    z = trait + 0.7 * rng.normal(size=len(unit))
    return between * trait * x + within * x * z + trait, {"x": x, "z": z, "unit": unit}


@study(FALSE, "y ~ x * z | unit", cluster="unit")
def slopes_differ_in_a_short_panel(rng):
    mean, columns = traits(rng, 600, 4, 0.25, 0)
    return shuffled(rng, columns | {"y": mean + rng.normal(size=2400)})


@study(FALSE, "y ~ x * z + (1|unit)", **BINOMIAL)
def traits_taken_for_states(rng):
    mean, columns = traits(rng, 70, 25, 0.6, 0)
    return columns | {"y": rng.binomial(1, expit(mean))}


@study(TRUE, "y ~ x * z | unit", cluster="unit")
def moderator_mostly_between_units(rng):
    mean, columns = traits(rng, 100, 8, 0, 0.2)
    return columns | {"y": mean + rng.normal(size=800)}


@study(FALSE, "y ~ x * z | state + year", cluster="state")
def shocks_by_size_in_few_states(rng):
    state, year = np.divmod(np.arange(20 * 14), 14)
    z, x = rng.normal(size=20)[state], 0.2 * year + 0.6 * rng.normal(size=280)
    y = 0.5 * x + 0.08 * z * year + rng.normal(size=280)
    return {"y": y, "x": x, "z": z, "state": state, "year": year}


@study(FALSE, "y ~ x * z + (1|person)")
def five_point_ratings_of_people(rng):
    x, z, latent = additive(rng, 900)
    person = np.repeat(np.arange(60), 15)
    latent += 0.6 * rng.normal(size=60)[person]
    return {"y": np.searchsorted([-0.3, 1.3, 1.9, 2.3], latent), "x": x, "z": z, "person": person}


@study(FALSE, "y ~ a * b")
def shifted_times_in_a_two_by_two(rng):
    a, b = rng.integers(0, 2, (2, 1200))
    y = 250 + np.exp(5 + 0.5 * a + 0.5 * b + 0.35 * rng.normal(size=1200))
    return {"y": y.round(), "a": np.array(["easy", "hard"])[a], "b": b}


@study(FALSE)
def percent_scores_near_the_top(rng):
    x, z, latent = additive(rng, 800)
    return {"y": 100 * expit(1.2 + 0.8 * latent), "x": x, "z": z}


@study(FALSE)
def large_counts_as_linear(rng):
    x, z = correlated(rng, 500, 0.2)
    return {"y": rng.poisson(np.exp(3 + 0.25 * x + 0.25 * z)), "x": x, "z": z}


@study(FALSE, "y ~ x * z + (1|person)")
def fast_trials_removed(rng):
    x, z, latent = additive(rng, 3000)
    person = np.repeat(np.arange(40), 75)
    y = 600 + 80 * (latent + 0.4 * rng.normal(size=40)[person])
    return {k: v[y > 540] for k, v in {"y": y, "x": x, "z": z, "person": person}.items()}


def visits(rng, in_counts, in_zeros):
    x, z = correlated(rng, 1500, 0.3)
    mean = np.exp(1.3 + 0.3 * x + 0.2 * z + in_counts * x * z) * rng.gamma(4, 0.25, 1500)
    users = rng.random(1500) < expit(0.3 + x + z + in_zeros * x * z)
    return {"y": rng.poisson(mean) * users, "x": x, "z": z}


@study(FALSE, family="negative-binomial")
def zero_inflated_visits(rng):
    return visits(rng, 0, 0)


@study(TRUE, family="negative-binomial")
def visits_of_those_who_come(rng):
    return visits(rng, -0.2, 0)


@study(TRUE, family="negative-binomial")
def whether_they_come(rng):
    return visits(rng, 0, -0.7)


def choices(rng, effect):
    person, (x, z) = np.repeat(np.arange(30), 100), correlated(rng, 3000, 0.1)
    skill = 1.1 * (x + z) + effect * x * z + 0.5 * rng.normal(size=30)[person]
    return {"y": 1 * (rng.random(3000) < 0.25 + 0.75 * expit(skill)), "x": x, "z": z, "p": person}


@study(FALSE, "y ~ x * z + (1|p)", chance=0.25, **BINOMIAL)
def four_choices_by_person(rng):
    return choices(rng, 0)


@study(TRUE, "y ~ x * z + (1|p)", chance=0.25, **BINOMIAL)
def four_choices_with_an_interaction(rng):
    return choices(rng, 0.6)


@study(FALSE, "y ~ x * z + age", reliability={"x": 0.75, "z": 0.85}, **BINOMIAL)
def unreliable_risk_factors(rng):
    a, b = correlated(rng, 3000, 0.6)
    x, z = a + rng.normal(size=3000) / 3**0.5, b + 0.42 * rng.normal(size=3000)
    age, y = 50 + 4 * a + 9 * rng.normal(size=3000), rng.binomial(1, expit(0.8 * a**2 + b - 1))
    return {"y": y, "x": 50 + 10 * x, "z": z, "age": age}


@study(TRUE)
def survey_with_other_answers(rng):
    columns = interacting(rng)
    y, noise = columns["y"], rng.normal(size=(3, 800))
    others = {"mood": (50 + 8 * (y + noise[0])).round(), "item": (y + noise[1]).round()}
    ranks = {"rank": (y + noise[2]).argsort().argsort(), "grade": pd.qcut(y, 12).astype(str)}
    return columns | others | ranks | {"age": rng.integers(18, 80, 800)}


@study(TRUE)
def sorted_by_a_predictor(rng):
    columns = interacting(rng)
    order = np.argsort(-columns["x"])
    columns["y"] += 0.3 * columns["x"] ** 2
    return {name: values[order] for name, values in columns.items()} | {"t": np.arange(800)}


@study(TRUE)
def rounded_skewed_scores(rng):
    columns = interacting(rng, rng.gamma(1.5, 0.8, 800))
    return columns | {"y": (columns["y"] / 1.2).round() + 5}


@study(TRUE)
def noise_that_grows_with_a_predictor(rng):
    columns = interacting(rng, np.zeros(800))
    return columns | {"y": columns["y"] + np.exp(0.3 * columns["x"]) * 0.8 * rng.normal(size=800)}


@study(TRUE)
def crossover_of_skewed_times(rng):
    x, z = correlated(rng, 500, 0.3)
    return {"y": np.exp(6 + 0.05 * x + 0.12 * x * z + 0.3 * rng.normal(size=500)), "x": x, "z": z}

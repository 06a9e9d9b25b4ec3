"""The causes of `designs.py` in other shapes."""

import numpy as np
import pandas as pd
from designs import PANEL, RETEST, cells, fields, states, waves
from scipy.special import expit
from studies import correlated, interacting, series, study

FALSE, TRUE = {}, {}


@study(FALSE)
def times_that_add_as_speeds(rng):
    x, z = rng.uniform(-1, 1, 300), rng.integers(0, 2, 300)
    return {"y": 1000 / rng.normal(2 + 0.6 * x + 0.5 * z, 0.2).clip(0.4), "x": x, "z": z}


@study(FALSE, "y ~ factor(x) * factor(z)")
def six_a_cell_in_logs(rng):
    x, z = cells(6, 3, 2)
    return {"y": rng.lognormal(0.6 * x + 0.8 * z, 0.25), "x": x, "z": z}


@study(TRUE, "y ~ factor(x) * factor(z)")
def six_a_cell(rng):
    x, z = cells(6, 3, 2)
    return {"y": rng.normal(20 + x + 2 * z + 2.2 * x * z), "x": x, "z": z}


@study(FALSE)
def spending_with_a_floor(rng):
    x, z = correlated(rng, 700, 0.2)
    return {"y": (rng.lognormal(0.5 * (x + z), 0.5) - 0.8).clip(0).round(2), "x": x, "z": z}


@study(FALSE, "y ~ x * z + (1|id)")
def log_times_with_long_tails(rng):
    person, (x, z) = np.repeat(np.arange(24), 40), cells(240)
    logs = 0.3 * (x + z) + rng.normal(0, 0.2, 24)[person] + 0.15 * rng.standard_t(5, 960)
    return {"y": np.exp(6 + logs).round(), "x": x, "z": z, "id": person}


@study(FALSE, **PANEL)
def three_treated_states(rng):
    return states(rng, 3, count=30, years=12)


@study(FALSE, "y ~ x * z + factor(year)", cluster="state")
def one_treated_state_with_memory(rng):
    columns = states(rng, 1, count=20, years=16)
    memory = np.concatenate([series(rng, 16, 0.7) for _ in range(20)])
    return columns | {"y": rng.normal(size=20)[columns["state"]] + memory}


@study(TRUE, **PANEL)
def three_treated_states_far_out(rng):
    return states(rng, 3, effect=2, count=30, years=12)


@study(FALSE, RETEST)
def centered_baseline_in_four_waves(rng):
    columns = waves(rng, 120, 4)
    return columns | {"x": (columns["x"] - columns["x"].mean()).round(2)}


@study(FALSE, RETEST)
def extreme_groups_by_time(rng):
    data = pd.DataFrame(waves(rng, 150)).assign(y=lambda d: (50 + 10 * d.y).round())
    first = data.y.to_numpy()[data.id]
    data = data.assign(x=np.where(first > 50, "high", "low"), z=np.array(["pre", "post"])[data.z])
    return dict(data[np.abs(first - 50) > 5].items())


@study(FALSE, RETEST)
def thirds_of_few_people_by_time(rng):
    columns = waves(rng, 45)
    return columns | {"x": pd.qcut(columns["x"], 3, ["low", "mid", "high"]).astype(str)}


@study(TRUE, RETEST)
def the_able_gain_more(rng):
    return waves(rng, 150, 4, noise=0.5, gain=0.25)


@study(TRUE, RETEST)
def separate_screening_by_time(rng):
    columns = waves(rng, 200, 3)
    columns["y"] = columns["y"] + 0.4 * (columns["z"] == 2) * columns["x"]
    return {name: values[200:] for name, values in columns.items()}


def scattered(rng, effect, rows, reach):
    chosen = rng.choice(1600, rows, replace=False)
    x, z, shared = fields(rng, 3, 40, reach)[:, chosen]
    x, z = np.array([x, z]) + rng.normal(0, 0.3, (2, rows))
    north, east = np.divmod(chosen, 40)
    return effect * x * z + shared, {"x": x, "z": z, "Northing": north, "Easting": east}


@study(FALSE)
def scattered_plots(rng):
    mean, columns = scattered(rng, 0, 250, 5)
    return columns | {"y": rng.normal(mean, 0.5)}


@study(FALSE, family="binomial", place=("u", "v"))
def presence_on_a_map(rng):
    mean, columns = scattered(rng, 0, 900, 3)
    columns["u"], columns["v"] = columns.pop("Easting"), columns.pop("Northing")
    return columns | {"y": rng.binomial(1, expit(1.5 * mean))}


@study(TRUE)
def scattered_plots_that_interact(rng):
    mean, columns = scattered(rng, 0.8, 400, 3)
    return columns | {"y": rng.normal(mean, 0.5)}


@study(TRUE, "y ~ x * z + a + b + c")
def ratings_with_a_missing_product(rng):
    x, z, a, b, c = rng.integers(1, 6, (5, 3000))
    y = rng.normal(0.06 * x * z + 0.3 * (a - 3) * (b - 3) + 0.2 * np.sin(2 * c))
    return {"y": y, "x": x, "z": z, "a": a, "b": b, "c": c}


@study(TRUE)
def logistic_growth_by_week(rng):
    x, z = cells(6, 12, 2)
    return {"y": rng.normal((20 + 8 * z) * expit(x - 4), 1.5), "x": x, "z": z}


@study(TRUE, "y ~ x * z + tenure")
def with_a_band_of_a_control(rng):
    columns, tenure = interacting(rng), rng.uniform(0, 30, 800)
    columns["y"] += np.sin(tenure / 1.5)
    return columns | {"tenure": tenure, "band": pd.cut(tenure, 12).astype(str)}


@study(TRUE)
def with_ranks_of_other_columns(rng):
    data = pd.DataFrame(interacting(rng)).assign(site=rng.integers(0, 8, 800))
    left = data.y - 0.6 * (data.x + data.z)
    data = data.assign(a=left.rank(), b=data.groupby("site").y.rank(), c=data.z.rank())
    return dict(data.sort_values(["site", "y"]).assign(line=np.arange(800)).items())


def rare_events(rng, product):
    x, z = cells(25, 4, 2)
    logs = np.array([0.5, 0, -0.5, 0.3])[x] - z * (1.6 + product * np.array([-1, 1, 0, 1])[x])
    y = rng.poisson(np.exp(logs))
    # A cell without any event has no estimate, which is another matter.
    for cell in np.flatnonzero(np.bincount(2 * x + z, y) == 0):
        y[cell] = 1
    return {"y": y, "x": np.array(list("pqrs"))[x], "z": z}


@study(FALSE, family="poisson")
def sparse_cells(rng):
    return rare_events(rng, 0)


@study(TRUE, family="poisson")
def sparse_cells_that_interact(rng):
    return rare_events(rng, 1.3)

"""Large or wide studies for speed.py. Each gives its columns, its formula and any options."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit


def terms(rng, count):
    """Many interactions with one variable, on 2,000 rows."""
    x = rng.normal(size=2000)
    others = {f"c{j}": 0.3 * x + rng.normal(size=2000) for j in range(count)}
    y = sum(c * (0.1 + 0.15 * x * (j % 2)) for j, c in enumerate(others.values()))
    return {"y": y + rng.normal(size=2000), "x": x} | others, f"y ~ x * ({' + '.join(others)})"


def controls(rng, count):
    """One interaction among many numeric controls, on 2,000 rows."""
    columns = product(rng, 2000)
    others = {f"c{j}": 0.3 * columns["x"] + rng.normal(size=2000) for j in range(count)}
    columns["y"] += 0.1 * sum(others.values())
    return columns | others, f"y ~ x * z + {' + '.join(others)}"


def maximal(rng, subjects, binary=False):
    """A 2 x 2 x 2 experiment with every random slope, and twice as many items as subjects."""
    subject, item = np.divmod(np.arange(2 * subjects**2), 2 * subjects)
    a, b, c = ((((subject + item) >> bit) & 1) - 0.5 for bit in range(3))
    design = np.column_stack([np.ones(len(a)), a, b, c, a * b, a * c, b * c, a * b * c])
    spread = np.array([0.6, 0.3, 0.2, 0.2, 0.15, 0.1, 0.1, 0.05])
    slopes = (
        rng.normal(size=(subjects, 8))[subject] + 0.7 * rng.normal(size=(2 * subjects, 8))[item]
    )
    mean = (design * ([0, 0.3, 0.2, 0.2, 0.4, 0.3, 0, 0.5] + spread * slopes)).sum(axis=1)
    y = 1 * (rng.random(len(a)) < expit(mean)) if binary else mean + rng.normal(size=len(a))
    columns = {"y": y, "a": a, "b": b, "c": c, "subject": subject, "item": item}
    return columns, "y ~ a * b * c + (a * b * c|subject) + (a * b * c|item)"


def maximal_logit(rng, subjects):
    return *maximal(rng, subjects, binary=True), "--family", "binomial"


def workers(rng, count):
    """Two large sets of fixed effects: five rows a worker, and four workers a firm."""
    columns, firms = product(rng, 5 * count), count // 4
    worker = np.arange(5 * count) // 5
    moved = rng.random(5 * count) < 0.3
    firm = np.where(moved, rng.integers(0, firms, 5 * count), rng.integers(0, firms, count)[worker])
    columns["y"] += rng.normal(size=count)[worker] + rng.normal(size=firms)[firm]
    formula = "y ~ x * z + factor(worker) + factor(firm)"
    return columns | {"worker": worker, "firm": firm}, formula, "--cluster", "worker"


def tallies(rng, people):
    """A table of 1,000 rows that stands for many people."""
    x, z, y = (v.ravel() for v in np.meshgrid(np.arange(18, 68), np.arange(8, 18), [0, 1]))
    p = expit(0.02 * (x - 40) + 0.1 * (z - 12) + 0.004 * (x - 40) * (z - 12))
    columns = {"y": y, "x": x, "z": z, "n": rng.poisson(people / 500 * np.where(y, p, 1 - p))}
    return (
        columns,
        "y ~ x * z",
        "--family",
        "binomial",
        "--weights",
        "n",
        "--weight-type",
        "frequency",
    )


def survey(rng, width):
    """20,000 rows with many columns that the model does not use."""
    columns, group = product(rng, 20000), rng.choice(["a", "b"], 20000)
    columns["y"] += 0.3 * columns["x"] * (group == "a")
    unused = {f"v{j}": rng.normal(size=20000).round(2) for j in range(width)}
    return columns | {"g": group} | unused, "y ~ x * g + z"


def product(rng, rows):
    x = rng.normal(size=rows)
    z = 0.5 * x + 0.87 * rng.normal(size=rows)
    return {"y": 0.5 * x + 0.3 * z + 0.2 * x * z + rng.normal(size=rows), "x": x, "z": z}


def plain(rng, rows):
    columns = product(rng, rows)
    return columns | {"rating": pd.qcut(columns["y"], 7, labels=False)}, "y ~ x * z"


def crossed(rng, rows):
    """Curved main effects and a true interaction, so that every check runs."""
    subjects, items = max(rows // 100, 10), int(np.clip(rows // 200, 5, 500))
    x, u = rng.normal(size=(2, rows))
    z, s, i = 0.6 * x + 0.8 * u, rng.integers(0, subjects, rows), rng.integers(0, items, rows)
    y = 0.3 * x**2 + 0.4 * x * z + rng.normal(size=rows)
    y += 0.7 * rng.normal(size=subjects)[s] + 0.4 * rng.normal(size=items)[i]
    labels = {"s": np.char.add("s", s.astype(str)), "i": np.char.add("i", i.astype(str))}
    return {"y": y, "x": x, "z": z} | labels, "y ~ x * z + (1|s) + (1|i)"


def wavy(rng, rows):
    """The same with a curve for which k doubles in a million rows."""
    columns, formula = crossed(rng, rows)
    return columns | {"y": columns["y"] + 0.1 * np.sin(3 * columns["x"])}, formula


def ratings(rng, rows):
    columns, formula = crossed(rng, rows)
    return columns | {"y": pd.qcut(columns["y"], 7, labels=False)}, formula, "--family", "ordinal"


def counts(rng, rows):
    columns, formula = crossed(rng, rows)
    return columns | {"y": rng.poisson(np.exp(columns["y"] / 3))}, formula, "--family", "poisson"


def diaries(rng, people, days=20):
    """Each person's noise has a level and a memory. `yes` is the response as an answer."""
    columns, (person, day) = product(rng, people * days), np.divmod(np.arange(people * days), days)
    noise = lfilter([1], [1, -0.6], rng.normal(size=(people, days))).ravel()
    y = columns["y"] + noise + rng.normal(size=people)[person]
    columns |= {"y": y, "yes": 1 * (y > 0), "id": person, "day": day}
    return columns, "y ~ x * z + (1|id)", "--correlation", "ar1", "--time", "day"


def long_diaries(rng, days):
    return diaries(rng, 10, days)


def moods(rng, people, days=60):
    """Diaries whose predictors have a memory too, in a model that leaves it out."""
    x, z, noise = lfilter([0.8], [1, -0.6], rng.normal(size=(3, people, days))).reshape(3, -1)
    person, day = np.divmod(np.arange(people * days), days)
    y = 0.5 * x + 0.3 * z + 0.2 * x * z + noise + rng.normal(size=people)[person]
    return {"y": y, "x": x, "z": z, "id": person, "day": day}, "y ~ x * z + (1|id)"


def cohort(rng, rows):
    """Days to an event, and for the same people a count with excess zeros and a proportion."""
    columns = product(rng, rows)
    eta, group = columns["y"] / 4, np.arange(rows) % max(rows // 50, 1)
    days, ended = np.ceil(1000 * rng.exponential(np.exp(-eta))), rng.integers(1, 2000, rows)
    columns |= {"time": np.minimum(days, ended), "event": 1 * (days <= ended), "g": group}
    columns["start"] = np.floor(columns["time"] * rng.random(rows) * (rng.random(rows) < 0.3))
    means = np.exp(1 + eta + rng.normal(0, 0.3, rows)[group]) * rng.gamma(3, 1 / 3, rows)
    columns["count"] = rng.poisson(means) * (rng.random(rows) < 0.7)
    columns["share"] = rng.beta(10 * expit(eta), 10 * expit(-eta)).clip(1e-4, 1 - 1e-4)
    columns |= {"yes": 1 * (rng.random(rows) < 0.4 + 0.1 * np.tanh(eta)), "stratum": group // 2}
    columns["w"] = rng.lognormal(5, 0.5, rows)
    return {name: own for name, own in columns.items() if name != "y"}, "Surv(time, event) ~ x * z"


def within(rng, rows):
    """A mixed analysis of variance: two groups of people, each in 2 x 5 conditions."""
    person, cell = np.divmod(np.arange(rows // 10 * 10), 10)
    group, a, b = person % 2, cell % 2, cell // 2
    y = 0.1 * a * b + 0.3 * group * a + rng.normal(size=rows)[person] + rng.normal(size=len(a))
    labels = {"id": person, "group": group, "a": a, "b": b}
    columns = {name: np.char.add(name, own.astype(str)) for name, own in labels.items()}
    return columns | {"y": y}, "y ~ group * a * b + Error(id / (a * b))"


def matched(rng, rows):
    """Sets of one case and four controls."""
    columns = product(rng, rows // 5 * 5)
    risks = columns.pop("y").reshape(-1, 5)
    case = 1 * (risks == risks.max(axis=1, keepdims=True)).ravel()
    columns |= {"case": case, "one": 1, "set": np.arange(len(case)) // 5}
    return columns, "Surv(one, case) ~ x * z + strata(set)"


def imputed(rng, rows):
    """Five stacked imputations, of a fifth of z."""
    columns, missing = product(rng, rows), rng.random(rows) < 0.2
    stack = {name: np.tile(own, 5) for name, own in columns.items()}
    stack["z"] += np.tile(missing, 5) * rng.normal(0, 0.5, 5 * rows)
    return stack | {"imp": np.repeat(np.arange(1, 6), rows)}, "y ~ x * z", "--imputations", "imp"


def written(folder, study, size):
    """The study's file, its formula and its options."""
    columns, *command = study(np.random.default_rng(1), size)
    if not (path := folder / f"{study.__name__}-{size}.csv").exists():
        pd.DataFrame(columns).round(5).to_csv(path, index=False)
    return path, *command

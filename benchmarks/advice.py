"""Whether the advice holds: plans against real audits, and the coverage of conditional effects.

    python benchmarks/advice.py [--runs 400] [plans] [choice WORDS.csv] [effects]

Prints the tables of docs/planning.md and docs/what-to-report.md. WORDS.csv needs the columns
WrittenFrequency and Familiarity, as languageR's `english` has them.
"""

import argparse
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scenarios import correlated
from scipy.special import expit
from threadpoolctl import threadpool_limits

import interaudit

CROSSED = "x * z + (1|subject) + (1|item)"


def pairs(rng, size):
    return pd.DataFrame(dict(zip("xz", correlated(rng, size, 0.6), strict=True)))


def crossed(rng, items):
    subject, item = np.divmod(np.arange(20 * items), items)
    return pairs(rng, items).iloc[item].assign(subject=subject, item=item)


def respond(rng, kind, data, mean):
    if kind == "logistic":
        return data.assign(y=rng.binomial(1, expit(mean)))
    if kind == "mixed":
        mean = mean + 0.7 * rng.normal(size=20)[data.subject]
        mean = mean + 0.5 * rng.normal(size=data.item.max() + 1)[data.item]
    return data.assign(y=mean + rng.normal(size=len(data)))


# The design, its pilot's size, the predictors, and the plan's assumptions.
DESIGNS = {
    "linear": (pairs, 300, "x * z", {"effect": 0.2, "noise": 1}),
    "logistic": (pairs, 600, "x * z", {"effect": 0.4, "family": "binomial"}),
    "mixed": (
        crossed,
        80,
        CROSSED,
        {"effect": 0.3, "noise": 1, "variance": {"subject": 0.49, "item": 0.25}},
    ),
}


def audited(kind, data):
    family = "binomial" if kind == "logistic" else "gaussian"
    return interaudit.audit(data, f"y ~ {DESIGNS[kind][2]}", family=family, checks=["basis"])["x:z"]


def rejects(job):
    kind, design, effect, run = job
    rng = np.random.default_rng([1, run])
    data = DESIGNS[kind][0](rng, design) if isinstance(design, int) else design
    return audited(kind, respond(rng, kind, data, effect * data.x * data.z)).adjusted.significant(
        0.05
    )


def rate(pool, runs, *job):
    return np.mean(pool.map(rejects, [(*job, run) for run in range(runs)], 10))


def plans(pool, runs):
    print("| Design | Predicted power | In audits | Size for 80% | In audits of that size |")
    print("|---" * 5 + "|")
    for kind, (make, size, formula, assumed) in DESIGNS.items():
        pilot = make(np.random.default_rng(0), size)
        plan = interaudit.plan(pilot, f"~ {formula}", **assumed)
        needed = plan.needed.groups.get("item", plan.needed.rows)
        # More rows like the pilot's, since a plan can know no others.
        units = pilot.drop_duplicates(["x", "z"])
        larger = units.iloc[np.arange(needed) % len(units)].reset_index(drop=True)
        larger[["x", "z"]] += np.random.default_rng(0).normal(0, 0.02, (needed, 2))
        if kind == "mixed":
            subject, item = np.divmod(np.arange(20 * needed), needed)
            larger = larger.iloc[item].assign(subject=subject, item=item)
        found = [rate(pool, runs, kind, data, assumed["effect"]) for data in (pilot, larger)]
        print(
            f"| {kind} | {plan.power:.2f} | {found[0]:.2f} | {needed:,} | {found[1]:.2f} |",
            flush=True,
        )


def choice(pool, runs, path):
    words = pd.read_csv(path).drop_duplicates("Word")[["WrittenFrequency", "Familiarity"]]
    words = ((words - words.mean()) / words.std()).set_axis(["x", "z"], axis=1)
    plan = interaudit.plan(words, "~ x * z", effect=0.6, noise=1, choose=80)
    samples = [words.sample(80, random_state=seed) for seed in range(20)]
    random = np.mean([rate(pool, runs // 10, "linear", rows, 0.6) for rows in samples])
    power, alarms = (
        rate(pool, n, "linear", plan.chosen_rows(), b) for n, b in ((runs, 0.6), (3 * runs, 0))
    )
    print(plan, f"In audits: chosen {power:.2f}, random {random:.2f}, false alarms {alarms:.3f}")


def predictor(x, z):
    """Both main effects curve. The true effect of x is its mean slope, plus 0.2·z."""
    return 0.5 * x + 0.3 * x**2 - 0.5 * np.cos(z) + 0.2 * x * z


def holds(interval, truth):
    return bool(np.all((np.array(interval.low) <= truth) & (truth <= np.array(interval.high))))


def covers(job):
    """Whether each of the reported and the adjusted intervals holds the truth."""
    kind, run = job
    rng = np.random.default_rng([2, run])
    data = DESIGNS[kind][0](rng, DESIGNS[kind][1])
    x, z = data.x.to_numpy(), data.z.to_numpy()
    found = audited(kind, respond(rng, kind, data, predictor(x, z))).effects
    slope, curve = 0.5 + 0.6 * x.mean(), found.curves[0]
    pairs = {"effects": [(own, slope + 0.2 * own.value) for own in found.at]}
    pairs["band"] = [(curve, slope + 0.2 * np.array(curve.values))]
    if response := found.response:
        chances = [(expit(predictor(x, own.value)), own.value) for own in response.at]
        truths = [np.mean(p * (1 - p) * (0.5 + 0.6 * x + 0.2 * at)) for p, at in chances]
        pairs["effects on the probability"] = list(zip(response.at, truths, strict=True))
        pairs["their difference"] = [(response.difference, truths[-1] - truths[0])]
    return coverage(pairs)


def covers_exposures(job):
    """Two exposures that both go with age, whose effect curves."""
    kind, run = job
    rng = np.random.default_rng([3, run])
    age = rng.normal(size=1500)
    x, z = 1 * (rng.random((2, 1500)) < expit(0.8 * age**2 - 1))

    def eta(x, z):
        return 0.5 * x + 0.4 * z + 0.2 * x * z + 0.25 * age**2 - 1.5

    times, data = rng.exponential(np.exp(-eta(x, z))), pd.DataFrame({"x": x, "z": z, "age": age})
    y = {"logistic": rng.binomial(1, expit(eta(x, z))), "Poisson": rng.poisson(np.exp(eta(x, z)))}
    data = data.assign(y=y.get(kind, 1 * (times < 2)), time=times.clip(max=2))
    left, family = {"logistic": ("y", "binomial"), "Poisson": ("y", "poisson")}.get(
        kind, ("Surv(time, y)", "cox")
    )
    found = interaudit.audit(data, f"{left} ~ x * z + age", family=family, checks=["basis"])
    found = found["x:z"].effects
    pairs = {"RERI": [(found.reri, np.exp(1.1) - np.exp(0.5) - np.exp(0.4) + 1)]}
    if found.response:
        mean = expit if kind == "logistic" else np.exp
        truth = mean(eta(1, 1)) - mean(eta(0, 1)) - mean(eta(1, 0)) + mean(eta(0, 0))
        pairs["second difference"] = [(found.response.difference, truth.mean())]
    return coverage(pairs)


def coverage(pairs):
    return {
        name: [[holds(own.reported, truth), holds(own.adjusted, truth)] for own, truth in listed]
        for name, listed in pairs.items()
    }


def effects(pool, runs):
    print("| Model | Intervals | Reported | Adjusted |\n|---|---|---|---|")
    jobs = [(covers, kind) for kind in DESIGNS]
    for job, kind in (*jobs, *((covers_exposures, k) for k in ("logistic", "Poisson", "Cox"))):
        found = pool.map(job, [(kind, run) for run in range(runs)], 10)
        for name in found[0]:
            shares = np.mean([own[name] for own in found], axis=0).T
            cells = (", ".join(f"{share:.3f}" for share in own) for own in shares)
            print(f"| {kind} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["plans", "effects"])
    parser.add_argument("--runs", type=int, default=400)
    arguments = parser.parse_args()
    with Pool(initializer=threadpool_limits, initargs=(1,)) as workers:
        if "plans" in arguments.parts:
            plans(workers, arguments.runs)
        if "choice" in arguments.parts:
            choice(workers, arguments.runs, arguments.parts[arguments.parts.index("choice") + 1])
        if "effects" in arguments.parts:
            effects(workers, arguments.runs)

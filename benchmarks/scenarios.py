"""Simulated studies with a known truth, for measuring error rates.

Each draws a data set whose audited term has the coefficient `effect`. With 0, every rejection is a
false one. With the scenario's own effect, a good test rejects about three times in four.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Scenario:
    """`straight` marks true main effects without curvature, where the shift test has no cause.

    Without `is_coefficient`, the term has no single coefficient that equals `effect`.
    """

    draw: Callable[[np.random.Generator, float], pd.DataFrame]
    effect: float
    formula: str = "y ~ x * z"
    term: str = "x:z"
    options: dict = field(default_factory=dict)
    straight: bool = False
    is_coefficient: bool = True


def correlated(rng, n, r):
    x = rng.normal(size=n)
    return x, r * x + np.sqrt(1 - r * r) * rng.normal(size=n)


def normal(n, r):
    return lambda rng: correlated(rng, n, r)


def normal_noise(rng, x):
    return rng.normal(size=len(x))


def fanning_noise(rng, x):
    return (0.3 + 0.7 * np.abs(x)) * rng.normal(size=len(x))


def outlying_noise(rng, x):
    return rng.normal(size=len(x)) * np.where(rng.random(len(x)) < 0.02, 10, 1)


def bowl(x, z):
    return 0.3 * x**2


def plane(x, z):
    return 0.5 * x + 0.3 * z


def simple(covariates, curve, noise=normal_noise, record=lambda y: y):
    def draw(rng, effect):
        x, z = covariates(rng)
        return pd.DataFrame(
            {"y": record(curve(x, z) + effect * x * z + noise(rng, x)), "x": x, "z": z}
        )

    return draw


def linear_dependence(rng):
    x, u = rng.uniform(-1, 1, (2, 1000))
    return x, x / 3 + 2 * u / 3


def curved_dependence(rng):
    x, u = rng.uniform(-1, 1, (2, 1000))
    return x, 4 * x**2 + u


def wavy_dependence(rng):
    x, u = rng.uniform(-1, 1, (2, 1000))
    return x, np.sign(x) * np.sin(20 * x) / 2 + u


def likert(rng):
    return np.clip(np.round(1.2 * np.array(correlated(rng, 400, 0.7)) + 4), 1, 5)


def heavy_covariates(rng):
    return np.array(correlated(rng, 400, 0.6)) / np.sqrt(rng.chisquare(5, 400) / 5)


def binary_moderator(rng):
    x, z = correlated(rng, 400, 0.7)
    return x, (z > 0).astype(float)


def curved_control(rng, effect):
    c = rng.normal(size=600)
    x, z = 0.8 * c + 0.6 * rng.normal(size=(2, 600))
    return pd.DataFrame(
        {"y": 0.6 * c**2 + effect * x * z + rng.normal(size=600), "x": x, "z": z, "c": c}
    )


def many_levels(rng, effect):
    x, z = correlated(rng, 600, 0.7)
    level = np.digitize(z, [-1, -0.45, 0, 0.45, 1])
    y = 0.3 * x**2 + effect * x * (level % 2) + rng.normal(size=600)
    return pd.DataFrame({"y": y, "x": x, "z": np.array(list("abcdef"))[level]})


def with_controls(n, count, r, curve, omitted=0.0):
    def draw(rng, effect):
        x, z = correlated(rng, n, r)
        controls = rng.normal(size=(count, n)) + 0.3 * (r > 0) * x
        if omitted:
            controls[0] = 0.6 * z + 0.8 * controls[0]
        y = (
            curve(x, z)
            + 0.2 * controls.sum(axis=0)
            + omitted * x * controls[0]
            + effect * x * z
            + rng.normal(size=n)
        )
        return pd.DataFrame(
            {"y": y, "x": x, "z": z, **{f"c{i}": c for i, c in enumerate(controls)}}
        )

    return draw


def controlled(count):
    return "y ~ x * z + " + " + ".join(f"c{i}" for i in range(count))


def three_way(inner):
    def draw(rng, effect):
        x, z = correlated(rng, 800, 0.6)
        g = rng.choice([-0.5, 0.5], 800)
        y = 0.5 * x**2 * g + effect * x * z * (1 if inner else g) + rng.normal(size=800)
        return pd.DataFrame({"y": y, "x": x, "z": z, "g": np.where(g > 0, "b", "a")})

    return draw


def missing_main_effect(rng, effect):
    x, g = rng.normal(size=300), rng.integers(0, 2, 300)
    return pd.DataFrame(
        {"y": 0.5 * x + effect * x * g + rng.normal(size=300), "x": x, "g": np.array(["a", "b"])[g]}
    )


def item_level(r, curvature):
    def draw(rng, effect):
        subject, item = np.divmod(np.arange(20 * 60), 60)
        x, z = (values[item] for values in correlated(rng, 60, r))
        y = curvature * x**2 + effect * x * z + rng.normal(size=len(x))
        y += 0.7 * rng.normal(size=20)[subject] + 0.5 * rng.normal(size=60)[item]
        return pd.DataFrame({"y": y, "x": x, "z": z, "subject": subject, "item": item})

    return draw


def grouped(sizes, curve=bowl, r=0.6, between="", slope=0.0, noise=normal_noise, binary=False):
    """`between` names the covariates that are constant within groups."""

    def draw(rng, effect):
        group = np.repeat(np.arange(len(sizes)), sizes)
        x, z = correlated(rng, len(group), r)
        group_x, group_z = (values[group] for values in correlated(rng, len(sizes), r))
        if between == "z":
            x, z = np.sqrt(1 - r * r) * x + r * group_z, group_z
        elif between:
            x, z = group_x, group_z
        intercepts, slopes = rng.normal(size=(2, len(sizes)))[:, group]
        mean = curve(x, z) + effect * x * z + 0.7 * intercepts + slope * slopes * x
        y = rng.binomial(1, expit(mean - 0.5)) if binary else mean + noise(rng, x)
        return pd.DataFrame({"y": y, "x": x, "z": z, "g": group})

    return draw


def generalized(n, respond):
    def draw(rng, effect):
        x, z = correlated(rng, n, 0.6)
        return pd.DataFrame({"y": respond(rng, x, effect * x * z), "x": x, "z": z})

    return draw


def coin(rng, x, extra):
    return rng.binomial(1, expit(-0.5 + 0.5 * x + 0.2 * x**2 + extra))


def clumped_counts(rng, x, extra):
    return rng.poisson(np.exp(1 + 0.3 * x - 0.15 * x**2 + extra) * rng.gamma(2, 0.5, len(x)))


def surveyed(rng, effect):
    frame = simple(normal(600, 0.6), bowl)(rng, effect)
    return frame.assign(w=np.exp(0.7 * rng.normal(size=600)))


def one_wild_row(rng, effect):
    frame = simple(normal(200, 0.0), plane)(rng, effect)
    frame.loc[0] = [14, 3.5, 3.5]
    return frame


def one_wild_group(rng, effect):
    frame = grouped([30] * 20, plane, r=0.0)(rng, effect)
    return frame.assign(y=frame.y + 3 * frame.x * frame.z * (frame.g == 0))


def median_splits(rng, effect):
    x, z = correlated(rng, 1000, 0.6)
    y = 0.3 * x**2 + effect * (x > 0) * (z > 0) + rng.normal(size=1000)
    return pd.DataFrame({"y": y, "x": x, "z": z})


def panel(firms, years, slopes=0.0):
    """With `slopes`, each firm and each year has its own slope of x, and the rows are dependent."""

    def draw(rng, effect):
        firm, year = np.divmod(np.arange(firms * years), years)

        def shared():
            return rng.normal(size=firms)[firm] + rng.normal(size=years)[year]

        level = shared()
        x, z = np.array(correlated(rng, len(firm), 0.6)) + 0.4 * level
        z = z + slopes * shared()
        y = bowl(x, z) + effect * x * z + level + slopes * shared() * x + rng.normal(size=len(x))
        return pd.DataFrame({"y": y, "x": x, "z": z, "firm": firm, "year": year})

    return draw


def imputed(rng, effect, count=5):
    """A third of y is missing at random, and is drawn from its posterior under a rich model."""
    frame = simple(normal(300, 0.6), bowl)(rng, effect)
    x, z = frame.x.to_numpy(), frame.z.to_numpy()
    lost = rng.random(300) < expit(0.5 * z - 0.7)
    columns = np.column_stack([np.vander(x, 5), np.vander(z, 5)[:, :-1], x * z])
    known, y = columns[~lost], frame.y.to_numpy()[~lost]
    estimate, squares = np.linalg.lstsq(known, y)[:2]
    root, sets = np.linalg.cholesky(np.linalg.inv(known.T @ known)), []
    for number in range(1, count + 1):
        spread = np.sqrt(squares[0] / rng.chisquare(len(y) - len(estimate)))
        drawn = estimate + spread * root @ rng.normal(size=len(estimate))
        filled = np.where(lost, columns @ drawn + spread * rng.normal(size=300), frame.y)
        sets.append(frame.assign(y=filled, Imputation_=number))
    return pd.concat(sets)


def rated(latent):
    return np.digitize(latent, [-2, -0.6, 0.4, 2]) + 1


def logistic_noise(rng, x):
    return rng.logistic(size=len(x))


def rated_in_groups(rng, effect):
    frame = grouped([12] * 40, noise=logistic_noise)(rng, effect)
    return frame.assign(y=rated(frame.y))


def small_unlike_groups(rng, effect):
    """Where penalized quasi-likelihood is at its worst."""
    group, (x, z) = np.repeat(np.arange(300), 6), correlated(rng, 1800, 0.3)
    y = rng.binomial(1, expit(plane(x, z) + effect * x * z + 2 * rng.normal(size=300)[group]))
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": group})


CROSSED = "y ~ x * z + (1|subject) + (1|item)"
GROUPED = "y ~ x * z + (1|g)"
PANEL = "y ~ x * z | firm + year"
ORDINAL = {"family": "ordinal"}
BINOMIAL, CLUSTERED = {"family": "binomial"}, {"cluster": "g"}

CURVES = {
    "quadratic": Scenario(simple(linear_dependence, lambda x, z: x**2), 0.62),
    "curved-dependence": Scenario(simple(curved_dependence, lambda x, z: x**3), 0.29),
    "weak-curve": Scenario(simple(normal(300, 0.8), lambda x, z: 0.1 * x**2), 0.58),
    "small": Scenario(simple(normal(60, 0.6), bowl), 0.9),
    "step": Scenario(simple(normal(2000, 0.6), lambda x, z: 2.0 * (x > 0.7)), 0.12),
    "skewed": Scenario(
        simple(lambda rng: np.exp(correlated(rng, 1000, 0.6)), lambda x, z: np.log(x) + np.sqrt(z)),
        0.025,
    ),
    "unequal-noise": Scenario(simple(normal(500, 0.6), bowl, fanning_noise), 0.26),
    "likert": Scenario(simple(likert, lambda x, z: np.exp(x / 2) / 3), 0.22),
    "curved-control": Scenario(curved_control, 0.29, "y ~ x * z + c"),
    "three-way": Scenario(three_way(inner=False), 0.38, "y ~ x * z * g", "x:z:g"),
    "items-dependent": Scenario(item_level(0.6, 0.2), 0.52, CROSSED),
    "items-independent": Scenario(item_level(0.0, 0.0), 0.27, CROSSED, straight=True),
    "straight": Scenario(simple(normal(300, 0.6), plane), 0.3, straight=True),
    "straight-unequal-noise": Scenario(
        simple(normal(500, 0.6), plane, fanning_noise), 0.26, straight=True
    ),
    "heavy-tails": Scenario(
        simple(heavy_covariates, lambda x, z: np.abs(x), lambda rng, x: rng.standard_t(3, len(x))),
        0.3,
    ),
    "outliers": Scenario(simple(normal(300, 0.6), plane, outlying_noise), 0.5, straight=True),
    "kink": Scenario(simple(normal(1000, 0.7), lambda x, z: 2 * np.maximum(x - 0.5, 0)), 0.21),
    "fast-wave": Scenario(simple(wavy_dependence, lambda x, z: np.sin(20 * x)), 0.26),
    "binary-moderator": Scenario(simple(binary_moderator, bowl), 0.48),
    "six-level-moderator": Scenario(many_levels, 0.42, is_coefficient=False),
    "15-controls": Scenario(with_controls(200, 15, 0.6, bowl), 0.45, controlled(15)),
    "two-way-in-three-way": Scenario(three_way(inner=True), 0.27, "y ~ x * z * g"),
    "missing-main-effect": Scenario(missing_main_effect, 0.32, "y ~ g + g:x", "g:x", straight=True),
    "median-splits": Scenario(median_splits, 0.5, "y ~ I(x > 0) * I(z > 0)", "I(x > 0):I(z > 0)"),
    "12-groups": Scenario(
        grouped([25] * 12, between="z", slope=0.3), 0.45, "y ~ x * z + (1 + x|g)"
    ),
    "12-groups-between": Scenario(grouped([25] * 12, between="xz", r=0.3), 2.5, GROUPED),
    "12-groups-straight": Scenario(
        grouped([25] * 12, plane, between="xz", r=0.3), 2.5, GROUPED, straight=True
    ),
    "unbalanced-groups": Scenario(
        grouped([2] * 20 + [10] * 15 + [80] * 5, between="xz"), 1.0, GROUPED
    ),
    "random-slopes": Scenario(
        grouped([15] * 40, plane, between="z", slope=0.4),
        0.3,
        "y ~ x * z + (1 + x|g)",
        straight=True,
    ),
    "mixed-unequal-noise": Scenario(grouped([15] * 40, noise=fanning_noise), 0.24, GROUPED),
    "logistic": Scenario(generalized(800, coin), 0.45, options=BINOMIAL),
    "logistic-200": Scenario(generalized(200, coin), 1.0, options=BINOMIAL),
    "overdispersed-counts": Scenario(
        generalized(400, clumped_counts), 0.26, options={"family": "poisson"}
    ),
    "binomial-glmm": Scenario(grouped([15] * 40, binary=True), 0.55, GROUPED, options=BINOMIAL),
    "15-clusters": Scenario(grouped([30] * 15, between="z", slope=0.3), 0.6, options=CLUSTERED),
    "50-clusters": Scenario(grouped([12] * 50, between="z", slope=0.3), 0.35, options=CLUSTERED),
    "sampling-weights": Scenario(
        surveyed, 0.28, options={"weights": "w", "weight_type": "sampling"}
    ),
    "two-way-fixed-effects": Scenario(panel(60, 8), 0.22, PANEL, options={"cluster": "firm"}),
    "two-way-clusters": Scenario(
        panel(30, 20, slopes=0.3), 0.25, PANEL, options={"cluster": ["firm", "year"]}
    ),
    "own-spline": Scenario(
        simple(normal(600, 0.7), lambda x, z: np.sin(2.5 * x) + np.abs(x)),
        0.3,
        "y ~ ns(x, 3) + ns(z, 3) + x:z",
    ),
    "imputations": Scenario(imputed, 0.42),
    "ordinal": Scenario(
        simple(normal(500, 0.6), bowl, logistic_noise, rated), 0.45, options=ORDINAL
    ),
    "ordinal-mixed": Scenario(rated_in_groups, 0.48, GROUPED, options=ORDINAL),
    "glmm-300-groups-of-6": Scenario(
        small_unlike_groups, 0.6, GROUPED, options=BINOMIAL, straight=True
    ),
}

# No interaction, but another known cause of one.
OTHER_CAUSES = {
    "omitted-moderation": Scenario(
        with_controls(500, 2, 0.0, plane, omitted=0.4), 0, controlled(2)
    ),
    "omitted-among-12-controls": Scenario(
        with_controls(400, 12, 0.0, plane, omitted=0.4), 0, controlled(12)
    ),
    "missing-slope": Scenario(grouped([20] * 30, plane, r=0.0, between="z", slope=0.4), 0, GROUPED),
    "one-wild-row": Scenario(one_wild_row, 0),
    "one-wild-group": Scenario(one_wild_group, 0, GROUPED),
    "log-scale": Scenario(
        simple(normal(500, 0.3), lambda x, z: x + z, record=lambda y: np.exp(y / 3)), 0
    ),
    "binary-as-linear": Scenario(
        simple(
            normal(1500, 0.0),
            lambda x, z: x + z - 2,
            lambda rng, x: rng.logistic(size=len(x)),
            lambda y: (y > 0) * 1.0,
        ),
        0,
    ),
    "floor": Scenario(
        simple(normal(500, 0.3), lambda x, z: x + z, record=lambda y: np.maximum(y, 0)), 0
    ),
}

# A well-powered interaction of independent covariates, and nothing else.
CLEAN = {
    "clean": Scenario(simple(normal(300, 0.0), plane), 0.3),
    "clean-90-percent-power": Scenario(simple(normal(300, 0.0), plane), 0.19),
    "clean-small": Scenario(simple(normal(80, 0.0), plane), 0.7),
    "clean-controls": Scenario(with_controls(300, 6, 0.0, plane), 0.3, controlled(6)),
    "clean-mixed": Scenario(grouped([15] * 30, plane, r=0.0), 0.25, GROUPED),
    "clean-large": Scenario(simple(normal(10_000, 0.0), plane), 0.1),
}

SCENARIOS = {**CURVES, **OTHER_CAUSES, **CLEAN}

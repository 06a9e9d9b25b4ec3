"""The engine against dense algebra and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from interaudit.engine.censored import Censored
from interaudit.engine.families import Family
from interaudit.engine.fit import Outcome, fit
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.inference import Jackknife
from interaudit.engine.laplace import LaplacePoint
from interaudit.engine.reml import CrossProducts, RemlPoint
from interaudit.engine.row_covariance import GroupedCovariance
from interaudit.engine.smoothing import Search
from interaudit.support.arrays import Columns

ROWS = 400


def grouping(rng, design):
    ones, x = np.ones((ROWS, 1)), rng.normal(size=(ROWS, 1))
    fine = np.r_[np.arange(160), rng.integers(0, 160, ROWS - 160)]
    coarse = fine // 2 if design == "nested" else np.arange(ROWS) % 7
    factors = [
        GroupFactor.of_blocks("a", fine, [np.hstack([ones, x])]),
        GroupFactor.of_blocks("b", coarse, [ones, x**2]),
    ]
    return Grouping(factors[: 1 if design == "single" else 2])


def dense_covariance(groups, theta, weights):
    total = np.diag(1 / weights)
    for factor, root in zip(groups.factors, groups.roots(theta), strict=True):
        total += (factor.codes[:, None] == factor.codes) * (
            factor.values @ root @ root.T @ factor.values.T
        )
    return total


@pytest.mark.parametrize("design", ["single", "crossed", "nested"])
def test_metric_equals_the_dense_inverse(design):
    rng = np.random.default_rng(1)
    groups, weights, values = (
        grouping(rng, design),
        rng.uniform(0.5, 2, ROWS),
        rng.normal(size=(ROWS, 3)),
    )
    theta = rng.uniform(0.2, 1, len(groups.start()))
    metric, dense = (
        GroupedCovariance(weights, groups, theta),
        dense_covariance(groups, theta, weights),
    )
    inverse = np.linalg.inv(dense)
    assert (groups.parts > 1) == (design == "nested")
    assert metric.solve(values) == pytest.approx(inverse @ values)
    assert metric.grams(Columns([values]))[0] == pytest.approx(values.T @ inverse @ values)
    assert metric.covariance(values) == pytest.approx(values.T @ dense @ values)
    assert metric.group_leverage == pytest.approx(1 - np.diag(inverse) / weights)
    assert metric.log_determinant == pytest.approx(
        np.linalg.slogdet(dense)[1] + np.log(weights).sum()
    )


def differences(function, at):
    return [(function(at + step) - function(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))]


@pytest.mark.parametrize("design", ["single", "crossed", "nested"])
def test_reml_gradient(design):
    rng = np.random.default_rng(2)
    groups = grouping(rng, design)
    data = CrossProducts.of(
        Columns([rng.normal(size=(ROWS, 7))]), rng.uniform(0.5, 2, ROWS), 2, [4], None, groups
    )
    point = RemlPoint(
        data, rng.uniform(0.2, 1, len(groups.start())), Search(spreads=np.array([0.3]))
    )
    assert point.gradient == pytest.approx(
        differences(lambda theta: point.moved(theta).value, point.theta), abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("binomial", "logit"),
        ("binomial", "cloglog"),
        ("negative-binomial", "log"),
        ("gamma", "log"),
    ],
)
def test_laplace_gradient(name, link):
    rng = np.random.default_rng(3)
    y = {"binomial": rng.integers(0, 2, ROWS), "gamma": rng.gamma(4, 0.25, ROWS)}.get(
        name, rng.poisson(2, ROWS)
    )
    outcome = replace(
        Outcome.plain(y.astype(float)), family=Family(name, link), grouping=grouping(rng, "crossed")
    )
    start = np.r_[0.3, 0.1, 0.2, 0.4, 0.1, 0.1, -0.1, [-1.0] * (name == "negative-binomial")]
    point = LaplacePoint(
        outcome, np.column_stack([np.ones(ROWS), rng.normal(size=ROWS)]), 1.0, start, np.zeros(ROWS)
    )
    assert point.gradient == pytest.approx(
        differences(lambda at: point.moved(at - start).value, start), abs=5e-3
    )


@pytest.mark.parametrize("clustered", [False, True])
def test_robust_errors_equal_a_jackknife_by_hand(clustered):
    rng = np.random.default_rng(4)
    x, y, weights = rng.normal(size=(60, 3)), rng.normal(size=60), rng.uniform(0.5, 2, 60)
    units = np.r_[np.arange(9), rng.integers(0, 9, 51)] if clustered else np.arange(60)
    result = fit(Outcome(y, weights, np.zeros(60), cluster=units if clustered else None), [x])

    def without(unit):
        root = np.sqrt(weights * (units != unit))
        return np.linalg.lstsq(root[:, None] * x, root * y)[0] - result.coefficients

    changes = np.array([without(unit) for unit in range(units.max() + 1)])
    expected = changes.T @ changes * (8 / 9 if clustered else 1)
    assert Jackknife(result).covariance(result.estimator(np.eye(3))) == pytest.approx(
        expected, rel=1e-6
    )


def test_censored_fit_maximizes_the_tobit_likelihood():
    rng = np.random.default_rng(5)
    x = np.column_stack([np.ones(ROWS), rng.normal(size=ROWS)])
    y = (x @ [0.3, 1] + rng.normal(size=ROWS)).clip(0, 2)

    def loss(beta):
        r = y - x @ beta
        return -np.select(
            [y == 0, y == 2], [stats.norm.logcdf(r), stats.norm.logsf(r)], stats.norm.logpdf(r)
        ).sum()

    result = fit(replace(Outcome.plain(y), family=Censored(floor=0, ceiling=2)), [x])
    assert result.coefficients == pytest.approx(optimize.minimize(loss, [0, 0]).x, abs=1e-4)

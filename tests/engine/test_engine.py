"""The engine against dense algebra and finite differences."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

from interaudit.engine.blocks import Block
from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.families import FAMILIES
from interaudit.engine.fit import fit
from interaudit.engine.grouped_covariance import GroupedCovariance
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.laplace import LaplacePoint, Problem
from interaudit.engine.laplace_fit import coefficient_covariance
from interaudit.engine.maximum import maximize
from interaudit.engine.outcome import Outcome
from interaudit.engine.reml import CrossProducts, RemlPoint
from interaudit.engine.smoothing import Penalized, Search
from interaudit.engine.units import Clusters, Units
from interaudit.support.arrays import Columns, constant_within, frozen

ROWS = 400


def grouping(rng, design):
    ones, x = np.ones((ROWS, 1)), rng.normal(size=(ROWS, 1))
    fine = np.r_[np.arange(160), rng.integers(0, 160, ROWS - 160)]
    coarse = fine // 2 if design == "nested" else np.arange(ROWS) % 7
    factors = [
        GroupFactor.of_blocks("a", fine, [np.hstack([ones, x])]),
        GroupFactor.of_blocks("b", coarse, [ones, x**2]),
    ]
    if design in ("chain", "crossed chain"):
        factors[1] = GroupFactor.of_blocks("b", fine // 2, [ones])
        factors += [GroupFactor.of_blocks("c", fine // 5 // 2, [ones, x])]
        top = fine // 80 if design == "chain" else np.arange(ROWS) % 35
        factors += [GroupFactor.of_blocks("d", top, [np.hstack([ones, x**2])])]
    return Grouping(factors[:1] if design == "single" else factors)


DESIGNS = ["single", "crossed", "nested", "chain", "crossed chain"]


def dense_covariance(groups, theta, weights):
    total = np.diag(1 / weights)
    for factor, root in zip(groups.factors, groups.roots(theta), strict=True):
        total += (factor.codes[:, None] == factor.codes) * (
            factor.values @ root @ root.T @ factor.values.T
        )
    return total


@pytest.mark.parametrize("design", DESIGNS)
def test_covariance_equals_the_dense_inverse(design):
    rng = np.random.default_rng(1)
    groups, weights, values = (
        grouping(rng, design),
        rng.uniform(0.5, 2, ROWS),
        rng.normal(size=(ROWS, 3)),
    )
    theta = rng.uniform(0.2, 1, len(groups.start()))
    covariance, dense = (
        GroupedCovariance(weights, groups, theta),
        dense_covariance(groups, theta, weights),
    )
    inverse = np.linalg.inv(dense)
    assert (groups.arrangement.parts > 1) == (design in ("nested", "chain"))
    assert (groups.arrangement.leading > 1) == ("chain" in design)
    assert covariance.solve(values) == pytest.approx(inverse @ values)
    assert covariance.grams(Columns([values]))[0] == pytest.approx(values.T @ inverse @ values)
    assert covariance.covariance(values) == pytest.approx(values.T @ dense @ values)
    assert covariance.group_leverage == pytest.approx(1 - np.diag(inverse) / weights)
    assert covariance.log_determinant == pytest.approx(
        np.linalg.slogdet(dense)[1] + np.log(weights).sum()
    )


@pytest.mark.parametrize("design", ["crossed", "crossed chain"])
def test_sparse_crossing_gives_what_dense_crossing_does(design, monkeypatch):
    rng = np.random.default_rng(2)
    groups, weights = grouping(rng, design), rng.uniform(0.5, 2, ROWS)
    theta, sums = rng.uniform(0.2, 1, len(groups.start())), rng.normal(size=(groups.size, 3))
    dense = GroupedCovariance(weights, groups, theta)
    monkeypatch.setattr("interaudit.engine.between.MANY_ENTRIES", 0)
    monkeypatch.setattr("interaudit.engine.between.MOST_FILLED", 2)
    sparse = GroupedCovariance(weights.copy(), groups, theta)
    assert type(sparse._between) is not type(dense._between)
    assert sparse.log_determinant == pytest.approx(dense.log_determinant)
    assert sparse.group_leverage == pytest.approx(dense.group_leverage)
    assert sparse.times_precision(sums) == pytest.approx(dense.times_precision(sums))
    assert groups.pack(sparse.traces) == pytest.approx(groups.pack(dense.traces))


@pytest.mark.parametrize("mean", [0, 3, 10, 1e3, 1e5])
def test_orthonormal_columns_keep_their_digits_however_alike_the_given_ones_are(mean):
    x, z = mean + np.random.default_rng(3).normal(size=(2, ROWS))
    columns = Block.of("x * z", np.column_stack([x**0, x, z, x * z])).orthonormal().columns
    rounding = 1e-12 + 1e-15 * mean**2  # which the product has lost already
    assert columns.T @ columns / ROWS == pytest.approx(np.eye(4), abs=rounding)


def test_a_rare_column_is_constant_within_groups_despite_rounding():
    rng, codes = np.random.default_rng(4), np.arange(20_000) // 2
    rare = 1.0 * (codes == 7) + 1e-17 * rng.normal(size=len(codes))
    columns = np.column_stack([rare, np.arange(len(codes)) == 15, rng.normal(size=len(codes))])
    assert constant_within(codes, columns).tolist() == [True, False, False]


@pytest.mark.parametrize("levels", [(30,), (30, 12), (80, 70, 9), (160, 80, 40)])
@pytest.mark.parametrize("random", [False, True])
def test_absorption_is_an_exact_projection(levels, random):
    rng = np.random.default_rng(6)
    nested = levels[0] == 160
    codes = [np.arange(ROWS) * n // ROWS if nested else rng.permutation(ROWS) % n for n in levels]
    weights, values = 1e-9 * rng.uniform(0.5, 2, ROWS), rng.normal(size=(ROWS, 2))
    groups = Grouping(
        grouping(rng, "single").factors if random else [GroupFactor.of_dummies("d", codes[0])]
    )
    theta = 3e4 * rng.uniform(0.2, 1, len(groups.start()))
    inverse = np.linalg.inv(
        dense_covariance(groups, theta, weights) if random else np.diag(1 / weights)
    )
    dummies = np.hstack([np.eye(n)[own] for n, own in zip(levels, codes, strict=True)])
    middle = np.linalg.pinv(dummies.T @ inverse @ dummies, rcond=1e-10, hermitian=True)
    projection = inverse - inverse @ dummies @ middle @ dummies.T @ inverse
    absorbed = [GroupFactor.of_dummies("d", own) for own in codes]
    covariance = GroupedCovariance(weights, Grouping(groups.random + absorbed), theta)
    assert covariance.absorbed_rank == np.linalg.matrix_rank(dummies)
    assert 1e9 * covariance.solve(values) == pytest.approx(1e9 * projection @ values, abs=1e-7)
    assert covariance.group_leverage == pytest.approx(1 - np.diag(projection) / weights, abs=1e-7)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("chunk_cells", [250_000, 500])
def test_residuals_and_estimators_equal_dense_least_squares(design, chunk_cells, monkeypatch):
    monkeypatch.setattr("interaudit.support.arrays.CHUNK_CELLS", chunk_cells)
    rng = np.random.default_rng(5)
    groups, weights = grouping(rng, design), rng.uniform(0.5, 2, ROWS)
    x, others = rng.normal(size=(ROWS, 12)), rng.normal(size=(ROWS, 3))
    y = rng.normal(size=ROWS) + groups.design @ rng.normal(size=groups.size)
    blocks = [Block.of("x", column.copy()) for column in x.T]
    result = fit(Outcome(y, weights, np.zeros(ROWS), grouping=groups), blocks)
    precision = np.linalg.inv(dense_covariance(groups, result.theta, weights))
    estimator = precision @ x @ np.linalg.inv(x.T @ precision @ x)
    assert result.estimator(np.eye(12)[:, :2]) == pytest.approx(estimator[:, :2], abs=1e-10)
    projected = precision @ (others - x @ (estimator.T @ others))
    assert result.project(others) == pytest.approx(projected, abs=1e-9)
    assert result.project(others[:, 0]) == pytest.approx(projected[:, 0], abs=1e-9)


def test_only_what_follows_from_read_only_values_is_kept():
    groups, values = grouping(np.random.default_rng(0), "crossed"), np.ones(ROWS)
    first = groups.gather(values)
    values *= 2
    assert groups.gather(values) == pytest.approx(2 * first)
    kept = weakref.ref(groups.gather(frozen(values)))
    assert groups.gather(values) is kept()
    del values
    assert kept() is None


def differences(function, at):
    return [(function(at + step) - function(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))]


@pytest.mark.parametrize("design", DESIGNS)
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


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("restricted", [True, False])
def test_the_direct_hessian_is_the_gradients_derivative(design, restricted, monkeypatch):
    monkeypatch.setattr("interaudit.engine.reml.probing_pays", lambda grouping: True)
    rng = np.random.default_rng(2)
    groups = grouping(rng, design)
    data = CrossProducts.of(
        Columns([rng.normal(size=(ROWS, 4))]), rng.uniform(0.5, 2, ROWS), 3, [], None, groups
    )
    theta = rng.uniform(0.2, 1, len(groups.start()))
    point = RemlPoint(replace(data, restricted=restricted), theta, Search())
    expected = np.array(differences(lambda at: point.moved(at).gradient, theta))
    assert point.exact_hessian == pytest.approx(expected, abs=1e-4)


def test_a_glmms_errors_need_only_some_directions_of_many_variances():
    rng = np.random.default_rng(7)
    subject, item = np.divmod(np.arange(1200), 40)
    effects = np.column_stack([np.ones(1200), rng.choice([-1.0, 1.0], (1200, 2))])
    slopes = 0.6 * rng.normal(size=(30, 3))[subject] + 0.5 * rng.normal(size=(40, 3))[item]
    y = 1.0 * (rng.logistic(size=1200) < (effects * (slopes + np.array([0.5, 1, 0]))).sum(axis=1))
    factors = [GroupFactor.of_blocks("g", codes, [effects]) for codes in (subject, item)]
    outcome = replace(
        Outcome.plain(y), family=FAMILIES["binomial"]("logit"), grouping=Grouping(factors)
    )
    point = maximize(outcome, Block.of("all", effects)).laplace
    whole = 2 * np.linalg.inv(point.exact_hessian())[-3:, -3:]
    assert np.diag(coefficient_covariance(point)) == pytest.approx(np.diag(whole), rel=1e-4)
    assert np.diag(whole)[1] > 1.02 * 2 * np.linalg.inv(point.exact_hessian()[-3:, -3:])[1, 1]


@pytest.mark.parametrize("seed", range(6))
def test_leaving_straight_curves_out_finds_the_same_smoothness(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(ROWS, 49)) + 0.7 * rng.normal(size=(ROWS, 1))
    y = columns[:, 1:9] @ rng.normal(size=8) / 5 + rng.normal(size=ROWS)
    gram, crossed = columns.T @ columns, columns.T @ y
    model = Penalized(gram, np.diag(gram), 1, [4] * 12, ROWS)
    found = model.solve(crossed, y @ y, Search(np.full(12, 1e-4), scan=False))

    def criterion(spreads):
        covariance = np.eye(ROWS) + (columns[:, 1:] * spreads.repeat(4) ** 2) @ columns[:, 1:].T
        both = np.column_stack([columns[:, 0], y])
        (a, b), (_, c) = both.T @ np.linalg.solve(covariance, both)
        return np.linalg.slogdet(covariance)[1] + np.log(a) + (ROWS - 1) * np.log(c - b * b / a)

    assert 0 < (found.block_edf < 1e-6).sum() < 12
    for step in 0.005 * np.vstack([np.eye(12), -np.eye(12)]):
        assert criterion(found.spreads + step) > criterion(found.spreads) - 1e-6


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
        Outcome.plain(y.astype(float)),
        family=FAMILIES[name](link),
        grouping=grouping(rng, "crossed"),
    )
    start = np.r_[0.3, 0.1, 0.2, 0.4, 0.1, 0.1, -0.1, [-1.0] * (name == "negative-binomial")]
    columns = np.column_stack([np.ones(ROWS), rng.normal(size=ROWS)])
    point = LaplacePoint(Problem(outcome, outcome.grouping, columns, 1.0), start, np.zeros(ROWS))
    assert point.gradient == pytest.approx(
        differences(lambda at: point.moved(at - start).value, start), abs=5e-3
    )


@pytest.mark.parametrize("link", FAMILIES["ordinal"].links)
def test_laplace_gradient_in_thresholds(link):
    rng = np.random.default_rng(3)
    family = FAMILIES["ordinal"](link).with_shape(np.array([0.4, 0.9, 1.5]))
    y, groups = rng.integers(0, 5, ROWS).astype(float), grouping(rng, "crossed")
    outcome = replace(Outcome.plain(y), family=family, grouping=groups)
    start = np.r_[0.3, 0.1, 0.2, 0.4, 0.1, 0.6, -0.1, family.shape]
    columns = np.column_stack([np.ones(ROWS), rng.normal(size=ROWS)])
    point = LaplacePoint(Problem(outcome, groups, columns, 1.0), start, np.zeros(ROWS))
    assert point.gradient == pytest.approx(
        differences(lambda at: point.moved(at - start).value, start), abs=5e-3
    )


@pytest.mark.parametrize("clustered", [False, True])
def test_robust_errors_equal_a_jackknife_by_hand(clustered):
    rng = np.random.default_rng(4)
    x, y, weights = rng.normal(size=(60, 3)), rng.normal(size=60), rng.uniform(0.5, 2, 60)
    units = np.r_[np.arange(9), rng.integers(0, 9, 51)] if clustered else np.arange(60)
    result = fit(
        Outcome(
            y, weights, np.zeros(60), units=Units((Clusters("g", units),) if clustered else ())
        ),
        [Block.of("x", x)],
    )

    def without(unit):
        root = np.sqrt(weights * (units != unit))
        return np.linalg.lstsq(root[:, None] * x, root * y)[0] - result.coefficients

    changes = np.array([without(unit) for unit in range(units.max() + 1)])
    expected = changes.T @ changes * (8 / 9 if clustered else 1)
    assert Jackknife(result).covariance(result.estimator(np.eye(3))) == pytest.approx(
        expected, rel=1e-6
    )

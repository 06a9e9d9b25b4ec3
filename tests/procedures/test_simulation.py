"""The batched simulation against plain loops of full refits."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import expit

import interaudit
from benchmarks.scenarios import SCENARIOS
from interaudit.procedures.reported import fit_reported
from interaudit.procedures.simulation import Simulator
from tests.support import adjusted_of, bound, draw, study, term, two_step_of

TESTS = ("reported", "two_step", "adjusted")


def simulator(data, formula, **options):
    model = bound(data, formula, **options)
    two_step, contrasts = two_step_of(model), model.contrasts(model.interactions[-1])[0]
    return Simulator(fit_reported(model).working, two_step, adjusted_of(model, two_step), contrasts)


def refits(data, formula, responses, **options):
    items = [term(data.assign(y=y), formula, **options) for y in responses]
    return {
        test: np.array([getattr(item, test).p_value for item in items], dtype=float)
        for test in TESTS
    }


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * z", {}),
        ("y ~ x * g + u", {"cluster": "subject"}),
        ("y ~ x * z + factor(ruler)", {"weights": "w", "weight_type": "sampling"}),
    ],
)
def test_each_replicate_of_a_linear_model_equals_its_refit(formula, options):
    data = study()
    batch = simulator(data, formula, **options)
    mean = 0.2 * data.x.to_numpy() ** 2
    responses = mean[:, None] + batch.adjusted.errors.noise[:, None] * np.random.default_rng(
        0
    ).choice([-1, 1], (480, 25))
    found, expected = (
        batch.test(
            batch.from_rows(responses[:, :1] / 2, responses - responses[:, :1] / 2)
        ).p_values,
        refits(data, formula, responses.T, **options),
    )
    assert found["reported"] == pytest.approx(expected["reported"], abs=1e-6)
    assert found["two_step"] == pytest.approx(expected["two_step"], abs=0.01)
    assert (
        np.corrcoef(found["adjusted"], expected["adjusted"])[0, 1] > 0.98
    )  # its smoothness is held


@pytest.mark.parametrize(
    ("name", "effect"),
    [
        ("items-dependent", 0),
        ("items-dependent", 0.5),
        ("logistic", 0),
        ("logistic", 0.3),
        ("binomial-glmm", 0.3),
        ("quadratic", 0.5),
    ],
)
def test_draws_of_cross_products_give_the_rates_of_full_refits(name, effect, monkeypatch):
    monkeypatch.setattr("interaudit.procedures.simulation.MOST_BOOTSTRAPPED_ROWS", 0)
    scenario, rng, runs = SCENARIOS[name], np.random.default_rng(1), 100
    data = draw(name, effect)
    batch = simulator(data, scenario.formula, **scenario.options)
    fit = batch.adjusted.fit
    mean = (
        (0.2 * data.x**2 + effect * data.x * data.z).to_numpy()
        if fit.outcome.family.linear
        else fit.fixed_part
    )

    def response():
        eta, grouping = mean.copy(), fit.outcome.grouping
        for factor, root in (
            zip(grouping.factors, fit.row_covariance.roots, strict=True) if grouping else ()
        ):
            eta += rng.normal(0, abs(root[0, 0]) * np.sqrt(fit.scale), factor.levels)[factor.codes]
        return (
            rng.normal(eta, np.sqrt(fit.scale))
            if fit.outcome.family.linear
            else rng.binomial(1, expit(eta))
        )

    found = batch.run([mean], 2000, np.random.default_rng(2))[0].p_values
    expected = refits(data, scenario.formula, [response() for _ in range(runs)], **scenario.options)
    for test in TESTS:
        rate, looped = np.mean(found[test] < 0.05), np.mean(expected[test] < 0.05)
        assert abs(rate - looped) <= 3 * np.sqrt(max(rate * (1 - rate), 0.02) / runs), test


def test_holding_the_controls_smoothness_changes_little(monkeypatch):
    data, formula = draw("clean-controls"), SCENARIOS["clean-controls"].formula
    held = simulator(data, formula)
    assert len(held.batch.held) == 6
    monkeypatch.setattr("interaudit.procedures.two_step_batch.FRESH_COLUMNS", 1000)
    fresh = simulator(data, formula)
    p_values = [
        batch.run([data.x.to_numpy() ** 2], 50, np.random.default_rng(0))[0].p_values["two_step"]
        for batch in (held, fresh)
    ]
    assert not fresh.batch.held
    assert np.corrcoef(p_values)[0, 1] > 0.97


def test_the_seed_decides_the_numbers():
    def simulated(seed):
        return interaudit.audit(
            draw("small"), "y ~ x * z", checks=["simulation"], simulations=99, seed=seed
        ).to_dict()["interactions"]

    assert simulated(5) == simulated(5) != simulated(6)
    assert min(simulated(5)[0]["checks"]["simulation"]["p_values"].values()) >= 1 / 100


def test_memory_does_not_grow_with_rows_times_replicates():
    data = draw("clean-large").sample(100_000, replace=True, random_state=0)
    batch, peaks = simulator(data, "y ~ x * z"), []
    for count in (10, 10, 5000):
        tracemalloc.start()
        batch.run([data.x.to_numpy()], count, np.random.default_rng(0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 30e6  # one matrix of rows by replicates would take 4 GB

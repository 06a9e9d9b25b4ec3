"""Threads change no result, and leave nothing behind."""

import json
import pickle
import threading
import time

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import interaudit
from interaudit.support import process
from interaudit.support.caching import Once, cached_property
from interaudit.support.parallel import each, on_all_cores
from tests.support import STUDY


@pytest.fixture
def cores(monkeypatch):
    return lambda count: monkeypatch.setattr(process, "cores", lambda: count)


def crossed_study(rows):
    rng = np.random.default_rng(0)
    x, z, u = rng.normal(size=(3, rows)) + 0.7 * rng.normal(size=rows)
    s, i = rng.integers(0, 40, rows), rng.integers(0, 70, rows)
    y = 0.2 * x**2 + 0.2 * x * z + rng.normal(size=40)[s] + rng.normal(size=70)[i]
    data = pd.DataFrame({"y": y + rng.normal(size=rows), "x": x, "z": z, "u": u, "s": s, "i": i})
    return data.assign(hit=1 * (data.y > 0))


@pytest.mark.parametrize(
    ("formula", "rows", "options"),
    [
        ("y ~ x * (z + u) + (1|s) + (1|i)", 12_000, {}),
        ("y ~ x * (z + u) | s", 3_000, {"cluster": "s"}),
        ("hit ~ x * z + (1|s)", 3_000, {"family": "binomial"}),
    ],
)
def test_results_are_the_same_to_the_last_digit_on_any_number_of_cores(
    cores, formula, rows, options
):
    results = []
    for count in (1, 2, 4):
        cores(count)
        results.append(interaudit.audit(crossed_study(rows), formula, simulations=50, **options))
    assert len({result.to_json() for result in results}) == 1
    assert pickle.loads(pickle.dumps(results[-1])).to_json() == results[0].to_json()


def test_nested_work_is_shared_and_keeps_its_order(cores):
    cores(2)
    meeting, threads = threading.Barrier(2, timeout=20), threading.active_count()

    def inner(number):
        if number < 2:
            meeting.wait()
        return number

    with on_all_cores():
        found = each(lambda outer: each(inner, range(outer, outer + 4)), [0, 10])
    assert found == [[0, 1, 2, 3], [10, 11, 12, 13]]
    assert threading.active_count() == threads


def test_the_first_error_is_raised_and_stops_the_rest(cores):
    cores(2)
    begun = []

    def work(number):
        begun.append(number)
        time.sleep(0.05 if number == 0 else 0.01)
        if number < 2:
            raise ValueError(number)

    with pytest.raises(ValueError, match="0"), on_all_cores():
        each(work, range(5_000))
    assert len(begun) < 5_000


def test_shared_values_are_computed_once(cores):
    cores(4)
    calls, once = [], Once()

    def slowly():
        calls.append(time.sleep(0.02))
        return object()

    class Shared:
        value = cached_property(lambda self: slowly())

    shared = Shared()
    with on_all_cores():
        found = each(lambda _: (shared.value, once("key", slowly)), range(8))
    assert (len(set(found)), len(calls)) == (1, 2)


def test_progress_is_told_every_stage_on_the_callers_thread(cores):
    cores(2)
    calls = []

    def progress(stage, done, total):
        calls.append((threading.get_ident(), done, total))

    interaudit.audit(crossed_study(3_000), "y ~ x * (z + u)", simulations=10, progress=progress)
    assert calls == [(threading.get_ident(), done, len(calls)) for done in range(len(calls))]


def test_blas_is_held_until_the_last_of_overlapping_audits_ends():
    def threads():
        return min(own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas")

    first, second = process.single_thread(), process.single_thread()
    with threadpool_limits(2):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert (threads(), process.cores()) == (1, 2)
        assert threads() == 2


def test_checks_in_a_second_process_give_the_same_results(command, monkeypatch):
    monkeypatch.setattr("interaudit.model.study.LARGE_ROWS", 100)
    formula = "y ~ x * z + (1|subject)"
    printed = command("check", STUDY, "--formula", formula, "--json", "-")[1]
    assert json.loads(printed) == interaudit.audit(STUDY, formula).to_dict()

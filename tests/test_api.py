"""An audit leaves the process as it found it, and its result can travel to another."""

import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
from threadpoolctl import threadpool_info

import interaudit
from tests.support import STUDY, draw


def test_concurrent_audits_restore_every_global_setting():
    def page(seed):
        return interaudit.audit(draw("small", seed=seed), "y ~ x * z", simulations=19).to_html()

    def settings():
        threads = [library["num_threads"] for library in threadpool_info()]
        return dict(matplotlib.rcParams.copy()), list(warnings.filters), threads, sys.stdout

    alone, before = page(0), settings()
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(page, range(6)))
    assert settings() == before and pages[0] == alone


def test_a_frequency_weighted_result_can_be_pickled():
    result = interaudit.audit(
        STUDY, "y ~ poly(x, 2) * g", weights="f", weight_type="frequency", simulations=19
    )
    assert pickle.loads(pickle.dumps(result)).to_html() == result.to_html()


def test_a_console_without_unicode_does_not_show_robust_with_a_question_mark(tmp_path):
    draw("clean", 0.5).to_csv(path := tmp_path / "d.csv")
    command = [sys.executable, "-m", "interaudit", "check", path, "--formula", "y ~ x * z"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run([*command, "--checks", "none"], capture_output=True, env=environment)
    assert b"* Robust" in printed.stdout and b"?" not in printed.stdout

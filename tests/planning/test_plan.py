import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import interaudit
from benchmarks.scenarios import correlated
from tests.support import term

ASSUMED = {"effect": 0.5, "noise": 1}


def pool(rows, r, seed=0):
    x, z = correlated(np.random.default_rng(seed), rows, r)
    return pd.DataFrame({"name": [f"{n:05}" for n in range(rows)], "x": x, "z": z})


def rejected(data, effect, runs):
    noises = np.random.default_rng(1).normal(size=(runs, len(data)))
    tests = (term(data.assign(y=effect * data.x * data.z + e)).adjusted for e in noises)
    return np.mean([test.significant(0.05) for test in tests])


def test_a_balanced_design_has_the_textbook_power():
    data = pd.DataFrame({"a": np.tile([0, 1], 100), "b": np.repeat([0, 1], 100)})
    plan = interaudit.plan(data, "~ a * b", effect=0.6, noise=1)
    error = np.sqrt(4 / 50)
    assert plan.power == pytest.approx(stats.nct.sf(1.972, 196, 0.6 / error), abs=0.04)
    assert plan.needed.rows == pytest.approx(200 * (2.8 * error / 0.6) ** 2, rel=0.1)


def test_the_predicted_power_is_that_of_real_audits():
    data = pool(200, 0.6)
    plan = interaudit.plan(data, "y ~ x * z", effect=0.35, noise=1)
    assert plan.power == pytest.approx(rejected(data, 0.35, 300), abs=0.08)


def test_chosen_rows_have_more_power_and_no_extreme_ones():
    data = pool(2000, 0.8)
    data.loc[0, ["x", "z"]] = 9, -9
    plan = interaudit.plan(data, "~ x * z", choose=80, effect=0.65, noise=1)
    chosen = plan.chosen_rows()
    assert len(chosen) == 80 and "00000" not in set(chosen.name)
    assert plan.chosen.power > 3 * plan.chosen.random_power and rejected(chosen, 0.65, 60) > 0.65


def test_the_command_writes_the_rows_as_they_were_and_its_reports(command, tmp_path):
    pool(400, 0.7).to_csv(path := tmp_path / "pool.csv", index=False)
    reports = "--json", "-", "--html", tmp_path / "plan.html", "--out", tmp_path / "chosen.csv"
    code, out, _ = command(
        "plan",
        path,
        "--formula",
        "~ x * z",
        "--effect",
        0.5,
        "--noise",
        1,
        "--choose",
        60,
        *reports,
    )
    assert code == 0 and {"overlap", "power", "needed"} <= set(document := json.loads(out))
    assert document["chosen"]["overlap"] < document["overlap"]
    written = (tmp_path / "chosen.csv").read_text().splitlines()
    assert len(written) == 61 and set(written) <= set(path.read_text().splitlines())
    assert "Dots are the chosen rows" in (tmp_path / "plan.html").read_text()


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("~ x * z", {"choose": 300}, "nothing to choose"),
        ("~ x * z", {"choose": 10}, "Choose at least"),
        ("~ x * twice", {}, "reproduce x:twice entirely"),
        ("~ x * z + (1 + x|g)", {}, '"x|g=V"'),
        ("~ x * z", {"variance": {"g": 1}}, "no random effects"),
        ("~ x * z", {"noise": None}, "needs --noise"),
        ("~ x * z", {"family": "binomial"}, "Remove --noise"),
        ("~ x * z + x * g", {}, "Name it with --term"),
        ("~ x * factor(g)", {}, "9 coefficients"),
        ("~ x * z", {"effect": 0}, "other than 0"),
    ],
)
def test_what_cannot_be_planned_is_refused(formula, options, words):
    data = pool(300, 0.5).assign(twice=lambda d: np.exp(d.x), g=np.arange(300) % 10)
    with pytest.raises(interaudit.InputError) as refusal:
        interaudit.plan(data, formula, **(ASSUMED | options))
    assert words in str(refusal.value)

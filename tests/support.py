import json
from pathlib import Path

import numpy as np
import pandas as pd

import interaudit
from benchmarks.scenarios import SCENARIOS

ROOT = Path(__file__).parent.parent
STUDY = ROOT / "tests/reference/study.csv"
GRID = ROOT / "tests/reference/grid"
REFERENCE = json.loads((ROOT / "tests/reference/results.json").read_text())


def study():
    return pd.read_csv(STUDY)


def draw(name, effect=0.0, seed=0):
    return SCENARIOS[name].draw(np.random.default_rng(seed), effect)


def term(data, formula="y ~ x * z", checks=(), **options):
    """The model's last interaction, with no further checks unless they are named."""
    return interaudit.audit(data, formula, checks=checks, **options).interactions[-1]


def t(test):
    return test.coefficients[0].statistic

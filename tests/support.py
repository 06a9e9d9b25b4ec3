import json
from pathlib import Path

import numpy as np
import pandas as pd

import interaudit
from benchmarks.scenarios import SCENARIOS
from interaudit.cli.main import cli
from interaudit.inputs.options import OPTION_TYPES, Options
from interaudit.inputs.spec import specify
from interaudit.model.binding import bind
from interaudit.model.smooths import Smooths
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.target import isolate
from interaudit.procedures.two_step import run_two_step

ROOT = Path(__file__).parent.parent
STUDY = ROOT / "tests/reference/study.csv"
GRID = ROOT / "tests/reference/grid"
MODELS = ROOT / "tests/reference/models"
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


def bound(data, formula, **options):
    return bind(specify(data, formula, Options.of(options)))


def two_step_of(model):
    return run_two_step(model, Smooths.first(model.variables, 10))


def adjusted_of(model, two_step):
    target = isolate(model, model.interactions[-1])
    return adjust(model, target, two_step.smooths, two_step.step_one).model


def audited_as_typed(data, model, name, *more):
    """A deciding or corrected model's term, with its options parsed as the command parses them."""
    words = ["unused.csv", "--formula", model.formula, *model.options, *more]
    given = cli.commands["check"].make_context("check", words).params
    options = {key: value for key, value in given.items() if key in OPTION_TYPES and value != ()}
    return interaudit.audit(data, model.formula, **options | {"terms": [name], "simulations": 0})[
        name
    ]

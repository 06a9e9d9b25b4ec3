"""Formulas and files against lm's rows, names and numbers, stored by reference/make_grid.R."""

import json

import numpy as np
import pytest

from interaudit.inputs.options import Options
from interaudit.model.study import load_study
from interaudit.procedures.reported import fit_reported
from tests.support import GRID

CASES = json.loads((GRID / "results.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']} {case['formula']}")
def test_the_model_is_rs(case):
    study = load_study(GRID / case["file"], case["formula"], Options())
    estimate = fit_reported(study.outcome, study.basis.columns).estimate(study.basis.to_original.T)
    assert study.rows == case["rows"]
    assert np.array(study.design.names)[study.basis.kept].tolist() == case["names"]
    assert estimate.values == pytest.approx(case["estimates"], rel=1e-5, abs=1e-12)
    assert estimate.values / estimate.errors == pytest.approx(case["t"], abs=1e-4)

"""Formulas and files against lm's rows, names and numbers, stored by reference/make_grid.R."""

import json

import numpy as np
import pytest

from interaudit.procedures.reported import fit_reported
from tests.support import GRID, bound

CASES = json.loads((GRID / "results.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']} {case['formula']}")
def test_the_model_is_rs(case):
    study = bound(GRID / case["file"], case["formula"])
    estimate = fit_reported(study).estimate(study.orthonormal.to_original.T)
    assert study.rows == case["rows"]
    assert np.array(study.design.names)[study.orthonormal.kept].tolist() == case["names"]
    assert estimate.values == pytest.approx(case["estimates"], rel=1e-5, abs=1e-12)
    assert estimate.values / estimate.errors == pytest.approx(case["t"], abs=1e-4)

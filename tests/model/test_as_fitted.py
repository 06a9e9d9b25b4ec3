"""The reported model against fixest, splines, lme4, ordinal and mice (reference/make_models.R)."""

import json

import pytest

import interaudit
from tests.support import MODELS

CASES = json.loads((MODELS / "results.json").read_text())


def described(case):
    return " ".join([case["formula"], *(str(v) for v in dict(case["options"]).values() if v)])


@pytest.mark.parametrize("case", CASES, ids=described)
def test_the_whole_audit_runs_and_reports_what_r_does(case):
    options = dict(case["options"])
    result = interaudit.audit(MODELS / case["file"], case["formula"], simulations=20, **options)
    (item,) = result.interactions
    assert result.model.rows_used == case["rows"]
    found = [coefficient.statistic for coefficient in item.reported.coefficients]
    assert found == pytest.approx(case["t"], abs=case["tolerance"])
    if len(found) == 1 and case["tolerance"] < 0.01:
        assert item.reported.p_value == pytest.approx(case["p"][0], rel=0.03)
    if case["joint"]:
        assert item.reported.f_statistic == pytest.approx(case["joint"], rel=1e-5)
    assert item.adjusted.p_value is not None and item.verdict != "not_auditable"
    assert not [name for name, check in item.checks.items() if check.details.get("failed")]

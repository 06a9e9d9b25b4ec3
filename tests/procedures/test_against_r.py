"""The numbers of lm, glm, lmerTest, glmer, sandwich and mgcv, from make_reference.R."""

import pytest

import interaudit
from tests.support import REFERENCE, STUDY, bound, two_step_of


def name(case):
    return " ".join([case["formula"], *(case.get("options") or {}).values()])


def coefficients(case, test):
    result = interaudit.audit(STUDY, case["formula"], checks=[], **(case["options"] or {}))
    tests = [getattr(item, test) for item in result]
    return result, {c.name: (c, test) for test in tests for c in test.coefficients}


@pytest.mark.parametrize("case", REFERENCE["reported"], ids=name)
def test_reported_model(case):
    result, ours = coefficients(case, "reported")
    assert list(ours) == list(case["coefficients"])
    family = result.model.family
    tolerance = 0.005 if family == "gaussian" or not result.model.groups else 0.03
    for key, expected in case["coefficients"].items():
        coefficient, test = ours[key]
        assert coefficient.estimate == pytest.approx(
            expected["estimate"], abs=tolerance * expected["std_error"]
        )
        assert coefficient.statistic == pytest.approx(
            expected["estimate"] / expected["std_error"], abs=tolerance
        )
        if "df" in expected:
            assert test.df_denominator == pytest.approx(expected["df"], rel=1e-3)
    if family in ("binomial", "poisson", "negative-binomial"):
        assert result.model.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-3)


@pytest.mark.parametrize("case", REFERENCE["additive"], ids=name)
def test_two_step(case):
    _, ours = coefficients(case, "two_step")
    for key, expected in case["coefficients"].items():
        assert ours[key][0].statistic == pytest.approx(
            expected["estimate"] / expected["std_error"], abs=0.005
        )
    fitted = two_step_of(
        bound(STUDY, case["formula"], **(case["options"] or {}))
    ).step_one.linear_predictor
    assert fitted[:40] == pytest.approx(case["fitted"], abs=0.005)


def test_joint_test_equals_lmertest():
    expected = REFERENCE["joint"]
    test = interaudit.audit(STUDY, expected["formula"], checks=[])["x:g"].reported
    assert (test.f_statistic, test.df_denominator) == pytest.approx(
        (expected["f"], expected["df"]), rel=1e-3
    )


def test_singular_fit_keeps_its_random_effect_and_says_so():
    model = interaudit.audit(STUDY, "flat ~ x * z + (1 | item)", checks=[]).model
    assert model.singular and model.converged and model.groups == {"item": 20}
    assert any("singular" in note for note in model.notes)

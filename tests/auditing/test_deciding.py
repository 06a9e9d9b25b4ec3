"""The number that decides belongs to a model that its user can type, in every benchmark study."""

import zlib

import numpy as np
import pytest
from catalog import FALSE, SCENARIOS, TRUE
from error_rates import CHECKS

import interaudit
from interaudit.verdicts.rules import stands
from tests.support import audited_as_typed

STUDIES = FALSE | TRUE | SCENARIOS


def assert_same_test(found, expected):
    assert found.df == expected.df
    if expected.df:  # there is no test of regression to the mean in two waves
        assert found.f_statistic == pytest.approx(expected.f_statistic, rel=2e-3, abs=1e-3)
        assert found.p_value == pytest.approx(expected.p_value, rel=0.05, abs=1e-6)


def assert_can_be_typed(name, seed):
    study, rng = STUDIES[name], np.random.default_rng([zlib.crc32(name.encode()), seed])
    data = study.draw(rng, study.effect * (seed % 2)) if name in SCENARIOS else study.draw(rng)
    options = study.options | ({"terms": [study.term]} if name in SCENARIOS else {})
    checks = [*CHECKS, *["reliability"] * ("reliability" in study.options)]
    audit = interaudit.audit(data, study.formula, checks=checks, **options)
    item = audit.interactions[0]
    again = audited_as_typed(data, item.deciding, item.term)
    # Calibrated scores are no model that could be typed, so they are declared again.
    assert_same_test(
        again.deciding.test if "reliability" in checks else again.adjusted, item.deciding.test
    )
    assert not (item.verdict == "fragile" and stands(again.verdict))
    if item.corrected:
        followed = audited_as_typed(data, item.corrected, item.term)
        assert_same_test(followed.reported, item.corrected.test)
        assert not (item.verdict == "fragile" and stands(followed.verdict))


@pytest.mark.parametrize("name", STUDIES)
def test_the_deciding_and_corrected_models_give_their_tests(name):
    assert_can_be_typed(name, 0)

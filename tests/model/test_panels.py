import re

import numpy as np
import pandas as pd
import pytest

import interaudit
from interaudit.engine import grouping
from tests.support import MODELS, bound, t, term

PANEL = pd.read_csv(MODELS / "panel.csv")


def audit(formula, data=PANEL, **options):
    return interaudit.audit(data, formula, checks=[], **options)


def test_the_note_on_dummies_gives_the_ratio_and_a_formula_that_has_it():
    waves = PANEL[PANEL.year < 2003].groupby("firm").filter(lambda rows: len(rows) == 2)
    waves = pd.concat([waves, waves.assign(firm=waves.firm + 100, y=waves.y + waves.w)])
    dummies = audit("y ~ x * z + factor(firm)", waves, cluster="firm")
    ratio, formula = re.search(r"them (\S+) times.*write: (.*)", dummies.model.notes[-1]).groups()
    theirs = audit(formula, waves, cluster="firm")["x:z"]
    assert t(theirs.reported) / t(dummies["x:z"].reported) == pytest.approx(float(ratio), abs=0.005)
    assert t(theirs.adjusted) == pytest.approx(t(dummies["x:z"].adjusted))


@pytest.mark.parametrize("control", ["w:factor(firm)", "i(year, w)", "region * factor(year)"])
def test_products_with_fixed_effects_are_controls(control):
    result = audit(f"y ~ x * z + {control} | firm + year")
    assert [item.term for item in result] == ["x:z"]
    assert any("are controls" in note for note in result.model.notes)


def test_a_control_can_be_asked_for():
    assert (
        audit("y ~ x * z + w:factor(firm)", terms="w:factor(firm)").interactions[0].reported.df > 30
    )


def test_absorbed_main_effects_are_not_called_missing():
    data = PANEL.assign(post=PANEL.year > 2005, treated=PANEL.firm % 2)
    item = term(data, "y ~ x + post:treated | firm + year")
    assert not any("lacks" in note for note in item.notes)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_conjugate_gradients_give_the_exact_fit(monkeypatch, family):
    formula, options = "count ~ x * z | firm + region^year", {"family": family, "cluster": "state"}
    exact = term(PANEL, formula, **options)
    monkeypatch.setattr(grouping, "SPARSE_ABOVE", 0)
    assert bound(PANEL, formula, **options).outcome.grouping.sparse
    sparse = term(PANEL, formula, **options)
    assert t(sparse.reported) == pytest.approx(t(exact.reported), abs=1e-6)
    assert t(sparse.adjusted) == pytest.approx(t(exact.adjusted), abs=0.005)


def test_robust_errors_answer_overdispersion():
    data = PANEL.assign(count=1000 * PANEL["count"])
    result = interaudit.audit(data, "count ~ x * z | firm", family="poisson", cluster="firm")
    assert "verdispers" not in repr(result)
    plain = interaudit.audit(PANEL, "count ~ x * z | firm", family="poisson", cluster="firm")
    powers = [r["x:z"].checks["simulation"]["power"]["adjusted"] for r in (result, plain)]
    assert np.ptp(powers) < 0.2


def test_statas_notation_is_translated():
    with pytest.raises(interaudit.InputError, match=re.escape("y ~ x * factor(g) + z")):
        audit("y ~ c.x##i.g z")


def event_study():
    """Half the firms are treated, each from its own year on."""
    start = np.where(PANEL.firm % 2, 2005 + PANEL.firm % 3, np.nan)
    since = (PANEL.year - start).clip(-2, 2).fillna(-1000)
    return PANEL.assign(since=since, treated=PANEL.firm % 2, y=PANEL.y + 2 * (since >= 0))


def test_a_staggered_event_study_is_tested_as_written():
    formula = "y ~ x + i(since, treated, ref = c(-1, -1000)) | firm + year"
    item = term(event_study(), formula, cluster="firm")
    assert item.verdict == "robust" and item.adjusted.df == item.reported.df == 4


def test_a_term_that_few_clusters_lose_is_not_blamed_on_curves():
    years = np.repeat(np.arange(10), 100)
    rng, treated = np.random.default_rng(2), np.tile(np.arange(100) % 2, 10)
    data = pd.DataFrame({"year": years, "firm": np.tile(np.arange(100), 10), "treated": treated})
    data = data.assign(x=rng.normal(size=1000), y=rng.normal(size=1000) + treated * (years > 4))
    formula = "y ~ x + i(year, treated, ref = 4) | firm + year"
    result = audit(formula, data, cluster=["firm", "year"])
    assert result.interactions[0].reason == "borderline"
    assert any("negative eigenvalues" in note for note in result.model.notes)


def test_the_advice_on_clusters_names_only_real_columns():
    assert 'cluster="firm".' in audit("y ~ x * z | firm + year").model.notes[-1]
    assert "region" not in audit("y ~ x * z | region^year").model.notes[-1]


def test_shape_transforms_a_variable_inside_i():
    found = interaudit.shape(
        PANEL.assign(y=PANEL.y + 1 / PANEL.w**2), "y ~ w + i(g, w) | firm", "w"
    )
    assert "i(g, w)" not in found.shape.recommended_formula
    assert audit(found.shape.recommended_formula).interactions[0].reported.p_value

"""Fitted pyfixest models, and statsmodels' ordinal and two-way clustered ones."""

import pandas as pd
import pyfixest
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Poisson
from statsmodels.miscmodels.ordinal_model import OrderedModel

import interaudit
from tests.support import MODELS, t, term

pytestmark = pytest.mark.filterwarnings("ignore:::pyfixest")
PANEL = pd.read_csv(MODELS / "panel.csv")


@pytest.mark.parametrize(
    ("function", "formula", "theirs", "ours"),
    [
        ("feols", "y ~ x * z | firm + year", {}, {}),
        (
            "feols",
            "y ~ x * z | firm",
            {"vcov": {"CRV1": "firm+year"}},
            {"cluster": ["firm", "year"]},
        ),
        ("feols", "y ~ x * g | region^year", {"vcov": "hetero"}, {"robust_errors": True}),
        (
            "feols",
            "y ~ x * z | firm",
            {"weights": "w"},
            {"weights": "w", "weight_type": "precision"},
        ),
        ("fepois", "count ~ x * z | firm", {}, {"family": "poisson"}),
        ("feglm", "hit ~ x * z", {"family": "probit"}, {"family": "binomial", "link": "probit"}),
    ],
)
def test_a_pyfixest_model_keeps_its_numbers(function, formula, theirs, ours):
    model = getattr(pyfixest, function)(formula, PANEL, **theirs)
    item = term(model, None)
    assert item.reported.coefficients[-1].statistic == pytest.approx(model.tstat().iloc[-1])
    assert t(item.adjusted) == pytest.approx(t(term(PANEL, formula, **ours).adjusted), abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [("y ~ z | firm | x ~ w", {}, "instruments"), ("y ~ x * z", {"lean": True}, "no data")],
)
def test_unusable_pyfixest_models_are_refused(formula, options, message):
    with pytest.raises(interaudit.InputError, match=message):
        interaudit.audit(pyfixest.feols(formula, PANEL, **options))


def test_data_changed_after_a_pyfixest_fit_are_noticed():
    model = pyfixest.feols("y ~ x * z | firm", PANEL)
    model._data["z"] = model._data["w"]
    with pytest.raises(interaudit.InputError, match="data changed"):
        interaudit.audit(model)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_an_ordered_model_keeps_its_numbers(link):
    model = OrderedModel.from_formula("rating ~ x * z + g", PANEL, distr=link)
    fitted = model.fit(method="bfgs", disp=False)
    item, ours = term(fitted, None), term(PANEL, model.formula, family="ordinal", link=link)
    assert t(item.reported) == pytest.approx(fitted.tvalues["x:z"])
    assert t(item.reported) == pytest.approx(t(ours.reported), abs=0.005)


def test_statsmodels_two_way_clusters_are_inherited():
    groups = {"groups": PANEL[["firm", "year"]].to_numpy()}
    item = term(smf.ols("y ~ x * z", PANEL).fit(cov_type="cluster", cov_kwds=groups), None)
    assert t(item.adjusted) == pytest.approx(t(term(PANEL, cluster=["firm", "year"]).adjusted))


def test_a_scaled_poisson_fit_is_a_quasi_family():
    model = smf.glm("count ~ x * z", PANEL.assign(count=9 * PANEL["count"]), family=Poisson())
    result = interaudit.audit(model.fit(scale="X2"), checks=[])
    assert result.model.family == "quasipoisson" and not result.model.notes

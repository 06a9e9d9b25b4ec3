"""Fits at new values of their predictors."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from interaudit import InputError
from interaudit.formula.values import Factor
from interaudit.model.prediction import predictions
from interaudit.procedures.reported import fit_reported
from tests.support import adjusted_of, bound, study, two_step_of

DATA = study()


@pytest.mark.parametrize(("response", "family"), [("y", "Gaussian"), ("yes", "Binomial")])
def test_the_reported_model_equals_statsmodels(response, family):
    formula = f"{response} ~ center(x) * h + standardize(z) + np.log(u)"
    new = DATA.head(4).assign(x=[-3, 0, 1, 5], h=["a", "b", "a", "a"])
    fitted = smf.glm(formula, DATA, family=getattr(sm.families, family)()).fit(tol=1e-12)
    expected = fitted.get_prediction(new, which="linear")
    model = bound(DATA, formula, family=family)
    changes = {"x": new.x.to_numpy(float), "h": Factor(np.array([0, 1, 0, 0]), ("a", "b"))}
    reported = fit_reported(model)
    found = reported.estimate(predictions(model.fixed.layout, model.points(np.arange(4), changes)))
    assert found.values == pytest.approx(expected.predicted)
    assert found.errors == pytest.approx(expected.se, rel=1e-4)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(x, 2) * g + scale(u) + cut(w, 3)",
        "y ~ x * z * h + (1|subject)",
        "y ~ g + g:x + I(f %in% c(1, 5))",
        "y ~ median_split(x) * z + as.numeric(factor(school))",
    ],
)
def test_a_row_that_is_given_another_rows_values_gets_that_rows_prediction(formula):
    model, others = bound(DATA, formula), np.array([470, 33, 210])
    columns = model.sample.evaluator.columns
    changes = {
        name: Factor(c.codes[others], c.levels) if isinstance(c, Factor) else c[others]
        for name, c in columns.items()
    }
    two_step = two_step_of(model)
    adjusted = adjusted_of(model, two_step)
    extended = adjusted.widened(fixed=[model.lines["x"].times(model.lines["x"])])
    for fit in (fit_reported(model).working, two_step.step_one, adjusted.fit, extended.fit):
        found = predictions(fit.layout, model.points(np.zeros(3, dtype=int), changes))
        assert fit.coefficients @ found == pytest.approx(fit.fixed_part[others])


@pytest.mark.parametrize("controls", ["", " + factor(ruler)"])
def test_a_difference_of_differences_is_the_adjusted_estimate(controls):
    model = bound(DATA, "y ~ x * z" + controls)
    adjusted = adjusted_of(model, two_step_of(model))
    corners = pd.DataFrame({"x": [0, 1, 0, 1], "z": [0, 0, 1, 1]}, dtype=float)
    points = model.points(np.zeros(4, dtype=int), {name: corners[name].to_numpy() for name in "xz"})
    found = adjusted.estimate_of(
        predictions(adjusted.fit.layout, points, np.array([[1, -1, -1, 1]]))
    )
    expected = adjusted.in_user_terms(adjusted.estimate)
    assert (found.values[0], found.errors[0]) == pytest.approx(
        (expected.values[0], expected.errors[0])
    )


def test_a_level_that_the_data_lack_is_refused():
    model = bound(DATA, "y ~ x * factor(f)")
    with pytest.raises(InputError, match="never has"):
        model.fixed.layout.at(model.points(np.arange(1), {"f": np.array([77.0])}))

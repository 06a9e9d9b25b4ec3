import numpy as np
import pytest
from scipy import stats

from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.engine.families.ordinal import Ordinal
from interaudit.engine.families.truncated import Truncated


@pytest.mark.parametrize("mean", [3, 30_000])
def test_saturated_counts_are_the_law_at_its_own_mean(mean):
    rng = np.random.default_rng(0)
    y, weights = rng.poisson(mean, 200).astype(float), rng.uniform(1, 2, 200)
    found = NegativeBinomial("log", 0.25).saturated_rows(y, weights)
    assert found == pytest.approx(weights * stats.nbinom.logpmf(y, 4, 4 / (4 + y)))


@pytest.mark.parametrize(
    "family",
    [
        Ordinal("logit", thresholds=(0.7, 1.1, 2.5)),
        Ordinal("probit", thresholds=(0.9,)),
        Truncated("identity", 0.8, floor=-0.5, ceiling=3.0),
    ],
)
def test_shape_terms_are_the_derivatives_of_the_deviance(family):
    rng = np.random.default_rng(1)
    y = rng.integers(0, len(family.shape) + 2, 50).astype(float)
    eta, weights = rng.normal(size=50), rng.uniform(1, 2, 50)

    def slope(of):
        return np.array(
            [
                (of(family.with_shape(family.shape + h)) - of(family.with_shape(family.shape - h)))
                / 2e-6
                for h in 1e-6 * np.eye(len(family.shape))
            ]
        )

    terms = family.shape_terms(y, eta, weights)
    score = slope(lambda other: -other.deviance(y, eta, weights) / 2)
    information = -slope(lambda other: other.shape_terms(y, eta, weights).scores.sum(axis=0))
    cross = -slope(lambda other: np.multiply(*other.working(y, eta, weights))).T
    assert terms.scores.sum(axis=0) == pytest.approx(score, abs=1e-5)
    assert terms.information == pytest.approx(information, abs=1e-5)
    assert terms.cross == pytest.approx(cross, abs=1e-5)
    assert terms.residuals == pytest.approx(family.working(y, eta, weights)[0])

"""An estimate as the record that reports show."""

import math
from collections.abc import Sequence

import numpy as np

from interaudit.engine.covariance.estimate import Estimate, t_critical
from interaudit.engine.covariance.pooling import pool, pool_jointly, require_alike
from interaudit.procedures.adjusted import TermFit
from interaudit.results import Coefficient, TermTest
from interaudit.verdicts.thresholds import USUAL_POWER


def summarize(
    estimate: Estimate | None, names: Sequence[str], alpha: float, joint: Estimate | None = None
) -> TermTest:
    """`joint` is the same test in better-conditioned coordinates, if there are any."""
    if estimate is None or not estimate.rank:
        return TermTest()
    critical, joint = t_critical(alpha, estimate.freedom), joint or estimate
    coefficients = tuple(
        Coefficient(
            name,
            value,
            error,
            value / error if error else math.nan,
            value - critical * error,
            value + critical * error,
        )
        for name, value, error in zip(
            names, estimate.values.tolist(), estimate.errors.tolist(), strict=True
        )
    )
    freedom = None if joint.freedom > 1e9 else float(joint.sphericity * joint.freedom)
    rank = joint.rank if joint.sphericity == 1 else joint.sphericity * joint.rank
    return TermTest(joint.p_value, joint.statistic, rank, freedom, coefficients)


def summarize_pooled(estimates: Sequence[Estimate], names: Sequence[str], alpha: float) -> TermTest:
    """One estimate for each imputation, or a single one."""
    return summarize(pool(estimates), names, alpha, pool_jointly(estimates))


def summarize_fits(fits: Sequence[TermFit], alpha: float) -> TermTest:
    """One fit for each imputation, a single one, or none where the term is not estimable."""
    if not fits:
        return TermTest()
    if len(fits) == 1:
        return summarize(fits[0].user_estimate, fits[0].names, alpha, fits[0].estimate)
    require_alike([fit.names for fit in fits])
    return summarize_pooled([fit.user_estimate for fit in fits], fits[0].names, alpha)


def opposes(test: TermTest, fits: Sequence[TermFit]) -> bool:
    """Whether the fits' estimate points away from a test's, where they compare."""
    if not fits or [coefficient.name for coefficient in test.coefficients] != fits[0].names:
        return False
    ours = pool([fit.user_estimate for fit in fits])
    theirs = np.array([coefficient.estimate for coefficient in test.coefficients])
    return bool((ours.whitener @ theirs) @ (ours.whitener @ ours.values) < 0)


def detectable_effect(test: TermTest, alpha: float) -> dict[str, float]:
    """The size of each coefficient that the test finds with the usual power."""
    freedom = test.df_denominator or math.inf
    multiple = t_critical(alpha, freedom) + t_critical(2 * (1 - USUAL_POWER), freedom)
    return {coefficient.name: multiple * coefficient.std_error for coefficient in test.coefficients}


def holm(p_values: list[float | None]) -> list[float | None]:
    ordered = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for position, (p, index) in enumerate(ordered):
        adjusted[index] = highest = min(1.0, max(highest, p * (len(ordered) - position)))
    return adjusted

"""Satterthwaite's degrees of freedom for estimates from a mixed model."""

import numpy as np

from interaudit.engine.fitted import Fit
from interaudit.engine.information import to_parameters
from interaudit.support.arrays import Array


def satterthwaite(fit: Fit, estimator: Array, hessian: Array | None = None) -> float:
    """Degrees of freedom of model-based errors, pooled over columns as lmerTest pools them."""
    residual, point = fit.test_freedom, fit.point
    if point is None or not fit.outcome.mixed:
        return residual
    values, vectors = np.linalg.eigh(point.hessian if hessian is None else hessian)
    spread = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    variances, directions = np.linalg.eigh(fit.row_covariance.covariance(estimator))
    useful = variances > 1e-12 * variances[-1]
    whitener = directions[:, useful] / np.sqrt(variances[useful])
    sums = point.row_covariance.grouping.gather(estimator) @ whitener
    # With a known scale the formula has no bound, though no test has more freedom than its rows.
    freedoms, rows = [], max(fit.outcome.observations - fit.rank, 1)
    for column in sums.T[:, :, None]:
        slope = to_parameters(
            point.row_covariance, point.row_covariance.grouping.level_sums(column, column)
        )
        found = 1 / (1 / residual + (((slope + point.scale_gradient) @ spread) ** 2).sum() + 1e-12)
        freedoms.append(min(found, rows))
    if len(freedoms) <= 1:
        return max(float(freedoms[0]), 1.0) if freedoms else residual
    if min(freedoms) <= 2:
        return 2.0
    return float(2 + len(freedoms) / sum(1 / (freedom - 2) for freedom in freedoms))

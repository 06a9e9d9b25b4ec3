"""Any fit's linear predictor at new points, with its covariance."""

from collections.abc import Callable

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.fitted import Fit
from interaudit.model.points import Points
from interaudit.support.arrays import Array

# From (p, d) combinations of a fit's coefficients to their estimate, with some kind of errors.
Errors = Callable[[Array], Estimate]


def predict(fit: Fit, points: Points, errors: Errors) -> Estimate:
    """Without the offset, and with random effects at zero.

    Absorbed dummies stay at their average, whose own uncertainty is left out. It cancels in any
    difference between points.
    """
    rows = fit.layout.at(points)
    if not fit.row_covariance.absorbed_rank:
        return errors(rows.T)
    shares = fit.row_covariance.weights / fit.row_covariance.weights.sum()
    estimate = errors((rows - fit.columns.cross(shares)).T)
    level = shares @ (fit.working_response - fit.marginal_residuals)
    return Estimate(level + estimate.values, estimate.covariance, estimate.freedom)

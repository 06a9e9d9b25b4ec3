"""A generalized mixed fit with curves, moved from quasi-likelihood to Laplace's approximation.

Penalized quasi-likelihood shrinks estimates where groups are small, so they could not stand beside
the reported ones. Here its smoothness is kept, and the Laplace deviance is minimized with two terms
added: the ridge penalty, and REML's log|CᵀV⁻¹C + S|, which keeps the variances from running small
when groups are few.

The result is again a working linear model. At the minimum, Cᵀ(s − t/2) = Sβ in the notation of
`laplace`, and those are the normal equations for the response η + (s − ½ ∂log|·|/∂η)/W̃.
"""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.fit import Design, Fit, fit_at
from interaudit.engine.laplace import Addition, LaplacePoint, Problem, minimize_from
from interaudit.engine.reml import RemlPoint, to_parameters
from interaudit.engine.smoothing import Search
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class _Penalties:
    point: RemlPoint
    # S, for the coefficients that Laplace's approximation works on.
    ridge: Array

    def __call__(self, theta: Array, beta: Array) -> Addition:
        held = RemlPoint(self.point.data, theta, Search(spreads=self.point.solution.spreads))
        slope = to_parameters(held.row_covariance, [-part for part in held.fitted_sums])
        value = held.solution.log_determinant + beta @ self.ridge @ beta
        return Addition(float(value), slope, 2 * self.ridge @ beta, 2 * self.ridge)


def refined(fit: Fit) -> Fit:
    """Other fits are returned as they are."""
    outcome, point = fit.outcome, fit.point
    if point is None or outcome.grouping is None or not outcome.family.needs_laplace:
        return fit
    if not outcome.mixed or outcome.grouping.absorbed:
        return fit
    # Columns in which the quasi-likelihood is a round bowl.
    mixing = fit.solution.root * np.sqrt(fit.row_covariance.weights.sum())
    spreads = fit.solution.spreads[fit.penalized.owner]
    scaled = mixing[fit.penalized.fixed :] / spreads[:, None]
    problem = Problem(
        outcome,
        outcome.grouping,
        fit.columns.times(mixing),
        1.0,
        _Penalties(point, scaled.T @ scaled),
    )
    sizes = np.linalg.norm(mixing, axis=0)
    beta = np.linalg.lstsq(mixing / sizes, fit.coefficients)[0] / sizes
    parameters = np.concatenate([point.theta, beta, outcome.family.shape])
    effects = fit.linear_predictor - outcome.offset - fit.fixed_part
    try:
        best = minimize_from(LaplacePoint(problem, parameters, effects), 1e-4)
        mode = best.mode
        weights = mode.observed.weights
        residuals = (mode.score - best.determinant_slope / 2) / weights
        design = Design(fit.columns, fit.layout, point.data.blocks)
        outcome = replace(outcome, family=best.family)
        return fit_at(
            outcome, design, mode.eta, residuals, weights, best.theta, fit.solution.spreads
        )
    except np.linalg.LinAlgError as error:
        raise NotConverged from error

"""A generalized mixed fit with curves, moved from quasi-likelihood to Laplace's approximation.

Penalized quasi-likelihood shrinks estimates where groups are small, so they could not stand beside
the reported ones. Here its smoothness is kept, and the Laplace deviance is minimized with two terms
added: the ridge penalty, and REML's log|CᵀV⁻¹C + S|, which keeps the variances from running small
when groups are few.

The result is again a working linear model. At the minimum, Cᵀ(s − t/2) = Sβ in the notation of
`laplace`, and those are the normal equations for the response η + (s − ½ ∂log|·|/∂η)/W̃. That
model leaves out the determinant's curvature, so its errors are widened by what that takes away.
"""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.blocks import Layout
from interaudit.engine.fitted import Fit, FitColumns
from interaudit.engine.information import to_parameters
from interaudit.engine.laplace import Addition, LaplacePoint, Problem
from interaudit.engine.laplace_fit import minimize_from
from interaudit.engine.reml import RemlPoint
from interaudit.engine.smoothing import Search
from interaudit.engine.working import fit_at
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array

SHORT_STEP = 0.1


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


def refined(fit: Fit, tested: Layout) -> Fit:
    """`tested` are the columns whose errors matter most. Other fits are returned as they are."""
    outcome, point = fit.outcome, fit.point
    if point is None or outcome.grouping is None or not outcome.family.needs_laplace:
        return fit
    if not outcome.mixed or outcome.grouping.absorbed:
        return fit
    # Columns in which the quasi-likelihood is a round bowl.
    root = fit.solution.root
    mixing = root[:, root.any(axis=0)] * np.sqrt(fit.row_covariance.weights.sum())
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

    def rounded(coefficients: Array) -> Array:
        return np.asarray(np.linalg.lstsq(mixing / sizes, coefficients)[0] / sizes)

    beta = rounded(fit.coefficients)
    parameters = np.concatenate([point.theta, beta, outcome.family.shape])
    effects = fit.linear_predictor - outcome.offset - fit.fixed_part
    try:
        best = minimize_from(LaplacePoint(problem, parameters, effects), 1e-4)
        mode = best.mode
        weights = best.working_rows.weights
        residuals = (mode.score - best.determinant_slope / 2) / weights
        design = FitColumns(fit.columns, fit.layout, point.data.blocks)
        outcome = replace(outcome, family=best.family)
        result = fit_at(
            outcome, design, mode.eta, residuals, weights, best.theta, fit.solution.spreads
        )
        whitened = result.solution.root.T @ result.contrasts_of(tested).sum(axis=1)
        if not whitened.any():
            return result
        one_error = result.solution.root @ whitened / np.linalg.norm(whitened)
        return replace(result, inflation=_flatness(best, rounded(one_error)))
    except np.linalg.LinAlgError as error:
        raise NotConverged from error


def _flatness(best: LaplacePoint, one_error: Array) -> float:
    """The working model's curvature over D's, along a step of one standard error."""
    step = np.zeros_like(best.parameters)
    step[best.problem.coefficient_part] = SHORT_STEP * one_error
    curvature = (best.moved(step).gradient - best.gradient) @ step / (2 * SHORT_STEP**2)
    return float(1 / np.clip(curvature, 0.25, 1))

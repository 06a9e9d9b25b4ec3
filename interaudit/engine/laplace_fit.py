"""The minimum of Laplace's deviance, and the covariance of the coefficients there."""

import numpy as np

from interaudit.engine.fitted import Fit
from interaudit.engine.information import probing_pays
from interaudit.engine.laplace import LaplacePoint, Problem
from interaudit.engine.linalg import newton_step, secant_update
from interaudit.engine.outcome import Outcome
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array

MAX_STEPS = 200
TOLERANCE = 1e-7
FLAT = 1e-6  # a variance at zero leaves its correlations without curvature
# A share of a coefficient's variance that is below the error of the differences themselves.
NEGLIGIBLE = 1e-5


def minimize_laplace(
    outcome: Outcome, columns: Array, plain: Fit, near: Fit | None
) -> LaplacePoint:
    """From a quasi-likelihood fit that is `near`, or the `plain` one without random effects."""
    assert outcome.grouping is not None
    family, kept, unit = outcome.family, plain.penalized.kept, 1.0
    if family.has_scale:
        unit = float(np.sqrt(plain.scale / plain.row_covariance.weights.mean()))
    if near is None or near.theta is None:
        theta, shape = 0.7 * outcome.grouping.start(), family.shape_beside_random_effects()
        beta, effects = plain.coefficients, np.zeros(len(columns))
    else:
        theta, shape = near.theta / unit, near.outcome.family.shape
        beta, effects = near.coefficients, near.linear_predictor - outcome.offset - near.fixed_part
    problem = Problem(outcome, outcome.grouping, columns, unit)
    return minimize_from(LaplacePoint(problem, np.r_[theta, beta[kept], shape], effects))


def minimize_from(point: LaplacePoint, tolerance: float = TOLERANCE) -> LaplacePoint:
    """Quasi-Newton steps, until the deviance is expected to fall by less than the tolerance."""
    hessian, probing = point.rough_hessian(), probing_pays(point.problem.grouping)
    for count in range(MAX_STEPS):
        sizes = point.typical_sizes
        step, fall = newton_step(point.gradient * sizes, hessian * np.outer(sizes, sizes), 0.8)
        step *= sizes
        misled = False
        while fall > tolerance and (trial := point.moved(step)).value >= point.value:
            step, fall, misled = step / 4, fall / 4, True
        if fall <= tolerance:
            return point
        if probing and fall < 3 and (misled or count % 5 == 4):
            hessian = trial.rough_hessian(observed=True)
        elif count % 15 == 14:  # secant updates have had their chance
            hessian = trial.exact_hessian()
        else:
            hessian = trial.rough_hessian() if fall > 3 else hessian
            hessian = secant_update(hessian, step, trial.gradient - point.gradient)
        point = trial
    raise NotConverged


def coefficient_covariance(point: LaplacePoint) -> Array:
    """From the full Hessian, as glmer's default: it allows for the estimated variances.

    Each direction of the Hessian costs a fit. Of many variances, only those directions are
    taken that move with the coefficients, until the others would add nothing.
    """
    count, own = len(point.theta), point.problem.coefficient_part
    directions = np.eye(len(point.parameters))
    if many := count > len(directions) / 2 + 1:
        directions = directions[:, count:]
    images = point.times_hessian(directions)
    inverse = _inverse_within(directions, images)
    whitener = _rough_whitener(point) if many else None
    while whitener is not None and directions.shape[1] < len(directions):
        errors = np.sqrt(np.diag(inverse)[own])
        # The Hessian times its inverse has nothing outside the coefficients' own rows.
        missed = (images @ (directions.T @ inverse[:, own]))[:count] / errors
        turns, sizes, _ = np.linalg.svd(whitener.T @ missed, full_matrices=False)
        wanted = np.zeros((len(directions), int((sizes**2 > NEGLIGIBLE).sum())))
        if not wanted.size:
            break
        wanted[:count] = whitener @ turns[:, : wanted.shape[1]]
        new = np.linalg.qr(np.hstack([directions, wanted]))[0][:, directions.shape[1] :]
        directions, images = (
            np.hstack([directions, new]),
            np.hstack([images, point.times_hessian(new)]),
        )
        inverse = _inverse_within(directions, images)
    return np.asarray(2 * (inverse * np.outer(point.typical_sizes, point.typical_sizes))[own, own])


def _inverse_within(directions: Array, images: Array) -> Array:
    """The inverse of a Hessian within orthonormal directions, from its products with them."""
    within = directions.T @ images
    values, vectors = np.linalg.eigh((within + within.T) / 2)
    curved = directions @ vectors[:, values > FLAT]
    return np.asarray((curved / values[values > FLAT]) @ curved.T)


def _rough_whitener(point: LaplacePoint) -> Array:
    sizes = point.typical_sizes[point.problem.covariance_part]
    information = point.information(observed=probing_pays(point.problem.grouping))
    values, vectors = np.linalg.eigh(information * np.outer(sizes, sizes))
    return np.asarray(vectors / np.sqrt(np.abs(values).clip(FLAT)))

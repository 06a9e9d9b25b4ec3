"""Whether allowing for curves moved the estimate by more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine.covariance.estimate import Estimate, t_critical
from interaudit.engine.covariance.pooling import pool, pool_jointly
from interaudit.engine.linalg import inverse_root
from interaudit.procedures.adjusted import TermFit
from interaudit.support.arrays import Array, Columns


@dataclass(frozen=True)
class Shift:
    """`retained` is the adjusted estimate as a share of the straight one, with Fieller's interval.

    The straight model is the completed one without curves, under the adjusted fit's covariance of
    the rows; it comes with that fit's robust errors and with model-based ones.
    """

    p_value: float
    retained: float
    interval: tuple[float, float] | None
    straight: Estimate
    straight_plain: Estimate


def straight_estimator(model: TermFit) -> Array:
    """The weights that estimate the term without curves, under the adjusted fit's covariance."""
    target = model.target
    columns = Columns([target.others.columns, target.own.columns])
    contrasts = np.eye(columns.width)[:, target.others.width :][:, model.estimable]
    return model.fit.row_covariance.estimator(columns, contrasts)


def measure_shift(model: TermFit, alpha: float) -> Shift:
    errors, first, second = model.errors, straight_estimator(model), model.estimator
    straight, width = errors.estimate(first), first.shape[1]
    plain = Estimate(
        straight.values,
        model.fit.scale * model.fit.inflation * model.fit.row_covariance.covariance(first),
        straight.freedom,
    )

    # Only directions in which the two estimators differ by more than rounding can be tested.
    difference = (first - second) @ inverse_root(model.fit.row_covariance.covariance(first))[0]
    sizes, directions = np.linalg.eigh(model.fit.row_covariance.covariance(difference))
    moved = difference @ directions[:, sizes > 1e-9]
    p_value = errors.estimate(moved).p_value if moved.size else 1.0

    along = straight.whitener.T @ (straight.whitener @ straight.values) if width > 1 else np.ones(1)
    pair = np.column_stack([first @ along, second @ along])
    before, after = pair.T @ model.fit.response
    interval = _fieller(
        before, after, errors.covariance(pair), t_critical(alpha, model.estimate.freedom)
    )
    return Shift(p_value, float(after / before) if before else np.nan, interval, straight, plain)


def pool_shifts(models: Sequence[TermFit], shifts: Sequence[Shift], alpha: float) -> Shift:
    """In the user's terms, which alone are the same in every imputation."""
    pairs = list(zip(models, shifts, strict=True))
    straight = pool_jointly([model.in_user_terms(shift.straight) for model, shift in pairs])
    plain = pool_jointly([model.in_user_terms(shift.straight_plain) for model, shift in pairs])
    both, whitener = [_straight_and_adjusted(model) for model in models], straight.whitener

    difference = np.hstack([whitener, -whitener])
    sizes, directions = np.linalg.eigh(pool(both).transformed(difference).covariance)
    moved = directions[:, sizes > 1e-9].T @ difference
    p_value = pool_jointly([e.transformed(moved) for e in both]).p_value if moved.size else 1.0

    along = np.kron(np.eye(2), whitener.T @ (whitener @ straight.values))
    pair = pool([estimate.transformed(along) for estimate in both])
    before, after = pair.values
    interval = _fieller(before, after, pair.covariance, t_critical(alpha, pair.freedom))
    return Shift(p_value, float(after / before) if before else np.nan, interval, straight, plain)


def _straight_and_adjusted(model: TermFit) -> Estimate:
    to_user = model.to_user
    weights = np.hstack([straight_estimator(model) @ to_user.T, model.estimator @ to_user.T])
    return Estimate(
        weights.T @ model.fit.response, model.errors.covariance(weights), model.estimate.freedom
    )


def _fieller(
    before: float, after: float, covariance: Array, critical: float
) -> tuple[float, float] | None:
    """The interval for after / before. It is unbounded where `before` is not clearly nonzero."""
    (a, b), (_, c) = np.outer([before, after], [before, after]) - critical**2 * covariance
    if a <= 0:
        return None
    half = np.sqrt(max(b * b - a * c, 0))
    return float((b - half) / a), float((b + half) / a)

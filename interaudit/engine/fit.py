"""One fit for every model: unpenalized columns, ridge blocks and group effects.

Other families repeat the Gaussian fit on their working response, so every fit ends as a working
linear model, and all inference is written for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from interaudit.engine import reml
from interaudit.engine.families import Family
from interaudit.engine.grouping import Grouping
from interaudit.engine.row_covariance import GroupedCovariance, RowCovariance
from interaudit.engine.smoothing import AFRESH, Penalized, Search, Solution
from interaudit.errors import FitError
from interaudit.support.arrays import Array, Columns

MAX_REWEIGHTINGS = 100
# The working model can make smoothness cycle or run away, so after this many rounds it is held.
FREE_REWEIGHTINGS = 8
EXTREME = {"probit": 4, "cloglog": 2}  # as far out as 10 on the log and logit scales
LONGEST_STEP = 2.0
UNITLESS_LINKS = ("log", "logit", "probit", "cloglog")
NOT_CONVERGED = (
    "A fit did not converge. Simplify the random effects, rescale extreme values, or try the "
    "family's usual link."
)
SEPARATED = (
    "The predictors separate the outcomes: every row is predicted perfectly, so coefficients run "
    "to infinity and their tests mean nothing. Remove the predictor that gives the outcome away."
)
# Rows that are predicted perfectly add nothing to the likelihood at its limit. This share of their
# weight keeps them in place and out of every result.
SET_ASIDE = 1e-20


@dataclass(frozen=True)
class Outcome:
    """What all fits to one response share. Binomial responses are shares, weighted by trials."""

    values: Array
    weights: Array
    offset: Array
    family: Family = field(default_factory=Family)
    grouping: Grouping | None = None
    cluster: Array | None = None
    restricted: bool = True  # False asks for maximum likelihood instead of REML
    separated: Array | None = None  # marks the rows that were set aside

    @classmethod
    def plain(cls, values: Array) -> "Outcome":
        return cls(values, np.ones(len(values)), np.zeros(len(values)))

    def setting_aside(self, rows: Array) -> "Outcome":
        separated = rows if self.separated is None else rows | self.separated
        if separated.all():
            raise FitError(SEPARATED)
        weights = np.where(rows, SET_ASIDE * self.weights, self.weights)
        return replace(self, weights=weights, separated=separated)

    @property
    def mixed(self) -> bool:
        return self.grouping is not None and bool(self.grouping.random)


@dataclass(frozen=True)
class Fit:
    """A fitted working linear model. `response` has the offset removed."""

    outcome: Outcome
    columns: Columns
    response: Array
    row_covariance: RowCovariance
    penalized: Penalized
    solution: Solution
    point: reml.RemlPoint | None

    @property
    def coefficients(self) -> Array:
        return self.solution.coefficients

    @property
    def theta(self) -> Array | None:
        return None if self.point is None else self.point.theta

    @property
    def scale(self) -> float:
        return self.penalized.scale or self.solution.penalized_squares / self.penalized.freedom

    @property
    def residual_freedom(self) -> float:
        return float(self.penalized.freedom - self.solution.block_edf.sum())

    @property
    def test_freedom(self) -> float:
        return np.inf if self.penalized.scale else max(self.residual_freedom, 1.0)

    @cached_property
    def fixed_part(self) -> Array:
        """The fitted columns alone, without group effects or the offset."""
        return self.columns.times(self.coefficients)

    @cached_property
    def residuals(self) -> Array:
        """Working residuals, given the predicted group effects."""
        return self.row_covariance.within(self.response - self.fixed_part)

    @property
    def linear_predictor(self) -> Array:
        return np.asarray(self.outcome.offset + self.response - self.residuals)

    def covariance(self, contrasts: Array) -> Array:
        """The model-based covariance of (p, d) combinations of the coefficients."""
        whitened = self.solution.root.T @ contrasts
        return np.asarray(self.scale * whitened.T @ whitened)

    def estimator(self, contrasts: Array) -> Array:
        """The (n, d) weights that turn the response into those combinations."""
        root = self.solution.root
        return self.row_covariance.solve(self.columns.times(root @ (root.T @ contrasts)))

    def project(self, values: Array) -> Array:
        """V⁻¹ times what this fit, at its present smoothness, would leave of other values."""
        root = self.solution.root
        fitted = self.columns.times(
            root @ (root.T @ self.columns.cross(self.row_covariance.solve(values)))
        )
        return self.row_covariance.solve(np.subtract(values, fitted, out=fitted))

    @property
    def leverage(self) -> Array:
        return np.asarray(sum(self.leverages))

    @cached_property
    def leverages(self) -> tuple[Array, Array]:
        """Each row's leverage through unpenalized columns, and through curves and group effects."""
        metric, root = self.row_covariance, self.solution.root
        rank, own = self.penalized.fixed_root.shape[1], np.empty((2, self.columns.rows))
        if isinstance(metric, GroupedCovariance):
            effects = metric.effects(metric.grouping.cross(self.columns, metric.weighted)) @ root
        for rows, chunk in self.columns.chunks():
            whitened = chunk @ root
            if isinstance(metric, GroupedCovariance):
                whitened -= metric.grouping.design[rows] @ effects
            own[:, rows] = [
                np.einsum("ij,ij->i", part, part) for part in np.hsplit(whitened, [rank])
            ]
        return metric.weights * own[0], metric.weights * own[1] + metric.group_leverage


@np.errstate(all="ignore")  # a degenerate fit ends in FitError, which says more than a warning
def fit(
    outcome: Outcome, fixed: Sequence[Array], blocks: Sequence[Array] = (), start: Fit | None = None
) -> Fit:
    """Fit well-scaled unpenalized columns and ridge blocks, warm-started from a related fit.

    Unpenalized columns that add nothing to those before them get a coefficient of zero.
    """
    columns = Columns([*fixed, *blocks])
    sizes = [block.shape[1] for block in blocks]
    theta = None
    if start is not None and start.point is not None and outcome.grouping is not None:
        theta = outcome.grouping.continuing(start.point.data.grouping, start.point.theta)
    try:
        if outcome.family.linear:
            return _fit_working(
                outcome, columns, sizes, outcome.values - outcome.offset, outcome.weights, theta
            )
        return _reweight(outcome, columns, sizes, theta, start)
    except np.linalg.LinAlgError as error:
        raise FitError(NOT_CONVERGED) from error


def _fit_working(
    outcome: Outcome,
    columns: Columns,
    sizes: Sequence[int],
    response: Array,
    weights: Array,
    theta: Array | None,
    search: Search = AFRESH,
) -> Fit:
    # Taking out the first column, usually the intercept, keeps a large mean from eating precision.
    first = columns.blocks[0][:, 0]
    level = (weights * first) @ response / ((weights * first) @ first)
    everything = Columns([*columns.blocks, response - level * first])
    fixed = columns.width - sum(sizes)
    scale = None if outcome.family.has_scale else 1.0
    point, converged = None, True
    if outcome.grouping is None:
        metric = RowCovariance(weights)
        gram, raw = metric.grams(everything)
        penalized = Penalized(gram[:-1, :-1], raw[:-1], fixed, sizes, columns.rows, scale)
        _require_freedom(penalized)
        solution = penalized.solve(gram[:-1, -1], gram[-1, -1], search)
    else:
        data = reml.CrossProducts.of(everything, weights, fixed, sizes, scale, outcome.grouping)
        point, converged = reml.minimize(
            replace(data, restricted=outcome.restricted), theta, search
        )
        metric, penalized, solution = point.row_covariance, point.penalized, point.solution
        _require_freedom(penalized)
    if not (converged and solution.converged and np.isfinite(solution.coefficients).all()):
        raise FitError(NOT_CONVERGED)
    coefficients = solution.coefficients.copy()
    coefficients[0] += level
    return Fit(
        outcome,
        columns,
        response,
        metric,
        penalized,
        replace(solution, coefficients=coefficients),
        point,
    )


def _require_freedom(penalized: Penalized) -> None:
    if penalized.freedom < 1 and penalized.scale is None:
        raise FitError("There are too few rows to fit curves beside the model. Drop some controls.")


def _reweight(
    outcome: Outcome, columns: Columns, sizes: Sequence[int], theta: Array | None, start: Fit | None
) -> Fit:
    """Iteratively reweighted fits, choosing variances and smoothness on each working model."""
    family, y, prior = outcome.family, outcome.values, outcome.weights
    warm = start is not None and start.outcome.family.link == family.link
    eta = start.linear_predictor if warm and start else family.start(y, prior)
    if np.isnan(family.mean(eta)).any():
        eta = family.start(y, prior)
    previous: Fit | None = None
    plain, search = not sizes and not outcome.mixed, AFRESH
    for count in range(MAX_REWEIGHTINGS):
        residuals, weights = family.working(y, eta, prior)
        if outcome.separated is not None:  # or a column that only they have would chase them
            residuals[outcome.separated] = 0
        result = _fit_working(
            outcome, columns, sizes, eta - outcome.offset + residuals, weights, theta, search
        )
        theta, step = result.theta, result.linear_predictor - eta
        moved = float(weights @ step**2) / result.scale
        if previous and plain and (rows := _separated_rows(result, step, moved)).any():
            return _reweight(outcome.setting_aside(rows), columns, sizes, theta, None)
        if previous and moved < (1e-9 if plain else 1e-4):
            return result
        if count and search.spreads is None:
            search = Search(
                result.solution.roughness,
                False,
                result.solution.spreads if count >= FREE_REWEIGHTINGS else None,
            )
        if family.link in UNITLESS_LINKS and not (plain and family.has_scale):
            step = step.clip(-LONGEST_STEP, LONGEST_STEP)
        if not plain and count > 3 * FREE_REWEIGHTINGS:
            step /= 2
        limit = 2 * family.deviance(y, family.mean(eta), prior) + len(y) if previous else np.inf
        for _ in range(30):
            if family.deviance(y, family.mean(eta + step), prior) < limit:
                break
            step /= 2
        eta, previous = eta + step, result
    raise FitError(NOT_CONVERGED)


def _separated_rows(result: Fit, step: Array, moved: float) -> Array:
    """The likelihood has stopped rising, yet these rows' extreme predictions march on."""
    outcome, family = result.outcome, result.outcome.family
    if family.has_scale or family.link not in UNITLESS_LINKS or moved > max(1e-4, 1e-7 * len(step)):
        return np.zeros(len(step), dtype=bool)
    eta = result.linear_predictor - step
    marching = (np.abs(eta) > EXTREME.get(family.link, 10)) & (step * np.sign(eta) > 0.05)
    return np.asarray(marching if outcome.separated is None else marching & ~outcome.separated)

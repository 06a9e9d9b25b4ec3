"""One fit for every model: unpenalized columns, ridge blocks and group effects.

Other families repeat the Gaussian fit on their working response, so every fit ends as a working
linear model, and all inference is written for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine import reml
from interaudit.engine.blocks import Block, Layout, columns_of, joint_layout
from interaudit.engine.families.links import LINKS
from interaudit.engine.outcome import Outcome
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.shape_covariance import ShapeCovariance
from interaudit.engine.smoothing import MODERATE, Penalized, Search, Solution
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.errors import NotConverged, TooFewRows
from interaudit.support.arrays import Array, Columns, row_squares
from interaudit.support.caching import cached_property

MAX_REWEIGHTINGS = 100
# The working model can make smoothness cycle or run away, so after this many rounds it is held.
FREE_REWEIGHTINGS = 8
LONGEST_STEP = 2.0  # in a linear predictor that has no units
MARCHING = 0.05  # a step in it that has not died down


@dataclass(frozen=True)
class Design:
    """A fit's columns: the unpenalized ones, then ridge blocks of the given `sizes`."""

    columns: Columns
    layout: Layout
    sizes: Sequence[int]

    @property
    def fixed(self) -> int:
        return self.columns.width - sum(self.sizes)


@dataclass(frozen=True)
class Fit:
    """A fitted working linear model. `response` has the offset removed."""

    outcome: Outcome
    columns: Columns
    layout: Layout
    response: Array
    row_covariance: RowCovariance
    penalized: Penalized
    solution: Solution
    point: reml.RemlPoint | None
    # How far the estimates' variances exceed those of the working model.
    inflation: float = 1.0

    @property
    def coefficients(self) -> Array:
        return self.solution.coefficients

    @property
    def estimates_shape(self) -> bool:
        return isinstance(self.row_covariance, ShapeCovariance)

    @property
    def rank(self) -> int:
        """The number of independent unpenalized columns, absorbed dummies included."""
        return int(self.penalized.kept.sum()) + self.row_covariance.absorbed_rank

    def coefficients_of(self, part: Layout) -> Array:
        """The coefficients on a block that went into this fit, however it was mixed with others."""
        return self.layout.loading(part, self.coefficients)

    def contrasts_of(self, part: Layout) -> Array:
        """The (p, width) combinations that give those coefficients."""
        return self.layout.loading(part, np.eye(self.columns.width)).T

    def edf_of(self, ridge: Layout) -> float:
        return float(self.solution.block_edf[self._ridges.index(ridge)])

    @property
    def _ridges(self) -> Sequence[Layout]:
        return self.layout.parts[len(self.layout.parts) - len(self.solution.block_edf) :]

    @property
    def roughness_by_name(self) -> dict[str, float]:
        names = [ridge.name for ridge in self._ridges]
        return dict(zip(names, self.solution.roughness.tolist(), strict=True))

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

    @cached_property
    def marginal_residuals(self) -> Array:
        """The same with the random effects left in."""
        if not self.outcome.mixed:
            return self.residuals
        return self.row_covariance.less_absorbed(self.response - self.fixed_part)

    @property
    def linear_predictor(self) -> Array:
        return np.asarray(self.outcome.offset + self.working_response - self.residuals)

    @property
    def working_response(self) -> Array:
        """The response without the share that a family's shape has in it."""
        rows = self.row_covariance
        if not isinstance(rows, ShapeCovariance):
            return self.response
        return np.asarray(self.response - rows.shape_part(self.response - self.fixed_part))

    def covariance(self, contrasts: Array) -> Array:
        """The model-based covariance of (p, d) combinations of the coefficients."""
        whitened = self.solution.root.T @ contrasts
        return np.asarray(self.scale * whitened.T @ whitened)

    @cached_property
    def _in_use(self) -> tuple[Columns, Array]:
        """The columns and their rows of the root, without the curves that came out straight."""
        root, blocks = self.solution.root, self.columns.blocks
        parts = np.split(root, np.cumsum([block.shape[1] for block in blocks[:-1]]).astype(int))
        used = [index for index, part in enumerate(parts) if index == 0 or part.any()]
        if len(used) == len(blocks):
            return self.columns, root
        return Columns([blocks[index] for index in used]), np.vstack([parts[i] for i in used])

    def estimator(self, contrasts: Array) -> Array:
        """The (n, d) weights that turn the response into those combinations."""
        root = self.solution.root
        return self.row_covariance.solve(self.columns.times(root @ (root.T @ contrasts)))

    def residuals_of(self, values: Array) -> Array:
        """What this fit, at its present smoothness, would leave of other responses."""
        (columns, root), rows = self._in_use, self.row_covariance
        fitted = columns.times(root @ (root.T @ columns.cross(rows.solve(values))))
        return rows.within(np.subtract(values, fitted, out=fitted))

    def project(self, values: Array) -> Array:
        """V⁻¹ times the values less their fit."""
        return self.row_covariance.weighted(self.residuals_of(values))

    def beyond(self, columns: Array) -> tuple[Array, Array]:
        """PCM and M, where P is `project` and M whitens what the columns C add to this fit."""
        left, weights = self.project(columns), self.row_covariance.weights
        sizes = np.sqrt(np.einsum("n,nd,nd->d", weights, columns, columns).clip(1e-300))
        variances, directions = np.linalg.eigh(columns.T @ left / np.outer(sizes, sizes))
        useful = variances > 1e-7
        mixing = directions[:, useful] / np.sqrt(variances[useful]) / sizes[:, None]
        return left @ mixing, mixing

    def squares_left_of(self, responses: Array) -> Array:
        """The penalized sums of squares of (n, b) responses."""
        solved = self.row_covariance.solve(responses)
        explained = ((self.solution.root.T @ self.columns.cross(solved)) ** 2).sum(axis=0)
        return np.asarray(np.einsum("nb,nb->b", responses, solved) - explained)

    @property
    def leverage(self) -> Array:
        return np.asarray(sum(self.leverages))

    @cached_property
    def leverages(self) -> tuple[Array, Array]:
        """Each row's leverage through unpenalized columns, and through curves and group effects."""
        rows, rank = self.row_covariance, self.penalized.fixed_root.shape[1]
        columns, root = self._in_use
        whitened = rows.within_chunks(columns, root)

        def squares(where: slice, chunk: Array) -> Array:
            parts = np.hsplit(whitened(where, chunk), [rank])
            return np.column_stack([row_squares(part) for part in parts])

        own = columns.stacked(squares, [2]).T
        return rows.weights * own[0], rows.weights * own[1] + rows.group_leverage


@np.errstate(all="ignore")  # a degenerate fit ends in FitError, which says more than a warning
def fit(
    outcome: Outcome, fixed: Sequence[Block], ridges: Sequence[Block] = (), start: Fit | None = None
) -> Fit:
    """Fit well-scaled unpenalized columns and ridge blocks, warm-started from a related fit.

    Unpenalized columns that add nothing to those before them get a coefficient of zero.
    """
    blocks = [*fixed, *ridges]
    design = Design(
        Columns(columns_of(blocks)), joint_layout("fit", blocks), [ridge.width for ridge in ridges]
    )
    theta = None
    if start is not None and start.point is not None and outcome.grouping is not None:
        theta = outcome.grouping.continuing(start.point.data.grouping, start.point.theta)
    known = start.roughness_by_name if start else {}
    search = Search(np.array([known.get(ridge.name, MODERATE) for ridge in ridges]))
    try:
        if not outcome.family.linear:
            return _reweight(outcome, design, theta, start, search)
        response = outcome.values - outcome.offset
        return _fit_working(outcome, design, response, outcome.weights, theta, search)
    except np.linalg.LinAlgError as error:
        raise NotConverged from error


def _fit_working(
    outcome: Outcome,
    design: Design,
    response: Array,
    weights: Array,
    theta: Array | None,
    search: Search,
    hold_variances: bool = False,
) -> Fit:
    if outcome.grouping is None or not outcome.mixed:
        return _solved(outcome, design, response, row_covariance(weights, outcome.grouping), search)
    level, everything = _centered(design.columns, response, weights)
    data = reml.CrossProducts.of(
        everything, weights, design.fixed, design.sizes, _scale(outcome), outcome.grouping
    )
    data = replace(data, restricted=outcome.restricted, observations=outcome.observations)
    if hold_variances and theta is not None:
        point, converged = reml.RemlPoint(data, theta, search), True
    else:
        point, converged = reml.minimize(data, theta, search)
    _require_freedom(point.penalized)
    solution = _restored(point.solution, level, converged)
    return Fit(
        outcome,
        design.columns,
        design.layout,
        response,
        point.row_covariance,
        point.penalized,
        solution,
        point,
    )


def _solved(
    outcome: Outcome, design: Design, response: Array, rows: RowCovariance, search: Search
) -> Fit:
    """The fit under a covariance that is known."""
    level, everything = _centered(design.columns, response, rows.weights)
    gram, raw = rows.grams(everything)
    count = outcome.observations - rows.absorbed_rank
    penalized = Penalized(
        gram[:-1, :-1], raw[:-1], design.fixed, design.sizes, count, _scale(outcome)
    )
    _require_freedom(penalized)
    solution = _restored(penalized.solve(gram[:-1, -1], gram[-1, -1], search), level)
    return Fit(outcome, design.columns, design.layout, response, rows, penalized, solution, None)


def _scale(outcome: Outcome) -> float | None:
    return None if outcome.family.has_scale else 1.0


def _centered(columns: Columns, response: Array, weights: Array) -> tuple[float, Columns]:
    """The response less the first column, usually the intercept: a large mean eats precision."""
    first = columns.blocks[0][:, 0]
    level = (weights * first) @ response / ((weights * first) @ first)
    return float(level), Columns([*columns.blocks, response - level * first])


def _restored(solution: Solution, level: float, converged: bool = True) -> Solution:
    if not (converged and solution.converged and np.isfinite(solution.coefficients).all()):
        raise NotConverged
    coefficients = solution.coefficients.copy()
    coefficients[0] += level
    return replace(solution, coefficients=coefficients)


def _with_shape(held: Fit, design: Design, eta: Array, settled: bool) -> tuple[Fit, Array]:
    """The fit with the family's shape free too, and that shape's Newton step.

    A `settled` shape is the likeliest already, and only its uncertainty is added.
    """
    outcome, family = held.outcome, held.outcome.family
    if (terms := family.shape_terms(outcome.values, eta, outcome.weights)) is None:
        return held, np.zeros_like(family.shape)
    residuals = family.working(outcome.values, eta, outcome.weights)[0]
    rows = ShapeCovariance(held.row_covariance, terms, residuals)
    mean = rows.scores.sum(axis=0)
    if settled:
        mean = -rows.loadings.T @ (rows.weights * held.residuals)
    response = held.response - rows.loadings @ mean
    search = Search(spreads=held.solution.spreads)
    free = replace(_solved(outcome, design, response, rows, search), point=held.point)
    return free, rows.to_shape @ (mean + rows.effects(response - free.fixed_part))


def fit_at(
    outcome: Outcome,
    design: Design,
    eta: Array,
    residuals: Array,
    weights: Array,
    theta: Array,
    spreads: Array,
) -> Fit:
    """The working linear model of a mixed fit whose variances, smoothness and shape are known."""
    working, search = eta - outcome.offset + residuals, Search(spreads=spreads)
    held = _fit_working(outcome, design, working, weights, theta, search, hold_variances=True)
    return _with_shape(held, design, eta, settled=True)[0]


def _require_freedom(penalized: Penalized) -> None:
    if penalized.freedom < 1 and penalized.scale is None:
        raise TooFewRows


def _reweight(
    outcome: Outcome, design: Design, theta: Array | None, start: Fit | None, search: Search
) -> Fit:
    """Iteratively reweighted fits, choosing variances and smoothness on each working model."""
    family, y, prior = outcome.family, outcome.values, outcome.weights
    eta = None
    if start is not None and start.outcome.family.link == family.link:
        if start.outcome.family.name == family.name and start.outcome.values is y:
            family = (
                family.with_shape(start.outcome.family.shape) if start.estimates_shape else family
            )
        eta = start.linear_predictor
    if eta is None or not family.admits(eta):
        eta = family.start(y, prior)
    plain = not design.sizes and not outcome.mixed
    deviance = np.inf
    last_rank, last_step = 0, np.zeros(len(y))
    clipped = LINKS[family.link].extreme is not None and not (plain and family.extreme is None)
    for count in range(MAX_REWEIGHTINGS):
        residuals, weights = family.working(y, eta, prior)
        if outcome.separated is not None:  # or a column that only they have would chase them
            residuals[outcome.separated] = 0
        working = eta - outcome.offset + residuals
        outcome = outcome if family is outcome.family else replace(outcome, family=family)
        result = _fit_working(outcome, design, working, weights, theta, search)
        result, shape_step = _with_shape(result, design, eta, settled=False)
        theta = result.theta
        step = result.linear_predictor - eta
        moved = float(weights @ step**2 + len(y) * shape_step @ shape_step) / result.scale
        if (
            plain
            and count
            and (rows := _separated_rows(result, eta, moved, last_rank, last_step)).any()
        ):
            rest = _reweight(outcome.setting_aside(rows), design, theta, None, search)
            # Separated rows alone determine some coefficient. Others are merely far out.
            if rest.rank < max(result.rank, last_rank):
                return rest
        last_rank, last_step = result.rank, step
        if count and moved < (1e-9 if plain else 1e-4):
            return result
        if count and search.spreads is None:
            held = result.solution.spreads if count >= FREE_REWEIGHTINGS else None
            search = Search(result.solution.roughness, False, held)
        if clipped:
            # Separated rows must be free to run off, or the others never settle.
            running = plain & (np.abs(eta) > (family.extreme or np.inf)) & (step * eta > 0)
            step = np.where(running, step, step.clip(-LONGEST_STEP, LONGEST_STEP))
        if not plain and count > 3 * FREE_REWEIGHTINGS:
            step, shape_step = step / 2, shape_step / 2
        limit, shape = 2 * deviance + outcome.observations, family.shape
        for _ in range(30):
            family = family.with_shape(shape + shape_step) if shape_step.any() else family
            if (deviance := family.deviance(y, eta + step, prior)) < limit:
                break
            step, shape_step = step / 2, shape_step / 2
        eta = eta + step
    raise NotConverged


def _separated_rows(
    result: Fit, eta: Array, moved: float, last_rank: int, last_step: Array
) -> Array:
    """Rows whose predictions march on though the likelihood has stopped rising.

    Where a numeric predictor separates, its column can lose all its weight before that. The
    rows that marched in the step before are then the ones.
    """
    outcome, extreme = result.outcome, result.outcome.family.extreme
    marching = np.zeros(len(eta), dtype=bool)
    if extreme is None or np.abs(eta).max() <= extreme:
        return marching
    if result.rank < last_rank:
        residuals = outcome.family.working(outcome.values, eta, outcome.weights)[0]
        marching = last_step * np.sign(residuals) > MARCHING
    elif moved <= max(1e-4, 1e-7 * len(eta)):
        step = result.linear_predictor - eta
        marching = (np.abs(eta) > extreme) & (step * np.sign(eta) > MARCHING)
    return np.asarray(marching if outcome.separated is None else marching & ~outcome.separated)

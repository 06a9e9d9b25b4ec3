"""The reported, two-step and adjusted tests on many simulated responses at once.

A replicate enters only through its cross-products with the models' columns. Small linear models
get those from rows with flipped signs, and the exact robust errors too. Otherwise they are drawn
from their joint normal law, at a cost that does not depend on the number of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from interaudit.engine.fit import Fit
from interaudit.engine.inference import (
    Estimate,
    conventional_factor,
    f_tail,
    gls_estimator,
)
from interaudit.engine.linalg import symmetric_root
from interaudit.engine.smoothing import Penalized, Search
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.two_step import TwoStep
from interaudit.support.arrays import CHUNK_CELLS, Array, Columns, by_row, group_sums

ROW_ROUTE_ROWS = 20_000
FRESH_COLUMNS = 48
REML_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Draws:
    """For b replicates: CᵀV⁻¹y (p, b), yᵀV⁻¹y (b,), and the other two tests' (b, d) estimates
    with their (b, d, d) covariances."""

    crossed: Array
    squares: Array
    reported: tuple[Array, Array]
    adjusted: tuple[Array, Array]


@dataclass(frozen=True)
class Replicates:
    """(b,) p-values by test, NaN where a refit failed, and the reported test's t or F."""

    p_values: dict[str, Array]
    reported_statistic: Array


class Simulator:
    """`contrasts` pick the term out of the user's model, of which `reported` is the fit."""

    def __init__(
        self, reported: Fit, two_step: TwoStep, adjusted: TermFit, contrasts: Array
    ) -> None:
        self.reported, self.two_step, self.adjusted, self.contrasts = (
            reported,
            two_step,
            adjusted,
            contrasts,
        )
        self.study, self.row_covariance, outcome = (
            two_step.study,
            adjusted.fit.row_covariance,
            adjusted.fit.outcome,
        )
        self.wild = outcome.family.linear and not outcome.mixed
        self.by_rows = self.wild and self.study.rows <= ROW_ROUTE_ROWS
        # Other families' noise is known only under the adjusted fit's working weights.
        self.reported_weights = (
            reported.estimator(contrasts)
            if outcome.family.linear
            else gls_estimator(self.row_covariance, reported.columns, contrasts)
        )
        self.observed = self.study.users_estimate(reported, contrasts)

        step_one, own = two_step.step_one, adjusted.target.variables
        self.columns = Columns([*step_one.columns.blocks, *reported.columns.blocks])
        self.gram, sizes = self.row_covariance.grams(self.columns)
        self.first = slice(0, step_one.columns.width)
        self.second = slice(self.first.stop, None)
        blocks = [curve.shape[1] for curve in two_step.curves.values()]
        count = self.study.rows - self.row_covariance.absorbed_rank
        self.smoother = Penalized(
            self.gram[self.first, self.first],
            sizes[self.first],
            step_one.penalized.fixed,
            blocks,
            count,
            step_one.penalized.scale,
        )
        self.held = (
            [name for name in two_step.curves if name not in own]
            if sum(blocks) > FRESH_COLUMNS
            else []
        )
        self.fresh, self.roughness = self.smoother, step_one.solution.roughness
        if self.held:
            free = np.array([name in own for name in two_step.curves])
            self.fresh, self.roughness = (
                self.smoother.holding(self.roughness, ~free),
                self.roughness[free],
            )

    def run(self, mean: Array, count: int, rng: np.random.Generator) -> Replicates:
        if self.study.formula.fixed.intercept:
            mean = mean - mean.mean()  # no test depends on it, and it would cost precision
        return self.test(
            (self.from_rows(block) for block in self._flipped(mean, count, rng))
            if self.by_rows
            else self._from_law(mean, count, rng)
        )

    def _flipped(self, mean: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        cluster, noise = self.study.outcome.cluster, self.adjusted.errors.noise
        units = len(mean) if cluster is None else int(cluster.max()) + 1
        for size in _batches(count, max(len(mean), self.first.stop**2)):
            signs = 2.0 * rng.integers(0, 2, (units, size), dtype=np.bool_) - 1
            yield mean[:, None] + by_row(noise, signs if cluster is None else signs[cluster])

    def from_rows(self, responses: Array) -> Draws:
        """The cross-products of (n, b) responses, and their robust errors."""
        solved = self.row_covariance.solve(responses)
        crossed, squares = self.columns.cross(solved), np.einsum("nb,nb->b", responses, solved)
        reported, model = self.reported, self.adjusted
        if self.study.wants_robust_errors:
            spread = conventional_factor(reported) * self._sandwiches(
                reported, self.reported_weights, responses, solved
            )
        else:
            left = squares - ((reported.solution.root.T @ crossed[self.second]) ** 2).sum(axis=0)
            spread = (left / reported.penalized.freedom / reported.scale)[
                :, None, None
            ] * self.observed.covariance
        weights, inflation = self._left_out
        robust = inflation * self._sandwiches(model.fit, weights, responses, solved)
        return Draws(
            crossed,
            squares,
            (responses.T @ self.reported_weights, spread),
            (responses.T @ model.estimator, robust),
        )

    @cached_property
    def _left_out(self) -> tuple[Array, float]:
        errors, influence = self.adjusted.errors, self.adjusted.estimator
        return errors.left_out(influence), errors.calibration(influence)[0]

    def _sandwiches(self, fit: Fit, weights: Array, responses: Array, solved: Array) -> Array:
        root, cluster = fit.solution.root, fit.outcome.cluster
        residuals = fit.row_covariance.within(
            responses - fit.columns.times(root @ (root.T @ fit.columns.cross(solved)))
        )
        if cluster is None:
            pairs = (weights[:, :, None] * weights[:, None, :]).reshape(len(weights), -1)
            return np.asarray((residuals**2).T @ pairs).reshape(
                -1, weights.shape[1], weights.shape[1]
            )
        totals = np.stack([group_sums(cluster, by_row(column, residuals)) for column in weights.T])
        return np.asarray(np.einsum("igb,jgb->bij", totals, totals))

    @cached_property
    def _law(self) -> tuple[Array, Array, Array]:
        """The two tests' weights, a root of the joint covariance, and the adjusted test's
        covariance.
        """
        model, weights = self.adjusted, np.hstack([self.reported_weights, self.adjusted.estimator])
        if self.wild:
            covariance = model.errors.noise_covariance(
                [*map(self.row_covariance.solve, self.columns.blocks), weights]
            )
            return weights, symmetric_root(covariance), model.estimate.covariance
        shared = self.columns.cross(weights)
        covariance = model.fit.scale * np.block(
            [[self.gram, shared], [shared.T, self.row_covariance.covariance(weights)]]
        )
        width = model.estimator.shape[1]
        return weights, symmetric_root(covariance), covariance[-width:, -width:]

    def _from_law(self, mean: Array, count: int, rng: np.random.Generator) -> Iterator[Draws]:
        weights, root, adjusted_covariance = self._law
        solved, width, scale = (
            self.row_covariance.solve(mean),
            self.columns.width,
            self.adjusted.fit.scale,
        )
        center = np.concatenate([self.columns.cross(solved), weights.T @ mean])
        span = Penalized(
            self.gram,
            np.diag(self.gram),
            width,
            [],
            self.study.rows - self.row_covariance.absorbed_rank,
        )
        outside = max(mean @ solved - ((span.fixed_root.T @ center[:width]) ** 2).sum(), 0) / scale
        reported = self.observed
        if not self.wild and self.study.wants_robust_errors:
            reported = replace(
                reported, covariance=scale * self.row_covariance.covariance(self.reported_weights)
            )

        def estimated(covariance: Array, freedom: float, size: int) -> Array:
            """Errors vary from replicate to replicate as their degrees of freedom say."""
            freedom = min(freedom, 1e9)
            return np.asarray((rng.chisquare(freedom, size) / freedom)[:, None, None] * covariance)

        for size in _batches(count, width**2):
            sums = center[:, None] + root @ rng.standard_normal((len(center), size))
            crossed, first, second = np.split(sums, [width, width + self.reported_weights.shape[1]])
            squares = ((span.fixed_root.T @ crossed) ** 2).sum(
                axis=0
            ) + scale * rng.noncentral_chisquare(max(span.freedom, 1), outside, size)
            yield Draws(
                crossed,
                squares,
                (first.T, estimated(reported.covariance, reported.freedom, size)),
                (second.T, estimated(adjusted_covariance, self.adjusted.estimate.freedom, size)),
            )

    def test(self, batches: Iterator[Draws] | Sequence[Draws]) -> Replicates:
        p_values: dict[str, list[Array]] = {"reported": [], "two_step": [], "adjusted": []}
        statistics = []
        for draws in batches:
            values, covariance = draws.reported
            statistic = _wald(values, covariance)
            statistics.append(
                np.sign(values[:, 0]) * np.sqrt(statistic) if values.shape[1] == 1 else statistic
            )
            p_values["reported"].append(f_tail(statistic, values.shape[1], self.observed.freedom))
            p_values["two_step"].append(self._two_step(draws))
            estimate = self.adjusted.estimate
            p_values["adjusted"].append(
                f_tail(_wald(*draws.adjusted), estimate.rank, estimate.freedom)
            )
        return Replicates(
            {name: np.concatenate(parts) for name, parts in p_values.items()},
            np.concatenate(statistics),
        )

    @cached_property
    def _second_step(self) -> tuple[Penalized, float]:
        """Step two's design, and the share of a sum of squares that random effects leave to it."""
        model, columns = self.adjusted.fit, self.reported.columns
        metric = self.two_step.step_two.row_covariance.reweighted(self.row_covariance.weights)
        design = Penalized(
            *metric.grams(columns), columns.width, [], columns.rows - metric.absorbed_rank
        )
        if not model.outcome.mixed:
            return design, 1.0
        weighted = self.row_covariance.weights * model.residuals
        return design, float(
            weighted @ model.residuals / (weighted @ (model.response - model.fixed_part))
        )

    def _two_step(self, draws: Draws) -> Array:
        crossed = draws.crossed[self.first].T[:, :, None]
        scores, left = self.smoother.reduce(crossed, draws.squares)
        roughness = np.tile(self.two_step.step_one.solution.roughness, (len(scores), 1))
        free = [name not in self.held for name in self.two_step.curves]
        roughness[:, free], converged = self.fresh.choose(
            *self.fresh.given_held(scores, left), Search(self.roughness), tolerance=REML_TOLERANCE
        )
        step_one = self.smoother.coefficients(roughness, crossed, scores)[:, :, 0].T
        squares = draws.squares - (
            step_one
            * (2 * draws.crossed[self.first] - self.gram[self.first, self.first] @ step_one)
        ).sum(axis=0)

        design, share = self._second_step
        whitened = design.fixed_root.T @ (
            draws.crossed[self.second] - self.gram[self.second, self.first] @ step_one
        )
        picked = design.fixed_root.T @ self.contrasts
        unit = Estimate(np.zeros(picked.shape[1]), picked.T @ picked, np.inf)
        statistic = ((unit.whitener @ picked.T @ whitened) ** 2).sum(axis=0) / unit.rank
        freedom = np.inf
        if self.smoother.scale is None:
            freedom = design.freedom
            statistic /= (share * squares - (whitened**2).sum(axis=0)) / freedom
        return np.where(converged, f_tail(statistic, unit.rank, freedom), np.nan)


def _batches(count: int, cells_each: int) -> list[int]:
    size = max(1, CHUNK_CELLS // cells_each, 32 * (cells_each < 100_000))
    return [min(size, count - start) for start in range(0, count, size)]


def _wald(values: Array, covariance: Array) -> Array:
    spread = np.sqrt(np.einsum("bii->bi", covariance).clip(1e-300))
    standard = values / spread
    correlation = covariance / spread[:, :, None] / spread[:, None, :] + 1e-12 * np.eye(
        values.shape[1]
    )
    return np.asarray(
        (standard * np.linalg.solve(correlation, standard[..., None])[..., 0]).mean(axis=1)
    )

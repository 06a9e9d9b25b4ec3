"""The reported, two-step and adjusted tests on many simulated responses at once.

A replicate is y = μ + ε. The reported and adjusted estimates are linear in it, aᵀy and cᵀy, and
the two-step test needs only CᵀV⁻¹y and yᵀV⁻¹y. There are two ways to draw those:

- By rows. ε is the adjusted fit's residuals with random signs (a wild bootstrap), and every
  replicate gets its own standard errors. This is for linear models of moderate size.
- From their law. (CᵀV⁻¹y, aᵀy, cᵀy) is normal, with the covariance that ε implies, and what C
  leaves of yᵀV⁻¹y is a noncentral chi-square. The cost does not depend on the number of rows.

From their law, ε has the residuals' sizes in linear models, with robust errors and with clusters
(of two, the coarser), and is otherwise normal with redrawn random effects, at the working weights
in other families. Normal noise is scaled to the term's robust error where that clearly differs from
the model's. Standard errors are then drawn by their degrees of freedom.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.engine.covariance.estimate import Estimate, f_tail
from interaudit.engine.covariance.kinds import Replicator
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import symmetric_root
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.power import excess_variance
from interaudit.procedures.two_step import TwoStep
from interaudit.procedures.two_step_batch import TwoStepBatch
from interaudit.support.arrays import CHUNK_CELLS, Array, by_row
from interaudit.support.caching import cached_property
from interaudit.support.parallel import stop_if_told

MOST_BOOTSTRAPPED_ROWS, MOST_BOOTSTRAPPED_CELLS = 20_000, 400_000


@dataclass(frozen=True)
class Estimates:
    """(b, d) estimates of b replicates, with their (b, d, d) covariances."""

    values: Array
    covariances: Array

    @property
    def wald(self) -> Array:
        """The F statistics."""
        spread = np.sqrt(np.einsum("bii->bi", self.covariances).clip(1e-300))
        standard = self.values / spread
        correlation = self.covariances / spread[:, :, None] / spread[:, None, :]
        correlation += 1e-12 * np.eye(standard.shape[1])
        solved = np.linalg.solve(correlation, standard[..., None])[..., 0]
        return np.asarray((standard * solved).mean(axis=1))


@dataclass(frozen=True)
class Draws:
    """Of b replicates: the two-step test's p-values, and what the other tests need."""

    two_step: Array
    reported: Estimates
    adjusted: Estimates


@dataclass(frozen=True)
class Replicates:
    """(b,) p-values by test, NaN where a refit failed, and the reported test's t or F."""

    p_values: dict[str, Array]
    reported_statistic: Array


@dataclass(frozen=True)
class Simulator:
    reported: Fit
    two_step: TwoStep
    adjusted: TermFit
    # The term's combinations of the reported coefficients.
    contrasts: Array

    @property
    def wild(self) -> bool:
        """Whether ε has the size of the residuals, and not the covariance that the model says."""
        outcome = self.adjusted.fit.outcome
        robust = self.two_step.study.covariance.robust
        return bool(outcome.units.clusters) or (
            (outcome.family.linear or robust) and outcome.independent
        )

    @property
    def by_rows(self) -> bool:
        outcome = self.adjusted.fit.outcome
        rows, sparse = len(outcome.values), outcome.grouping and outcome.grouping.sparse
        cells = rows * self.adjusted.fit.columns.width
        costly = rows > MOST_BOOTSTRAPPED_ROWS or cells > MOST_BOOTSTRAPPED_CELLS or sparse
        plain = outcome.family.linear and outcome.independent and outcome.counts is None
        return plain and not costly

    @cached_property
    def batch(self) -> TwoStepBatch:
        variables = self.adjusted.target.variables
        return TwoStepBatch(self.two_step, self.adjusted.fit, variables, self.contrasts)

    @cached_property
    def _observed(self) -> Estimate:
        return self.two_step.study.covariance.estimate(self.reported, self.contrasts)

    @cached_property
    def _reported_estimator(self) -> Array:
        """a. Other families' noise is known only under the adjusted fit's working weights."""
        if self.reported.outcome.family.linear:
            return self.reported.estimator(self.contrasts)
        return self.adjusted.fit.row_covariance.estimator(self.reported.columns, self.contrasts)

    def run(self, means: Sequence[Array], count: int, rng: np.random.Generator) -> list[Replicates]:
        """For each mean. They share their noise, which is most of the work."""
        worlds = np.column_stack(means)
        if self.two_step.study.formula.fixed.intercept:
            worlds -= worlds.mean(axis=0)  # no test depends on it, and it would cost precision
        if self.by_rows:
            batches = [self.from_rows(worlds, noise) for noise in self._noises(count, rng)]
        else:
            batches = list(self._from_law(worlds, count, rng))
        return [self.test(own) for own in zip(*batches, strict=True)]

    def test(self, batches: Sequence[Draws]) -> Replicates:
        adjusted, width = self.adjusted.estimate, self.contrasts.shape[1]
        wald = np.concatenate([draws.reported.wald for draws in batches])
        signs = np.concatenate([np.sign(draws.reported.values[:, 0]) for draws in batches])
        adjusted_wald = np.concatenate([draws.adjusted.wald for draws in batches])
        p_values = {
            "reported": f_tail(wald, width, self._observed.freedom),
            "two_step": np.concatenate([draws.two_step for draws in batches]),
            "adjusted": f_tail(adjusted_wald, adjusted.rank, adjusted.freedom),
        }
        return Replicates(p_values, signs * np.sqrt(wald) if width == 1 else wald)

    def _batches(self, count: int, rows: int) -> Iterator[int]:
        cells_each = max(rows, self.batch.cells_each)
        size = max(32 if cells_each < 100_000 else 1, 2 * CHUNK_CELLS // cells_each)
        for start in range(0, count, size):
            stop_if_told()
            yield min(size, count - start)

    def _noises(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        units, noise = self.adjusted.fit.outcome.units, self.adjusted.errors.noise
        for size in self._batches(count, len(noise)):
            yield by_row(noise, units.signs(len(noise), size, rng))

    @cached_property
    def _errors_by_rows(self) -> tuple[Replicator, Replicator]:
        reported = self.two_step.study.covariance.replicator(self.reported, self.contrasts)
        return reported, self.adjusted.errors.replicator(self.adjusted.estimator)

    def from_rows(self, means: Array, noise: Array) -> list[Draws]:
        """For each of (n, w) means, with (n, b) noise added."""
        fit, (reported_errors, adjusted_errors) = self.adjusted.fit, self._errors_by_rows
        both, worlds = np.hstack([means, noise]), means.shape[1]
        solved = fit.row_covariance.solve(both)
        # All that is linear in the response is found once for the noise, and once for each mean.
        linear = (
            self.batch.columns.cross(solved),
            self._estimators.T @ both,
            self.reported.residuals_of(both),
            fit.residuals_of(both),
        )
        own, shared = np.einsum("nb,nb->b", both, solved), means.T @ solved[:, worlds:]
        draws = []
        for world in range(worlds):
            crossed, estimates, first, second = (a[:, [world]] + a[:, worlds:] for a in linear)
            reported, adjusted = np.hsplit(estimates.T, [self.contrasts.shape[1]])
            draws.append(
                Draws(
                    self.batch.p_values(crossed, own[world] + 2 * shared[world] + own[worlds:]),
                    Estimates(reported, reported_errors(first)),
                    Estimates(adjusted, adjusted_errors(second)),
                )
            )
        return draws

    @cached_property
    def _estimators(self) -> Array:
        return np.hstack([self._reported_estimator, self.adjusted.estimator])

    @cached_property
    def _joint_covariance(self) -> Array:
        """That of (CᵀV⁻¹y, aᵀy, cᵀy)."""
        world, columns = self.adjusted.fit, self.batch.columns
        if self.wild:
            solved = [world.row_covariance.solve(block) for block in columns.blocks]
            return self.adjusted.errors.noise_covariance([*solved, self._estimators])
        shared = columns.cross(self._estimators)
        own = world.row_covariance.covariance(self._estimators)
        return np.block([[self.batch.gram, shared], [shared.T, own]]) * (
            world.scale * world.inflation * excess_variance(self.adjusted)
        )

    @cached_property
    def _joint_root(self) -> Array:
        return symmetric_root(self._joint_covariance)

    def _expected_covariances(self) -> tuple[Array, Array]:
        """What the reported and the adjusted test would on average take their covariance to be."""
        if self.wild:
            return self._observed.covariance, self.adjusted.estimate.covariance
        first = self.batch.columns.width
        reported = slice(first, first + self.contrasts.shape[1])
        adjusted = slice(reported.stop, None)
        joint, robust = self._joint_covariance, self.two_step.study.covariance.robust
        return (
            joint[reported, reported] if robust else self._observed.covariance,
            joint[adjusted, adjusted],
        )

    def _from_law(
        self, means: Array, count: int, rng: np.random.Generator
    ) -> Iterator[list[Draws]]:
        world, columns, span = self.adjusted.fit, self.batch.columns, self.batch.span
        solved, width = world.row_covariance.solve(means), columns.width
        centers = np.vstack([columns.cross(solved), self._estimators.T @ means])
        inside = ((span.fixed_root.T @ centers[:width]) ** 2).sum(axis=0)
        outsides = (np.einsum("nw,nw->w", means, solved) - inside).clip(0)
        reported_covariance, adjusted_covariance = self._expected_covariances()

        def estimated(values: Array, covariance: Array, freedom: float) -> Estimates:
            """Errors vary from replicate to replicate as their degrees of freedom say."""
            freedom = min(freedom, 1e9)
            factors = rng.chisquare(freedom, values.shape[1:]) / freedom
            return Estimates(values.T, factors[:, None, None] * covariance)

        def drawn(sums: Array, outside: float) -> Draws:
            crossed, reported, adjusted = np.split(sums, [width, width + self.contrasts.shape[1]])
            left = rng.noncentral_chisquare(
                max(span.freedom, 1), outside / world.scale, len(sums.T)
            )
            squares = ((span.fixed_root.T @ crossed) ** 2).sum(axis=0) + world.scale * left
            return Draws(
                self.batch.p_values(crossed, squares),
                estimated(reported, reported_covariance, self._observed.freedom),
                estimated(adjusted, adjusted_covariance, self.adjusted.estimate.freedom),
            )

        for size in self._batches(count, 1):
            noise = self._joint_root @ rng.standard_normal((len(centers), size))
            yield [drawn(c[:, None] + noise, o) for c, o in zip(centers.T, outsides, strict=True)]

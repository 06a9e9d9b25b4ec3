"""The reported, two-step and adjusted tests on many simulated responses at once.

A replicate is y = μ + ε. The reported and adjusted estimates are linear in it, aᵀy and cᵀy, and
the two-step test needs only CᵀV⁻¹y and yᵀV⁻¹y. There are two ways to draw those:

- By rows. ε is the adjusted fit's residuals with random signs (a wild bootstrap), and every
  replicate gets its own standard errors. This is for linear models of moderate size.
- From their law. (CᵀV⁻¹y, aᵀy, cᵀy) is normal, with the covariance that ε implies, and what C
  leaves of yᵀV⁻¹y is a noncentral chi-square. The cost does not depend on the number of rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interaudit.engine.covariance.estimate import Estimate, f_tail
from interaudit.engine.covariance.kinds import Replicator
from interaudit.engine.fit import Fit
from interaudit.engine.linalg import symmetric_root
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.two_step import TwoStep
from interaudit.procedures.two_step_batch import TwoStepBatch
from interaudit.support.arrays import CHUNK_CELLS, Array, by_row

MOST_BOOTSTRAPPED_ROWS = 20_000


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
    """What the three tests need of b replicates."""

    crossed: Array  # CᵀV⁻¹y, (p, b)
    squares: Array  # yᵀV⁻¹y, (b,)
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
            (outcome.family.linear or robust) and not outcome.mixed
        )

    @property
    def by_rows(self) -> bool:
        outcome = self.adjusted.fit.outcome
        costly = len(outcome.values) > MOST_BOOTSTRAPPED_ROWS or (
            outcome.grouping and outcome.grouping.sparse
        )
        plain = outcome.family.linear and not outcome.mixed and outcome.counts is None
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

    def run(self, mean: Array, count: int, rng: np.random.Generator) -> Replicates:
        if self.two_step.study.formula.fixed.intercept:
            mean = mean - mean.mean()  # no test depends on it, and it would cost precision
        if self.by_rows:
            return self.test(map(self.from_rows, self._bootstrapped(mean, count, rng)))
        return self.test(self._from_law(mean, count, rng))

    def test(self, batches: Iterable[Draws]) -> Replicates:
        p_values: dict[str, list[Array]] = {"reported": [], "two_step": [], "adjusted": []}
        statistics, adjusted, width = [], self.adjusted.estimate, self.contrasts.shape[1]
        for draws in batches:
            wald = draws.reported.wald
            signed = np.sign(draws.reported.values[:, 0]) * np.sqrt(wald)
            statistics.append(signed if width == 1 else wald)
            p_values["reported"].append(f_tail(wald, width, self._observed.freedom))
            p_values["two_step"].append(self.batch.p_values(draws.crossed, draws.squares))
            p_values["adjusted"].append(
                f_tail(draws.adjusted.wald, adjusted.rank, adjusted.freedom)
            )
        joined = {name: np.concatenate(parts) for name, parts in p_values.items()}
        return Replicates(joined, np.concatenate(statistics))

    def _bootstrapped(self, mean: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        outcome, noise = self.adjusted.fit.outcome, self.adjusted.errors.noise
        units = outcome.units
        for size in _batches(count, max(len(mean), self.batch.cells_each)):
            yield mean[:, None] + by_row(noise, units.signs(len(mean), size, rng))

    @cached_property
    def _errors_by_rows(self) -> tuple[Replicator, Replicator]:
        reported = self.two_step.study.covariance.replicator(self.reported, self.contrasts)
        return reported, self.adjusted.errors.replicator(self.adjusted.estimator)

    def from_rows(self, responses: Array) -> Draws:
        """For (n, b) responses."""
        adjusted, (reported_errors, adjusted_errors) = self.adjusted, self._errors_by_rows
        solved = adjusted.fit.row_covariance.solve(responses)
        robust = adjusted_errors(adjusted.fit.residuals_of(responses))
        return Draws(
            self.batch.columns.cross(solved),
            np.einsum("nb,nb->b", responses, solved),
            Estimates(responses.T @ self._reported_estimator, reported_errors(responses)),
            Estimates(responses.T @ adjusted.estimator, robust),
        )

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
            world.scale * world.inflation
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

    def _from_law(self, mean: Array, count: int, rng: np.random.Generator) -> Iterator[Draws]:
        world, columns, span = self.adjusted.fit, self.batch.columns, self.batch.span
        solved, width = world.row_covariance.solve(mean), columns.width
        center = np.concatenate([columns.cross(solved), self._estimators.T @ mean])
        outside = max(mean @ solved - ((span.fixed_root.T @ center[:width]) ** 2).sum(), 0)
        reported_covariance, adjusted_covariance = self._expected_covariances()

        def estimated(values: Array, covariance: Array, freedom: float) -> Estimates:
            """Errors vary from replicate to replicate as their degrees of freedom say."""
            freedom = min(freedom, 1e9)
            factors = rng.chisquare(freedom, values.shape[1:]) / freedom
            return Estimates(values.T, factors[:, None, None] * covariance)

        for size in _batches(count, self.batch.cells_each):
            sums = center[:, None] + self._joint_root @ rng.standard_normal((len(center), size))
            crossed, reported, adjusted = np.split(sums, [width, width + self.contrasts.shape[1]])
            left = rng.noncentral_chisquare(max(span.freedom, 1), outside / world.scale, size)
            yield Draws(
                crossed,
                ((span.fixed_root.T @ crossed) ** 2).sum(axis=0) + world.scale * left,
                estimated(reported, reported_covariance, self._observed.freedom),
                estimated(adjusted, adjusted_covariance, self.adjusted.estimate.freedom),
            )


def _batches(count: int, cells_each: int) -> list[int]:
    least = 32 if cells_each < 100_000 else 1
    size = max(least, CHUNK_CELLS // cells_each)
    return [min(size, count - start) for start in range(0, count, size)]

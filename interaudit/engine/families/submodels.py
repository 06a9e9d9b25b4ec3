"""Families whose further parameters differ between rows, each with a linear model of its own.

Steps take their weights from the expected information, which is never negative. For the shape
they take the observed curvature, which alone stays in proportion as a parameter runs to its bound.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from interaudit.engine.families.likelihood import Likelihood, ShapeTerms
from interaudit.support.arrays import Array, by_row
from interaudit.support.caching import while_alive


@dataclass(frozen=True)
class Derivatives:
    """Of each row's log density, in η and then in each further parameter."""

    scores: Sequence[Array]
    # The information between η and each of them.
    expected: Sequence[Array]
    # The second derivatives with their signs turned, as the rows of a lower triangle.
    observed: Sequence[Sequence[Array]]


@dataclass(frozen=True)
class WithSubmodels(Likelihood):
    """The first further parameter is linear in orthonormal `columns`. Any other is a constant."""

    concave = False
    shape_step = 1e-4
    constants: ClassVar[int] = 0

    columns: Array = field(default_factory=lambda: np.ones((1, 1)), compare=False)
    coefficients: tuple[float, ...] = ()

    @abstractmethod
    def log_densities(self, y: Array, eta: Array) -> Array: ...

    @abstractmethod
    def derivatives(self, y: Array, eta: Array) -> Derivatives: ...

    @abstractmethod
    def first_values(self, y: Array, weights: Array) -> Sequence[float]:
        """A start for each further parameter."""

    @property
    def shape(self) -> Array:
        return np.array(self.coefficients)

    def with_shape(self, shape: Array) -> Self:
        return replace(self, coefficients=tuple(shape.tolist()))

    def suited_to(self, y: Array, weights: Array) -> Self:
        first, *others = self.first_values(y, weights)
        return self.with_shape(np.r_[first * self.columns.mean(axis=0), others])

    @property
    def modeled(self) -> Array:
        """The first further parameter in each row, or one value for all."""
        return np.asarray(self.columns @ self.shape[: self.columns.shape[1]])

    def _derivatives(self, y: Array, eta: Array) -> Derivatives:
        """Each step needs them twice, for η and for the shape."""
        return while_alive([self, y, eta], lambda: self.derivatives(y, eta), "derivatives")

    def _designs(self, rows: int) -> list[Array]:
        own = np.broadcast_to(self.columns, (rows, self.columns.shape[1]))
        return [own, *[np.ones((rows, 1))] * self.constants]

    def _placed(self, weights: Array, parts: Sequence[Array]) -> Array:
        """From the further parameters to their coefficients."""
        pairs = zip(parts, self._designs(len(weights)), strict=True)
        return np.hstack([by_row(weights * part, design) for part, design in pairs])

    def _observed(self, found: Derivatives, weights: Array) -> tuple[Array, Array, Array]:
        second, further = found.observed, range(1, len(found.scores))
        own = [
            design.T @ self._placed(weights, [second[max(i, j)][min(i, j)] for j in further])
            for i, design in zip(further, self._designs(len(weights)), strict=True)
        ]
        cross = self._placed(weights, [second[i][0] for i in further])
        return weights * second[0][0], cross, np.vstack(own)

    def observed_terms(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The observed information: (n,) on η, (n, m) across, and (m, m) on the shape."""
        return self._observed(self._derivatives(y, eta), weights)

    def working(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        found = self._derivatives(y, eta)
        return found.scores[0] / found.expected[0], weights * found.expected[0]

    def shape_terms(self, y: Array, eta: Array, weights: Array) -> ShapeTerms:
        found = self._derivatives(y, eta)
        cross = self._placed(weights, found.expected[1:])
        along = by_row(1 / (weights * found.expected[0]), cross)
        on_eta, across, on_shape = self._observed(found, weights)
        # The curvature in the shape, where η moves along with it.
        mixed = across.T @ along
        curvature = on_shape - mixed - mixed.T + along.T @ by_row(on_eta, along)
        sizes, directions = np.linalg.eigh(curvature)
        return ShapeTerms(
            residuals=found.scores[0] / found.expected[0],
            scores=self._placed(weights, found.scores[1:]),
            cross=cross,
            information=cross.T @ along + directions * np.abs(sizes).clip(1e-10) @ directions.T,
        )

    @np.errstate(all="ignore")
    def deviance(self, y: Array, eta: Array, weights: Array) -> float:
        return float(-2 * weights @ self.log_densities(y, eta))

    def saturated_rows(self, y: Array, weights: Array) -> Array:
        return np.zeros(len(y))

"""Errors from each stratum's own mean square, as in a table of a split-plot analysis of variance.

Unlike a mixed model's, they are exact in a balanced design, even where a variance is negative.
"""

from dataclasses import dataclass, replace

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.even import EvenErrors
from interaudit.engine.covariance.kinds import ModelBased
from interaudit.engine.fitted import Fit
from interaudit.engine.strata import Strata
from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array, row_squares
from interaudit.support.caching import cached_property, while_alive

LEAST_FREEDOM = 0.5


class StrataErrors(EvenErrors):
    """`sphericity` scales both degrees of freedom of a test of several columns.

    With `subjects`, each one's residuals count as much as that subject does in the estimate, so
    that a small, noisy group does not borrow the precision of a large one.
    """

    def __init__(
        self, fit: Fit, strata: Strata, sphericity: float = 1.0, subjects: Clusters | None = None
    ) -> None:
        super().__init__(fit)
        self.strata, self._sphericity, self._subjects = strata, sphericity, subjects

    @cached_property
    def _rooms(self) -> Array:
        """Each row's part of each stratum's residual degrees of freedom."""

        def rooms() -> Array:
            whitened = self.fit.columns.times(self.fit.solution.root)
            solved = self.fit.row_covariance.solve(whitened)
            used = [np.einsum("np,np->n", part, solved) for part in self.strata.split(whitened)]
            return np.asarray(self.strata.ranks[:, None] / len(solved) - np.array(used))

        return while_alive([self.fit, self.strata], rooms, "rooms")

    @cached_property
    def freedoms(self) -> Array:
        return np.asarray(self._rooms.sum(axis=1).round(6))

    @cached_property
    def parts(self) -> list[Array]:
        return self.strata.split(self.fit.marginal_residuals)

    def _mean_square(self, stratum: int, own: Array) -> tuple[float, float]:
        """And its degrees of freedom, for the part of an estimator that lies in the stratum."""
        squares, room = self.parts[stratum] ** 2, self._rooms[stratum]
        if self._subjects is not None:
            codes, sizes = self._subjects.codes, row_squares(own)
            weights = (np.bincount(codes, sizes) / np.bincount(codes))[codes]
            if (left := weights @ room) > LEAST_FREEDOM * weights.max():
                return weights @ squares / left, left**2 / (weights**2 @ room.clip(0))
        return squares.sum() / self.freedoms[stratum], self.freedoms[stratum]

    def _covariances(self, estimator: Array) -> tuple[Array, Array]:
        """A stratum that has no residuals of its own takes its variance from the mixed model."""
        parts, freedoms = [], np.ones(len(self.freedoms))
        for stratum, own in enumerate(self.strata.split(estimator)):
            if self.freedoms[stratum] > LEAST_FREEDOM:
                square, freedoms[stratum] = self._mean_square(stratum, own)
                parts.append(square * (own.T @ own))
            else:
                parts.append(EvenErrors.covariance(self, own))
        return np.array(parts), freedoms.clip(1)

    def covariance(self, estimator: Array) -> Array:
        return np.asarray(self._covariances(estimator)[0].sum(axis=0))

    def calibration(self, estimator: Array) -> tuple[float, float]:
        """Satterthwaite's, where an estimate draws on several strata."""
        parts, freedoms = self._covariances(estimator)
        whitener = Estimate(estimator[0], parts.sum(axis=0), np.inf).whitener
        shares = np.array([np.trace(whitener @ part @ whitener.T) for part in parts])
        spread = (shares**2 / freedoms).sum()
        return 1.0, round(float(len(whitener) ** 2 / spread), 6) if spread else np.inf

    def estimate(self, estimator: Array) -> Estimate:
        found = super().estimate(estimator)
        return replace(found, sphericity=max(self._sphericity, 1 / max(found.rank, 1)))


@dataclass(frozen=True)
class ByStrata(ModelBased):
    strata: Strata | None = None

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        assert self.strata is not None
        return StrataErrors(fit, self.strata).estimate(fit.estimator(contrasts))

"""The kinds of error that the audit's own tests have."""

from dataclasses import dataclass

from interaudit.engine.covariance.by_strata import StrataErrors
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.even import EvenErrors, TableErrors
from interaudit.engine.covariance.few_clusters import FewClusterErrors
from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.covariance.kinds import Covariance, Replicator
from interaudit.engine.fitted import Fit
from interaudit.engine.strata import Strata
from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Calibrated(Covariance):
    """HC3 or the cluster jackknife, unless one of the fields or a small table asks for another."""

    robust = True
    # Whether the noise is taken to be of one size.
    even: bool = False
    # Where few clusters carry a term: their kind, and the columns whose effects make the term.
    few: tuple[Clusters, Array] | None = None
    # Whether one of them carries it alone.
    lone: bool = False
    # For the covariance, where the likelihood is far from the parabola that errors assume.
    factor: float = 1.0
    # With `even`: each of these has noise of its own size, and the term has this sphericity.
    strata: Strata | None = None
    sphericity: float = 1.0
    subjects: Clusters | None = None

    def of(self, fit: Fit) -> Jackknife:
        """These errors for any estimator that is linear in the fit's response."""
        if fit.outcome.tallied:
            return TableErrors(fit, self.factor)
        if self.few is not None:
            return FewClusterErrors(fit, *self.few)
        if self.strata is not None:
            return StrataErrors(fit, self.strata, self.sphericity, self.subjects)
        # No residual of a row shows what its neighbors share with it.
        even = self.even or (fit.outcome.correlation and not fit.outcome.units.clusters)
        return EvenErrors(fit) if even else Jackknife(fit, self.factor)

    def estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        return self.of(fit).estimate(fit.estimator(contrasts))

    def replicator(self, fit: Fit, contrasts: Array) -> Replicator:
        return self.of(fit).replicator(fit.estimator(contrasts))

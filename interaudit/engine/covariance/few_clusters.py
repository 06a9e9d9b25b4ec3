"""Errors for an estimate that up to three clusters carry, as a few treated states do.

Their residuals show little of their noise, and those of a lone one show none. As in Conley and
Taber (2011), the same contrast in each of the other clusters shows its least size.
"""

from dataclasses import dataclass

import numpy as np

from interaudit.engine.covariance.jackknife import Jackknife
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import independent_root
from interaudit.engine.units import Clusters
from interaudit.support.arrays import Array, by_row, group_sums, row_products, row_squares

# The share of a cluster's noise that its residuals show: one of three shows two thirds.
HALF_SEEN, UNSEEN = 0.7, 1e-4
# No cluster with less of the estimate's variance is one of so few.
LEAST_SHARE = 0.1


@dataclass(frozen=True)
class HiddenPart:
    """The part of an estimator that lies in one cluster, and whose noise the fit hides."""

    cluster: int
    estimator: Array
    wholly: bool


def hidden_parts(errors: Jackknife, clusters: Clusters, estimator: Array) -> list[HiddenPart]:
    """None where most clusters have one, since there are then no others to compare with."""
    fit = errors.fit
    weights, whole = fit.row_covariance.weights, fit.row_covariance.covariance(estimator)
    standard, parts = estimator @ independent_root(whole, np.diag(whole))[0], []
    shares = np.bincount(clusters.codes, row_squares(standard) / weights)
    for cluster in np.flatnonzero(shares * standard.shape[1] > LEAST_SHARE * shares.sum()).tolist():
        own = by_row(clusters.codes == cluster, estimator)
        noise = by_row(1 / weights, own)
        sizes = own.T @ noise
        root = independent_root(sizes, np.diag(whole))[0]
        # Against what the group effects alone leave of it, whether absorbed or not.
        within = fit.row_covariance.solve(noise @ root)
        if errors.dummies is not None:
            within = within - fit.row_covariance.solve(errors.dummies @ (errors.dummies.T @ within))
        seen = np.linalg.lstsq(
            root.T @ noise.T @ within, root.T @ noise.T @ fit.project(noise) @ root
        )[0]
        seen, directions = np.linalg.eigh((seen + seen.T) / 2)
        if (blind := root @ directions[:, seen < HALF_SEEN]).size:
            parts.append(HiddenPart(cluster, own @ blind @ blind.T @ sizes, seen[0] < UNSEEN))
    return parts if len(parts) <= clusters.count / 2 else []


class FewClusterErrors(Jackknife):
    """The effects of the `compared` columns within one of the `few` make its contrast."""

    def __init__(self, fit: Fit, few: Clusters, compared: Array) -> None:
        super().__init__(fit)
        self._few, self._compared = few, compared

    def covariance(self, estimator: Array) -> Array:
        plain, parts = super().covariance(estimator), hidden_parts(self, self._few, estimator)
        if not parts:
            return plain
        rest = estimator - sum(part.estimator for part in parts)
        least = super().covariance(rest) + sum(self._in_others(own, parts) for own in parts)
        root = independent_root(least, np.diag(least))[0]
        sizes, directions = np.linalg.eigh(root.T @ plain @ root)
        lacking = least @ root @ directions * np.sqrt((1 - sizes).clip(0))
        return np.asarray(plain + lacking @ lacking.T)

    def _in_others(self, part: HiddenPart, parts: list[HiddenPart]) -> Array:
        columns, weights, codes = self._compared, self.fit.row_covariance.weights, self._few.codes
        width, wanted = columns.shape[1], columns.T @ part.estimator
        grams = group_sums(codes, by_row(weights, row_products(columns, columns)))
        grams = grams.reshape(-1, width, width)
        loadings = np.linalg.pinv(grams, 1e-9, hermitian=True) @ wanted
        usable = np.abs(grams @ loadings - wanted).max(axis=(1, 2)) < 1e-6 * np.abs(wanted).max()
        usable[[own.cluster for own in parts]] = False
        own = part.estimator.T @ by_row(1 / weights, part.estimator)
        if not usable.any():
            return np.asarray(self.fit.scale * own)
        sums = group_sums(codes, by_row(weights * self.residuals, columns))
        contrasts = np.einsum("gw,gwd->gd", sums, loadings)[usable]
        ours = self.fit.scale * np.trace(own)
        theirs = self.fit.scale * np.einsum("wd,gwd->g", wanted, loadings[usable])
        # A cluster with fewer rows than another is noisier. One with more is steadier only in the
        # noise of its rows, and not in what the clusters have beyond that.
        trust, excess = np.minimum(ours / theirs, 1) ** 2, row_squares(contrasts) - theirs
        beyond = np.average(excess, weights=trust)
        doubt = np.linalg.norm(trust * (excess - beyond)) / trust.sum()
        # Small clusters show that poorly, and for a lone cluster nothing else does.
        beyond = max(beyond, 0) + doubt * part.wholly
        ratios = np.maximum(ours / theirs, (ours + beyond) / (theirs + beyond))
        return np.asarray(by_row(ratios, contrasts).T @ contrasts / usable.sum())

    def calibration(self, estimator: Array) -> tuple[float, float]:
        if not any(part.wholly for part in hidden_parts(self, self._few, estimator)):
            return super().calibration(estimator)
        units = max(self._few.count - 2, estimator.shape[1] + 1)
        freedom = units - estimator.shape[1] + 1
        return units / freedom, freedom

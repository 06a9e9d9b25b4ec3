"""The power of the adjusted test, and how it grows with more rows or more groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from interaudit.engine.covariance.jackknife import ROW_CREDIT
from interaudit.engine.units import Clusters
from interaudit.model.study import Study
from interaudit.procedures.adjusted import Adjusted, TermFit
from interaudit.results import Needed
from interaudit.support.arrays import Array, nested_in
from interaudit.verdicts.thresholds import USUAL_POWER

# No study is repeated this many times over.
MOST_TIMES = 1e4


def excess_variance(model: TermFit) -> float:
    """The term's variance over the model's own. Robust errors are noisy, so a near 1 is 1."""
    fit, estimate = model.fit, model.estimate
    modeled = fit.scale * fit.inflation * fit.row_covariance.covariance(model.estimator)
    ratio = np.trace(np.linalg.solve(modeled, estimate.covariance)) / len(modeled)
    return float(ratio) if abs(np.log(ratio)) > 2 * np.sqrt(8 / estimate.freedom) else 1.0


@dataclass(frozen=True)
class Precision:
    """Where the variance of an adjusted estimate comes from, as shares that sum to one."""

    # The squared size of the effect, in its standard errors.
    signal: float
    width: int
    freedom: float
    # How far the test's errors overstate the variance. Like the next, it fades in a larger study.
    caution: float
    chance_overlap: float
    # The share of `freedom` with which the errors really vary.
    steadiness: float
    # By random factor. The rest is the rows' own.
    shares: Mapping[str, float]
    uneven: bool = False

    @classmethod
    def of(cls, adjusted: Adjusted, effect: Array) -> "Precision":
        """`effect` is on the term's orthonormal columns."""
        model, fit = adjusted.model, adjusted.model.fit
        rows, estimator = fit.row_covariance, model.estimator
        unit = rows.covariance(estimator)
        modeled = not fit.outcome.units.clusters and excess_variance(model) == 1
        variance = fit.scale * fit.inflation * unit if modeled else model.estimate.covariance
        direction = np.linalg.solve(unit, effect)
        weights = estimator @ direction / np.sqrt(direction @ effect)
        shares = {}
        if fit.point is not None:
            between = fit.point.row_covariance
            sums = between.grouping.by_factor(between.grouping.gather(weights))
            for factor, root, own in zip(
                between.grouping.factors, between.roots, sums, strict=True
            ):
                if not (factor.absorbed or factor.stand_in):
                    shares[factor.name] = float(((root.T @ own) ** 2).sum())
        carried, even = weights**2 / rows.weights, model.covariance.even
        leverage = 0 if even or not modeled else fit.outcome.each(fit.leverages[0]).clip(max=0.9)
        caution = float(carried @ np.broadcast_to(leverage / (1 - leverage), carried.shape))
        mimicry = adjusted.mimicry
        chance = (
            0.0
            if mimicry.independent
            else min(mimicry.chance, mimicry.overlap, 0.5) * (1 - mimicry.overlap)
        )
        signal = float(effect @ np.linalg.solve(variance, effect))
        by_rows = not (even or fit.outcome.mixed or fit.outcome.units.clusters)
        steadiness = 1 / ROW_CREDIT if by_rows else 1.0
        freedom, uneven = model.estimate.freedom, not (modeled or fit.outcome.units.clusters)
        return cls(signal, len(unit), freedom, caution, chance, steadiness, shares, uneven)

    @classmethod
    def average(cls, several: Sequence["Precision"]) -> "Precision":
        def mean(name: str) -> float:
            return float(np.mean([getattr(own, name) for own in several]))

        shares = {n: float(np.mean([own.shares[n] for own in several])) for n in several[0].shares}
        signal = 1 / float(np.mean([1 / own.signal for own in several]))
        freedom = float(np.median([own.freedom for own in several]))
        return cls(
            signal,
            several[0].width,
            freedom,
            mean("caution"),
            mean("chance_overlap"),
            mean("steadiness"),
            shares,
        )

    def power(self, alpha: float, times: float = 1.0, held: float = 0.0) -> float:
        """With `times` as many rows, where the share `held` of the variance stays as it is."""
        freedom = min(self.freedom * (times if held < 0.5 else 1), 1e7)
        variance = held + (1 - held) / times * (1 - self.chance_overlap) / (
            1 - min(self.chance_overlap / times, 0.9)
        )
        critical = special.fdtri(self.width, max(freedom, 1), 1 - alpha) * (
            1 + self.caution / times
        )
        missed = special.ncfdtr(
            self.width,
            max(freedom * self.steadiness, 1),
            min(self.signal / variance, 1e3),
            critical,
        )
        return float(1 - np.nan_to_num(missed))

    def times_needed(self, alpha: float, held: float = 0.0) -> float | None:
        low, high = 0.05, MOST_TIMES
        if self.power(alpha, high, held) < USUAL_POWER:
            return None
        for _ in range(30):
            middle = np.sqrt(low * high)
            low, high = (
                (low, middle) if self.power(alpha, middle, held) >= USUAL_POWER else (middle, high)
            )
        return float(high)


def units_of(study: Study) -> list[Clusters]:
    """The groups of which a study could have more."""
    named = [own for own in study.outcome.units.clusters if not own.made_up]
    return list({own.name: own for own in (*study.random_groups, *named)}.values())


def needed_sizes(study: Study, precision: Precision, alpha: float) -> Needed:
    """More of one grouping brings more rows, and more of whatever is nested in it."""
    units, groups, times = units_of(study), {}, []
    for grown in units:
        held = sum(
            precision.shares.get(own.name, 0)
            for own in units
            if not nested_in(own.codes, grown.codes)
        )
        times.append(precision.times_needed(alpha, min(held, 1)))
        groups[grown.name] = None if times[-1] is None else _rounded_up(grown.count * times[-1])
    fewest = min(filter(None, times if units else [precision.times_needed(alpha)]), default=None)
    return Needed(
        None
        if fewest is None
        else _rounded_up((study.outcome.tallied or study.observations) * fewest),
        groups,
        precision.uneven,
    )


def _rounded_up(size: float) -> int:
    """To the two or three digits that such a figure is good for."""
    step = 10 ** max(int(np.log10(size / 2)) - 1, 0)
    return int(np.ceil(size / step) * step)

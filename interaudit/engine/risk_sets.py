"""Who is at risk at each event, and the rows' covariance that Cox's partial likelihood implies.

With risks a = weight · exp(η), let R sum over the rows at risk at each event, S = Ra, and let ω be
the events' weights. Each row expects w = a · Rᵀ(ω/S) events, and the information on η is

    H = diag(w) − diag(a) Rᵀ diag(ω/S²) R diag(a).

That is V⁻¹. R and Rᵀ are cumulative sums, so nothing is larger than the data.
"""

from dataclasses import dataclass

import numpy as np

from interaudit.engine.row_covariance import RowCovariance
from interaudit.support.arrays import Array, Columns, OfChunk, by_row, crossed, group_sums
from interaudit.support.caching import cached_property

# Times that agree in this many digits are tied, whatever arithmetic made them.
TIME_DIGITS = 10
# Of conjugate gradients. The ridge keeps rounding in what H ignores from growing.
MAX_STEPS, TOLERANCE, RIDGE = 1_000, 1e-14, 1e-10


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Events are in the order of stratum and time. A row is at risk from `first` up to `last`."""

    start: Array
    stop: Array
    strata: Array
    # Each event's row, and its group of tied events.
    events: Array
    ties: Array
    first: Array
    last: Array
    # In Efron's method, the share of its tied events that have left before each one.
    gone: Array | None

    @classmethod
    def of(cls, start: Array, stop: Array, event: Array, strata: Array, efron: bool) -> "RiskSets":
        """A row is at risk after its `start`, which may be −∞."""
        times = (np.r_[start, stop] / (np.abs(stop).max() or 1)).round(TIME_DIGITS)
        ranks = np.unique(times, return_inverse=True)[1]
        entries, exits = np.split(crossed(np.tile(strata, 2), ranks), 2)
        events = np.flatnonzero(event)[np.argsort(exits[event > 0], kind="stable")]
        before = np.cumsum(np.bincount(exits[events], minlength=exits.max() + 1))
        ties = np.cumsum(np.diff(exits[events], prepend=-1) > 0) - 1
        sizes = np.bincount(ties)
        gone = (np.arange(len(ties)) - (np.cumsum(sizes) - sizes)[ties]) / sizes[ties]
        gone = gone if efron and gone.any() else None
        return cls(start, stop, strata, events, ties, before[entries], before[exits], gone)

    def tied_means(self, values: Array) -> Array:
        """Each event's mean of its tied events' values."""
        return by_row(1 / np.bincount(self.ties), group_sums(self.ties, values))[self.ties]

    def sums(self, values: Array) -> Array:
        """R times (n,) or (n, d) values. Summing from the end keeps small risk sets precise."""
        changes = group_sums(self.last, values)
        if self.first.any():
            entering = group_sums(self.first, values)
            changes[: len(entering)] -= entering
        totals = np.cumsum(changes[:0:-1], axis=0)[::-1]
        if self.gone is None:
            return np.asarray(totals)
        tied = group_sums(self.ties, values[self.events])[self.ties]
        return np.asarray(totals - by_row(self.gone, tied))

    def spread(self, amounts: Array) -> Array:
        """Rᵀ times the events' amounts."""
        so_far = np.cumsum(np.concatenate([0 * amounts[:1], amounts]), axis=0)
        totals = so_far.take(self.last, axis=0)
        if self.first.any():
            totals -= so_far.take(self.first, axis=0)
        if self.gone is not None:
            totals[self.events] -= group_sums(self.ties, by_row(self.gone, amounts))[self.ties]
        return totals


class RiskCovariance(RowCovariance):
    """The baseline hazard is a shape with a parameter for each event. `prior` are row weights."""

    estimates_shape = True

    def __init__(self, sets: RiskSets, eta: Array, prior: Array) -> None:
        self.sets, self._prior = sets, prior
        self.risks = prior * np.exp(eta.clip(-200, 200))
        self.event_weights = sets.tied_means(prior[sets.events])
        own = self.risks[sets.events] * (1 if sets.gone is None else 1 - sets.gone)
        self.at_risk = np.maximum(sets.sums(self.risks), own)
        self._hazards = self.event_weights / self.at_risk
        cumulative = sets.spread(self._hazards).clip(1e-13 * self._hazards.min())
        super().__init__(self.risks * cumulative)
        self._cumulative = cumulative

    def means(self, values: Array) -> Array:
        """The mean of those at risk, at each event."""
        return by_row(1 / self.at_risk, self.sets.sums(by_row(self.risks, values)))

    def _baseline_part(self, values: Array) -> Array:
        spread = self.sets.spread(by_row(self._hazards, self.means(values)))
        return by_row(1 / self._cumulative, spread)

    def within(self, values: Array) -> Array:
        return np.asarray(values - self._baseline_part(values))

    def less_absorbed(self, values: Array) -> Array:
        return self.within(values)

    def within_chunks(self, columns: Columns, mixing: Array) -> OfChunk:
        within = self.within(columns.times(mixing))
        return lambda rows, chunk: within[rows]

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        gram, means = self.raw_gram(columns), Columns(list(map(self.means, columns.blocks)))
        return gram - RowCovariance(self.event_weights).raw_gram(means), np.diag(gram)

    def shape_part(self, values: Array) -> Array:
        """All but each stratum's level, which the likelihood leaves free and η then keeps."""
        strata = self.sets.strata
        levels = np.bincount(strata, self.weights * values) / np.bincount(strata, self.weights)
        return np.asarray(self._baseline_part(values) - levels[strata])

    def lifted(self, scores: Array) -> Array:
        """The (n, d) values v with Hv = scores, by conjugate gradients."""
        found, direction = np.zeros(scores.shape), by_row(1 / self.weights, scores)
        left, sizes = scores.copy(), np.einsum("nd,nd->d", scores, direction)
        enough = TOLERANCE * sizes
        for _ in range(MAX_STEPS):
            if not (going := sizes > enough).any():
                break
            image = self.weighted((1 + RIDGE) * direction - self._baseline_part(direction))
            steps = going * sizes / np.einsum("nd,nd->d", direction, image).clip(1e-300)
            found += steps * direction
            left -= steps * image
            scaled = by_row(1 / self.weights, left)
            last, sizes = sizes, np.einsum("nd,nd->d", left, scaled)
            direction = scaled + going * sizes / last.clip(1e-300) * direction
        return found

    def covariance(self, estimator: Array) -> Array:
        product = estimator.T @ self.lifted(estimator)
        return np.asarray(product + product.T) / 2

    def shape_scores(self, estimator: Array) -> Array:
        """With the estimator times the residuals, these make Lin and Wei's score residuals."""
        values, events, scores = self.lifted(estimator), self.sets.events, 0 * estimator
        usual = by_row(1 / self.weights[events], estimator[events])
        apart = values[events] - self.sets.tied_means(self.means(values)) - usual
        scores[events] = by_row(self._prior[events], apart)
        return np.asarray(scores)

    def emphasized(self, values: Array, emphasis: Array) -> tuple[Array, Array]:
        """The score of (n, d) columns, and H times them, if each event counted `emphasis` times."""
        hazards, means, events = emphasis * self._hazards, self.means(values), self.sets.events
        score = (emphasis * self._prior[events]) @ values[events]
        spread = by_row(self.sets.spread(hazards), values)
        image = by_row(self.risks, spread - self.sets.spread(by_row(hazards, means)))
        return score - (emphasis * self.event_weights) @ means, image

    @cached_property
    def group_leverage(self) -> Array:
        """A row's mean share of its risk sets, which is large in matched sets."""
        shares = self.sets.spread(self._hazards / self.at_risk)
        return np.asarray((self.risks * shares / self._cumulative).clip(0, 1))

    @property
    def absorbed_rank(self) -> int:
        return int(self.sets.strata.max()) + 1

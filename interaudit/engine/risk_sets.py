"""Who is at risk at each event, and the rows' covariance that Cox's partial likelihood implies.

With risks a = weight · exp(η), let R sum over the rows at risk at each event, S = Ra, and let ω be
the events' weights. Each row expects w = a · Rᵀ(ω/S) events, and the information on η is

    H = diag(w) − diag(a) Rᵀ diag(ω/S²) R diag(a).

That is V⁻¹. R and Rᵀ are cumulative sums, so nothing is larger than the data.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from interaudit.engine.row_covariance import WithShape
from interaudit.support.arrays import Array, Columns, by_row, crossed, group_sums, kept_if_frozen
from interaudit.support.caching import cached_property

# Times that agree in this many digits are tied, whatever arithmetic made them.
TIME_DIGITS = 10
# Of conjugate gradients. The ridge keeps rounding in what H ignores from growing.
MAX_STEPS, TOLERANCE, RIDGE = 1_000, 1e-14, 1e-10


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Events are in the order of stratum and time. Those of one stratum and time are a tie."""

    start: Array
    stop: Array
    strata: Array
    # Each event's row and tie. In Efron's method, the share of its tie that has `gone` before it.
    events: Array
    ties: Array
    gone: Array
    # How many ties come before each row enters, and twice as many as before it leaves, plus one
    # if that is by an event.
    entries: Array
    exits: Array

    @classmethod
    def of(cls, start: Array, stop: Array, event: Array, strata: Array, efron: bool) -> "RiskSets":
        """A row is at risk after its `start`, which may be −∞."""
        times = (np.r_[start, stop] / (np.abs(stop).max() or 1)).round(TIME_DIGITS)
        ranks = pd.factorize(times, sort=True)[0]
        entries, exits = np.split(crossed(np.tile(strata, 2), ranks), 2)
        events = np.flatnonzero(event)[np.argsort(exits[event > 0])]
        before = np.cumsum(np.bincount(exits[events], minlength=exits.max() + 1) > 0)
        ties = before[exits[events]] - 1
        sizes = np.bincount(ties)
        gone = efron * (np.arange(len(ties)) - (np.cumsum(sizes) - sizes)[ties]) / sizes[ties]
        exits = 2 * before[exits] + (event > 0)
        return cls(start, stop, strata, events, ties, gone, before[entries], exits)

    @cached_property
    def _late(self) -> bool:
        return bool(self.entries.any())

    @cached_property
    def _first_events(self) -> Array:
        return np.flatnonzero(np.diff(self.ties, prepend=-1))

    def by_tie(self, amounts: Array) -> Array:
        return np.add.reduceat(amounts, self._first_events)

    def tied_means(self, values: Array) -> Array:
        sizes = np.diff(self._first_events, append=len(self.ties))
        return by_row(1 / sizes, self.by_tie(values)).repeat(sizes, axis=0)

    def sums(self, values: Array) -> tuple[Array, Array]:
        """Over those at risk at each tie, and over its own. From the end, late sets stay exact."""
        leaving = group_sums(self.exits, values)
        changes = leaving[::2] + leaving[1::2]
        if self._late:
            entering = group_sums(self.entries, values)
            changes[: len(entering)] -= entering
        return np.cumsum(changes[:0:-1], axis=0)[::-1], leaving[3::2]

    def spread(self, to_all: Array, from_own: Array) -> Array:
        """What the ties give to each row at risk, less what they take from their own rows."""
        totals = np.zeros((2 * len(to_all) + 2, *to_all.shape[1:]))
        totals[2::2] = np.cumsum(to_all, axis=0)
        totals[3::2] = totals[2::2] - from_own
        own = totals.take(self.exits, axis=0)
        return own - totals[::2].take(self.entries, axis=0) if self._late else own

    def spread_events(self, amounts: Array) -> Array:
        """Rᵀ times the events' amounts."""
        return self.spread(self.by_tie(amounts), self.by_tie(by_row(self.gone, amounts)))

    def at_events(self, values: Array) -> Array:
        """R times (n,) or (n, d) values."""
        at_risk, tied = (own.take(self.ties, axis=0) for own in self.sums(values))
        return np.asarray(at_risk - by_row(self.gone, tied))


def risks_of(sets: RiskSets, eta: Array, prior: Array) -> tuple[Array, Array, Array]:
    """a, ω and S. Rounding must not leave an event less at risk than its own row."""
    risks = prior * np.exp(eta.clip(-200, 200))
    at_risk = np.maximum(sets.at_events(risks), risks[sets.events] * (1 - sets.gone))
    return risks, sets.tied_means(prior[sets.events]), at_risk


class RiskCovariance(WithShape):
    """The baseline hazard is a shape with a parameter for each event. `prior` are row weights."""

    def __init__(self, sets: RiskSets, eta: Array, prior: Array) -> None:
        self.sets, self._prior = sets, prior
        self.risks, self.event_weights, self.at_risk = risks_of(sets, eta, prior)
        self._hazards = self.event_weights / self.at_risk
        self._cumulative = sets.spread_events(self._hazards).clip(1e-13 * self._hazards.min())
        super().__init__(self.risks * self._cumulative)
        # Each tie's sums of ω/S² times 1, the share that has gone, and its square.
        own = self._hazards / self.at_risk
        self._moments = [sets.by_tie(m) for m in (own, own * sets.gone, own * sets.gone**2)]

    def means(self, values: Array) -> Array:
        """The mean of those at risk, at each event."""
        return by_row(1 / self.at_risk, self.sets.at_events(by_row(self.risks, values)))

    def _weighed(self, at_risk: Array, tied: Array) -> tuple[Array, Array]:
        """The middle of Rᵀ diag(ω/S²) R, summed over each tie's events."""
        plain, once, twice = self._moments
        return by_row(plain, at_risk) - by_row(once, tied), by_row(once, at_risk) - by_row(
            twice, tied
        )

    def _baseline_part(self, values: Array) -> Array:
        spread = self.sets.spread(*self._weighed(*self.sets.sums(by_row(self.risks, values))))
        return np.asarray((spread.T / self._cumulative).T)

    def within(self, values: Array) -> Array:
        return np.asarray(values - self._baseline_part(values))

    def less_absorbed(self, values: Array) -> Array:
        return self.within(values)

    def grams(self, columns: Columns) -> tuple[Array, Array]:
        sums = [self.sets.sums(by_row(self.risks, block)) for block in columns.blocks]
        gram, (at_risk, tied) = self.raw_gram(columns), map(np.hstack, zip(*sums, strict=True))
        to_all, from_own = self._weighed(at_risk, tied)
        return gram - at_risk.T @ to_all + tied.T @ from_own, np.diag(gram)

    def shape_part(self, values: Array) -> Array:
        """All but each stratum's level, which the likelihood leaves free and η then keeps."""
        strata = self.sets.strata
        levels = np.bincount(strata, self.weights * values) / np.bincount(strata, self.weights)
        return np.asarray(self._baseline_part(values) - levels[strata])

    def _ridged(self, values: Array) -> Array:
        return self.weighted((1 + RIDGE) * values - self._baseline_part(values))

    def lifted(self, scores: Array, guess: Array | None = None) -> Array:
        """The (n, d) values v with Hv = scores, by conjugate gradients."""
        enough = TOLERANCE * np.einsum("nd,nd->d", scores, by_row(1 / self.weights, scores))
        found = np.zeros(scores.shape) if guess is None else guess.copy()
        left = scores.copy() if guess is None else scores - self._ridged(guess)
        direction = by_row(1 / self.weights, left)
        sizes = np.einsum("nd,nd->d", left, direction)
        for _ in range(MAX_STEPS):
            if not (going := sizes > enough).any():
                break
            image = self._ridged(direction)
            steps = going * sizes / np.einsum("nd,nd->d", direction, image).clip(1e-300)
            found += steps * direction
            left -= steps * image
            scaled = by_row(1 / self.weights, left)
            last, sizes = sizes, np.einsum("nd,nd->d", left, scaled)
            direction = scaled + going * sizes / last.clip(1e-300) * direction
        return found

    def covariance(self, estimator: Array) -> Array:
        product = estimator.T @ self.levers(estimator)
        return np.asarray(product + product.T) / 2

    @kept_if_frozen
    def levers(self, estimator: Array) -> Array:
        """The estimator itself is centered on each row's risk sets, and so on its outcome."""
        return self.lifted(estimator)

    def shape_scores(self, estimator: Array) -> Array:
        """With the estimator times the residuals, these make Lin and Wei's score residuals."""
        values, events, scores = self.levers(estimator), self.sets.events, 0 * estimator
        usual = by_row(1 / self.weights[events], estimator[events])
        apart = values[events] - self.sets.tied_means(self.means(values)) - usual
        scores[events] = by_row(self._prior[events], apart)
        return np.asarray(scores)

    def emphasized(self, values: Array, emphasis: Array) -> tuple[Array, Array]:
        """The score of (n, d) columns, and H times them, if each event counted `emphasis` times."""
        hazards, means, events = emphasis * self._hazards, self.means(values), self.sets.events
        score = (emphasis * self._prior[events]) @ values[events]
        spread = by_row(self.sets.spread_events(hazards), values)
        image = by_row(self.risks, spread - self.sets.spread_events(by_row(hazards, means)))
        return score - (emphasis * self.event_weights) @ means, image

    @cached_property
    def group_leverage(self) -> Array:
        """A row's mean share of its risk sets, which is large in matched sets."""
        shares = self.sets.spread_events(self._hazards / self.at_risk)
        return np.asarray((self.risks * shares / self._cumulative).clip(0, 1))

    @property
    def absorbed_rank(self) -> int:
        return int(self.sets.strata.max()) + 1

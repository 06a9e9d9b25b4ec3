"""The part of each rival that imitates a term.

Let T be the term's d columns, freed of the other unpenalized columns and whitened, so that
TᵀV⁻¹T = I. Let C = [C₁ … Cₘ] be the rivals' curves, freed of the same. With one smoothness for
each rival, chosen by REML,

    T = C₁B₁ + … + CₘBₘ + E.

Rival j's mimic is CⱼBⱼ. All that follows needs only K = CᵀV⁻¹C and S = CᵀV⁻¹T: a set of
directions A in the rivals' coefficients explains tr[SᵀA(AᵀKA)⁻¹AᵀS] of the d that T has. The
overlap is the share of the term that the lines and the chosen mimics explain together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from interaudit.engine.blocks import Block, columns_of
from interaudit.engine.covariance.estimate import f_tail
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import independent_root
from interaudit.engine.smoothing import Penalized
from interaudit.procedures.rivals import Rival
from interaudit.procedures.target import Target
from interaudit.support.arrays import Array, Columns, row_squares
from interaudit.support.caching import cached_property

SCREENED_DIRECTIONS = 3
MOST_DIRECTIONS = 8
# A needless mimic costs power, so a rival must predict the term at this level to get one.
MIMIC_LEVEL = 0.05
# Below this overlap, the term's own variables must earn their mimics too. Above it, skewed
# variables could hide their dependence from that test.
SMALL_OVERLAP = 0.3


@dataclass(frozen=True)
class Mimicry:
    mimics: list[Block]
    overlap: float
    # What independent covariates would give on average, and exceed one time in 20.
    chance: float
    chance_limit: float
    # The share that each chosen rival explains alone, by its variable and moderators.
    shares: dict[tuple[str, tuple[str, ...]], float]
    # Whether a rival predicts the term significantly. If none does and the overlap is small, the
    # term is independent of them, and needs no mimics.
    predicted: bool
    independent: bool


@dataclass(frozen=True)
class _Regression:
    """The regression of T on C. Directions are columns of coefficients on all of C."""

    rivals: Sequence[Rival]
    # Holds K as its `gram`, for curves scaled by its `unit`.
    model: Penalized
    scores: Array  # S
    coefficients: Array  # B
    # The sum of squares of the term before the rivals' lines, on T's scale.
    total: float
    counts: Array | None

    @property
    def width(self) -> int:
        return int(self.scores.shape[1])

    def explained(self, mimics: Sequence[int], screened: int | None = None) -> float:
        """By the mimics of some rivals, and by the smoothest directions of one more."""
        gram, scores, places = self._among_directions
        wanted = [*mimics, *([] if screened is None else [len(self.rivals) + screened])]
        chosen = np.concatenate([np.empty(0, dtype=int), *(places[index] for index in wanted)])
        sizes, vectors = np.linalg.eigh(gram[np.ix_(chosen, chosen)])
        whitened = vectors[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])
        return float(((whitened.T @ scores[chosen]) ** 2).sum())

    @cached_property
    def _among_directions(self) -> tuple[Array, Array, list[Array]]:
        """K and S for all mimics and then all screened directions, with each one's columns."""
        screened = [own[:, :SCREENED_DIRECTIONS] for own in self.smoothest_directions]
        every = [*self.mimic_directions, *screened]
        joined = np.hstack([np.zeros((len(self.scores), 0)), *every])
        places = np.split(
            np.arange(joined.shape[1]), np.cumsum([own.shape[1] for own in every]).astype(int)
        )
        return joined.T @ self.model.gram @ joined, joined.T @ self.scores, places

    def weights(self, rival: int, directions: Array) -> Array:
        """Directions as coefficients on that rival's own curve."""
        return np.asarray((self.model.unit[:, None] * directions)[self.model.owner == rival])

    @cached_property
    def mimic_directions(self) -> list[Array]:
        """Each Bⱼ, with orthonormal CⱼBⱼ. In a balanced design a rival has none."""
        found, left = [], self.scores - self.model.gram @ self.coefficients
        for own in (self.model.owner == rival for rival in range(len(self.rivals))):
            if (self.scores[own] ** 2).sum() < 1e-14:
                found.append(np.zeros((len(own), 0)))
                continue
            # Where REML leaves a rival straight, this is the way in which it would begin to bend.
            directions = own[:, None] * (
                self.coefficients if self.coefficients[own].any() else left
            )
            inner = self.model.gram[np.ix_(own, own)]
            sizes, rotation = np.linalg.eigh(directions[own].T @ inner @ directions[own])
            useful = sizes > 1e-10 * sizes[-1]
            found.append(directions @ rotation[:, useful] / np.sqrt(sizes[useful]))
        return found

    @cached_property
    def smoothest_directions(self) -> list[Array]:
        found = []
        for own in (self.model.owner == rival for rival in range(len(self.rivals))):
            sizes, vectors = np.linalg.eigh(self.model.gram[np.ix_(own, own)])
            leading = np.flatnonzero(sizes > 1e-10)[::-1][:MOST_DIRECTIONS]
            directions = np.zeros((len(own), len(leading)))
            directions[own] = vectors[:, leading] / np.sqrt(sizes[leading])
            found.append(directions)
        return found

    def inflation(self, index: int) -> Array:
        """How many times its fair share each smoothest direction explains by chance.

        A product of independent variables is noise whose size follows the rival's own variables,
        so a curve explains more of it the more weight it puts where they are extreme.
        """
        rival, directions = self.rivals[index], self.smoothest_directions[index]
        if not rival.own:
            return np.ones(directions.shape[1])
        weights, sizes = self.weights(index, directions), row_squares(rival.line.columns)
        counts = np.ones(len(sizes)) if self.counts is None else self.counts
        weighted, plain = Columns([rival.curve.columns]).summed(
            lambda rows, chunk: (
                np.stack([counts[rows] * sizes[rows], counts[rows]]) @ (chunk @ weights) ** 2
            )
        )
        return np.asarray(weighted / plain / np.average(sizes, weights=self.counts))

    def predicts(self, index: int, chosen: Sequence[int], inflation: Array) -> bool:
        """The F test of a rival's smoothest directions, beyond the mimics chosen so far."""
        held = [self.mimic_directions[other] for other in chosen]
        tried = self.smoothest_directions[index][:, :SCREENED_DIRECTIONS]
        freedom = self.model.freedom - sum(part.shape[1] for part in (*held, tried))
        if not tried.size or freedom < 1:
            return False
        both = self.explained(chosen, index)
        gain = max(both - self.explained(chosen), 0) / inflation[:SCREENED_DIRECTIONS].sum()
        ratio = gain / max((self.width - both) / freedom, 1e-300)
        p_value = f_tail(np.array(ratio), tried.shape[1] * self.width, freedom * self.width)
        return bool(p_value < MIMIC_LEVEL)


def find_mimics(
    target: Target, unpenalized: Sequence[Block], rivals: Sequence[Rival], start: Fit
) -> Mimicry | None:
    """None if the rivals' straight parts already hold the term."""
    if (regression := _regress(target, unpenalized, rivals, start)) is None:
        return None
    directions = regression.mimic_directions
    alone = [regression.explained([index]) for index in range(len(rivals))]
    inflations = [regression.inflation(index) for index in range(len(rivals))]

    # A two-way term's own variables get their mimics unasked. The others must earn theirs.
    two_way = len(target.variables) == 2
    chosen = [i for i, r in enumerate(rivals) if two_way and r.own and not r.moderators]
    for index in sorted(set(range(len(rivals))) - set(chosen), key=lambda i: -alone[i]):
        if regression.predicts(index, chosen, inflations[index]):
            chosen.append(index)

    left = regression.width - regression.explained(chosen)
    # Smoothed against pure noise, a rival takes one direction, and what the others have to spare.
    by_chance = [
        share / regression.model.freedom
        for index, rival in enumerate(rivals)
        if (rival.own or index in chosen) and len(inflations[index])
        for share in (inflations[index][0], *(inflations[index][1:] - 1).clip(0))
    ]
    overlap = float(np.clip(1 - left / regression.total, 0, 1))
    predicted = any(regression.predicts(index, [], inflations[index]) for index in chosen)
    independent = overlap < SMALL_OVERLAP and not predicted
    mimics = [
        rivals[index].curve.mixed(regression.weights(index, directions[index])).standardized()
        for index in chosen
        if directions[index].size and not independent
    ]
    return Mimicry(
        mimics,
        overlap,
        *_chance(by_chance, regression.width),
        {(rivals[i].variable, rivals[i].moderators): alone[i] / regression.width for i in chosen},
        predicted,
        independent,
    )


def _regress(
    target: Target, unpenalized: Sequence[Block], rivals: Sequence[Rival], start: Fit
) -> _Regression | None:
    rows = start.row_covariance
    curves = [rival.curve for rival in rivals]
    columns = Columns(columns_of([*unpenalized, *curves, target.own]))
    gram, sizes = rows.grams(columns)
    others = slice(0, target.others.width)
    fixed = slice(0, sum(block.width for block in unpenalized))
    predictors = slice(0, columns.width - target.width)
    term = slice(predictors.stop, None)
    model = Penalized(
        gram[predictors, predictors],
        sizes[predictors],
        fixed.stop,
        [curve.width for curve in curves],
        start.outcome.observations - rows.absorbed_rank,
    )
    if target.units is not None:  # the sample is then one of groups
        model.freedom = max(target.unit_freedom, 1)

    # Whitened columns share each rival's smoothness, so the term's coding does not matter.
    explained = model.fixed_root.T @ gram[fixed, term]
    variances, directions = np.linalg.eigh(gram[term, term] - explained.T @ explained)
    useful = variances > 1e-8 * sizes[term].max()
    if not useful.any():
        return None
    whitener = directions[:, useful] / np.sqrt(variances[useful])
    crossed = gram[predictors, term] @ whitener
    squares = float(np.trace(whitener.T @ gram[term, term] @ whitener))

    fitted = model.solve(crossed, squares).coefficients[fixed.stop :]
    others_root = independent_root(gram[others, others], sizes[others])[0]
    return _Regression(
        rivals,
        model,
        scores=model.reduce(crossed[None], np.array([squares]))[0][0],
        coefficients=fitted / np.where(model.unit > 0, model.unit, 1)[:, None],
        total=squares - float(((others_root.T @ crossed[others]) ** 2).sum()),
        counts=start.outcome.counts,
    )


def _chance(shares: Sequence[float], width: int) -> tuple[float, float]:
    """The mean and upper 5% point of the overlap, as a scaled chi-square of the same moments."""
    if not shares:
        return 0.0, 0.0
    mean = float(np.sum(shares))
    degrees = width * mean**2 / np.square(shares).sum()
    return min(mean, 1.0), min(float(mean * chdtri(degrees, 0.05) / degrees), 1.0)

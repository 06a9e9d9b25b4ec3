"""Whether a variable's effect changes its sign, which no rising change of scale can undo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.covariance.estimate import t_critical
from interaudit.model.moderators import equal_bins
from interaudit.model.places import Place, levels_of, places_of
from interaudit.model.points import Points
from interaudit.model.settings import axis_of
from interaudit.model.study import Study
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.effects import EffectGrid, effects_of
from interaudit.procedures.target import with_margins
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

# A numeric moderator's low and high values: far out, but with rows on both sides.
ENDS = (0.05, 0.95)
RANGES, MOST_EFFECTS = 5, 60


@dataclass(frozen=True)
class Crossover:
    of: str
    by: tuple[str, ...]


def find_crossover(study: Study, model: TermFit, alpha: float) -> Crossover | None:
    """With several moderators, the sign must change along each of them.

    A straight product crosses somewhere whatever the data do. So the sign must also change where
    the effect is free to differ between ranges of each numeric moderator.
    """
    variables = model.target.variables
    ends = {n: [p.position for p in places_of(study, n, a, ENDS)] for n, a in variables.items()}
    if np.prod([len(own) for own in ends.values()]) > MOST_EFFECTS:
        return None
    for focal in variables:
        by = {name: ends[name] for name in variables if name != focal}
        if not _changes_sign(study, model, focal, by, alpha):
            continue
        steps = []
        for name in (name for name in by if levels_of(study, name, variables[name]) is None):
            block, by[name] = _ranges(study, name)
            steps.append(
                block.times(with_margins(study, {n: variables[n] for n in variables if n != name}))
            )
        free = model.widened(fixed=steps, hold_variances=study.large) if steps else model
        if free and (not steps or _changes_sign(study, free, focal, by, alpha)):
            return Crossover(focal, tuple(by))
    return None


def _ranges(study: Study, name: str) -> tuple[Block, list[float]]:
    """Their dummies, and their means."""
    x = axis_of(study, name)
    codes, counts = equal_bins(Tally(x, study.counts), RANGES), study.outcome.frequencies
    ends = np.array([x[codes == code].max() for code in range(codes.max())])
    means = np.bincount(codes, counts * x) / np.bincount(codes, counts)
    return Block.of(name, 1.0 * (x[:, None] > ends), partial(_above, name, ends)), means.tolist()


def _above(name: str, ends: Array, points: Points) -> Array:
    return np.asarray(1.0 * (points.smoothed(name)[:, None] > ends + 1e-9 * np.abs(ends)))


def _changes_sign(
    study: Study, model: TermFit, focal: str, by: Mapping[str, Sequence[float]], alpha: float
) -> bool:
    first, *others = ([Place(at, at) for at in own] for own in by.values())
    grid = EffectGrid(model.target.term, focal, list(by), first, list(product(*others)))
    cells, effects = grid.cells, effects_of(study, grid)
    estimator = model.fit.estimator(effects.contrasts(model.fit.layout))
    count = len(effects.weights)
    pairs = [*np.eye(count), *(a - b for a, b in combinations(np.eye(count), 2))]
    mixing = np.kron(np.eye(len(cells)), np.array(pairs))
    errors = np.sqrt(np.diag(mixing @ model.errors.covariance(estimator) @ mixing.T).clip(1e-300))
    ratios = (mixing @ (estimator.T @ model.fit.response) / errors).reshape(len(cells), -1)
    level = 2 * alpha / (len(pairs) * max(len(cells) // 2 ** (len(by) - 1) - 1, 1))
    signs = np.sign(ratios) * (np.abs(ratios) > t_critical(level, model.estimate.freedom))
    return any(_alternates(own.reshape(*map(len, others), len(first))) for own in signs.T)


def _alternates(signs: Array) -> bool:
    """Whether two places of each moderator make a checkerboard."""
    for corners in product(*(combinations(range(size), 2) for size in signs.shape)):
        board = signs[np.ix_(*corners)]
        if abs((board * (-1) ** np.indices(board.shape).sum(axis=0)).sum()) == board.size:
            return True
    return False

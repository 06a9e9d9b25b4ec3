"""Whether a variable's effect changes its sign, which no rising change of scale can undo."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from interaudit.engine.covariance.estimate import t_critical
from interaudit.model.places import places_of
from interaudit.model.study import Study
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.effects import effects_of
from interaudit.support.arrays import Array

# A numeric moderator's low and high values: far out, but with rows on both sides.
ENDS = (0.05, 0.95)
MOST_EFFECTS = 60


@dataclass(frozen=True)
class Crossover:
    of: str
    by: tuple[str, ...]


def find_crossover(study: Study, model: TermFit, alpha: float) -> Crossover | None:
    """With several moderators, the sign must change along each of them."""
    variables = model.target.variables
    places = {name: places_of(study, name, atoms, ENDS) for name, atoms in variables.items()}
    if np.prod([len(own) for own in places.values()]) > MOST_EFFECTS:
        return None
    for focal in variables:
        by = tuple(name for name in variables if name != focal)
        cells = np.array(list(product(*([p.position for p in places[name]] for name in by))))
        effects = effects_of(study, model.target.term, focal, by, cells)
        estimator = model.fit.estimator(effects.contrasts(model.fit.layout))
        count = effects.weights.shape[1]
        pairs = [*np.eye(count), *(a - b for a, b in combinations(np.eye(count), 2))]
        mixing = np.kron(np.eye(len(cells)), np.array(pairs))
        errors = np.sqrt(
            np.diag(mixing @ model.errors.covariance(estimator) @ mixing.T).clip(1e-300)
        )
        ratios = (mixing @ (estimator.T @ model.fit.response) / errors).reshape(len(cells), -1)
        level = 2 * alpha / (len(pairs) * max(len(cells) // 2 ** (len(by) - 1) - 1, 1))
        signs = np.sign(ratios) * (np.abs(ratios) > t_critical(level, model.estimate.freedom))
        shape = [len(places[name]) for name in by]
        if any(_alternates(own.reshape(shape)) for own in signs.T):
            return Crossover(focal, by)
    return None


def _alternates(signs: Array) -> bool:
    """Whether two places of each moderator make a checkerboard."""
    for corners in product(*(combinations(range(size), 2) for size in signs.shape)):
        board = signs[np.ix_(*corners)]
        if abs((board * (-1) ** np.indices(board.shape).sum(axis=0)).sum()) == board.size:
            return True
    return False

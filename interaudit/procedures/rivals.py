"""The curves that could pass for a term, and the mimics by which they do it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from interaudit.arrays import Array, Columns, by_row, group_sums, row_products
from interaudit.model.inference import f_tail
from interaudit.model.linalg import standardize
from interaudit.model.metric import Metric
from interaudit.model.smoothing import Penalized
from interaudit.procedures.target import Target
from interaudit.procedures.two_step import refuse_if_too_wide
from interaudit.study.study import Study

LEADING = 3
SCREEN_LEVEL = 0.05


@dataclass(frozen=True)
class Rival:
    """`line` is its unpenalized part. `own` rivals are made of the term's own variables."""

    name: str
    line: Array
    curve: Array
    own: bool


@dataclass(frozen=True)
class Mimicry:
    """`overlap` is the share of the term that mimics reproduce.

    Independent covariates would give about `chance`, and more than `chance_limit` one time in 20.
    """

    mimics: list[Array]
    overlap: float
    chance: float
    chance_limit: float
    shares: dict[str, float]


def find_rivals(study: Study, target: Target, curves: Mapping[str, Array]) -> list[Rival]:
    """Every smooth, and the moderated smooths of each term of three or more variables around it."""
    rivals = {
        (name, frozenset[str]()): Rival(name, study.lines[name], curve, name in target.variables)
        for name, curve in curves.items()
    }
    for term in study.interactions:
        variables = study.variables.of_term(term)
        if not set(target.variables) <= set(variables):
            continue
        for name in (name for name in variables if name in curves):
            for size in range(1, len(variables) - 1):
                for others in combinations([other for other in variables if other != name], size):
                    # A curve moderated by all the term's other variables is that interaction itself.
                    if (
                        set(target.variables) <= {name, *others}
                        or (name, frozenset(others)) in rivals
                    ):
                        continue
                    by = np.ones((study.rows, 1))
                    for other in others:
                        by = row_products(by, standardize(study.columns_of(variables[other])))
                    refuse_if_too_wide(
                        by.shape[1] * curves[name].shape[1]
                        + sum(r.curve.shape[1] for r in rivals.values()),
                        study.rows,
                    )
                    line, curve = (
                        row_products(by, study.lines[name]),
                        row_products(by, curves[name]),
                    )
                    rivals[name, frozenset(others)] = Rival(
                        f"{name} by {':'.join(others)}", line, curve, True
                    )
    return list(rivals.values())


def find_mimics(target: Target, rivals: Sequence[Rival], metric: Metric) -> Mimicry | None:
    """Regress the term on its rivals by REML. None if their straight parts already hold it."""
    columns = Columns(
        [target.others, *(r.line for r in rivals), *(r.curve for r in rivals), target.columns]
    )
    gram, sizes = metric.grams(columns)
    blocks, width = [rival.curve.shape[1] for rival in rivals], columns.width - target.width
    fixed = width - sum(blocks)
    model = Penalized(
        gram[:width, :width], sizes[:width], fixed, blocks, columns.rows - metric.absorbed_rank
    )
    if target.units is not None:
        model.freedom = max(target.unit_freedom, 1)

    # Whitened term columns share each rival's smoothness, so their coding does not matter.
    explained = model.fixed_root.T @ gram[:fixed, width:]
    variances, directions = np.linalg.eigh(gram[width:, width:] - explained.T @ explained)
    useful = variances > 1e-8 * sizes[width:].max()
    if not useful.any():
        return None
    whitener = directions[:, useful] / np.sqrt(variances[useful])
    crossed = gram[:width, width:] @ whitener
    squares = float(np.trace(whitener.T @ gram[width:, width:] @ whitener))
    solution = model.solve(crossed, squares)
    scores = model.reduce(crossed[None], np.array([squares]))[0][0]
    fitted = solution.coefficients[fixed:] / np.where(model.unit > 0, model.unit, 1)[:, None]

    # Directions are columns of coefficients on the rivals' scaled curves.
    mimics = [_mimic_directions(model, block, fitted, scores) for block in range(len(rivals))]
    leading = [_leading_directions(model, block) for block in range(len(rivals))]
    own = np.hstack(
        [
            np.zeros((len(scores), 0)),
            *(m for m, rival in zip(mimics, rivals, strict=True) if rival.own),
        ]
    )
    chosen = [
        block for block, rival in enumerate(rivals)
        if rival.own or _predicts(model, scores, own, leading[block][:, :LEADING])
    ]  # fmt: skip
    kept = np.hstack([own[:, :0], *(mimics[block] for block in chosen)])

    def embedded(weights: Array) -> Array:
        """Directions as combinations of all columns, with the unpenalized ones taken out."""
        curved = model.unit[:, None] * weights
        straight = -model.fixed_root @ (model.fixed_root.T @ (gram[:fixed, fixed:width] @ curved))
        return np.vstack([straight, curved, np.zeros((target.width, weights.shape[1]))])

    flexible = [leading[block][:, : max(2, round(solution.block_edf[block]))] for block in chosen]
    probes = columns.times(embedded(_whitened(model, np.hstack([own[:, :0], *flexible]))))
    term = np.vstack(
        [
            -model.fixed_root @ explained,
            np.zeros((width - fixed, target.width)),
            np.eye(target.width),
        ]
    )
    chance, limit = _chance(probes, columns.times(term @ whitener), metric, target.units)

    # What the lines alone take, as where the term is made of splits, is overlap too.
    others = Penalized(
        gram[:width, :width],
        sizes[:width],
        target.others.shape[1],
        [width - target.others.shape[1]],
        1,
    )
    before = others.reduce(crossed[None], np.array([squares]))[1][0]
    left = useful.sum() - _explained(model, scores, kept)
    return Mimicry(
        [
            standardize(rivals[b].curve @ (model.unit[:, None] * mimics[b])[model.owner == b])
            for b in chosen
            if mimics[b].size
        ],
        float(np.clip(1 - left / before, 0, 1)),
        chance,
        limit,
        {
            rivals[block].name: _explained(model, scores, mimics[block]) / int(useful.sum())
            for block in chosen
        },
    )


def _mimic_directions(model: Penalized, block: int, fitted: Array, scores: Array) -> Array:
    own = model.owner == block
    if (scores[own] ** 2).sum() < 1e-14:  # a balanced design
        return np.zeros((len(own), 0))
    directions = fitted * own[:, None]
    sizes, rotation = np.linalg.eigh(directions.T @ model.gram @ directions)
    useful = sizes > 1e-10 * sizes[-1]
    return np.asarray(directions @ rotation[:, useful] / np.sqrt(sizes[useful]))


def _leading_directions(model: Penalized, block: int) -> Array:
    """A rival's directions from the smoothest on."""
    own = model.owner == block
    sizes, vectors = np.linalg.eigh(model.gram[own][:, own])
    useful = np.flatnonzero(sizes > 1e-10)[::-1]
    directions = np.zeros((len(own), len(useful)))
    directions[own] = vectors[:, useful] / np.sqrt(sizes[useful])
    return directions


def _whitened(model: Penalized, directions: Array) -> Array:
    sizes, vectors = np.linalg.eigh(directions.T @ model.gram @ directions)
    return np.asarray(directions @ vectors[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8]))


def _explained(model: Penalized, scores: Array, directions: Array) -> float:
    return float(((_whitened(model, directions).T @ scores) ** 2).sum())


def _predicts(model: Penalized, scores: Array, held: Array, tried: Array) -> bool:
    """Whether a control's smoothest directions predict the term beyond its own mimics."""
    freedom, width = model.freedom - held.shape[1] - tried.shape[1], scores.shape[1]
    if not tried.size or freedom < 1:
        return False
    both = _explained(model, scores, np.hstack([held, tried]))
    ratio = (
        (both - _explained(model, scores, held))
        / tried.shape[1]
        / max((width - both) / freedom, 1e-300)
    )
    return bool(
        f_tail(np.array(max(ratio, 0)), tried.shape[1] * width, freedom * width) < SCREEN_LEVEL
    )


def _chance(probes: Array, term: Array, metric: Metric, units: Array | None) -> tuple[float, float]:
    """The mean and upper 5% point of the share that the probes would explain of a sign-flipped term.

    With independent covariates, flipping the signs of a centered product changes nothing.
    """
    solved, spread = metric.solve(probes), np.zeros((probes.shape[1],) * 2)
    for column in metric.within(term).T if units is None else term.T:
        scores = (
            by_row(column, solved) if units is None else group_sums(units, by_row(column, solved))
        )
        spread += scores.T @ scores / term.shape[1]
    mean = float(np.trace(spread))
    if mean <= 0:
        return 0.0, 0.0
    freedom = term.shape[1] * mean**2 / (spread**2).sum()
    return min(mean, 1.0), min(float(mean * chdtri(freedom, 0.05) / freedom), 1.0)

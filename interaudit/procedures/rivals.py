"""The curves that could pass for a term, and the mimics by which they do it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import chdtri

from interaudit.engine.inference import f_tail
from interaudit.engine.linalg import independent_root, standardize
from interaudit.engine.row_covariance import RowCovariance
from interaudit.engine.smoothing import Penalized
from interaudit.model.study import Ranks, Study
from interaudit.model.thinplate import MAX_KNOTS
from interaudit.procedures.target import Target
from interaudit.procedures.two_step import refuse_if_too_wide
from interaudit.support.arrays import Array, Columns, constant_within, row_products

# Knots at every value would let the rivals pass through the extreme rows of a skewed variable one
# by one. That guards against nothing, and discards the rows that say most about a product.
ROWS_PER_PIECE = 20
FEW_GROUPS = 25
LEADING = 3
SCREEN_LEVEL = 0.05


@dataclass(frozen=True)
class Rival:
    """`line` is its unpenalized part. `own` rivals are made of the term's own variables.

    One that is not `smoothable` enters the adjusted model through its mimic alone.
    """

    name: str
    line: Array
    curve: Array
    own: bool
    smoothable: bool = True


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


def find_rivals(study: Study, target: Target, ranks: Ranks) -> list[Rival]:
    """Every smooth, and the moderated smooths of each term of three or more variables around it."""
    knots = min(study.rows // ROWS_PER_PIECE, MAX_KNOTS)
    curves = {
        name: study.spline(name, rank, max(knots, 3 * rank)).columns for name, rank in ranks.items()
    }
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
                    # A curve moderated by all the term's other variables is the term itself.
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
    if target.units is None or target.unit_freedom >= FEW_GROUPS:
        return list(rivals.values())
    return [
        _among_few_groups(rival, target.units, target.unit_freedom) for rival in rivals.values()
    ]


def _among_few_groups(rival: Rival, units: Array, freedom: int) -> Rival:
    """A few groups cannot tell a wiggly curve from their own variance, so theirs is kept simple."""
    if not constant_within(units, rival.line).all():
        return rival
    return replace(
        rival, curve=rival.curve[:, : rival.line.shape[1] * max(2, freedom // 5)], smoothable=False
    )


def find_mimics(target: Target, rivals: Sequence[Rival], metric: RowCovariance) -> Mimicry | None:
    """Regress the term on its rivals by REML. None if their straight parts already hold it."""
    lines, curves = [rival.line for rival in rivals], [rival.curve for rival in rivals]
    columns = Columns([target.others, *lines, *curves, target.columns])
    gram, sizes = metric.grams(columns)
    blocks, width = [curve.shape[1] for curve in curves], columns.width - target.width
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
    nothing = np.zeros((len(scores), 0))
    mimics = [_mimic_directions(model, block, fitted, scores) for block in range(len(rivals))]
    leading = [_leading_directions(model, block)[:, :LEADING] for block in range(len(rivals))]

    def at_rows(block: int, weights: Array) -> Array:
        return curves[block] @ (model.unit[:, None] * weights)[model.owner == block]

    spreads = [_spreads(rival, at_rows(b, leading[b])) for b, rival in enumerate(rivals)]
    # A needless mimic costs power, so only a two-way term's own variables get theirs unasked.
    unasked = [
        b for b, r in enumerate(rivals) if r.name in target.variables and len(target.variables) == 2
    ]
    chosen = _screen(model, scores, unasked, mimics, leading, spreads)

    # What the lines alone take, as where the term is made of splits, is overlap too.
    known = target.others.shape[1]
    root = independent_root(gram[:known, :known], sizes[:known])[0]
    before = squares - ((root.T @ crossed[:known]) ** 2).sum()
    left = useful.sum() - _explained(
        model, scores, np.hstack([nothing, *(mimics[b] for b in chosen)])
    )
    # Smoothed against noise, a rival spends about two directions.
    shares = [
        share / model.freedom
        for b, r in enumerate(rivals)
        if r.own or b in chosen
        for share in spreads[b][:2]
    ]
    return Mimicry(
        [standardize(at_rows(b, mimics[b])) for b in chosen if mimics[b].size],
        float(np.clip(1 - left / before, 0, 1)),
        *_chance(shares, int(useful.sum())),
        {rivals[b].name: _explained(model, scores, mimics[b]) / int(useful.sum()) for b in chosen},
    )


def _screen(
    model: Penalized,
    scores: Array,
    unasked: Sequence[int],
    mimics: Sequence[Array],
    leading: Sequence[Array],
    spreads: Sequence[Array],
) -> list[int]:
    """Add each other rival, strongest first, that predicts the term beyond those before it."""
    chosen = list(unasked)
    for block in sorted(
        set(range(len(mimics))) - set(chosen), key=lambda b: -_explained(model, scores, mimics[b])
    ):
        held = np.hstack([np.zeros((len(scores), 0)), *(mimics[b] for b in chosen)])
        if _predicts(model, scores, held, leading[block], spreads[block]):
            chosen.append(block)
    return chosen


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


def _predicts(model: Penalized, scores: Array, held: Array, tried: Array, spreads: Array) -> bool:
    """Whether a rival's smoothest directions predict the term beyond the mimics held so far."""
    freedom, width = model.freedom - held.shape[1] - tried.shape[1], scores.shape[1]
    if not tried.size or freedom < 1:
        return False
    both = _explained(model, scores, np.hstack([held, tried]))
    gain = max(both - _explained(model, scores, held), 0) / spreads.sum()
    ratio = gain / max((width - both) / freedom, 1e-300)
    return bool(f_tail(np.array(ratio), tried.shape[1] * width, freedom * width) < SCREEN_LEVEL)


def _spreads(rival: Rival, curves: Array) -> Array:
    """How many times its fair share each curve explains of a product of independent variables.

    Such a product is noise whose size follows the rival's own variables, so a curve explains more
    of it the more weight it puts where they are extreme.
    """
    if not rival.own:
        return np.ones(curves.shape[1])
    sizes, squared = (rival.line**2).mean(axis=1), curves**2
    return np.asarray(sizes @ squared / squared.sum(axis=0) / sizes.mean())


def _chance(shares: Sequence[float], width: int) -> tuple[float, float]:
    """The mean and upper 5% point of the overlap, from each direction's share by chance."""
    if not shares:
        return 0.0, 0.0
    mean = float(np.sum(shares))
    degrees = width * mean**2 / np.square(shares).sum()
    return min(mean, 1.0), min(float(mean * chdtri(degrees, 0.05) / degrees), 1.0)

"""The rows of a pool that tell a term from curves best.

With X the rivals' columns and the term, and c picking the term, the variance of its estimate is
cᵀ(XᵀX)⁻¹c. Adding a row x lowers it by (xᵀM⁻¹c)² / (1 + xᵀM⁻¹x), where M = XᵀX, and removing one
raises it by the same with a minus below. Rows are exchanged while that helps (Fedorov).
"""

import numpy as np

from interaudit.engine.linalg import orthonormalize
from interaudit.errors import InputError
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.rivals import find_rivals
from interaudit.procedures.target import Target
from interaudit.support.arrays import Array

# Beyond its line, each curve gets this many directions: a cubic spline with two knots has as many.
CURVE_DIRECTIONS = 4
# This share at each end of every variable is passed over, and so are the rows whose term is most
# unlike any curve. They are as likely errors as stimuli.
TRIMMED = 0.005
# No row may have more than this many times the average leverage.
MOST_LEVERAGE = 2.5
ROWS_PER_COLUMN = 2
MOST_ROUNDS = 8


def choose_rows(study: Study, target: Target, smooths: Smooths, count: int, seed: int) -> Array:
    """Positions among the study's rows, in order."""
    rivals = find_rivals(study, target, smooths)
    curves = [rival.curve.columns[:, : CURVE_DIRECTIONS * rival.line.width] for rival in rivals]
    lines = [rival.line.columns for rival in rivals]
    basis = orthonormalize(np.hstack([target.others.columns, *lines, *curves, target.own.columns]))
    if (least := ROWS_PER_COLUMN * basis.columns.shape[1]) > count:
        raise InputError(
            f"{count:,} rows are too few to tell this term from curves. Choose at least {least}."
        )
    if count >= study.rows:
        raise InputError(
            f"The pool has {study.rows:,} complete rows, so there is nothing to choose {count:,} "
            "from. Choose fewer, or enlarge it."
        )
    eligible = np.flatnonzero(
        _is_ordinary(study, basis.columns[:, -1], (study.rows - count) / study.rows)
    )
    start = np.random.default_rng(seed).permutation(len(eligible))[:count]
    return np.sort(eligible[_exchanged(basis.columns[eligible], start)])


def _is_ordinary(study: Study, free: Array, spare: float) -> Array:
    columns = np.column_stack([free, *study.variables.smoothed.values()])
    share = min(TRIMMED, spare / (4 * columns.shape[1]))
    low, high = np.quantile(columns, [share, 1 - share], axis=0, method="nearest")
    return np.asarray(((columns >= low) & (columns <= high)).all(axis=1))


def _exchanged(columns: Array, chosen: Array) -> Array:
    count, width = len(chosen), columns.shape[1]
    taken = np.zeros(len(columns), dtype=bool)
    taken[chosen] = True
    cap = min(MOST_LEVERAGE * width / count, 0.8)
    for _ in range(MOST_ROUNDS):
        # A trace of the pool keeps a level that no chosen row has from making this singular.
        inverse = np.linalg.inv(columns[chosen].T @ columns[chosen] + 1e-3 * np.eye(width))
        sizes, before = np.einsum("np,np->n", columns @ inverse, columns), inverse[-1, -1]
        for place in range(count):
            taken[chosen[place]] = False
            inverse, sizes = _updated(columns, inverse, sizes, chosen[place], -1)
            gains = (columns @ inverse[-1]) ** 2 / (1 + sizes)
            # A row with too much leverage comes in only if no other is left.
            gains = np.where(sizes / (1 + sizes) > cap, -sizes, gains)
            chosen[place] = np.where(taken, -np.inf, gains).argmax()
            taken[chosen[place]] = True
            inverse, sizes = _updated(columns, inverse, sizes, chosen[place], 1)
        if inverse[-1, -1] > 0.995 * before:
            break
    return chosen


def _updated(
    columns: Array, inverse: Array, sizes: Array, row: int, sign: int
) -> tuple[Array, Array]:
    """M⁻¹ and every xᵀM⁻¹x, after adding or removing a row."""
    direction = inverse @ columns[row]
    factor = sign / (1 + sign * columns[row] @ direction)
    return inverse - factor * np.outer(direction, direction), sizes - factor * (
        columns @ direction
    ) ** 2

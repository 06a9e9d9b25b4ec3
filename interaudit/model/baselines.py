"""A moderator that is the response itself at one wave, or was cut from it."""

from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np
from scipy.special import ndtr

from interaudit.formula.functions import column_names
from interaudit.formula.syntax import quote_name, quote_text
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.groupings import model_groups
from interaudit.model.settings import axis_of
from interaudit.model.splits import MOST_SPLIT_LEVELS
from interaudit.model.study import Study
from interaudit.support.arrays import Array, is_binary, is_monotone_in

MOST_WAVES, LEAST_ROWS = 20, 8
# At other waves, this share of the rows must be of people who have a baseline.
LEAST_FOLLOWED = 0.8
# Groups that merely lie far apart thin out toward each other. At a cut, normal curves would put
# this share of the rows beyond each group's edge, and this many.
SHARE_PAST_CUT, ROWS_PAST_CUT = 0.055, 2.5
# One row is enough where the model follows people, whose groups keep this share of their distance.
KEPT_DISTANCE = 0.4


@dataclass(frozen=True)
class Baseline:
    """The `moderator` was made from the response where the column `time` is `wave`."""

    moderator: str
    time: str
    wave: str
    # How many values the term's other variable has without that wave.
    later_waves: int


def find_baseline(study: Study, term: Term) -> Baseline | None:
    variables, y = study.variables.of_term(term), study.outcome.values
    binary = is_binary(y)
    for moderator, time in permutations(variables) if len(variables) == 2 else ():
        name, *others = column_names(variables[time][0])
        times, made = axis_of(study, time), axis_of(study, moderator)
        if others or study.variables.by_name[time].distinct > study.rows / 2:
            continue
        groups = [study.varying_within(term, own.codes) for own in model_groups(study)]
        column, followed = study.sample.columns[name], [time] in map(list, groups)
        codes = (column.codes if isinstance(column, Factor) else column)[study.sample.rows]
        waves, sizes = np.unique(codes, return_counts=True)
        for wave in waves[sizes >= max(LEAST_ROWS, np.sort(sizes)[-MOST_WAVES:][0])][:MOST_WAVES]:
            own = codes == wave
            rest = (made[~own], y[~own])
            if not _is_made_from(made[own], y[own], binary, rest if followed else None):
                continue
            if _is_made_from(*rest, binary, None):
                continue
            if np.isin(made[~own], made[own]).mean() > LEAST_FOLLOWED:
                is_level = isinstance(column, Factor)
                label = quote_text(column.levels[wave]) if is_level else f"{wave:.15g}"  # type: ignore[union-attr]
                return Baseline(moderator, quote_name(name), label, len(np.unique(times[~own])))
    return None


def _is_made_from(made: Array, y: Array, binary: bool, others: tuple[Array, Array] | None) -> bool:
    if len(np.unique(made[: 100 * MOST_SPLIT_LEVELS])) > MOST_SPLIT_LEVELS:
        return is_monotone_in(made, y)
    levels, codes = np.unique(made, return_inverse=True)
    means = np.bincount(codes, y) / np.bincount(codes)
    if not 1 < len(levels) == len(np.unique(means)) or not is_monotone_in(means[codes], y):
        return False
    groups = [y[codes == code] for code in np.argsort(means)]
    if not any(map(np.ptp, groups)):
        return len(groups) > 2 or binary
    kept = False
    if others is not None:
        low, high = (
            others[1][others[0] == levels[end]] for end in (means.argmin(), means.argmax())
        )
        kept = min(len(low), len(high)) > 0 and high.mean() - low.mean() > KEPT_DISTANCE * np.ptp(
            means
        )
    return any(_is_cut(*pair, 1 if kept else ROWS_PAST_CUT) for pair in pairwise(groups))


def _is_cut(low: Array, high: Array, rows: float) -> bool:
    shares = [ndtr((v.mean() - v.max()) / v.std()) if np.ptp(v) else 0 for v in (low, -high)]
    share = np.sqrt(np.prod(shares))
    return bool(share >= max(SHARE_PAST_CUT, rows / np.sqrt(len(low) * len(high))))

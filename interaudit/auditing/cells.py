"""The cells of a term's categories: their means, and two exposures against one reference."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.estimates import (
    Combinations,
    Fitted,
    as_ratio,
    interval,
    is_determined,
    ratio_name,
    through,
)
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.covariance.pooling import pool
from interaudit.engine.families.likelihood import ExponentialFamily, Support
from interaudit.engine.families.links import LINKS
from interaudit.model.places import asked_places, levels_of
from interaudit.procedures.effects import EffectGrid, means_of
from interaudit.results import Cell, CellRatio, Pair

MOST_CELLS = 48
# Of the cells neither, the first, the second and both: each against neither, and both against each.
COMPARED = ((1, 0), (2, 0), (3, 0), (3, 2), (3, 1))
SIGNS = np.array([-1, -1, 1])


def cell_means(case: Case, deciding: Case) -> tuple[Cell, ...]:
    """As emmeans has them, on the response's scale. None where a model has no one level."""
    study, outcome, family = case.study, case.study.outcome, case.study.outcome.family
    levels = {n: levels_of(study, n, atoms) or [] for n, atoms in case.target.variables.items()}
    cells = list(product(*levels.values()))
    plain = isinstance(family, ExponentialFamily) and not (study.absorbed or outcome.offset.any())
    if not (plain and 0 < len(cells) <= MOST_CELLS):
        return ()
    assert isinstance(family, ExponentialFamily)
    weights = cache(partial(means_of, term=case.term, names=[*levels], cells=cells))
    if not is_determined(case, weights(study)):
        return ()
    tables = [own.of(weights) for own in (Fitted.reported(case), Fitted.adjusted(deciding))]
    # A family holds its mean away from a bound that the link can cross. An estimate is not held.
    found, inverse = [], LINKS["log"].invert if family.link == "log" else family.mean
    for index, cell in enumerate(cells):
        means = [interval(table.single(index), case.alpha) for table in tables]
        means = [own if family.link == "identity" else through(inverse, own) for own in means]
        untested = (replace(own, statistic=None, p_value=None) for own in means)
        found.append(Cell({n: own.value for n, own in zip(levels, cell, strict=True)}, *untested))
    return tuple(found)


def joint_exposures(
    case: Case, deciding: Case, grid: EffectGrid
) -> tuple[tuple[CellRatio, ...], Pair | None]:
    """Their ratios and relative excess risk, where each has two levels or two values of --at."""
    study, variables, family = case.study, case.target.variables, case.study.outcome.family
    names = [grid.focal, *grid.by]
    levels = [
        asked_places(study, name, variables[name]) or levels_of(study, name, variables[name]) or []
        for name in names
    ]
    of_risks = ratio_name(family) and family.support not in (Support.ORDERED, Support.PROPORTIONS)
    if not of_risks or [len(own) for own in levels] != [2, 2]:
        return (), None
    cells = [(first, second) for second in levels[1] for first in levels[0]]
    mixing = np.array([np.eye(4)[own] - np.eye(4)[other] for own, other in COMPARED]).T
    weights = cache(partial(means_of, term=case.term, names=names, cells=cells, mixing=mixing))
    if not is_determined(case, weights(study)):
        return (), None
    tables = [own.of(weights) for own in (Fitted.reported(case), Fitted.adjusted(deciding))]
    where = [{n: own.value for n, own in zip(names, cell, strict=True)} for cell in cells]
    ratios = [
        [as_ratio(interval(table.single(index), case.alpha)) for table in tables]
        for index in range(len(COMPARED))
    ]
    joint = (
        CellRatio(where[a], where[b], *own) for (a, b), own in zip(COMPARED, ratios, strict=True)
    )
    return tuple(joint), Pair(*(interval(_excess(table), case.alpha) for table in tables))


def _excess(logs: Combinations) -> Estimate:
    """RERI, the ratio of both less those of each, plus one. Its error is the delta method's."""
    found = []
    for errors, contrasts in zip(logs.errors, logs.contrasts, strict=True):
        parts = SIGNS * np.exp(errors(contrasts[:, :3]).values)
        found.append(
            replace(errors(contrasts[:, :3] @ parts[:, None]), values=parts.sum()[None] + 1)
        )
    return pool(found)

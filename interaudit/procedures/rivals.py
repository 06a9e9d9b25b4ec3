"""The curves that could pass for a term."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.formula.terms import Term
from interaudit.model.smooths import Ranks, Smooths, refuse_if_too_wide
from interaudit.model.study import Study
from interaudit.model.thinplate import MAX_KNOTS
from interaudit.procedures.target import Target
from interaudit.support.arrays import Array, constant_within, row_squares

# A rival has one knot for this many rows. With a knot at every value, it could pass through the
# extreme rows of a skewed variable one by one, and those say most about a product.
ROWS_PER_KNOT = 20
# With fewer degrees of freedom between groups, a wiggly curve cannot be told from their variance.
FEW_GROUPS = 25


@dataclass(frozen=True)
class Rival:
    """The smooth of a variable, multiplied by any `moderators`."""

    variable: str
    moderators: tuple[str, ...]
    # Its unpenalized and its penalized part.
    line: Block
    curve: Block
    # Whether it is made of the term's own variables.
    own: bool
    # If not, it enters the adjusted model through its mimic alone.
    smoothable: bool = True


def find_rivals(study: Study, target: Target, smooths: Smooths) -> list[Rival]:
    """Every smooth, and the moderated smooths of each term of three or more variables around it."""
    knots = min(study.observations // ROWS_PER_KNOT, MAX_KNOTS)
    curves = {
        name: smooths.curve(name, max(knots, 3 * rank)) for name, rank in smooths.ranks.items()
    }
    rivals = [
        Rival(name, (), study.lines[name], curve, name in target.variables)
        for name, curve in curves.items()
    ]
    refuse_if_too_many(study, target.variables, smooths.ranks)
    for name, moderators, blocks in _moderated(study, target.variables):
        by = reduce(Block.times, blocks)
        line, curve = by.times(study.lines[name]), by.times(curves[name])
        rivals.append(Rival(name, moderators, line, curve, own=True))
    if target.units is None or target.unit_freedom >= FEW_GROUPS:
        return rivals
    return [_among_few_groups(rival, target.units, target.unit_freedom) for rival in rivals]


def unpenalized(target: Target, rivals: Sequence[Rival]) -> list[Block]:
    """The model's other columns, and the rivals' lines that are not among them already."""
    if not rivals:
        return [target.others]
    lines = np.hstack([rival.line.columns for rival in rivals])
    held = row_squares(lines.T @ target.others.columns) / len(lines)  # those are orthonormal
    is_new = held < (1 - 1e-12) * row_squares(lines.T)
    owners = np.repeat(np.arange(len(rivals)), [rival.line.width for rival in rivals])
    return [target.others, *(rivals[index].line for index in np.unique(owners[is_new]))]


def refuse_if_too_many(study: Study, own: Collection[str], ranks: Ranks) -> None:
    """For a term of the variables `own`. No spline is built for this."""
    refuse_if_too_wide(sum(ranks.values()), study.rows)
    width = sum(rank - 2 for rank in ranks.values())
    for name, _, blocks in _moderated(study, own):
        width += (ranks[name] - 2) * math.prod(block.width for block in blocks)
        refuse_if_too_wide(width, study.rows)


def _moderated(
    study: Study, own: Collection[str]
) -> Iterator[tuple[str, tuple[str, ...], list[Block]]]:
    """Each smoothed variable with a set of moderators, and their columns."""
    seen = set()
    for term in study.interactions:
        variables = study.variables.of_term(term)
        encloses = set(own) <= set(variables)
        for name in (name for name in variables if name in study.lines):
            others = [other for other in variables if other != name]
            if not (encloses or _is_covariate_by_condition(study, term, name, own)):
                continue
            sizes = range(1, len(others) + (not encloses))
            for chosen in (c for size in sizes for c in combinations(others, size)):
                # A curve moderated by all the term's other variables is the term itself.
                if set(own) <= {name, *chosen} or (name, frozenset(chosen)) in seen:
                    continue
                seen.add((name, frozenset(chosen)))
                blocks = [
                    study.block_of(variables[other]).standardized(study.counts) for other in chosen
                ]
                yield name, chosen, blocks


def _is_covariate_by_condition(study: Study, term: Term, name: str, own: Collection[str]) -> bool:
    """Whether a term gives a covariate of subjects a slope in each of the tested conditions."""
    conditions = set(study.variables.of_term(term)) - {name}
    return conditions < set(own) - set(study.lines) and any(
        set(study.varying_within(term, groups.codes)) == conditions
        for groups in study.random_groups
    )


def _among_few_groups(rival: Rival, units: Array, freedom: int) -> Rival:
    """A few groups cannot tell a wiggly curve from their own variance, so theirs is kept simple."""
    if not constant_within(units, rival.line.columns).all():
        return rival
    smoothest = slice(0, rival.line.width * max(2, freedom // 5))
    return replace(rival, curve=rival.curve.select(smoothest), smoothable=False)

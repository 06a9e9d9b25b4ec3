"""A term's conditional effects under the reported and the adjusted model, as records."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from interaudit.auditing.case import Case
from interaudit.auditing.cells import cell_means, joint_exposures
from interaudit.auditing.estimates import Fitted, as_ratio, interval, is_determined, ratio_name
from interaudit.auditing.response import on_response_scale
from interaudit.auditing.variants import REFIT_ERRORS
from interaudit.engine.blocks import Block
from interaudit.formula.values import Factor
from interaudit.model.moderators import written_name
from interaudit.model.places import Place, asked_places, levels_of, places_of
from interaudit.model.settings import axis_of, central_range
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.bands import band
from interaudit.procedures.effects import EffectGrid, effects_of
from interaudit.results import Effect, EffectCurve, Effects
from interaudit.support.arrays import constant_within

# Low, middle and high: a standard deviation apart for a normal moderator, and always in the data.
SHARES = (0.16, 0.5, 0.84)
GRID, MOST_EFFECTS = 21, 48

Record = TypeVar("Record", bound=Any)


def conditional_effects(case: Case, deciding: Case, flexible: bool) -> Effects | None:
    """Of the chosen variable, or of the term's first whose effect the model determines.

    Where it determines none, as in a difference in differences, the effect is given by its change.
    """
    study, variables = case.study, case.target.variables
    if case.adjusted is None or len(variables) < 2:
        return None
    names = [
        n for n in variables if study.variables.is_called(n, case.model.options.focal)
    ] or sorted(
        variables, key=lambda n: (bool(asked_places(study, n, variables[n])), _is_curved(case, n))
    )
    deciding = deciding if deciding.adjusted else case
    alike = deciding.has_units_of(case)
    free = [n for n in variables if not (_is_absorbed(case, n) or _is_absorbed(deciding, n))]
    ways = [(name, False) for name in names if name in free]
    ways += [
        (name, True) for name in sorted(names, key=lambda n: study.block_of(variables[n]).width)
    ]
    for focal, relative in ways:
        with suppress(*REFIT_ERRORS):
            if found := _effects(case, deciding, grid := _grid(case, focal, relative), flexible):
                if not relative and len(free) == len(variables) and focal not in grid.by:
                    found = _with_others(found, case, deciding if alike else case, grid)
                return _as_written(replace(found, by_deciding=alike and deciding is not case), case)
    return None


def _is_absorbed(case: Case, name: str) -> bool:
    study = case.study
    axis = axis_of(study, name)[:, None]
    groups = study.groups_of([*study.unit_effects, *study.absorbed])
    return any(constant_within(own.codes, axis).all() for own in groups)


def _is_curved(case: Case, name: str) -> bool:
    """Whether a number enters the term by several columns, so that no one slope describes it."""
    study, atoms = case.study, case.target.variables[name]
    return not isinstance(study.value(atoms[0]), Factor) and study.block_of(atoms).width > 1


def _grid(case: Case, focal: str, relative: bool) -> EffectGrid:
    study, variables = case.study, case.target.variables
    by = [name for name in variables if name != focal] + [focal] * _is_curved(case, focal)

    def shown(name: str, shares: Sequence[float]) -> list[Place]:
        atoms = variables[name]
        return asked_places(study, name, atoms) or places_of(study, name, atoms, shares)

    places = shown(by[0], SHARES)
    further = list(product(*(shown(n, SHARES if n == focal else SHARES[::2]) for n in by[1:])))
    if not relative:
        return EffectGrid(case.term, focal, by, places, further)
    # The level that the coding leaves at zero, such as the year before an event.
    at_zero = axis_of(study, by[0])[~study.block_of(variables[by[0]]).columns.any(axis=1)][:1]
    first = next((own for own in places if own.position in at_zero), places[0])
    return EffectGrid(case.term, focal, by, [p for p in places if p is not first], further, first)


def _effects(case: Case, deciding: Case, grid: EffectGrid, flexible: bool) -> Effects | None:
    study, alpha, by, count = case.study, case.alpha, grid.by[0], len(grid.places)
    levels = levels_of(study, grid.focal, case.target.variables[grid.focal])
    if not 0 < count * len(grid.further) * (len(levels or range(2)) - 1) <= MOST_EFFECTS:
        return None
    numeric = not (grid.against or levels_of(study, by, case.target.variables[by]))
    line = np.linspace(*central_range(study, by), GRID) if numeric else ()
    whole = replace(grid, places=[*grid.places, *(Place(own, own) for own in line)])
    weights = cache(partial(effects_of, grid=whole))
    if not is_determined(case, first := weights(study)):
        return None
    adjusted = deciding if deciding.has_units_of(case) else case
    models = {"reported": Fitted.reported(case), "adjusted": Fitted.adjusted(adjusted)}
    if adjusted is not deciding:
        models["rescaled"] = Fitted.adjusted(deciding)
    elif flexible and len(grid.by) == 1 and (bent := _flexible(adjusted, grid.focal, by)):
        models["flexible"] = Fitted.adjusted(adjusted, [bent])
    tables = {name: own.of(weights) for name, own in models.items()}
    ratio = ratio_name(study.outcome.family)
    shape = len(grid.further), len(whole.places), len(first.compared)
    index, found, curves = np.arange(np.prod(shape)).reshape(shape), [], []
    for (row, within), (column, contrast) in product(
        enumerate(grid.within), enumerate(first.compared)
    ):
        own = index[row, :, column]
        singles = {n: [table.single(at) for at in own[:count]] for n, table in tables.items()}
        for at, place in enumerate(grid.places):
            ends = {name: interval(estimates[at], alpha) for name, estimates in singles.items()}
            ratios = [as_ratio(ends[name]) if ratio else None for name in ("reported", "adjusted")]
            found.append(
                Effect(
                    place.value,
                    ends["reported"],
                    ends["adjusted"],
                    contrast,
                    within,
                    reported_ratio=ratios[0],
                    adjusted_ratio=ratios[1],
                    flexible=None if numeric else ends.get("flexible"),
                    rescaled=ends.get("rescaled"),
                )
            )
        if numeric:  # where the points came to lie
            points = first.points.smoothed(by).reshape(len(whole.cells), -1)[: len(own), 0]
            values, order, back = np.unique(points, return_index=True, return_inverse=True)
            bands = {
                n: band(
                    values,
                    own_table.along(own[order]),
                    [*zip(back, singles[n], strict=False)],
                    alpha,
                )
                for n, own_table in tables.items()
            }
            curves.append(EffectCurve(contrast, within, tuple(values.tolist()), **bands))
    return Effects(
        of=grid.focal,
        by=by,
        at=tuple(found),
        significant=curves[0].adjusted.significant if len(curves) == 1 else None,
        ratio=ratio,
        curves=tuple(curves),
        held=first.held,
        relative_to=grid.against.value if grid.against else None,
    )


def _with_others(effects: Effects, case: Case, deciding: Case, grid: EffectGrid) -> Effects:
    with suppress(*REFIT_ERRORS):
        effects = replace(effects, cells=cell_means(case, deciding))
    with suppress(*REFIT_ERRORS):
        effects = replace(effects, response=on_response_scale(case, deciding, grid))
    with suppress(*REFIT_ERRORS):
        joint, reri = joint_exposures(case, deciding, grid)
        effects = replace(effects, joint=joint, reri=reri)
    return effects


def _as_written(effects: Effects, case: Case) -> Effects:
    """A split goes by its own name: TRUE is a level of I(age >= 50), and no value of age."""
    names = {name: written_name(case.study, name) for name in case.study.variables.by_name}

    def renamed(record: Record, *keys: str) -> Record:
        places = {
            key: {names.get(n, n): at for n, at in getattr(record, key).items()} for key in keys
        }
        return replace(record, **places)

    def within(records: Sequence[Record]) -> tuple[Record, ...]:
        return tuple(renamed(own, "within") for own in records)

    response = effects.response
    return replace(
        renamed(effects, "held"),
        of=names[effects.of],
        by=names[effects.by],
        at=within(effects.at),
        curves=within(effects.curves),
        cells=tuple(renamed(own, "at") for own in effects.cells),
        joint=tuple(renamed(own, "at", "against") for own in effects.joint),
        response=response
        and replace(response, at=within(response.at), differences=within(response.differences)),
    )


def _flexible(case: Case, focal: str, by: str) -> TermFit | None:
    """The adjusted fit, with each variable's curve free to change with the other."""
    study, smooths = case.study, case.two_step.smooths

    def margins(name: str) -> list[Block]:
        if name in case.smoothed:
            return [study.lines[name], smooths.curve(name).select(slice(0, 4))]
        return [study.block_of(case.target.variables[name]).standardized(study.counts)]

    products = [a.times(b) for a, b in product(margins(focal), margins(by))][1:]
    return case.fits[0].widened(ridges=products, hold_variances=study.large)

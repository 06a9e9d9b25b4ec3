"""Fractional polynomials of order 1 and 2 (Royston and Altman 1994).

Power 0 is the logarithm, and a repeated power multiplies the second term by the logarithm.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from interaudit.curves.smoothers.interface import Binned, Component
from interaudit.support.arrays import Array

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)
Powers = tuple[float, ...]


def candidates(distinct: int) -> list[Powers]:
    """With three values every second-order curve fits exactly, so there is none to choose."""
    first: list[Powers] = [(power,) for power in POWERS]
    return first + list(combinations_with_replacement(POWERS, 2)) if distinct > 3 else first


def positive_shift(x: Array) -> float:
    """What to add to make x positive: enough to put its minimum one step, or 5% of its
    range, above 0.
    """
    distinct = np.unique(x)
    if distinct[0] > 0:
        return 0.0
    gap = np.diff(distinct).min()
    needed = (gap if gap > np.ptp(distinct) / 1000 else np.ptp(distinct) / 20) - distinct[0]
    digits = 2 - math.floor(math.log10(needed))
    return float(math.ceil(round(needed * 10**digits, 6)) / 10**digits)


def all_columns(x: Array) -> Array:
    """The eight powers of positive values, then each times the logarithm."""
    logs = np.log(x)
    plain = np.column_stack([x**power if power else logs for power in POWERS])
    return np.hstack([plain, plain * logs[:, None]])


def positions(powers: Powers) -> list[int]:
    """Where a candidate's columns stand among `all_columns`."""
    places = [POWERS.index(power) for power in powers]
    return [places[0], places[0] + len(POWERS)] if len(set(places)) < len(places) else places


def as_terms(base: str, shift: float, powers: Powers) -> list[str]:
    """The candidate as R terms. `base` is a name or a call."""
    inner = f"{base} + {shift:.15g}" if shift else base
    factor = f"({inner})" if shift else base

    def power_text(power: float) -> str:
        return {0: f"log({inner})", 0.5: f"sqrt({inner})", 1: factor}.get(
            power, f"{factor}^{power:g}"
        )

    terms = [
        base
        if power == 1
        else power_text(power)
        if power in (0, 0.5)
        else f"I({power_text(power)})"
        for power in powers
    ]
    if len(set(powers)) < len(powers):
        terms[1] = (
            f"I(log({inner})^2)" if powers[0] == 0 else f"I({power_text(powers[0])} * log({inner}))"
        )
    return terms


def fractional(x: Array, points: Binned, detail: int) -> Component:
    shift = positive_shift(x)
    unit = x.mean() + shift
    columns = all_columns((points.x + shift) / unit)
    powers = min(
        candidates(len(points.x)),
        key=lambda candidate: points.bic(columns[:, positions(candidate)]),
    )
    return of_powers(x, powers)


def of_powers(x: Array, powers: Powers) -> Component:
    shift = positive_shift(x)
    unit = x.mean() + shift

    def build(at: Array) -> Array:
        scaled = (at + shift) / unit
        first, *second = (scaled**power if power else np.log(scaled) for power in powers)
        return np.column_stack(
            [first, *(part * np.log(scaled) if powers[0] == powers[1] else part for part in second)]
        )

    return Component(
        f"powers {', '.join(f'{power:g}' for power in powers)}"
        + (f" of x + {shift:g}" if shift else ""),
        build,
    )

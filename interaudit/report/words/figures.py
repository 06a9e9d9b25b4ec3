"""The titles, captions and text alternatives of figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.auditing.readings import Panel, Readings
from interaudit.auditing.survival_curves import SurvivalPanel
from interaudit.auditing.views import Density, MainEffect
from interaudit.curves.people import Average
from interaudit.curves.survey import Curve
from interaudit.results import Check, Coefficient, Effects
from interaudit.support.limits import LEAST_IN_CELL
from interaudit.text.effects import heading, value_text
from interaudit.text.phrases import counted, number, percent
from interaudit.text.tables import interval_text

AVERAGE_TITLES = {
    "everyone": "Everyone",
    "straighter": "The straighter half",
    "wigglier": "The wigglier half",
}


@dataclass(frozen=True)
class Legend:
    """`description` is the text alternative, and `caption` is for everyone."""

    title: str
    caption: str
    description: str


def readings_note(readings: Readings) -> str:
    better = {
        "interaction": "The interaction follows the points better.",
        "curves": "The model without the interaction follows the points better, though it is "
        "also more flexible.",
        None: "Neither reading follows the points clearly better.",
    }[readings.better]
    hidden = (
        f" {counted(readings.hidden_rows, 'row')} are not drawn: their cells have fewer than "
        f"{LEAST_IN_CELL} rows, or their levels are among the rarest of many."
    )
    return (
        f"{better} Points are the same in both: means of the data, with the other predictors and "
        "any group effects taken out. Lines are each model's predictions on one grid"
        + (", at the points' mean level." if readings.aligned else ".")
        + hidden * (readings.hidden_rows > 0)
    )


def reading(panel: Panel, kind: str) -> Legend:
    if kind == "interaction":
        title = "Reading A: an interaction"
        lines = f"The reported model: the effect of {panel.focus} may depend on {panel.moderator}."
    else:
        title = "Reading B: no such interaction"
        lines = "The model without this term, in which numeric predictors may curve."
    slopes = "; ".join(
        f"at {line.label}, from {number(getattr(line, kind)[0])} to "
        f"{number(getattr(line, kind)[-1])}"
        for line in panel.lines
    )
    return Legend(
        title + (f" ({panel.within})" if panel.within else ""),
        lines,
        f"Predictions across {panel.focus} by {panel.moderator}: {slopes}.",
    )


def survival(panel: SurvivalPanel) -> Legend:
    ends = (f"{own.label}, {percent(np.nanmin(own.shares))}" for own in panel.groups)
    return Legend(
        f"Survival by {panel.focal} ({panel.within})",
        "Kaplan–Meier curves, not adjusted for other predictors. Each is drawn only while "
        f"{LEAST_IN_CELL} or more are at risk.",
        f"The share without the event, where each curve ends: {'; '.join(ends)}.",
    )


def effect(effects: Effects, series: str, level: str, flexible: bool) -> Legend:
    shapes = "bands that hold at all values at once" if effects.curves else "intervals"
    third = " Dotted: the effect when it is free to bend, since a product does not describe it."
    return Legend(
        heading(effects) + (f" ({series})" if series else ""),
        f"As reported and with curves allowed, with {level} {shapes}. With no interaction, the "
        f"adjusted effect would be the same everywhere.{third * flexible}",
        "; ".join(
            f"at {value_text(own.value)}: {interval_text(own.adjusted)}" for own in effects.at
        ),
    )


def intervals(rows: Iterable[tuple[str, Coefficient]], level: str, one_of_several: bool) -> Legend:
    which = ", for the strongest of its coefficients" if one_of_several else ""
    return Legend(
        "Every specification",
        f"Estimates with {level} intervals{which}. Open squares are two-step tests under each "
        "smoother: they are shrunken by design, so ask only whether they exclude zero.",
        "; ".join(
            f"{t}: {number(c.estimate)} from {number(c.low)} to {number(c.high)}" for t, c in rows
        ),
    )


def density(shown: Density, least: int) -> Legend:
    caption = f"Darker cells hold more rows; cells with fewer than {least} are blank."
    for axis in (shown.across, shown.up):
        if axis.hidden_levels:
            caption += f" The {axis.hidden_levels:,} rarest levels of {axis.name} are left out."
        elif axis.ticks is None:
            caption += f" The most extreme values of {axis.name} are left out."
    if measure := shown.dependence:
        caption += (
            f" The correlation is {measure['correlation']:.2f}, or {measure['nonlinear']:.2f} "
            "allowing for curves. The more they depend on each other, the better a curve "
            "imitates their product."
        )
    description = f"The joint distribution of {shown.across.name} and {shown.up.name}."
    return Legend("Where the data are", caption, description)


def main_effect(effect: MainEffect, level: str) -> Legend:
    first, middle, last = (number(effect.fitted[i]) for i in (0, len(effect.x) // 2, -1))
    return Legend(
        f"Main effect of {effect.name}",
        f"The spline of the model without interactions, with a {level} band. It uses "
        f"{effect.edf:.1f} degrees of freedom; a straight line has 1.",
        f"The curve runs from {first} through {middle} to {last}.",
    )


def null(check: Check, observed: float) -> Legend:
    edges = check["null_statistics"]["edges"]
    return Legend(
        "With no interaction at all",
        "The reported test on data simulated with these curves and no interaction. It is "
        f"significant in {percent(check['null_rejection']['reported'])} of them, and at least as "
        f"extreme as observed in {percent(check['p_values']['reported'])}.",
        f"A histogram from {number(edges[0])} to {number(edges[-1])}, with the observed "
        f"{number(observed)} marked.",
    )


def smoother(curve: Curve, beside_spline: bool) -> Legend:
    dashed = " Dashed: the thin-plate spline." if beside_spline else ""
    return Legend(
        curve.title,
        f"edf {curve.edf:.2f}, GCV {number(curve.gcv, 5)}.{dashed}",
        _course(curve.fitted[0], curve.fitted[-1]),
    )


def wiggliness(edfs: Sequence[float]) -> Legend:
    return Legend(
        "How much the curves bend",
        "A straight line has 1 degree of freedom.",
        f"A histogram from {min(edfs):.1f} to {max(edfs):.1f}.",
    )


def average(name: str, mean: Average) -> Legend:
    return Legend(
        AVERAGE_TITLES[name],
        f"The average of {mean.people:,} curves with {mean.edfs[0]:.1f} to {mean.edfs[1]:.1f} "
        "degrees of freedom, each less its own mean. Single curves are in the JSON only, since "
        "they could identify a person.",
        _course(mean.fitted[0], mean.fitted[-1]),
    )


def _course(first: float, last: float) -> str:
    return f"The curve runs from {number(first)} to {number(last)}."


def picture(across: str, up: str, marked: bool) -> Legend:
    dots = " Dots are the chosen rows." * marked
    return Legend(
        "The chosen rows in the pool" if marked else "The pool",
        f"Darker cells hold more of the pool's rows.{dots}",
        f"The joint distribution of {across} and {up}.",
    )

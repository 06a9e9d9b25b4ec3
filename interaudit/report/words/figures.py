"""The titles, captions and text alternatives of figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.auditing.readings import Account, Panel
from interaudit.auditing.survival_curves import SurvivalPanel
from interaudit.auditing.views import Density, MainEffect
from interaudit.curves.people import Average
from interaudit.curves.survey import Curve
from interaudit.results import Check, Coefficient, Effects, Interaction, Verdict
from interaudit.support.limits import LEAST_IN_CELL
from interaudit.text.effects import audited, heading, value_text
from interaudit.text.phrases import counted, listing, number, p_text, percent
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


def readings_note(item: Interaction, pair: tuple[Account, Account], alpha: float) -> str:
    test, hidden = item.decisive, pair[0].hidden_rows
    verdict = f"The data {'reject' if test.significant(alpha) else 'do not reject'} Reading B"
    if test.significant(alpha) and item.verdict in (Verdict.REVERSED, Verdict.AMBIGUOUS):
        verdict += ", but in the direction opposite to Reading A"
    parts = [
        f"{verdict} ({p_text(test.p_value)})." * (test.p_value is not None),
        "Points are means of the data, with each model's other predictors and group effects taken "
        "out. Lines are its predictions, at the mean level of the points.",
        f"{counted(hidden, 'row')} in cells of under {LEAST_IN_CELL} rows, or at the rarest of "
        "many levels, are not drawn." * (hidden > 0),
    ]
    return " ".join(filter(None, parts))


def reading(panel: Panel, item: Interaction, reported: bool) -> Legend:
    title = "Reading A: an interaction"
    lines = f"The reported model: the effect of {panel.focus} may depend on {panel.moderator}."
    if not reported:
        changes = ["with curves allowed"] * item.has_curves
        changes += ["with dependent rows allowed for"] * bool(item.checks["dependence"]["found"])
        drawn = (step for step in item.steps if step.adopted and step.check != "reliability")
        changes += [step.change for step in drawn if step.test.p_value is not None]
        title = "Reading B: no such interaction"
        lines = f"Without this term{', ' * bool(changes)}{listing(changes)}."
    slopes = "; ".join(
        f"at {line.label}, from {number(line.fitted[0])} to {number(line.fitted[-1])}"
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


def effect(effects: Effects, series: str, level: str, models: Sequence[str]) -> Legend:
    shapes = "bands that hold at all values at once" if effects.curves else "intervals"
    names = {"reported": "reported", "adjusted": audited(effects).lower(), "rescaled": "deciding"}
    shown = listing(f"the {names[name]} model" for name in models if name in names)
    third = " Dotted: the effect when it is free to bend, since a product does not describe it."
    last = [name for name in models if name in names][-1]
    return Legend(
        heading(effects) + (f" ({series})" if series else ""),
        f"In {shown}, with {level} {shapes}. With no interaction, the effect would be the same "
        f"everywhere.{third * ('flexible' in models)}",
        "; ".join(
            f"at {value_text(own.value)}: {interval_text(getattr(own, last))}" for own in effects.at
        ),
    )


def intervals(
    rows: Iterable[tuple[str, Coefficient]], level: str, one_of_several: bool, squares: bool
) -> Legend:
    which = ", for the strongest of its coefficients" if one_of_several else ""
    shrunken = (
        " Open squares are two-step tests, which are shrunken: ask only if they exclude zero."
    )
    return Legend(
        "Every specification",
        f"Estimates with {level} intervals{which}.{shrunken * squares}",
        "; ".join(
            f"{t}: {number(c.estimate)} from {number(c.low)} to {number(c.high)}" for t, c in rows
        ),
    )


def recurring(
    term: str,
    response: str,
    rows: Iterable[tuple[str, Coefficient]],
    one_of_several: bool,
    gaps: bool,
) -> Legend:
    which = " for one of the term's coefficients" if one_of_several else ""
    lacking = " One is left out where it has another scale or coding, or does not exist."
    return Legend(
        f"{term} in the models of {response}",
        f"Estimates and intervals{which}, as reported and in the deciding model.{lacking * gaps}",
        "; ".join(f"{title}: {interval_text(own)}" for title, own in rows),
    )


def density(shown: Density, least: int, curved: bool) -> Legend:
    caption = f"Darker cells hold more rows; cells with fewer than {least} are blank."
    for axis in (shown.across, shown.up):
        if axis.hidden_levels:
            caption += f" The {axis.hidden_levels:,} rarest levels of {axis.name} are left out."
        elif axis.ticks is None:
            caption += f" The most extreme values of {axis.name} are left out."
    if curved and (measure := shown.dependence):
        caption += (
            f" The correlation is {measure['correlation']:.2f}, or {measure['nonlinear']:.2f} "
            "allowing for curves."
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
        "The reported test on data like these with no interaction. It is significant in "
        f"{check['null_rejection']['reported']:.1%} of them. The observed one has a simulated "
        f"{p_text(check['p_values']['reported'])}.",
        f"A histogram from {number(edges[0])} to {number(edges[-1])}, with the observed "
        f"{number(observed)} marked.",
    )


def smoother(curve: Curve, beside_spline: bool) -> Legend:
    dashed = " Dashed: the thin-plate spline." if beside_spline else ""
    return Legend(
        f"★ {curve.title}: {curve.setting}" if curve.smoother == "recommended" else curve.title,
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

"""The titles, captions and text alternatives of figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from interaudit.results import Check, Coefficient
from interaudit.text.phrases import number, percent

if TYPE_CHECKING:
    from interaudit.auditing.views import Density, MainEffect, Panel
    from interaudit.curves.people import Average
    from interaudit.curves.survey import Curve

READINGS_NOTE = (
    "Other predictors are taken out. Lines and points appear only where there are at least five "
    "rows."
)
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


def reading(panel: "Panel", kind: str) -> Legend:
    if kind == "interaction":
        title = "Reading A: an interaction"
        lines = f"your model, in which the effect of {panel.focus} depends on {panel.moderator}"
    else:
        title = "Reading B: main effects only"
        lines = "a model with no interaction at all, whose main effects may curve"
    slopes = "; ".join(
        f"at {line.label}, from {number(getattr(line, kind)[0])} to "
        f"{number(getattr(line, kind)[-1])}"
        for line in panel.lines
    )
    return Legend(
        title + (f" ({panel.within})" if panel.within else ""),
        f"Lines: {lines}. Points: means of the data, the same in both readings. The lines miss "
        f"them by {number(panel.miss(kind), 2)} on average.",
        f"Predictions across {panel.focus} by {panel.moderator}: {slopes}.",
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


def density(shown: "Density", least: int) -> Legend:
    caption = f"Darker cells hold more rows; cells with fewer than {least} are blank."
    if measure := shown.dependence:
        caption += (
            f" The correlation is {measure['correlation']:.2f}, or {measure['nonlinear']:.2f} "
            "allowing for curves. The more they depend on each other, the better a curve "
            "imitates their product."
        )
    description = f"The joint distribution of {shown.across.name} and {shown.up.name}."
    return Legend("Where the data are", caption, description)


def main_effect(effect: "MainEffect", level: str) -> Legend:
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
        "Your test on data simulated with these curves and no interaction. It is significant in "
        f"{percent(check['null_rejection']['reported'])} of them, and at least as extreme as "
        f"yours in {percent(check['p_values']['reported'])}.",
        f"A histogram from {number(edges[0])} to {number(edges[-1])}, with the observed "
        f"{number(observed)} marked.",
    )


def smoother(curve: "Curve", beside_spline: bool) -> Legend:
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


def average(name: str, mean: "Average") -> Legend:
    return Legend(
        AVERAGE_TITLES[name],
        f"The average of {mean.people:,} curves with {mean.edfs[0]:.1f} to {mean.edfs[1]:.1f} "
        "degrees of freedom, each less its own mean. Single curves are in the JSON only, since "
        "they could identify a person.",
        _course(mean.fitted[0], mean.fitted[-1]),
    )


def _course(first: float, last: float) -> str:
    return f"The curve runs from {number(first)} to {number(last)}."

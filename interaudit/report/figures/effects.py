"""The figure of a term's conditional effects."""

import numpy as np
from matplotlib.axes import Axes

from interaudit.report.figures.easel import COLORS, GRAY, Easel, Picture, label_positions, short
from interaudit.report.words import figures as words
from interaudit.results import Effect, EffectCurve, Effects, Run
from interaudit.text.effects import series_name, value_text
from interaudit.text.tables import level

MOST_SERIES = 4
STYLES = {
    "reported": (COLORS[1], "--", "s"),
    "adjusted": (COLORS[0], "-", "o"),
    "flexible": (COLORS[2], ":", "^"),
}


def effect_figures(easel: Easel, effects: Effects, run: Run, link: str) -> list[Picture]:
    """One for each contrast and value of a further moderator. The table has any beyond four."""
    names = list(dict.fromkeys(series_name(own.contrast, own.within) for own in effects.at))
    pictures = []
    for index, name in enumerate(names[:MOST_SERIES]):
        axes = easel.axes(2.9, left=0.85, top=0.3)
        axes.axhline(0, color=GRAY, linewidth=0.8)
        if effects.curves:
            _bands(axes, effects.curves[index])
        else:
            _intervals(
                axes, [own for own in effects.at if series_name(own.contrast, own.within) == name]
            )
        axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.99), columnspacing=1)
        scale = "" if link == "identity" else f"\n({link} scale)"
        axes.set(xlabel=short(effects.by), ylabel=f"Effect of {short(effects.of, 20)}{scale}")
        flexible = len(axes.get_legend_handles_labels()[1]) > 2
        pictures.append(easel.finish(axes, words.effect(effects, name, level(run), flexible)))
    return pictures


def _bands(axes: Axes, curve: EffectCurve) -> None:
    for name, (color, dash, _) in STYLES.items():
        if band := getattr(curve, name):
            axes.fill_between(
                curve.values, band.low, band.high, color=color, alpha=0.15, linewidth=0
            )
            axes.plot(curve.values, band.estimate, color=color, ls=dash, label=name.capitalize())


def _intervals(axes: Axes, effects: list[Effect]) -> None:
    for shift, (name, (color, _, marker)) in zip((-0.1, 0.1, 0.3), STYLES.items(), strict=True):
        if all(intervals := [getattr(own, name) for own in effects]):
            x = np.arange(len(effects)) + shift
            axes.vlines(
                x, [own.low for own in intervals], [own.high for own in intervals], color=color
            )
            middles = [own.estimate for own in intervals]
            axes.plot(x, middles, marker, color=color, markersize=4.5, label=name.capitalize())
    label_positions(axes, [value_text(own.value) for own in effects])

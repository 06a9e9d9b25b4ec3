"""The figure of a term's conditional effects."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from interaudit.report.figures.easel import (
    COLORS,
    GRAY,
    Easel,
    Picture,
    label_positions,
    short,
    shortened,
)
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
        shown = [own for own in effects.at if series_name(own.contrast, own.within) == name]
        of_hazards = effects.ratio == "hazard ratio"
        forest = of_hazards and not effects.curves
        axes = easel.axes(1.2 + 0.4 * len(shown) if forest else 2.9, 1.15 if forest else 0.85, 0.3)
        (axes.axvline if forest else axes.axhline)(0, color=GRAY, linewidth=0.8)
        if effects.curves:
            _bands(axes, effects.curves[index])
        else:
            _intervals(axes, shown, forest)
        axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.99), columnspacing=1)
        across, along = (axes.yaxis, axes.xaxis) if forest else (axes.xaxis, axes.yaxis)
        across.set_label_text(short(effects.by))
        scale = "" if link == "identity" else f"\n({link} scale)"
        along.set_label_text(f"Effect of {short(effects.of, 20)}{scale}")
        if of_hazards:
            along.set_label_text(f"Hazard ratio for {short(effects.of, 18)}")
            _as_ratios(along)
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


def _intervals(axes: Axes, effects: list[Effect], forest: bool) -> None:
    for shift, (name, (color, _, marker)) in zip((-0.1, 0.1, 0.3), STYLES.items(), strict=True):
        if all(intervals := [getattr(own, name) for own in effects]):
            places = np.arange(len(effects)) + shift
            middles = np.array([own.estimate for own in intervals])
            lows, highs = [own.low for own in intervals], [own.high for own in intervals]
            (axes.hlines if forest else axes.vlines)(places, lows, highs, color=color)
            points = (middles, places) if forest else (places, middles)
            axes.plot(*points, marker, color=color, markersize=4.5, label=name.capitalize())
    names = [value_text(own.value) for own in effects]
    if forest:
        axes.set_yticks(range(len(names)), shortened(names, 12))
        axes.set_ylim(len(names) - 0.5, -0.5)
    else:
        label_positions(axes, names)


def _as_ratios(axis: Axis) -> None:
    """Round ratios at their logarithms."""
    low, high = sorted(axis.get_view_interval())
    digits = 1 + max(0, int(np.ceil(np.log10(0.7 / (high - low)))))
    ratios = {float(f"{own:.{digits}g}") for own in np.exp(np.clip(axis.get_ticklocs(), -30, 30))}
    shown = sorted(ratio for ratio in ratios if low <= np.log(ratio) <= high)
    axis.set_ticks(np.log(shown), [f"{ratio:g}" for ratio in shown])

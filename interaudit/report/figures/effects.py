"""The figure of a term's conditional effects."""

from collections.abc import Mapping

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
from interaudit.text.effects import audited, series_name, value_text
from interaudit.text.tables import level

MOST_SERIES = 4
STYLES = {
    "reported": (COLORS[1], "--", "s"),
    "adjusted": (COLORS[0], "-", "o"),
    "rescaled": (COLORS[0], "-", "o"),
    "flexible": (COLORS[2], ":", "^"),
}


def effect_figures(easel: Easel, effects: Effects, run: Run, link: str) -> list[Picture]:
    """One for each contrast and value of a further moderator. The table has any beyond four."""
    names = list(dict.fromkeys(series_name(own.contrast, own.within) for own in effects.at))
    # Models on different scales cannot share an axis.
    panels = (
        [["reported"], ["rescaled"]] if effects.scale else [["reported", "adjusted", "flexible"]]
    )
    return [
        _figure(easel, effects, index, name, models, link, run)
        for index, name in enumerate(names[:MOST_SERIES])
        for models in panels
    ]


def _figure(
    easel: Easel, effects: Effects, index: int, name: str, models: list[str], link: str, run: Run
) -> Picture:
    shown = [own for own in effects.at if series_name(own.contrast, own.within) == name]
    source = effects.curves[index] if effects.curves else shown[0]
    models = [model for model in models if getattr(source, model)]
    labels = {m: audited(effects) if m in ("adjusted", "rescaled") else m.title() for m in models}
    of_hazards = effects.ratio == "hazard ratio" and "rescaled" not in models
    forest = of_hazards and not effects.curves
    axes = easel.axes(1.3 + 0.4 * len(shown) if forest else 2.9, 1.15 if forest else 0.85, 0.3)
    (axes.axvline if forest else axes.axhline)(0, color=GRAY, linewidth=0.8)
    if effects.curves:
        _bands(axes, effects.curves[index], labels)
    else:
        _intervals(axes, shown, labels, forest)
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.99), columnspacing=1)
    across, along = (axes.yaxis, axes.xaxis) if forest else (axes.xaxis, axes.yaxis)
    across.set_label_text(short(effects.by))
    scale = effects.scale if "rescaled" in models else link
    units = "" if scale == "identity" else f"\n({short(scale, 22)} scale)"
    along.set_label_text(f"Effect of {short(effects.of, 20)}{units}")
    if of_hazards:
        along.set_label_text(f"Hazard ratio for {short(effects.of, 18)}")
        _as_ratios(along)
    return easel.finish(axes, words.effect(effects, name, level(run), models))


def _bands(axes: Axes, curve: EffectCurve, labels: Mapping[str, str]) -> None:
    for name, label in labels.items():
        band, (color, dash, _) = getattr(curve, name), STYLES[name]
        axes.fill_between(curve.values, band.low, band.high, color=color, alpha=0.15, linewidth=0)
        axes.plot(curve.values, band.estimate, color=color, ls=dash, label=label)


def _intervals(axes: Axes, effects: list[Effect], labels: Mapping[str, str], forest: bool) -> None:
    for index, (name, label) in enumerate(labels.items()):
        intervals, (color, _, marker) = [getattr(own, name) for own in effects], STYLES[name]
        places = np.arange(len(effects)) + 0.2 * (index - (len(labels) - 1) / 2)
        middles = np.array([own.estimate for own in intervals])
        lows, highs = [own.low for own in intervals], [own.high for own in intervals]
        (axes.hlines if forest else axes.vlines)(places, lows, highs, color=color)
        points = (middles, places) if forest else (places, middles)
        axes.plot(*points, marker, color=color, markersize=4.5, label=label)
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

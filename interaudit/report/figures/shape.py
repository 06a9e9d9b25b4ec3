"""The figures of `interaudit shape`."""

from collections.abc import Iterator

import numpy as np

from interaudit.curves.survey import Shape
from interaudit.report.figures.easel import COLORS, GRAY, Easel, Picture, band, short
from interaudit.report.words import figures as words


def smoother_figures(easel: Easel, shape: Shape, response: str) -> Iterator[Picture]:
    curves, spline = (
        [own for own in (shape.recommended_curve, *shape.smoothers) if own.x],
        shape.spline,
    )
    margin = 0.15 * (max(spline.high) - min(spline.low))
    for curve in curves:
        axes = easel.axes(2.6)
        band(axes, *map(np.array, (curve.x, curve.fitted, curve.low, curve.high)))
        if curve is not spline:
            axes.plot(spline.x, spline.fitted, color=GRAY, linestyle="--", linewidth=1)
        axes.set(
            xlabel=short(shape.variable),
            ylabel=short(response),
            ylim=(min(spline.low) - margin, max(spline.high) + margin),
        )
        yield easel.finish(axes, words.smoother(curve, beside_spline=curve is not spline))


def people_figures(easel: Easel, shape: Shape, response: str) -> Iterator[Picture]:
    crowd = shape.crowd
    if not (edfs := crowd.edfs):
        return
    axes = easel.axes(2.6)
    axes.hist(edfs, np.arange(0.75, max(edfs) + 0.75, 0.5).tolist(), color=COLORS[0], alpha=0.6)
    axes.set(xlabel="Effective degrees of freedom", ylabel=f"Levels of {short(shape.by)}")
    yield easel.finish(axes, words.wiggliness(edfs))
    for name, average in crowd.averages.items():
        axes = easel.axes(2.6)
        axes.plot(average.x, average.fitted, color=COLORS[0], linewidth=1.8)
        axes.set(xlabel=short(shape.variable), ylabel=short(response))
        yield easel.finish(axes, words.average(name, average))

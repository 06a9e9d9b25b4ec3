"""The figures of `interaudit shape`."""

from collections.abc import Iterator

import numpy as np

from interaudit.curves.people import LEAST_AVERAGED, average_curve
from interaudit.curves.survey import Shape
from interaudit.report.figures.easel import COLORS, GRAY, Easel, Picture, short
from interaudit.report.figures.term import band
from interaudit.text.phrases import number
from interaudit.text.shape import by_wiggliness


def smoother_figures(easel: Easel, shape: Shape, response: str) -> Iterator[Picture]:
    curves, spline = [curve for curve in shape.smoothers if curve.x], shape.spline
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
        caption = (
            f"edf {curve.edf:.2f}, GCV "
            f"{number(curve.gcv, 5)}.{' Dashed: the thin-plate spline.' * (curve is not spline)}"
        )
        yield easel.finish(
            axes,
            curve.title,
            caption,
            f"The curve runs from {number(curve.fitted[0])} to {number(curve.fitted[-1])}.",
        )


def people_figures(easel: Easel, shape: Shape, response: str) -> Iterator[Picture]:
    if not (people := by_wiggliness(shape.groups or ())):
        return
    edfs, axes = [person.edf or 0 for person in people], easel.axes(2.6)
    axes.hist(edfs, np.arange(0.75, max(edfs) + 0.75, 0.5).tolist(), color=COLORS[0], alpha=0.6)
    axes.set(xlabel="Effective degrees of freedom", ylabel=f"Levels of {short(shape.by)}")
    yield easel.finish(
        axes,
        "How much the curves bend",
        "A straight line has 1 degree of freedom.",
        f"A histogram from {min(edfs):.1f} to {max(edfs):.1f}.",
    )
    half = len(people) // 2
    parts = {"Everyone": people}
    if half >= LEAST_AVERAGED:
        parts = {"The straighter half": people[:half], "The wigglier half": people[half:]}
    for title, chosen in parts.items():
        if (average := average_curve(chosen)) is None:
            continue
        axes = easel.axes(2.6)
        axes.plot(average.x, average.fitted, color=COLORS[0], linewidth=1.8)
        axes.set(xlabel=short(shape.variable), ylabel=short(response))
        yield easel.finish(
            axes,
            title,
            f"The average of {average.people:,} curves with {average.edfs[0]:.1f} to "
            f"{average.edfs[1]:.1f} degrees of freedom, each less its own mean. Single curves "
            "are in the JSON only, since they could identify a person.",
            f"The curve runs from {number(average.fitted[0])} to {number(average.fitted[-1])}.",
        )

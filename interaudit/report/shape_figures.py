"""The figures of `interaudit shape`."""

from collections.abc import Iterator

import numpy as np

from interaudit.prose import listing, number
from interaudit.report.drawing import COLORS, DASHES, GRAY, Easel, Picture, short
from interaudit.report.figures import band
from interaudit.report.shape_wording import by_wiggliness
from interaudit.shapes.survey import Shape

SHOWN_PEOPLE = 6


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
    for title, chosen in (
        ("The straightest", people[:SHOWN_PEOPLE]),
        ("The wiggliest", people[::-1][:SHOWN_PEOPLE]),
    ):
        axes = easel.axes(3.0, top=0.45)
        lines = [
            axes.plot(p.x, p.fitted, color=color, linestyle=dash)[0]
            for p, color, dash in zip(chosen, COLORS, DASHES, strict=False)
        ]
        axes.legend(
            lines,
            [f" {short(p.group, 10)} ({p.edf:.1f})" for p in chosen],
            ncols=3,
            loc="lower center",
            bbox_to_anchor=(0.45, 0.98),
            columnspacing=0.8,
        )
        axes.set(xlabel=short(shape.variable), ylabel=short(response))
        yield easel.finish(
            axes,
            title,
            "Each curve with its degrees of freedom.",
            f"The curves of {listing(p.group for p in chosen)}.",
        )

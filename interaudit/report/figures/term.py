"""The figures of one term."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from interaudit.auditing.readings import Panel
from interaudit.auditing.views import Density, MainEffect, View
from interaudit.report.figures.easel import (
    COLORS,
    DASHES,
    GRAY,
    INK,
    MARKERS,
    Easel,
    Picture,
    band,
    label_positions,
    short,
    shortened,
)
from interaudit.report.words import figures as words
from interaudit.report.words.figures import Legend
from interaudit.results import Interaction, Run, Status
from interaudit.support.limits import LEAST_IN_CELL
from interaudit.text import tables

# In characters.
WIDEST_LEGEND = 52


def readings(easel: Easel, view: View, item: Interaction) -> list[Picture]:
    if view.readings is None:
        return []
    first, second = view.readings
    alike, pictures = not (item.deciding and item.deciding.scale), []
    for pair in zip(first.panels, second.panels, strict=False):
        for reading, panel in zip(view.readings, pair, strict=True):
            legend = words.reading(panel, item, reading is first)
            label = _response_label(reading.response, reading.link)
            pictures.append(_reading(easel, panel, pair if alike else [panel], label, legend))
    return pictures


def evidence(easel: Easel, view: View, item: Interaction, run: Run, pooled: bool) -> list[Picture]:
    """A figure never mixes pooled numbers with one imputation's."""
    response = _response_label(view.response, view.link)
    pictures = [
        None if pooled else _intervals(easel, item, run),
        _density(easel, view.density, item.has_curves),
        *(_main_effect(easel, effect, response, run) for effect in view.main_effects),
        None if pooled else _null(easel, item),
    ]
    return [picture for picture in pictures if picture]


def _response_label(response: str, link: str) -> str:
    return short(response) + (f"\n({link} scale)" if link != "identity" else "")


def _reading(
    easel: Easel, panel: Panel, sharing: Sequence[Panel], response: str, legend: Legend
) -> Picture:
    labels = shortened([line.label for line in panel.lines], WIDEST_LEGEND)
    columns = int(np.clip(WIDEST_LEGEND // (max(map(len, labels)) + 5), 1, 3))
    top = 0.3 + 0.15 * -(-len(labels) // columns)
    axes, handles = easel.axes(2.75 + top, left=0.85, top=top), []
    largest = max(line.counts.max() for line in panel.lines)
    for line, color, marker, dash in zip(panel.lines, COLORS, MARKERS, DASHES, strict=False):
        lone = "_" if len(line.grid) == 1 else ""
        axes.plot(line.grid, line.fitted, color=color, ls=dash, lw=1.7, marker=lone, ms=16)
        sizes = 10 + 30 * line.counts / largest
        axes.scatter(line.x, line.observed, sizes, marker=marker, fc="white", ec=color, zorder=3)
        handles += axes.plot([], [], color=color, ls=dash, marker=marker, mfc="white", ms=5)
    axes.legend(
        handles,
        [f" {text}" for text in labels],
        title=short(panel.moderator, WIDEST_LEGEND),
        ncols=columns,
        loc="lower center",
        bbox_to_anchor=(0.42, 0.98),
        columnspacing=0.8,
        handletextpad=0.2,
        labelspacing=0.2,
    )
    lines = [line for own in sharing for line in own.lines]
    values = np.concatenate([own for line in lines for own in (line.observed, line.fitted)])
    margin = 0.07 * np.ptp(values) or 1
    axes.set(
        xlabel=short(panel.focus, WIDEST_LEGEND),
        ylabel=response,
        ylim=(values.min() - margin, values.max() + margin),
    )
    if panel.ticks:
        label_positions(axes, panel.ticks)
    return easel.finish(axes, legend)


def _intervals(easel: Easel, item: Interaction, run: Run) -> Picture | None:
    tests = {
        tables.title_of(item, "averaged" if item.stands_elsewhere else "reported"): item.given,
        "Adjusted": item.adjusted,
    }
    for finer in item.checks["basis"].details.get("tests", [])[1:]:
        tests["Adjusted, twice the k"] = finer["adjusted"]
    found = tables.tests_of(item)
    for name, model in (("deciding", item.deciding), ("corrected", item.corrected)):
        if name in found and model and not model.scale:  # another scale has other units
            tests[name.capitalize()] = found[name]
    names = dict(zip(item.variables, shortened(item.variables, 10), strict=True))
    for f in item.checks["residualization"]["fits"]:
        if f["method"] == "spline":
            tests[f"{names[f['residualized']]} less s({names[f['on']]})"] = f["test"]
    if item.added:  # the others then estimate something else under the same name
        tests = {
            title: test
            for title, test in tests.items()
            if test is not item.given and "less s(" not in title
        }
    shrunken = {
        tables.TEST_TITLES[name][0]: test
        for name, test in tables.tests_of(item).items()
        if name.startswith("two_step_averaged" if item.two_step_averaged else "two_step")
    }
    shrunken |= {f["title"]: f["test"] for f in item.checks["smoothers"]["fits"][1:]}
    shrunken = {} if item.added or not item.has_curves else shrunken
    named = item.adjusted.coefficients or item.given.coefficients
    if not named:
        return None
    strength = {c.name: abs(c.statistic) for c in item.given.coefficients}
    name = max(named, key=lambda c: strength.get(c.name, 0)).name
    rows = [
        (title, c, title in shrunken)
        for title, test in (tests | shrunken).items()
        for c in test.coefficients
        if c.name == name
    ]

    axes = easel.axes(0.75 + 0.19 * len(rows), left=1.75)
    axes.axvline(0, color=GRAY, linewidth=0.8)
    for place, (title, c, faint) in enumerate(rows):
        color = GRAY if faint else {"Reported": COLORS[1], "Adjusted": COLORS[0]}.get(title, INK)
        axes.plot(
            [c.low, c.estimate, c.high],
            [place] * 3,
            color=color,
            marker="s" if faint else "o",
            markevery=[1],
            markersize=4.5,
            linewidth=1.3,
            markerfacecolor="white" if faint else color,
        )
    axes.set_yticks(range(len(rows)), [title for title, _, _ in rows], fontsize=8)
    axes.tick_params(axis="y", length=0)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=short(name, 36))
    axes.locator_params(axis="x", nbins=4)
    shown = [(title, coefficient) for title, coefficient, _ in rows]
    return easel.finish(
        axes, words.intervals(shown, tables.level(run), len(named) > 1, bool(shrunken))
    )


def _density(easel: Easel, density: Density, curved: bool) -> Picture | None:
    if not density.counts.any():
        return None
    return easel.finish(density_axes(easel, density), words.density(density, LEAST_IN_CELL, curved))


def density_axes(easel: Easel, density: Density, counted: bool = True) -> Axes:
    across, up, counts = density.across, density.up, density.counts
    axes = easel.axes(left=0.9 if up.ticks else 0.7)
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 32)))
    for row, column in (
        zip(*np.nonzero(counts), strict=True) if counted and counts.size <= 36 else ()
    ):
        middle = (across.edges[column : column + 2].mean(), up.edges[row : row + 2].mean())
        axes.text(
            *middle,
            f"{counts[row, column]:,}",
            ha="center",
            va="center",
            fontsize=8,
            color="white" if counts[row, column] > 0.3 * counts.max() else INK,
        )
    axes.pcolormesh(
        across.edges, up.edges, np.ma.masked_equal(np.sqrt(counts), 0), cmap=shades, vmin=0
    )
    if across.ticks:
        label_positions(axes, across.ticks)
    if up.ticks:
        axes.set_yticks(range(len(up.ticks)), shortened(up.ticks, 9))
    axes.set(xlabel=short(across.name), ylabel=short(up.name))
    return axes


def _main_effect(easel: Easel, effect: MainEffect, response: str, run: Run) -> Picture:
    axes = easel.axes(2.6, left=0.85)
    band(axes, effect.x, effect.fitted, effect.low, effect.high)
    axes.set(xlabel=short(effect.name), ylabel=response)
    return easel.finish(axes, words.main_effect(effect, tables.level(run)))


def _null(easel: Easel, item: Interaction) -> Picture | None:
    check, reported = item.checks["simulation"], item.given
    if check.status is Status.NOT_RUN or reported.f_statistic is None:
        return None
    single = len(reported.coefficients) == 1
    observed = reported.coefficients[0].statistic if single else reported.f_statistic
    axes, histogram = easel.axes(2.6, top=0.25), check["null_statistics"]
    axes.stairs(histogram["counts"], histogram["edges"], fill=True, color=COLORS[0], alpha=0.45)
    axes.axvline(observed, color=COLORS[1], linewidth=2)
    axes.text(
        observed, 1.02, "observed", transform=axes.get_xaxis_transform(), ha="center", color=INK
    )
    if single:
        axes.axvline(0, color=GRAY, linewidth=0.8)
    axes.set(
        xlabel=f"The reported test's {tables.statistic_text(reported)[0] if single else 'F'}",
        ylabel="Simulated data sets",
    )
    return easel.finish(axes, words.null(check, observed))

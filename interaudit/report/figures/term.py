"""The figures of one term."""

from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from interaudit.auditing import views as pictures
from interaudit.auditing.checks.residualization import dependence
from interaudit.curves.additive import Curves
from interaudit.engine.inference import t_critical
from interaudit.formula.terms import Term
from interaudit.model.study import Study
from interaudit.procedures.reported import Reported
from interaudit.procedures.two_step import TwoStep
from interaudit.report.figures.easel import (
    COLORS,
    DASHES,
    GRAY,
    INK,
    MARKERS,
    Easel,
    Picture,
    short,
)
from interaudit.results import Interaction, Run
from interaudit.support.arrays import Array
from interaudit.text import report as wording
from interaudit.text.phrases import number, percent


def response_label(study: Study) -> str:
    link = study.outcome.family.link
    return short(study.formula.response) + (f" ({link} scale)" if link != "identity" else "")


def rival_figures(
    easel: Easel, study: Study, reported: Reported, two_step: TwoStep, term: Term
) -> Iterator[Picture]:
    for panel in pictures.rival_panels(study, reported, two_step, term):
        values = np.concatenate(
            [
                series
                for line in panel.lines
                for series in (line.observed, line.interaction, line.curves)
            ]
        )
        largest, margin = max(line.counts.max() for line in panel.lines), 0.07 * np.ptp(values) or 1
        for kind, title, caption in (
            (
                "interaction",
                "Reading A: an interaction",
                f"Lines: your model, in which the effect of {panel.focus} depends on "
                f"{panel.moderator}.",
            ),
            (
                "curves",
                "Reading B: main effects only",
                "Lines: a model with no interaction at all, whose main effects may curve.",
            ),
        ):
            axes = easel.axes(3.3, top=0.55)
            for line, color, marker, dash in zip(
                panel.lines, COLORS, MARKERS, DASHES, strict=False
            ):
                axes.plot(
                    line.x,
                    getattr(line, kind),
                    color=color,
                    linestyle=dash,
                    linewidth=1.7,
                    marker="_" if len(line.x) == 1 else "",
                    markersize=16,
                )
                axes.scatter(
                    line.x,
                    line.observed,
                    10 + 30 * line.counts / largest,
                    marker=marker,
                    facecolors="white",
                    edgecolors=color,
                    zorder=3,
                )
            handles = [
                axes.plot(
                    [], [], color=c, linestyle=d, marker=m, markerfacecolor="white", markersize=5
                )[0]
                for _, c, m, d in zip(panel.lines, COLORS, MARKERS, DASHES, strict=False)
            ]
            axes.legend(
                handles,
                [f" {short(line.label, 16)}" for line in panel.lines],
                title=short(panel.moderator),
                ncols=3,
                loc="lower center",
                bbox_to_anchor=(0.45, 0.98),
                columnspacing=0.8,
                handletextpad=0.2,
                labelspacing=0.2,
            )
            axes.set(
                xlabel=short(panel.focus),
                ylabel=response_label(study),
                ylim=(values.min() - margin, values.max() + margin),
            )
            if panel.ticks:
                _label_positions(axes, panel.ticks)
            miss = np.sqrt(
                np.average(
                    np.concatenate(
                        [(line.observed - getattr(line, kind)) ** 2 for line in panel.lines]
                    ),
                    weights=np.concatenate([line.counts for line in panel.lines]),
                )
            )
            caption += (
                " Points: means of the data, the same in both readings. The lines miss them by "
                f"{number(float(miss), 2)} on average."
            )
            slopes = "; ".join(
                f"at {line.label}, from {number(getattr(line, kind)[0])} to "
                f"{number(getattr(line, kind)[-1])}"
                for line in panel.lines
            )
            yield easel.finish(
                axes,
                title + (f" ({panel.within})" if panel.within else ""),
                caption,
                f"Predictions across {panel.focus} by {panel.moderator}: {slopes}.",
            )


def _label_positions(axes: Axes, ticks: tuple[str, ...]) -> None:
    axes.set_xticks(range(len(ticks)), [short(tick, max(4, 44 // len(ticks))) for tick in ticks])
    axes.set_xlim(-0.5, len(ticks) - 0.5)


def interval_figure(easel: Easel, item: Interaction, run: Run) -> Picture | None:
    tests = {
        wording.TEST_TITLES[name][0]: test
        for name, test in wording.tests_of(item).items()
        if name.startswith(("reported", "adjusted"))
    }
    for finer in item.checks["basis"].details.get("tests", [])[1:]:
        tests["Adjusted, twice the k"] = finer["adjusted"]
    for name, title in (("moderation", "+ control products"), ("slopes", "+ random slopes")):
        if item.checks[name].details.get("added"):
            tests[f"Adjusted {title}"] = item.checks[name]["test"]
    for f in item.checks["residualization"]["fits"]:
        if f["method"] == "spline":
            tests[f"{short(f['residualized'], 11)} less s({short(f['on'], 9)})"] = f["test"]
    shrunken = {
        wording.TEST_TITLES[name][0]: test
        for name, test in wording.tests_of(item).items()
        if name.startswith("two_step")
    }
    shrunken |= {f["title"]: f["test"] for f in item.checks["smoothers"]["fits"][1:]}
    named = item.adjusted.coefficients or item.reported.coefficients
    if not named:
        return None
    strength = {c.name: abs(c.statistic) for c in item.reported.coefficients}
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
    caption = (
        f"Estimates with {wording.level(run)} "
        f"intervals{', for the strongest of its coefficients' * (len(named) > 1)}. Open squares "
        "are two-step tests under each smoother: they are shrunken by design, so ask only "
        "whether they exclude zero."
    )
    return easel.finish(
        axes,
        "Every specification",
        caption,
        "; ".join(
            f"{title}: {number(c.estimate)} from {number(c.low)} to {number(c.high)}"
            for title, c, _ in rows
        ),
    )


def density_figure(easel: Easel, study: Study, term: Term) -> Picture | None:
    first, second, *_ = pictures.ordered_variables(study, term)
    across, up, counts = pictures.joint_counts(study, first, second)
    if not counts.any():
        return None
    axes = easel.axes(left=0.9 if up.ticks else 0.7)
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 32)))
    for row, column in zip(*np.nonzero(counts), strict=True) if counts.size <= 36 else ():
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
        _label_positions(axes, across.ticks)
    if up.ticks:
        axes.set_yticks(range(len(up.ticks)), [short(tick, 9) for tick in up.ticks])
    axes.set(xlabel=short(across.name), ylabel=short(up.name))
    caption = (
        f"Darker cells hold more rows; cells with fewer than {pictures.LEAST_IN_CELL} are blank."
    )
    values = [
        study.variables.smoothed.get(name, study.columns_of(atoms))
        for name, atoms in (first, second)
    ]
    if all(v.size == study.rows for v in values):
        measure = dependence(*(v.ravel() for v in values))
        caption += (
            f" The correlation is {measure['correlation']:.2f}, or {measure['nonlinear']:.2f} "
            "allowing for curves. The more they depend on each other, the better a curve "
            "imitates their product."
        )
    return easel.finish(
        axes,
        "Where the data are",
        caption,
        f"The joint distribution of {across.name} and {up.name}.",
    )


def band(axes: Axes, x: Array, fitted: Array, low: Array, high: Array) -> None:
    axes.fill_between(x, low, high, color=COLORS[0], alpha=0.18, linewidth=0)
    axes.plot(x, fitted, color=COLORS[0], linewidth=1.8)


def curve_figure(easel: Easel, study: Study, curves: Curves, name: str, run: Run) -> Picture:
    x = np.linspace(*pictures.central_range(study, name), 80)
    if study.variables.by_name[name].distinct <= pictures.RATING_VALUES:
        x = np.unique(study.variables.smoothed[name])
    fitted, error = curves.at(name, x)
    reach, axes = t_critical(run.alpha, np.inf) * error, easel.axes(2.6)
    band(axes, x, fitted, fitted - reach, fitted + reach)
    axes.set(xlabel=short(name), ylabel=response_label(study))
    caption = (
        f"The spline of the model without interactions, with a {wording.level(run)} band. It "
        f"uses {curves.edf(name):.1f} degrees of freedom; a straight line has 1."
    )
    return easel.finish(
        axes,
        f"Main effect of {name}",
        caption,
        f"The curve runs from {number(fitted[0])} through {number(fitted[len(x) // 2])} to "
        f"{number(fitted[-1])}.",
    )


def null_figure(easel: Easel, item: Interaction) -> Picture | None:
    check, reported = item.checks["simulation"], item.reported
    if check.status == "not_run" or reported.f_statistic is None:
        return None
    single = len(reported.coefficients) == 1
    observed = reported.coefficients[0].statistic if single else reported.f_statistic
    axes, histogram = easel.axes(2.6, top=0.25), check["null_statistics"]
    axes.stairs(histogram["counts"], histogram["edges"], fill=True, color=COLORS[0], alpha=0.45)
    axes.axvline(observed, color=COLORS[1], linewidth=2)
    axes.text(observed, 1.02, "yours", transform=axes.get_xaxis_transform(), ha="center", color=INK)
    if single:
        axes.axvline(0, color=GRAY, linewidth=0.8)
    axes.set(
        xlabel=f"The reported test's {wording.statistic_text(reported)[0]}",
        ylabel="Simulated data sets",
    )
    caption = (
        "Your test on data simulated with these curves and no interaction. It is significant in "
        f"{percent(check['null_rejection']['reported'])} of them, and at least as extreme as "
        f"yours in {percent(check['p_values']['reported'])}."
    )
    return easel.finish(
        axes,
        "With no interaction at all",
        caption,
        f"A histogram from {number(histogram['edges'][0])} to {number(histogram['edges'][-1])}, "
        f"with the observed {number(observed)} marked.",
    )

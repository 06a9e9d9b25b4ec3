"""A term that several models of one response share, across those models."""

from collections import defaultdict
from collections.abc import Sequence

from interaudit.report.entry import Batch, Row
from interaudit.report.figures.easel import COLORS, GRAY, Easel, Picture, short, shortened
from interaudit.report.words import figures as words
from interaudit.results import Coefficient, TermTest, same_term, term_parts
from interaudit.text.report import short_title

MOST_FIGURES = 12


def recurring_figures(easel: Easel, batch: Batch) -> list[Picture]:
    """Findings first. Models under different links have different units, and so own figures."""
    shared: dict[object, list[Row]] = defaultdict(list)
    for row in batch.findings_first:
        if row.entry.model and row.item.given.coefficients:
            key = _response(row).replace(" ", ""), row.entry.model.link, *term_parts(row.item.term)
            shared[key].append(row)
    order = {entry.name: index for index, entry in enumerate(batch.entries)}
    several = [rows for rows in shared.values() if len({row.entry.name for row in rows}) > 1]
    return [
        _across_models(easel, sorted(rows, key=lambda row: order[row.entry.name]))
        for rows in several[:MOST_FIGURES]
    ]


def _response(row: Row) -> str:
    return row.entry.model.formula.partition("~")[0].strip() if row.entry.model else ""


def _named(test: TermTest, name: str) -> Coefficient | None:
    return next((own for own in test.coefficients if same_term(own.name, name)), None)


def _across_models(easel: Easel, rows: Sequence[Row]) -> Picture:
    first = rows[0].item.given.coefficients
    name = max(first, key=lambda own: abs(own.statistic)).name
    axes, shown, gaps = easel.axes(0.95 + 0.32 * len(rows), left=1.65, top=0.3), [], False
    axes.axvline(0, color=GRAY, linewidth=0.8)
    styles = ("Reported", COLORS[1], "s", -0.15), ("Deciding", COLORS[0], "o", 0.15)
    for place, row in enumerate(rows):
        rescaled = row.item.deciding and row.item.deciding.scale
        tests = row.item.given, TermTest() if rescaled else row.item.decisive
        for test, (title, color, marker, shift) in zip(tests, styles, strict=True):
            if (own := _named(test, name)) is None:
                gaps = True
                continue
            ends = [own.low, own.estimate, own.high], [place + shift] * 3
            axes.plot(*ends, color=color, marker=marker, markevery=[1], markersize=4, linewidth=1.2)
            shown.append((f"{row.entry.name}, {title.lower()}", own))
    for title, color, marker, _ in styles:
        axes.plot([], [], marker, color=color, markersize=4, label=title)
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.99))
    names = shortened([str(row.entry.name) for row in rows], 26)
    verdicts = [short_title(row.item)[2:] for row in rows]
    axes.set_yticks(range(len(rows)), map("\n".join, zip(names, verdicts, strict=True)), fontsize=7)
    axes.tick_params(axis="y", length=0)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=short(name, 36))
    axes.locator_params(axis="x", nbins=4)
    legend = words.recurring(rows[0].item.term, _response(rows[0]), shown, len(first) > 1, gaps)
    return easel.finish(axes, legend)

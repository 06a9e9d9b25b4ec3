"""Summaries for a terminal. Users' text goes in only as Text, never as markup."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
import rich.table
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from interaudit.curves.survey import Shape
from interaudit.report.entry import Batch, Entry
from interaudit.report.words import overview
from interaudit.report.words import shape as shape_words
from interaudit.results import FINDINGS, Check, Interaction, Model, Run, Status, Verdict
from interaudit.text import effects, tables
from interaudit.text import report as words
from interaudit.text.checks import by_title, simulation
from interaudit.text.phrases import p_text, visible
from interaudit.text.tables import Grid

COLORS = {
    "bad": "bold red",
    "warn": "bold yellow",
    "good": "bold green",
    "info": "bold cyan",
    "quiet": "bold",
}
BLOCKS = "▁▂▃▄▅▆▇█"
SHOWN_COEFFICIENTS, SHOWN_POWERS, SHOWN_PEOPLE, SHOWN_STEPS = 8, 6, 3, 3


def as_text(renderable: RenderableType) -> str:
    console = Console(
        file=(buffer := io.StringIO()), width=100, color_system=None, force_jupyter=False
    )
    console.print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _line(*parts: str | tuple[str, str]) -> Text:
    return Text.assemble(
        *(visible(part) if isinstance(part, str) else (visible(part[0]), part[1]) for part in parts)
    )


def _labeled(title: str, text: str, style: str = "bold") -> RenderableType:
    grid = rich.table.Table.grid(padding=(0, 1))
    grid.add_column(width=8)
    grid.add_column(overflow="fold")
    grid.add_row(Text(title, style), _line(text))
    return grid


def _table(table: Grid, headed: bool = True) -> RenderableType:
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD,
        show_header=headed,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for index, title in enumerate(table.header):
        drawn.add_column(
            Text(title), justify="right" if index in table.numeric else "left", overflow="fold"
        )
    for index, row in enumerate(table.rows):
        drawn.add_row(*map(_line, row), style="bold" if index in table.strong else None)
    return drawn


def _model(model: Model) -> Iterator[RenderableType]:
    yield _line((words.formula_line(model), "bold"))
    yield _line(words.sample_line(model))
    yield from (_labeled("Note", note) for note in model.notes)


def audit_summary(batch: Batch, verbose: bool) -> RenderableType:
    if batch.is_single:
        return Group(*_entry(batch.entries[0], verbose))
    outcome = [_line(_outcome(batch.code), "  ", words.overall(batch.codes))] * batch.is_gate
    parts: list[RenderableType] = [*outcome, _line((overview.headline(batch), "bold"))]
    if table := overview.terms_table(batch):
        parts += [Text(), _table(table)]
    parts += [part for remark in overview.remarks(batch) for part in (Text(), _line(remark))]
    for row in () if batch.is_gate or verbose else batch.findings_first:
        if row.item.verdict in (*FINDINGS, Verdict.NOT_AUDITABLE):
            parts += [
                Text(),
                _line((f"{row.entry.name}: {row.item.term}. ", "bold"), row.item.sentence),
            ]
    for entry in batch.entries:
        if entry.warnings and not (batch.is_gate or verbose):
            parts += [Text(), _line((f"{entry.name}. ", "bold"), " ".join(entry.warnings))]
        if batch.is_gate or verbose or entry.error:
            name = _line((str(entry.name), "bold underline"), "  ")
            parts += [Text(), name + _line(_outcome(entry.code)), *_entry(entry, verbose)]
    return Group(*parts, *[Text()] * batch.is_gate, *outcome)


def _outcome(code: int) -> tuple[str, str]:
    title, tone = words.outcome(code)
    return title, COLORS[tone]


def _entry(entry: Entry, verbose: bool) -> Iterator[RenderableType]:
    if entry.model is None or entry.run is None:
        yield from (_line((line, "red")) for line in f"Not audited: {entry.error}".splitlines())
        return
    yield from _model(entry.model)
    items = words.findings_first(entry.interactions)
    for item in items:
        title = _line(
            (words.verdict_title(item), COLORS[words.tone(item)]), "  ", (item.term, "bold")
        )
        yield Text()
        if words.is_quiet(item) and len(items) > 1:
            yield title + _line(
                f"  (reported {p_text(item.reported.p_value)}, adjusted "
                f"{p_text(item.adjusted.p_value)})"
            )
        else:
            yield title
            yield Padding(Group(*_details(item, entry.run, verbose)), (0, 0, 0, 2), expand=False)
    if len(items) > 1:
        yield from (Text(), _line((f"{words.headline(items)}.", "bold")))


def _details(item: Interaction, run: Run, verbose: bool) -> Iterator[RenderableType]:
    yield _line(item.sentence)
    if known := words.acknowledgment(item):
        yield _line((known, "cyan"))
    if not item.variables:  # it was never tested
        return
    yield _table(tables.tests_table(item, run, brief=not verbose), headed=verbose)
    if verbose:
        yield from _evidence(item, run)
    elif flagged := [t for t, c in by_title(item, Status.FLAGGED).items() if not _is_told(item, c)]:
        yield _labeled("Flagged", f"{', '.join(flagged)} (see the report)", "bold yellow")
    steps = item.next_steps if verbose else item.next_steps[:SHOWN_STEPS]
    for index, step in enumerate(steps):
        before, formula, after = words.parted(step, item)
        yield _labeled("" if index else "Next", before)
        yield from (_labeled("", text) for text in (formula, after) if text)


def _is_told(item: Interaction, check: Check) -> bool:
    """Whether the verdict's sentence has the finding already."""
    named = (item.checks[name] for name in ("dependence", "scale", "reliability"))
    return check.message in item.sentence or any(check is own for own in named)


def _evidence(item: Interaction, run: Run) -> Iterator[RenderableType]:
    if coefficients := tables.coefficients_table(item):
        yield _table(
            Grid(coefficients.header, coefficients.rows[:SHOWN_COEFFICIENTS], coefficients.numeric)
        )
        if (hidden := len(coefficients.rows) - SHOWN_COEFFICIENTS) > 0:
            yield _line(f"and {hidden} more, in the HTML and JSON reports")
    if measures := tables.measures_table(item, terms=1):
        yield _table(measures)
    if item.checks["simulation"].status is not Status.NOT_RUN:
        yield _table(simulation.section(item.checks["simulation"]).tables[0])
    yield from (_labeled("Note", note) for note in item.notes)
    for title, check in by_title(item, Status.FLAGGED).items():
        yield _labeled(
            "Flagged",
            title if check.message in item.sentence else f"{title}: {check.message}",
            "bold yellow",
        )
    for title, status in (("Passed", Status.PASSED), ("Not run", Status.NOT_RUN)):
        if checks := by_title(item, status):
            yield _labeled(
                title,
                ", ".join(
                    f"{name} (could not finish)" if c.failed else name for name, c in checks.items()
                ),
            )
    for table in effects.effect_tables(item.effects) if item.effects else ():
        yield from (Text(), _table(table.grid), *map(_line, table.notes))


def _sparkline(values: Sequence[float], low: float, high: float, width: int = 30) -> str:
    heights = np.interp(np.linspace(0, 1, width), np.linspace(0, 1, len(values)), values)
    return "".join(
        BLOCKS[int(7.999 * (height - low) / ((high - low) or 1))]
        for height in heights.clip(low, high)
    )


def shape_summary(model: Model, shape: Shape) -> RenderableType:
    spline = shape.spline
    even = np.interp(np.linspace(spline.x[0], spline.x[-1], 30), spline.x, spline.fitted).tolist()
    parts = [*_model(model), Text(), _line(shape_words.summary(shape))]
    parts.append(
        _line(f"{spline.x[0]:.3g} {_sparkline(even, min(even), max(even))} {spline.x[-1]:.3g}")
    )
    for table in (
        shape_words.smoothers_table(shape),
        shape_words.powers_table(shape, SHOWN_POWERS),
        shape_words.tests_table(shape),
    ):
        parts += [Text(), _table(table)]
    parts += [
        Text(),
        _line((shape_words.BEST_FORMULA, "bold")),
        _line(shape.recommended_formula),
    ]
    if shape.groups is not None:
        parts += [Text(), _line(shape_words.people_summary(shape))]
        if people := shape.crowd.fitted:
            counts = np.bincount([round(person.edf or 0) for person in people])
            parts += [
                _line(f"edf {edf:>2} {count:>5} {'█' * round(30 * count / counts.max())}")
                for edf, count in enumerate(counts)
                if edf
            ]
            shown = [("straightest", p) for p in people[:SHOWN_PEOPLE]] + [
                ("wiggliest", p) for p in people[::-1][:SHOWN_PEOPLE]
            ]
            low, high = min(min(p.fitted) for _, p in shown), max(max(p.fitted) for _, p in shown)
            rows = [
                (kind, p.group, f"{p.edf:.1f}", _sparkline(p.fitted, low, high))
                for kind, p in shown
            ]
            parts += [Text(), _table(Grid(("", str(shape.by), "edf", "Curve"), rows, (2,)))]
    return Group(*parts)

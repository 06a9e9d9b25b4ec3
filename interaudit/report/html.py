"""The ambiguity report: one offline HTML file, with no scripts, raw rows or paths."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from interaudit.auditing.pipeline import Audit
from interaudit.auditing.views import view_of
from interaudit.curves.survey import Shape
from interaudit.report.entry import Entry
from interaudit.report.figures import shape as shape_figures
from interaudit.report.figures import term as term_figures
from interaudit.report.figures.easel import Easel, Picture, easel
from interaudit.report.repeating import how_to_repeat
from interaudit.results import Model, Run
from interaudit.text import checks, figures, phrases, tables
from interaudit.text import report as words
from interaudit.text import shape as shape_words

MOST_ILLUSTRATED_TERMS = 8


@dataclass(frozen=True)
class Gallery:
    rivals: list[Picture] = field(default_factory=list)
    others: list[Picture] = field(default_factory=list)


def _finalize(value: object) -> object:
    return value if isinstance(value, Markup) else phrases.visible_lines(value)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("interaudit.report")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_finalize,
    )
    environment.globals.update(
        words=words,
        shape_words=shape_words,
        figure_words=figures,
        checks=checks,
        tables=tables,
        phrases=phrases,
    )
    return environment


def _galleries(audit: Audit, run: Run, painter: Easel) -> dict[str, Gallery]:
    items = [item for item in words.findings_first(audit.interactions) if len(item.variables) > 1]
    items = [item for item in items if not words.is_quiet(item) or len(items) == 1]
    galleries = {}
    for item in items[:MOST_ILLUSTRATED_TERMS]:
        kept = next(kept for kept in audit.kept if item.term in kept.terms)
        view = view_of(kept, item.term, run.alpha)
        galleries[item.term] = Gallery(
            term_figures.readings(painter, view), term_figures.evidence(painter, view, item, run)
        )
    return galleries


def audit_page(entries: Sequence[Entry], fragment: bool = False) -> str:
    models: list[dict[str, Any]] = []
    with easel() as painter:
        for entry in entries:
            audit, run = entry.audit, entry.run
            models.append(
                {
                    "entry": entry,
                    "galleries": _galleries(audit, run, painter) if audit and run else {},
                    "repeat": how_to_repeat(audit, run) if audit and run else None,
                }
            )
    verdicts = {
        item.verdict for entry in entries if entry.audit for item in entry.audit.interactions
    }
    return (
        _templates()
        .get_template("audit.html")
        .render(title="Interaction audit", models=models, verdicts=verdicts, fragment=fragment)
    )


def shape_page(model: Model, shape: Shape, run: Run, fragment: bool = False) -> str:
    response = (
        model.formula.partition("~")[0].strip()
        if model.link == "identity"
        else f"{model.link} scale"
    )
    with easel() as painter:
        curves, people = (
            list(shape_figures.smoother_figures(painter, shape, response)),
            list(shape_figures.people_figures(painter, shape, response)),
        )
    template = _templates().get_template("shape.html")
    return template.render(
        title=f"The shape of {shape.variable}",
        model=model,
        shape=shape,
        run=run,
        curves=curves,
        people=people,
        fragment=fragment,
    )

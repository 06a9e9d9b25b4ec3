"""The ambiguity report: one offline HTML file, with no scripts, raw rows or paths."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from interaudit.auditing.pipeline import Findings
from interaudit.curves.additive import spline_curves
from interaudit.curves.survey import Shape
from interaudit.errors import FitError
from interaudit.formula.terms import label
from interaudit.report.entry import Entry
from interaudit.report.figures import shape as shape_figures
from interaudit.report.figures import term as figures
from interaudit.report.figures.easel import Easel, Picture, easel
from interaudit.report.rscript import r_script
from interaudit.results import Model, Run
from interaudit.text import phrases as prose
from interaudit.text import report as wording
from interaudit.text import shape as shape_wording

MOST_ILLUSTRATED_TERMS = 8


@dataclass(frozen=True)
class Gallery:
    rivals: list[Picture] = field(default_factory=list)
    others: list[Picture] = field(default_factory=list)


def _finalize(value: object) -> object:
    return value if isinstance(value, Markup) else prose.visible_lines(value)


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
    environment.globals.update(words=wording, shape_words=shape_wording, prose=prose)
    return environment


def _galleries(whole: Findings, findings: Findings, run: Run, painter: Easel) -> dict[str, Gallery]:
    if findings.two_step is None or findings.reported is None:
        return {}
    study, two_step = findings.study, findings.two_step
    items = [
        item
        for item in wording.findings_first(whole.interactions)
        if len(item.variables) > 1 and whole.behind(item) is findings
    ]
    items = [item for item in items if not wording.is_quiet(item) or len(items) == 1][
        :MOST_ILLUSTRATED_TERMS
    ]
    names = list(
        dict.fromkeys(name for item in items for name in item.variables if name in study.lines)
    )
    curves = None
    with suppress(FitError):  # the audit stands without these figures
        curves = spline_curves(two_step, names) if names else None
    terms, galleries = {label(term): term for term in study.interactions}, {}
    for item in items:
        term = terms[item.term]
        others = [
            figures.interval_figure(painter, item, run),
            figures.density_figure(painter, study, term),
        ]
        others += [
            figures.curve_figure(painter, study, curves, name, run)
            for name in item.variables
            if curves and name in names
        ]
        rivals = list(figures.rival_figures(painter, study, findings.reported, two_step, term))
        galleries[item.term] = Gallery(
            rivals,
            [picture for picture in [*others, figures.null_figure(painter, item)] if picture],
        )
    return galleries


def audit_page(entries: Sequence[Entry], fragment: bool = False) -> str:
    models: list[dict[str, Any]] = []
    with easel() as painter:
        for entry in entries:
            galleries, scripts = dict[str, Gallery](), []
            if (found := entry.findings) and entry.run:
                for audit in filter(None, (found, found.with_sources)):
                    galleries |= _galleries(found, audit, entry.run, painter)
                    if audit.two_step and any(found.behind(i) is audit for i in found.interactions):
                        scripts.append(r_script(audit.study, audit.two_step))
            models.append({"entry": entry, "galleries": galleries, "script": "\n".join(scripts)})
    verdicts = {
        item.verdict for entry in entries if entry.findings for item in entry.findings.interactions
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

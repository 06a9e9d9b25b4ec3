"""The ambiguity report: one offline HTML file, with no scripts, raw rows or paths."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from interaudit.curves.survey import Shape
from interaudit.planning.design import Assumptions
from interaudit.planning.plan import Planned
from interaudit.report.entry import Entry
from interaudit.report.figures import shape as shape_figures
from interaudit.report.figures.easel import easel
from interaudit.report.figures.gallery import galleries
from interaudit.report.figures.plan import pool_figure
from interaudit.report.repeating import how_to_repeat
from interaudit.report.words import figures
from interaudit.report.words import shape as shape_words
from interaudit.results import Model, Run
from interaudit.text import checks, effects, phrases, tables
from interaudit.text import plan as plan_words
from interaudit.text import report as words
from interaudit.text.paragraph import paragraph

MOST_ILLUSTRATED_TERMS = 8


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
        plan_words=plan_words,
        effects=effects,
        paragraph=paragraph,
        tables=tables,
        phrases=phrases,
    )
    return environment


def audit_page(entries: Sequence[Entry], fragment: bool = False) -> str:
    models: list[dict[str, Any]] = []
    with easel() as painter:
        for entry in entries:
            audit, run = entry.audit, entry.run
            models.append(
                {
                    "entry": entry,
                    "galleries": galleries(audit, run, painter, MOST_ILLUSTRATED_TERMS)
                    if audit and run
                    else {},
                    "repeat": how_to_repeat(audit, run, entry.path) if audit and run else None,
                }
            )
    verdicts = {
        item.verdict for entry in entries if entry.audit for item in entry.audit.interactions
    }
    subjects = (e.name or (e.audit.model.formula if e.audit else "") for e in entries)
    return (
        _templates()
        .get_template("audit.html")
        .render(
            title="Interaction audit",
            tab=words.page_title(subjects),
            models=models,
            codes={entry.name: entry.code for entry in entries},
            curved=any(i.has_curves for e in entries if e.audit for i in e.audit.interactions),
            verdicts=verdicts,
            fragment=fragment,
        )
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
        tab=f"The shape of {shape.variable} – {words.formula_line(model)[:100]}",
        model=model,
        shape=shape,
        run=run,
        curves=curves,
        people=people,
        fragment=fragment,
    )


def plan_page(planned: Planned, assumed: Assumptions, notes: Sequence[str]) -> str:
    with easel() as painter:
        pictures = [pool_figure(painter, planned)]
    formula = planned.study.spec.text
    return (
        _templates()
        .get_template("plan.html")
        .render(
            title=f"A plan for {planned.plan.term}",
            tab=f"{formula[:100]} – plan",
            plan=planned.plan,
            formula=formula,
            assumptions=plan_words.assumptions(
                {"Effect": assumed.effect, "noise": assumed.noise, "baseline": assumed.baseline},
                assumed.variances,
            ),
            pictures=pictures,
            notes=notes,
            fragment=False,
        )
    )

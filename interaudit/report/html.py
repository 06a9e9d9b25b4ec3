"""The ambiguity report: one offline HTML file, with no scripts, raw rows or paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup

from interaudit.auditing.pipeline import Audit
from interaudit.curves.survey import Shape
from interaudit.planning.design import Assumptions
from interaudit.planning.plan import Planned
from interaudit.report.entry import Batch, Wanted
from interaudit.report.figures import shape as shape_figures
from interaudit.report.figures.easel import easel
from interaudit.report.figures.gallery import Gallery, galleries
from interaudit.report.figures.plan import pool_figure
from interaudit.report.figures.recurring import recurring_figures
from interaudit.report.repeating import Repeat, how_to_repeat
from interaudit.report.words import figures, overview
from interaudit.report.words import shape as shape_words
from interaudit.results import Model, Run
from interaudit.text import checks, effects, phrases, tables
from interaudit.text import plan as plan_words
from interaudit.text import report as words
from interaudit.text.paragraph import paragraph

# A page must open at once. Past the second limit, each model gets one term's main figures.
MOST_ILLUSTRATED_TERMS, MOST_ON_A_PAGE = 8, 16


@dataclass(frozen=True)
class Drawn:
    """All of a model's part of a page that needs its fits."""

    galleries: Mapping[str, Gallery]
    repeat: Repeat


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
        overview=overview,
        phrases=phrases,
    )
    return environment


def draw(audit: Audit, run: Run, wanted: Wanted) -> Drawn:
    share = min(MOST_ON_A_PAGE // wanted.models, MOST_ILLUSTRATED_TERMS)
    with easel(f"model-{wanted.number}") as painter:
        found = galleries(audit, run, painter, max(share, 1), brief=not share)
    return Drawn(found, how_to_repeat(audit, run, wanted.path))


def audit_page(batch: Batch, fragment: bool = False) -> str:
    items = [row.item for row in batch.rows]
    subjects = (own.name or (own.model.formula if own.model else "") for own in batch.entries)
    with easel("recurring") as painter:
        recurring = recurring_figures(painter, batch)
    template = _templates().get_template("audit.html")
    return template.render(
        title="Interaction audit",
        tab=words.page_title(subjects),
        batch=batch,
        recurring=recurring,
        curved=any(item.has_curves for item in items),
        verdicts={item.verdict for item in items},
        fragment=fragment,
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

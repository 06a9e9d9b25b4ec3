"""All figures of an audit, by term."""

from dataclasses import dataclass

from interaudit.auditing.pipeline import Audit
from interaudit.auditing.views import view_of
from interaudit.report.figures import term as term_figures
from interaudit.report.figures.easel import Easel, Picture
from interaudit.report.figures.effects import effect_figures
from interaudit.report.figures.survival import survival_figure
from interaudit.report.words import figures as figure_words
from interaudit.results import Run
from interaudit.text import report as words


@dataclass(frozen=True)
class Gallery:
    survival: list[Picture]
    rivals: list[Picture]
    # What the rivals show, in words.
    note: str
    effects: list[Picture]
    others: list[Picture]

    @property
    def pictures(self) -> list[Picture]:
        return [*self.survival, *self.rivals, *self.effects, *self.others]


def galleries(
    audit: Audit, run: Run, painter: Easel, most: int | None = None, brief: bool = False
) -> dict[str, Gallery]:
    """Findings come first. With a limit, terms that have nothing to say get none."""
    items = [item for item in words.findings_first(audit.interactions) if len(item.variables) > 1]
    items = [
        item
        for item in items
        if not (most and words.is_quiet(item)) or (len(items) == 1 and not brief)
    ]
    found, pooled = {}, audit.model.imputations > 1
    for item in items[:most]:
        view = view_of(audit, item.term, run.alpha, item.effects.of if item.effects else None)
        note = figure_words.readings_note(item, view.readings, run.alpha) if view.readings else ""
        found[item.term] = Gallery(
            [survival_figure(painter, panel) for panel in view.survival],
            term_figures.readings(painter, view, item),
            note + f" {words.FIRST_IMPUTATION}" * pooled,
            effect_figures(painter, item.effects, run, view.link) if item.effects else [],
            [] if brief else term_figures.evidence(painter, view, item, run, pooled),
        )
    return found

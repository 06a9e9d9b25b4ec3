"""Kaplan and Meier's curves of a term's groups. Each ends once too few people are at risk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interaudit.auditing.readings import MOST_LINES, largest
from interaudit.engine.families.cox import Cox
from interaudit.formula.survival import surv_parts
from interaudit.formula.terms import Term
from interaudit.model.moderators import moderator_groups, written_name
from interaudit.model.study import Study
from interaudit.support.arrays import Array
from interaudit.support.limits import LEAST_IN_CELL

MOST_PANELS, STEPS = 4, 200


@dataclass(frozen=True)
class Survivors:
    """One group's rows, and its share without the event at the panel's times, or NaN."""

    label: str
    shares: Array
    start: Array
    stop: Array
    people: Array

    def at_risk_at(self, times: Sequence[float]) -> Array:
        """At the very start, those who enter then count too."""
        moments = np.array(times) + (np.array(times) == self.start.min()) * 1e-9
        return _at_risk(self.start, self.stop, self.people, moments)


@dataclass(frozen=True)
class SurvivalPanel:
    focal: str
    within: str
    time: str
    # A fixed grid, so that no step gives a person's own time away.
    times: Array
    groups: Sequence[Survivors]


def survival_panels(study: Study, term: Term, focal: str | None) -> list[SurvivalPanel]:
    """The focal variable's groups, within each of its moderator's. Matched sets have no time."""
    family, variables = study.outcome.family, study.variables.of_term(term)
    if not isinstance(family, Cox) or family.sets is None or not np.ptp(family.sets.stop):
        return []
    focal, moderator, *_ = sorted(variables, key=lambda name: written_name(study, name) != focal)
    start, stop = family.sets.start, family.sets.stop
    times = np.linspace(start.min() if np.isfinite(start[0]) else 0, stop.max(), STEPS + 1)
    lines, facets = (moderator_groups(study, variables[name]) for name in (focal, moderator))
    panels, time = [], str(surv_parts(study.formula.response)[1])
    for facet in largest(facets, MOST_PANELS):
        groups = []
        for line in largest(lines, MOST_LINES):
            rows = (lines.codes == line) & (facets.codes == facet)
            own = start[rows], stop[rows], study.outcome.frequencies[rows]
            if (shares := _shares(study, rows, *own, times)) is not None:
                groups.append(Survivors(lines.levels[line], shares, *own))
        if groups:
            within = f"{written_name(study, moderator)}: {facets.levels[facet]}"
            panels.append(SurvivalPanel(written_name(study, focal), within, time, times, groups))
    return panels


def _at_risk(start: Array, stop: Array, weights: Array, times: Array) -> Array:
    def before(ends: Array) -> Array:
        order = np.argsort(ends)
        return np.asarray(np.r_[0, weights[order].cumsum()][np.searchsorted(ends[order], times)])

    return np.asarray(before(start) - before(stop))


def _shares(
    study: Study, rows: Array, start: Array, stop: Array, people: Array, times: Array
) -> Array | None:
    """With late entry, a curve is that of those who lasted until enough had entered."""
    weights = study.outcome.weights[rows]
    at_risk = _at_risk(start, stop, people, np.nextafter(times, np.inf))
    if not (enough := at_risk >= LEAST_IN_CELL).any():
        return None
    first = int(enough.argmax())
    last = first + int(np.append(enough[first:], False).argmin())
    ended = (study.outcome.values[rows] > 0) & (stop > times[first] if first else True)
    moments, which = np.unique(stop[ended], return_inverse=True)
    hazards = np.bincount(which, weights[ended]) / _at_risk(start, stop, weights, moments)
    shares = np.r_[1, np.cumprod(1 - hazards)][np.searchsorted(moments, times, side="right")]
    shown = (np.arange(len(times)) >= first) & (np.arange(len(times)) < last)
    return np.where(shown, shares, np.nan)

"""The first stage: dependence that the formula leaves out is written into the model.

The ranks of the splines are then settled in that model, as `Variant.ranks`. An audit of the result
finds nothing more to settle.
"""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from interaudit.auditing.variants import REFIT_ERRORS, Variant
from interaudit.engine.units import Clusters
from interaudit.errors import FitError
from interaudit.formula.terms import Term, label
from interaudit.model.groupings import as_cluster, as_column
from interaudit.model.sharing import Sharing, find_sharings
from interaudit.model.study import Study
from interaudit.procedures.dependence import DependenceSearch, correlation_within, probe_scores
from interaudit.results import CheckName
from interaudit.support.arrays import Array, constant_within, nested_in
from interaudit.verdicts.evidence import Edit

# Where errors are clustered by neighborhoods, there are this many at least, or on each axis.
LEAST_NEIGHBORHOODS, STRIPS = 12, 8


@dataclass(frozen=True)
class Allowance:
    """Dependence that was found, with the edit that allows for it and plainer ones."""

    sharing: Sharing
    edit: Edit
    plainer: Sequence[Edit]
    correlation: float


def sharings_of(model: Variant) -> list[Sharing]:
    options = model.options
    # A survey's design gives the errors, however its rows depend on each other.
    chosen = CheckName.DEPENDENCE in options.checks and not model.study.outcome.units.survey
    return find_sharings(model.study, options.place) if chosen else []


def _scores_of(model: Variant) -> Array:
    return probe_scores(model.reported.working)


def settle(model: Variant, term: Term) -> tuple[Allowance, ...]:
    """Allow for the strongest dependence until none is left."""
    found: dict[object, Allowance] = {}
    while sharing := strongest_dependence(model, term, found):
        model, found[sharing.key] = _allowing(model, term, sharing)
    return tuple(found.values())


def strongest_dependence(
    model: Variant, term: Term, allowed: Container[object] = ()
) -> Sharing | None:
    if not (sharings := [own for own in model.once(sharings_of) if own.key not in allowed]):
        return None
    fitted, scores = model.reported.working, partial(model.once, _scores_of)
    return DependenceSearch(model.study, fitted, scores, term, model.smooths, sharings).best


def _allowing(model: Variant, term: Term, sharing: Sharing) -> tuple[Variant, Allowance]:
    for gaps in (False, True):
        edits, plainer = _edits(model.study, term, sharing, gaps)
        for edit in (_keeping_series(model.study, edit) for edit in edits):
            with suppress(*REFIT_ERRORS):
                correlation = correlation_within(model.reported.working, sharing.groups[0].codes)
                allowance = Allowance(sharing, edit, plainer, correlation)
                return model.edited(edit, shared=True), allowance
    raise FitError(
        f"Rows depend on each other through {' and '.join(sharing.columns)}, and no model that "
        "allows for it could be fitted. Give the model a random effect or clusters for it, or "
        "audit a subset."
    )


def _keeping_series(study: Study, edit: Edit) -> Edit:
    """Further groups must not change within which ones the user's residuals are correlated."""
    own = study.outcome.correlation
    series = {"series": as_cluster(own.series.name)} if own and own.series.name else {}
    return replace(edit, options={**series, **edit.options})


def _edits(study: Study, term: Term, sharing: Sharing, gaps: bool) -> tuple[list[Edit], list[Edit]]:
    """Those to try in turn, and plainer ones. With `gaps`, a row without a label stands alone."""

    def spelled(groups: Clusters) -> str:
        return f"apart({as_column(groups.name)})" if gaps and not groups.made_up else groups.name

    first, widest = sharing.groups[0], _widest(sharing)
    kept = study.outcome.units.clusters
    others = [as_cluster(own.name) for own in kept if not nested_in(own.codes, widest.codes)]
    if sharing.kind == "time":  # such as items, beside each subject's series
        crossing = [own for own in study.random_groups if not nested_in(own.codes, widest.codes)]
        others += [as_cluster(own.name) for own in crossing if own.count >= LEAST_NEIGHBORHOODS]
    names = tuple(dict.fromkeys([*others, as_cluster(spelled(widest))]))
    clustered = [Edit(options={"cluster": names if others else names[0]})]
    if sharing.kind == "place" and not others:  # any two neighbors share a strip of one direction
        strips = tuple(f"ranges({name}, {STRIPS})" for name in sharing.columns)
        clustered.insert(0, Edit(options={"cluster": strips}))
    repeated = constant_within(first.codes, study.outcome.values[:, None]).all()
    held = any(nested_in(own.codes, first.codes) for own in study.groups_of(study.unit_effects))
    if repeated or held or study.fixed_effects:
        return clustered, []
    if sharing.kind == "time":
        return _serial(study, sharing, clustered[0]), clustered
    intercepts = Edit(tuple(f"(1 | {spelled(own)})" for own in sharing.groups))
    varying = study.varying_within(term, first.codes)
    if not (varying or first.made_up):
        return [intercepts, *clustered], []
    # Intercepts leave out the groups' own slopes, and tiles only approximate a map.
    edits = [*(replace(own, terms=intercepts.terms) for own in clustered), intercepts, *clustered]
    slopes = Edit((f"(1 + {' * '.join(map(label, varying.values()))} | {spelled(first)})",))
    return edits, clustered[:1] if first.made_up else [slopes, *clustered]


def _serial(study: Study, sharing: Sharing, clustered: Edit) -> list[Edit]:
    """AR(1) makes the estimate precise, and clusters make its error hold under any memory."""
    series = sharing.within and as_cluster(sharing.within.name)
    memory = {"correlation": "ar1", "time": as_cluster(sharing.columns[0]), "series": series}
    both = memory | {"series": series if study.outcome.mixed else None, **clustered.options}
    return [Edit(options=both), clustered, Edit(options=memory)]


def _widest(sharing: Sharing) -> Clusters:
    """Of neighborhoods, the largest that are many: whole series if they can be."""
    first = sharing.groups[0]
    largest_first = filter(None, [sharing.within, *reversed(sharing.groups)] * first.made_up)
    return next((own for own in largest_first if own.count >= LEAST_NEIGHBORHOODS), first)

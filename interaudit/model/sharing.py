"""The ways in which a study's rows might be alike, as its file suggests them.

Nothing here looks at a column's name, or at the order of the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from interaudit.engine.units import Clusters
from interaudit.errors import InputError
from interaudit.formula.functions import column_names
from interaudit.formula.syntax import quote_name
from interaudit.formula.terms import Term
from interaudit.inputs.files.labels import Labels, read_labels
from interaudit.model.splits import level_codes
from interaudit.model.study import Study
from interaudit.support.arrays import Array, crossed, renumbered, same_groups
from interaudit.verdicts import thresholds

QUICK_LOOK = 2_000
# Stretches of these many time points, each with a random intercept, stand in for any process whose
# memory fades, and for one that wanders.
STRETCHES = (2, 6, 18, 54, 162, 486)
LEAST_TIME_POINTS = 4
# The share of steps that are of the usual length in a regular series. Random values give a fifth.
REGULAR_STEPS = 0.5
# A column along which the response nearly always moves one way is the response's rank.
ONE_WAY = 0.9
# The roots of a measure's frequencies vary by more than this share, and largely along a curve.
UNEVEN_SIZES, SMOOTH_SIZES = 0.2, 0.35


@dataclass(frozen=True, eq=False)
class Sharing:
    """Rows that share a value of a `column` or their `predictors`, or are close in `time`."""

    kind: Literal["column", "predictors", "time"]
    columns: tuple[str, ...]
    # From fine to coarse. Only time has more than one.
    groups: Sequence[Clusters]
    # The groups within which the column counts.
    within: Clusters | None = None
    # A number that could be a measure, whose smooth effect on the response is no dependence.
    trend: Array | None = None
    # For time: each row's place in its series.
    position: Array | None = None
    declared: bool = False
    # Whether the column looks like a variable, so that it marks groups only for a term that is
    # constant within them.
    measure: bool = False

    @property
    def units(self) -> Clusters | None:
        """The groups, or for time the series if there are several."""
        return self.within if self.kind == "time" else self.groups[0]

    @property
    def key(self) -> tuple[object, ...]:
        return self.kind, self.columns, self.within and self.within.name


def model_groups(study: Study) -> list[Clusters]:
    """Those that the model knows: of random effects, fixed effects and clusters."""
    known = [*study.random_groups, *study.groups_of(study.unit_effects)]
    return [*known, *study.outcome.units.clusters]


def find_sharings(study: Study, time: str | None) -> list[Sharing]:
    spec = study.spec
    left_out = {*column_names(study.formula.response), spec.options.weights}
    names = [name for name in spec.table.names if name not in left_out]
    columns = [c for name in names if (c := _labels(study, name, name == time))]
    labels = [Clusters(quote_name(c.name), _filled(c.codes)) for c in columns]
    pairs = list(zip(columns, labels, strict=True))
    found = [*_by_column(study, pairs), *_by_predictors(study)]

    distinct: dict[int, Sharing] = {}
    for sharing in found:  # the same groups, however they are numbered
        distinct.setdefault(hash(pd.factorize(sharing.groups[0].codes)[0].tobytes()), sharing)
    series = [groups for column, groups in pairs if column.numbers is None or column.whole]
    return [*distinct.values(), *_by_time(study, columns, series, time)]


def require_time(study: Study, name: str) -> None:
    table = study.spec.table
    if name not in table.names:
        raise InputError(table.unknown(name))
    table.series(name)
    column = read_labels(table, name, study.sample.rows)
    if name in column_names(study.formula.response):
        raise InputError(f"--time names the response, {name}. Give the column that holds time.")
    if column is None or column.numbers is None or len(column.numbers) < 2:
        raise InputError(
            f"--time needs a column of numbers or of dates such as 2024-12-31, with at least two "
            f"values. {name} is not one."
        )


def _labels(study: Study, name: str, declared: bool) -> Labels | None:
    """None for a measure with decimals, which most columns are and a quick look shows."""
    table, rows = study.spec.table, study.sample.rows
    cells = table.frame[name].to_numpy()
    if not declared and cells.dtype.kind == "f" and cells.ndim == 1:
        some = cells[rows[:QUICK_LOOK]]
        values, counts = np.unique(some[np.isfinite(some)], return_counts=True)
        # Time in fractions, such as months as twelfths of years, is evenly spaced and filled.
        if (values % 1).any() and not (_is_regular(values) and _is_even(counts)):
            return None
    return read_labels(table, name, rows)


def _is_even(counts: Array) -> bool:
    return bool(np.sqrt(counts).std() < UNEVEN_SIZES * np.sqrt(counts).mean())


def _is_regular(ordered: Array) -> bool:
    steps = np.abs(np.diff(ordered))
    usual = (
        np.abs(steps - np.median(steps)) < 0.15 * np.median(steps) if len(steps) else np.zeros(1)
    )
    return bool(usual.mean() >= REGULAR_STEPS)


def _filled(codes: Array) -> Array:
    """A row without a label is a group of its own."""
    empty = codes < 0
    return renumbered(np.where(empty, codes.max() + np.cumsum(empty), codes))


def _repeats(study: Study, groups: Clusters) -> bool:
    most = study.observations * thresholds.MOST_GROUPS_PER_ROW
    return thresholds.LEAST_UNITS <= groups.count <= most


def _by_column(study: Study, columns: Sequence[tuple[Labels, Clusters]]) -> Iterator[Sharing]:
    def sources(terms: Sequence[Term]) -> set[str]:
        return {name for term in terms for atom in term for name in column_names(atom)}

    known, interacting = model_groups(study), sources(study.interactions)
    in_model = {name for node, _ in study.spec.parts for name in column_names(node)}
    for groups in study.groups_of(study.unit_effects):
        yield Sharing("column", (groups.name,), [groups])
    for column, groups in columns:
        if column.name in interacting or not (column.numbers is None or column.whole):
            continue
        if (column.codes < 0).mean() > thresholds.MOST_UNLABELED:
            continue
        trend, measure = None if column.numbers is None else column.codes, _is_measure(column)
        if _repeats(study, groups) and column.codes.max() + 1 >= thresholds.LEAST_UNITS:
            yield Sharing("column", (groups.name,), [groups], trend=trend, measure=measure)
        # Classes are often numbered afresh in each school.
        for outer in known if column.name not in in_model and groups.count > 1 else ():
            cells = Clusters(f"{outer.name}:{groups.name}", crossed(outer.codes, groups.codes))
            if _repeats(study, cells) and not same_groups(cells.codes, outer.codes):
                nameless = measure or column.numbers is None
                yield Sharing("column", (groups.name,), [cells], outer, trend, measure=nameless)


def _is_measure(column: Labels) -> bool:
    """A measure's values are rare at its ends. An identifier's are as common at any size."""
    counts = np.bincount(column.codes[column.codes >= 0])
    if column.numbers is None or column.dated or _is_even(counts):
        return False
    sizes = np.sqrt(counts)
    if len(sizes) < thresholds.LEAST_GROUPS:
        return True
    places = np.linspace(-1, 1, len(sizes))
    smooth = np.polynomial.Legendre.fit(places, sizes, min(len(sizes) // 5, 6))(places)
    return bool(smooth.var() > SMOOTH_SIZES * sizes.var())


def _by_predictors(study: Study) -> Iterator[Sharing]:
    """Each variable of an interaction alone, the variables of each together, and all predictors."""
    variables = study.variables.by_name
    sets: list[tuple[str, ...]] = [
        (name,) for name in variables if name in study.interacting and name in study.lines
    ]
    sets += [tuple(study.variables.of_term(term)) for term in study.interactions]
    for names in dict.fromkeys([*sets, tuple(variables)]):
        codes = np.zeros(study.rows, dtype=np.intp)
        for variable in map(variables.__getitem__, names):
            if codes.max() >= study.observations * thresholds.MOST_GROUPS_PER_ROW:
                break
            ordered = variable.ordered
            own = ordered.position if ordered else level_codes(study.value(variable.atoms[0]))
            codes = crossed(codes, own)
        groups = Clusters("shared predictors", codes)
        if _repeats(study, groups) and groups.count >= thresholds.LEAST_GROUPS:
            yield Sharing("predictors", names, [groups])


def _by_time(
    study: Study, columns: Sequence[Labels], labels: Sequence[Clusters], declared: str | None
) -> Iterator[Sharing]:
    known = model_groups(study)
    options = [Clusters("", np.zeros(study.rows, dtype=np.intp)), *known]
    options += sorted(labels, key=lambda groups: groups.count)
    options = [o for o in options if o.count * LEAST_TIME_POINTS <= study.rows]
    longest = [np.flatnonzero(o.codes == np.bincount(o.codes).argmax()) for o in options]
    identifiers = {groups.name for groups in (*study.random_groups, *study.outcome.units.clusters)}
    for column in columns:
        is_declared = column.name == declared
        if column.numbers is None or not (is_declared or declared is None):
            continue
        if quote_name(column.name) in identifiers and not is_declared:
            continue
        ordered = (
            series
            for series, rows in zip(options, longest, strict=True)
            if len(rows) <= 1.1 * len(column.numbers)
            and _mostly_distinct(column.codes[rows])
            and (
                is_declared
                or column.dated
                or _is_regular(column.numbers[np.unique(column.codes[rows])])
            )
        )
        series = next(ordered, options[0] if is_declared and options else None)
        if series is not None and (sharing := _along(study, column, series, is_declared)):
            yield sharing


def _mostly_distinct(codes: Array) -> bool:
    return bool(np.count_nonzero(np.bincount(codes + 1)[1:]) > 0.9 * len(codes))


def _along(study: Study, column: Labels, series: Clusters, declared: bool) -> Sharing | None:
    moments = crossed(series.codes, _filled(column.codes))
    firsts = np.full(series.count, study.rows)
    np.minimum.at(firsts, series.codes, moments)
    position = moments - firsts[series.codes]
    is_time = declared or column.dated or column.name in study.sample.columns
    if not is_time and _sorts_response(study, moments, position):
        return None
    tied = not _mostly_distinct(moments)
    lengths = [1] * tied + [length for length in STRETCHES if 2 * length <= position.max() + 1]
    groups = [
        Clusters(
            f"stretches of {length} along {column.name}",
            crossed(series.codes, position // length),
            made_up=True,
        )
        for length in lengths
    ]
    groups = [own for own in groups if own.count >= thresholds.LEAST_UNITS]
    within, trend = (
        series if series.count > 1 else None,
        None if declared or column.dated else column.codes,
    )
    names = (quote_name(column.name),)
    return Sharing("time", names, groups, within, trend, position, declared) if groups else None


def _sorts_response(study: Study, moments: Array, position: Array) -> bool:
    order = np.argsort(moments, kind="stable")
    steps = np.sign(np.diff(study.outcome.values[order]))[position[order][1:] > 0]
    return bool(abs(steps.sum()) >= ONE_WAY * np.abs(steps).sum())

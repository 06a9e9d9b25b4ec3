"""The ways in which a study's rows might be alike, as its file suggests them.

Nothing here looks at the order of the rows, or at any name but those of coordinates. Groups are
named as a formula would write them.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from interaudit.engine.units import Clusters
from interaudit.errors import InputError
from interaudit.formula.functions import column_names
from interaudit.formula.row_functions import stretches, tiles, with_rows_apart
from interaudit.formula.syntax import quote_name
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.labels import Labels, read_labels
from interaudit.model.fixed_effects import LEAST_GROUPS, LEAST_UNITS
from interaudit.model.groupings import as_column, model_groups
from interaudit.model.splits import level_codes
from interaudit.model.study import Study
from interaudit.support.arrays import Array, constant_within, crossed, nested_in, same_groups
from interaudit.support.caching import while_alive

QUICK_LOOK = 2_000
# Where more rows than this are alone, the others cannot widen an error by much.
MOST_GROUPS_PER_ROW = 0.9
# A column that is empty more often is no record of who or what a row belongs to.
MOST_UNLABELED = 0.2
# People or items fill a small share of the combinations of their values. A design fills most.
MOST_FILLED = 0.25
# One variable marks people or items only with this many values, unevenly spaced.
LEAST_VALUES = 20
# Stretches of these many time points show any process whose memory fades, and one that wanders.
STRETCHES = (2, 6, 18, 54, 162, 486)
LEAST_TIME_POINTS = 4
# The share of steps that are of the usual length in a regular series. Random values give a fifth.
REGULAR_STEPS = 0.5
# Sorting by the response leaves under this share of the steps down, or up, that chance would.
FEW_REVERSALS = 0.25
# A map is cut into these many tiles, as far as each has two rows.
TILES = (1024, 256, 64, 16)
COORDINATES = [
    ("lat(itude?)?", "lon(g(itude?)?)?|lng"),
    ("north(ing)?", "east(ing)?"),
    [rf"{axis} ?(coord\w*|utm|k?m)|(coord\w*|utm) ?{axis}|^{axis}$" for axis in "yx"],
]
# The roots of a measure's frequencies vary by more than this share, and largely along a curve.
UNEVEN_SIZES, SMOOTH_SIZES = 0.2, 0.35


@dataclass(frozen=True, eq=False)
class Sharing:
    """Rows that share a `column`'s value or their `predictors`, or a `time` or `place`."""

    kind: Literal["column", "predictors", "time", "place"]
    columns: tuple[str, ...]
    # From fine to coarse. Only time and place have more than one.
    groups: Sequence[Clusters]
    # The groups within which the column counts.
    within: Clusters | None = None
    # A number that could be a measure, whose smooth effect on the response is no dependence.
    trend: Array | None = None
    declared: bool = False
    # Whether the column looks like a variable, so that it marks groups only for a term that is
    # constant within them.
    measure: bool = False
    # The column's own codes, if it counts within groups. What they share across those is no
    # dependence, but the effect of a variable.
    labels: Array | None = None

    @property
    def units(self) -> Clusters | None:
        """The groups, or for time the series if there are several."""
        return self.within if self.groups[0].made_up else self.groups[0]

    @property
    def key(self) -> tuple[object, ...]:
        return self.kind, self.columns, self.within and self.within.name


def find_sharings(study: Study, place: Sequence[str]) -> list[Sharing]:
    spec, time = study.spec, study.spec.options.time
    left_out = {*column_names(study.formula.response), spec.options.weights}
    names = [name for name in spec.table.names if name not in left_out]

    def read() -> list[Labels]:
        return [own for name in names if (own := _labels(study, name, name == time))]

    columns = while_alive([spec.table, study.sample.rows], read, (*names, time))
    labels = [Clusters(quote_name(c.name), with_rows_apart(c.codes)) for c in columns]
    pairs = list(zip(columns, labels, strict=True))
    found = [*_by_column(study, pairs), *_by_predictors(study)]

    distinct: dict[int, Sharing] = {}
    for sharing in found:  # the same groups, however they are numbered
        distinct.setdefault(hash(pd.factorize(sharing.groups[0].codes)[0].tobytes()), sharing)
    series = [groups for column, groups in pairs if column.numbers is None or column.whole]
    return [
        *distinct.values(),
        *_by_time(study, columns, series, time),
        *_by_place(study, names, place),
    ]


def require_coordinates(study: Study, names: Sequence[str]) -> None:
    for name in names:
        if name not in study.spec.table.names:
            raise InputError(study.spec.table.unknown(name))
        if name in column_names(study.formula.response) or _coordinate(study, name) is None:
            raise InputError(
                f"--place needs columns of numbers that say where each row lies. {name} is not one."
            )


def _coordinate(study: Study, name: str) -> Array | None:
    """Each row's rank along it."""
    with suppress(InputError):
        column = read_column(study.spec.table, name, study.spec.reading)
        if not isinstance(column, Factor):
            codes = Factor.of_numbers(column[study.sample.rows]).codes
            return codes if codes.max() >= 2 and (codes < 0).mean() <= MOST_UNLABELED else None
    return None


def _by_place(study: Study, names: Sequence[str], declared: Sequence[str]) -> Iterator[Sharing]:
    def called(pattern: str) -> str | None:
        """x and y alone are coordinates only outside the formula."""
        spare = [name for name in names if len(name) > 1 or name not in study.sample.columns]
        words = {name: re.sub(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in spare}
        return next((name for name in spare if re.search(rf"\b({pattern})\b", words[name])), None)

    for pair in [declared] if declared else [list(map(called, own)) for own in COORDINATES]:
        first, second = (name and _coordinate(study, name) for name in pair)
        if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
            continue
        columns, places = (
            tuple(quote_name(str(name)) for name in pair),
            crossed(first + 1, second + 1),
        )
        groups = [
            Clusters(f"tile({', '.join(columns)}, {count})", tiles(first, second, count), True)
            for count in TILES
            if 2 * count <= study.rows and count <= max(2 * places.max(), TILES[-1])
        ]
        if groups and groups[-1].count >= LEAST_UNITS:
            yield Sharing("place", columns, groups, declared=bool(declared))
            return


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


def _repeats(study: Study, groups: Clusters) -> bool:
    most = study.observations * MOST_GROUPS_PER_ROW
    return LEAST_UNITS <= groups.count <= most


def _by_column(study: Study, columns: Sequence[tuple[Labels, Clusters]]) -> Iterator[Sharing]:
    def sources(terms: Sequence[Term]) -> set[str]:
        return {name for term in terms for atom in term for name in column_names(atom)}

    known, interacting = model_groups(study), sources(study.interactions)
    in_model = {name for node, _ in study.spec.parts for name in column_names(node)}
    for groups in study.groups_of(study.unit_effects):
        yield Sharing("column", (groups.name,), [groups])
    numbers = [study.outcome.values, *study.variables.smoothed.values()]
    for column, groups in columns:
        if column.name in interacting or not (column.numbers is None or column.whole):
            continue
        if (column.codes < 0).mean() > MOST_UNLABELED:
            continue
        if column.numbers is not None and _ranks_within(study.outcome.values, column, columns):
            continue
        trend, measure = None if column.numbers is None else column.codes, _is_measure(column)
        if _repeats(study, groups) and column.codes.max() + 1 >= LEAST_UNITS:
            measure |= _is_dominated(groups) or any(_are_ranges(groups, own) for own in numbers)
            yield Sharing("column", (groups.name,), [groups], trend=trend, measure=measure)
        # Classes are often numbered afresh in each school.
        is_spare = column.name not in in_model and groups.count > 1
        for outer in known if is_spare and not _tells(groups, study.outcome.values) else ():
            cells = Clusters(f"{outer.name}:{groups.name}", crossed(outer.codes, groups.codes))
            if _repeats(study, cells) and not same_groups(cells.codes, outer.codes):
                nameless = measure or column.numbers is None
                yield Sharing(
                    "column",
                    (groups.name,),
                    [cells],
                    outer,
                    trend,
                    measure=nameless,
                    labels=column.codes,
                )


def _tells(groups: Clusters, response: Array) -> bool:
    """Whether the response was made from the column, or the column was cut from the response."""
    made = np.ptp(response) > 0 and constant_within(groups.codes, response[:, None]).all()
    return bool(made) or _are_ranges(groups, response)


def _ranks_within(
    response: Array, column: Labels, others: Sequence[tuple[Labels, Clusters]]
) -> bool:
    """Whether the column ranks the response within the groups of another, without exception."""
    varying = column.codes.std() and response.std()  # in a Cox model, all rows can be events
    if not varying or abs(related := np.corrcoef(column.codes, response)[0, 1]) < 0.5:
        return False
    for _, outer in others:
        if outer.count * LEAST_GROUPS <= len(response):
            order = np.lexsort((response * np.sign(related), outer.codes))
            steps = np.diff(column.codes[order])[np.diff(outer.codes[order]) == 0]
            if (steps >= 0).all() and (steps > 0).mean() > 0.5:
                return True
    return False


def _is_dominated(groups: Clusters) -> bool:
    """Whether one value, such as a zero, has most of the rows that share theirs."""
    sizes = np.bincount(groups.codes)
    return bool(2 * sizes.max() > sizes[sizes > 1].sum())


def _are_ranges(groups: Clusters, values: Array) -> bool:
    """Whether the groups were cut from some values, as grades and age bands are."""
    low, high = np.full(groups.count, np.inf), np.full(groups.count, -np.inf)
    np.minimum.at(low, groups.codes, values)
    np.maximum.at(high, groups.codes, values)
    order = np.lexsort((high, low))
    return bool((high > low).any() and (low[order][1:] >= high[order][:-1]).all())


def _is_measure(column: Labels) -> bool:
    """A measure's values are rare at its ends. An identifier's are as common at any size."""
    counts = np.bincount(column.codes[column.codes >= 0])
    if column.numbers is None or column.dated or _is_even(counts):
        return False
    sizes = np.sqrt(counts)
    if len(sizes) < LEAST_GROUPS:
        return True
    places = np.linspace(-1, 1, len(sizes))
    smooth = np.polynomial.Legendre.fit(places, sizes, min(len(sizes) // 5, 6))(places)
    return bool(smooth.var() > SMOOTH_SIZES * sizes.var())


def _by_predictors(study: Study) -> Iterator[Sharing]:
    """Each variable of an interaction alone, the variables of each together, and all predictors.

    The cells of a design are no candidates: rows that are alike there show only a misfit.
    """
    variables = study.variables.by_name
    sets: list[tuple[str, ...]] = [
        (name,)
        for name, own in variables.items()
        if name in study.interacting
        and own.ordered
        and LEAST_VALUES <= own.distinct <= study.observations * MOST_GROUPS_PER_ROW
        and not _is_regular(own.ordered.distinct)
    ]
    sets += [tuple(study.variables.of_term(term)) for term in study.interactions]
    for names in dict.fromkeys([*sets, tuple(variables)]):
        codes, cells, name = np.zeros(study.rows, dtype=np.intp), 1.0, ""
        for variable in map(variables.__getitem__, names):
            if codes.max() >= study.observations * MOST_GROUPS_PER_ROW:
                break
            ordered = variable.ordered
            own = ordered.position if ordered else level_codes(study.value(variable.atoms[0]))
            if not nested_in(codes, own):
                name = f"interaction({name}, {variable.node})" if name else str(variable.node)
            codes, cells = crossed(codes, own), cells * (own.max() + 1)
        groups = Clusters(name, codes)
        sparse = len(names) == 1 or groups.count <= MOST_FILLED * cells
        if (
            sparse
            and _repeats(study, groups)
            and groups.count >= LEAST_GROUPS
            and not _is_dominated(groups)
        ):
            yield Sharing("predictors", names, [groups])


def _by_time(
    study: Study, columns: Sequence[Labels], labels: Sequence[Clusters], declared: str | None
) -> Iterator[Sharing]:
    known = model_groups(study)
    options = [Clusters("", np.zeros(study.rows, dtype=np.intp)), *known]
    options += sorted(labels, key=lambda groups: groups.count)
    options = [o for o in options if o.count * LEAST_TIME_POINTS <= study.rows]
    longest = [np.flatnonzero(o.codes == np.bincount(o.codes).argmax()) for o in options]
    identifiers = {own.name for own in study.groups_of([*study.random_terms, *study.spec.clusters])}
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
    moments = crossed(series.codes, with_rows_apart(column.codes))
    times = with_rows_apart(column.codes)
    is_time = declared or column.dated or column.name in study.sample.columns
    if not is_time and _follows_response(study.outcome.values, moments, series.codes):
        return None
    longest = np.bincount(series.codes[np.unique(moments, return_index=True)[1]]).max()
    lengths = [1] * (not _mostly_distinct(moments)) + [n for n in STRETCHES if 2 * n <= longest]
    within = series if series.count > 1 else None
    by = f", {as_column(series.name)}" if within else ""
    groups = [
        Clusters(f"stretch({column.ordered}, {n}{by})", stretches(times, n, series.codes), True)
        for n in lengths
    ]
    groups = [own for own in groups if own.count >= LEAST_UNITS]
    trend, names = None if declared or column.dated else column.codes, (quote_name(column.name),)
    return Sharing("time", names, groups, within, trend, declared) if groups else None


def _follows_response(response: Array, moments: Array, series: Array) -> bool:
    """Serial noise leaves neighbors alike. Only sorting leaves them nearly always ascending."""
    order = np.argsort(moments, kind="stable")
    steps = np.diff(response[order])[np.diff(series[order]) == 0]
    shares = np.unique(response, return_counts=True)[1] / len(response)
    by_chance = len(steps) * (1 - shares @ shares) / 2
    return bool(min((steps > 0).sum(), (steps < 0).sum()) < FEW_REVERSALS * by_chance)

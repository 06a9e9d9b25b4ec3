"""Correlated residuals: the series of rows that --correlation means, and their order in time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from interaudit.engine.correlation import Autoregressive, Correlation, Exchangeable
from interaudit.engine.grouping import GroupFactor
from interaudit.engine.units import Clusters, Units
from interaudit.errors import InputError
from interaudit.formula.design import Design
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import column_names
from interaudit.formula.terms import label
from interaudit.inputs.files.labels import Labels, read_labels
from interaudit.inputs.spec import ModelSpec
from interaudit.model.codes import group_codes
from interaudit.support.arrays import Array, constant_within, nested_in
from interaudit.text import notes

# With this many series, the adjusted test need not trust the kind of correlation.
SERIES_FOR_CLUSTERS = 10


def read_time(spec: ModelSpec, name: str, rows: Array) -> Labels:
    table = spec.table
    if name not in table.names:
        raise InputError(table.unknown(name))
    table.series(name)
    column = read_labels(table, name, rows)
    if name in column_names(spec.formula.response):
        raise InputError(f"--time names the response, {name}. Give the column that holds time.")
    if column is None or column.numbers is None or len(column.numbers) < 2:
        raise InputError(
            f"--time needs a column of numbers or of dates such as 2024-12-31, with at least two "
            f"values. {name} is not one."
        )
    return column


def correlation_of(
    spec: ModelSpec,
    evaluator: Evaluator,
    random: Sequence[GroupFactor],
    units: Units,
    remarks: list[str],
) -> tuple[Correlation | None, Units]:
    """And the units of the adjusted test's errors, which are the series if they can be."""
    if not (kind := spec.options.correlation):
        return None, units
    _require_model(spec)
    series, is_gee = _series(spec, evaluator, random, units), bool(units.clusters and not random)
    correlation: Correlation | None = None
    if kind != "independence":
        if series.count == len(evaluator.rows) or (series.count == 1 and kind == "exchangeable"):
            raise InputError(
                f"--correlation {kind} needs groups of several rows. Name them in --series."
            )
        if random and not any(nested_in(series.codes, own.codes) for own in random):
            raise InputError(
                "Each series must lie within one group of a random effect. Check --series."
            )
        correlation = Exchangeable(series, 0.0)
        if kind == "ar1":
            order, steps, unit = _steps(spec, evaluator, series, is_gee)
            correlation = Autoregressive(series, 0.0, order, steps, unit=unit)
            remarks += [notes.IN_ROW_ORDER] * (not spec.options.time)
    holding = [own for own in random if nested_in(series.codes, own.codes)]
    widest = min([series, *(Clusters(f.name, f.codes) for f in holding)], key=lambda c: c.count)
    whole = all(nested_in(own.codes, widest.codes) for own in random)
    if (correlation or spec.series) and whole and widest.count >= SERIES_FOR_CLUSTERS:
        return correlation, units if units.clusters else Units((widest,))
    return correlation, units


def _require_model(spec: ModelSpec) -> None:
    options, family = spec.options, spec.options.likelihood
    if spec.formula.absorbed:
        raise InputError(
            "--correlation does not go with fixed effects after a bar. Write them as factor(firm), "
            "or use --cluster alone."
        )
    if options.weight_type == "frequency":
        raise InputError("--correlation needs one row for each observation, not frequency weights.")
    if family.name == "ordinal" or family.shape.size or not family.concave:
        raise InputError(
            f"--correlation does not go with the {family.name} family. Use --cluster alone."
        )
    if not family.linear and (spec.formula.random or not options.clusters):
        raise InputError(
            f"In the {family.name} family with the {family.link} link, --correlation gives a GEE, "
            "which needs --cluster and no random effects."
        )
    if options.robust and not options.clusters:
        raise InputError("With --correlation, robust errors need clusters. Add --cluster.")


def _series(
    spec: ModelSpec, evaluator: Evaluator, random: Sequence[GroupFactor], units: Units
) -> Clusters:
    if spec.series:
        return Clusters(label(spec.series), group_codes(spec.series, evaluator))
    groups = [Clusters(own.name, own.codes) for own in random] or list(units.clusters)
    whole = Clusters("", np.zeros(len(evaluator.rows), dtype=np.intp))
    finest = max(groups, key=lambda own: own.count, default=whole)
    crossing = [own.name for own in groups if not nested_in(finest.codes, own.codes)]
    if crossing and spec.options.correlation != "independence":
        raise InputError(
            f"The groups of {finest.name} and {crossing[0]} cross. Say in --series within which "
            "the residuals are correlated."
        )
    return finest


def _steps(
    spec: ModelSpec, evaluator: Evaluator, series: Clusters, by_waves: bool
) -> tuple[Array, Array, float]:
    """A GEE counts waves, as geepack does. Other models measure time, in its usual step."""
    rows, name = evaluator.rows, spec.options.time
    if not name:
        order = np.argsort(series.codes, kind="stable")
        return order, np.where(np.diff(series.codes[order], prepend=-1), np.inf, 1.0), 1.0
    column = read_time(spec, name, rows)
    if (empty := column.codes < 0).any():
        raise InputError(
            f"{name} is empty in {evaluator.place(rows[empty])}. Fill it in, or add --subset "
            f'"!is.na({column.ordered})".'
        )
    assert column.numbers is not None
    times = 1.0 * column.codes if by_waves else column.numbers[column.codes]
    order = np.lexsort((times, series.codes))
    first = np.diff(series.codes[order], prepend=-1) > 0
    steps = np.where(first, np.inf, np.diff(times[order], prepend=0))
    if (twice := np.flatnonzero(steps == 0)).size:
        place = evaluator.place(rows[order[twice[0] - 1 : twice[0] + 1]])
        raise InputError(
            f"{name} repeats within {series.name or 'the series'}, as in {place}, and AR(1) needs "
            "one row for each time. Name finer groups in --series, or use --correlation "
            "exchangeable."
        )
    usual = 1 if by_waves else np.quantile(steps[~first], 0.5, method="lower")
    return order, (steps / usual).round(9), float(usual)


def freedoms_by_level(design: Design, kept: Array, groups: Sequence[Clusters]) -> Array | None:
    """Pinheiro and Bates' (2000) for each coefficient, or None where the groups are not nested.

    A column belongs to the widest groups within which it is constant.
    """
    groups, columns = sorted(groups, key=lambda own: own.count), design.matrix[:, kept]
    if not all(nested_in(inner.codes, outer.codes) for outer, inner in pairwise(groups)):
        return None
    levels = np.zeros(columns.shape[1], dtype=int)
    for own in groups:
        levels += ~constant_within(own.codes, columns)
    units = np.diff([0, *(own.count for own in groups), len(columns)])
    freedoms = units - np.bincount(levels, minlength=len(units))
    constant = np.ptp(columns, axis=0) == 0
    freedoms[1:] += not constant.any()
    return np.asarray(freedoms[np.where(constant, -1, levels)].clip(1))

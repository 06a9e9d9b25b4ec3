"""pyGAM's P-splines, as an independent implementation. Only its fitted curves are used."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from interaudit.curves.smoothers.interface import (
    MOST_POINTS,
    Additive,
    Binned,
    Component,
    bin_codes,
    interpolation,
)
from interaudit.engine.linalg import inverse_root
from interaudit.errors import FitError
from interaudit.support.arrays import Array, by_row, group_sums, renumbered
from interaudit.support.process import quietly

MOST_CELLS = 2500
SPLINES = 20
PENALTIES = (0.01, 0.3, 10.0, 300.0, 1e4)
GRID = 400
PYGAM_RIDGE = np.finfo(float).eps ** 0.5  # what it adds to every penalty


def psplines(data: Additive) -> dict[str, Component]:
    try:
        with quietly():  # importing it adds warning filters
            import pygam
    except ImportError as error:
        raise FitError("pyGAM is not installed.") from error
    table = np.column_stack(list(data.x.values()))
    cells = _cells(table)
    center, spread = data.response.mean(), data.response.std()
    points = Binned.of(
        cells,
        table[:, 0],
        (data.response - center) / spread,
        data.weights / data.weights.mean(),
        data.counts,
    )
    x = group_sums(cells, table) / np.bincount(cells)[:, None]

    def terms(penalty: float) -> Any:
        splines = max(4, min(SPLINES, data.detail, len(x) // 2))
        return pygam.terms.TermList(
            *(pygam.s(j, n_splines=splines, lam=penalty) for j in range(x.shape[1]))
        )

    with quietly():  # it warns about p-values, which are not used
        try:
            penalties = [penalty * len(table) / 1000 for penalty in PENALTIES]
            best = _by_gcv((terms(1.0) + pygam.intercept).compile(x), x, points, penalties)
            # A linear model is solved in one step, so no tolerance need ask for a second.
            model = pygam.LinearGAM(terms(best), callbacks=[], tol=np.inf)
            # Its likelihood and p-values are not used either, and would load all of scipy.stats.
            model._loglikelihood, model._estimate_p_values = lambda *_, **__: -1.0, list
            model.fit(x, points.y, weights=points.weights)
            variance = points.squares(model.predict(x)) / max(
                points.rows - model.statistics_["edof"], 1
            )
            components = dict(zip(data.x, _components(model, x, spread, variance), strict=True))
        except (ValueError, np.linalg.LinAlgError) as error:
            raise FitError(f"pyGAM failed: {error}") from error
    share = (model.statistics_["edof"] - 1) / len(components)
    return {name: replace(component, edf=share) for name, component in components.items()}


def _cells(table: Array) -> Array:
    """Rows themselves if they are few, else the cells of a grid over all variables."""
    if len(table) <= MOST_CELLS and table.shape[1] > 1:
        return np.arange(len(table))
    cells = np.zeros(len(table), dtype=np.intp)
    for column in table.T:
        codes = bin_codes(
            column, min(MOST_POINTS, max(8, int((2 * MOST_CELLS) ** (1 / table.shape[1]))))
        )
        cells = renumbered(cells * (codes.max() + 1) + codes)
    return cells


def _by_gcv(terms: Any, x: Array, points: Binned, penalties: Sequence[float]) -> float:
    """From the terms' own columns and unit penalty, which spares pyGAM a fit for each."""
    design, unit = terms.build_columns(x).toarray(), terms.build_penalties().toarray()
    weighted = by_row(points.weights, design)
    gram, crossed = design.T @ weighted, weighted.T @ points.y

    def gcv(penalty: float) -> float:
        root = inverse_root(gram + penalty * unit + PYGAM_RIDGE * np.eye(len(gram)))[0]
        return points.gcv(design @ (root @ (root.T @ crossed)), float(np.vdot(gram @ root, root)))

    return min(penalties, key=gcv)


def _components(model: Any, x: Array, spread: float, variance: float) -> Iterator[Component]:
    """Each variable's curve, with the others at their means."""
    grids = np.linspace(x.min(axis=0), x.max(axis=0), GRID)
    columns = model.terms.build_columns(np.vstack([x.mean(axis=0), grids])).toarray()
    # Its covariance is scaled by a noise estimate that binning has distorted.
    unscaled = model.statistics_["cov"] / model.distribution.scale**2
    center, changes = columns[0], columns[1:] - columns[0]
    shared = unscaled @ center
    for column, grid in enumerate(grids.T):
        own = model.terms.get_coef_indices(column)
        change = changes[:, own]
        added = np.einsum("ij,ij->i", change @ unscaled[np.ix_(own, own)] + 2 * shared[own], change)
        errors = np.sqrt(variance * (center @ shared + added).clip(0))
        fitted = center @ model.coef_ + change @ model.coef_[own]
        curve, error = (interpolation(grid, spread * values) for values in (fitted, errors))
        yield Component(f"penalty {model.terms[column].lam[0]:.3g}", curve=curve, error=error)

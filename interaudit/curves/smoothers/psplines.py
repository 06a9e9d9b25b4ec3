"""pyGAM's P-splines, as an independent implementation. Only its fitted curves are used."""

import contextlib
import io
from dataclasses import replace
from typing import Any

import numpy as np

from interaudit.curves.smoothers.interface import (
    MOST_POINTS,
    Additive,
    Component,
    Points,
    bin_codes,
    interpolation,
)
from interaudit.errors import FitError
from interaudit.support.arrays import Array, group_sums, renumbered
from interaudit.support.process import quietly

MOST_CELLS = 2500
SPLINES = 20
PENALTIES = (0.01, 0.3, 10.0, 300.0, 1e4)
GRID = 400


def psplines(data: Additive) -> dict[str, Component]:
    try:
        with quietly():  # importing it adds warning filters
            import pygam
    except ImportError as error:
        raise FitError("pyGAM is not installed.") from error
    table = np.column_stack(list(data.x.values()))
    cells = _cells(table)
    center, spread = data.response.mean(), data.response.std()
    points = Points.of(
        cells,
        table[:, 0],
        (data.response - center) / spread,
        data.weights / data.weights.mean(),
        data.counts,
    )
    x = group_sums(cells, table) / np.bincount(cells)[:, None]

    def fitted(penalty: float) -> tuple[float, Any]:
        terms = pygam.terms.TermList(
            *(
                pygam.s(j, n_splines=max(4, min(SPLINES, len(x) // 2)), lam=penalty)
                for j in range(x.shape[1])
            )
        )
        model = pygam.LinearGAM(terms, callbacks=[]).fit(x, points.y, weights=points.weights)
        return points.gcv(model.predict(x), model.statistics_["edof"]), model

    # It warns about p-values, which are not used.
    with quietly(), contextlib.redirect_stdout(io.StringIO()):
        try:
            model = min(
                (fitted(penalty * len(table) / 1000) for penalty in PENALTIES),
                key=lambda pair: pair[0],
            )[1]
            variance = points.squares(model.predict(x)) / max(
                points.rows - model.statistics_["edof"], 1
            )
            components = {
                name: _component(model, x, j, spread, variance) for j, name in enumerate(data.x)
            }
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


def _component(model: Any, x: Array, column: int, spread: float, variance: float) -> Component:
    grid = np.tile(x.mean(axis=0), (GRID, 1))
    grid[:, column] = np.linspace(x[:, column].min(), x[:, column].max(), GRID)
    design = model.terms.build_columns(grid).toarray()
    # Its covariance is scaled by a noise estimate that binning has distorted.
    unscaled = model.statistics_["cov"] / model.distribution.scale**2
    errors = np.sqrt(variance * np.einsum("ij,jk,ik->i", design, unscaled, design).clip(0))
    curve, error = (
        interpolation(grid[:, column], spread * values) for values in (design @ model.coef_, errors)
    )
    return Component(f"penalty {model.terms[column].lam[0]:.3g}", curve=curve, error=error)

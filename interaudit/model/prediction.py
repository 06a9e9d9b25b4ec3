"""The one route from a fit to new points: hypotheses, effects, readings and curves all take it."""

import numpy as np

from interaudit.engine.blocks import Layout
from interaudit.model.points import Points
from interaudit.support.arrays import Array


def predictions(layout: Layout, points: Points, weights: Array | None = None) -> Array:
    """The (p, d) combinations of a fit's coefficients that give its linear predictor there.

    They leave out the offset and all group effects, and any kind of errors takes them. With
    (sums, k) `weights`, each k points in a row give those weighted sums, such as a mean or a slope.
    """
    rows = layout.at(points)
    if weights is not None:
        rows = weights @ rows.reshape(-1, weights.shape[1], layout.width)
    return np.asarray(rows.reshape(-1, layout.width).T)

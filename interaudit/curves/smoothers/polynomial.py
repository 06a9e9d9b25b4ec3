"""Global polynomials: the classic quadratic control, and a degree selected by BIC."""

import numpy as np

from interaudit.curves.smoothers.interface import Binned, Component
from interaudit.support.arrays import Array

HIGHEST_DEGREE = 10


def of_degree(x: Array, degree: int) -> Component:
    low, width = x.min(), np.ptp(x)
    return Component(
        f"degree {degree}",
        lambda at: np.polynomial.legendre.legvander(2 * (at - low) / width - 1, degree)[:, 1:],
    )


def quadratic(x: Array, points: Binned, detail: int) -> Component:
    return of_degree(x, 2)


def selected_degree(x: Array, points: Binned, detail: int) -> Component:
    highest = max(1, min(HIGHEST_DEGREE, len(points.x) - 1, points.rows // 5))
    build = of_degree(x, highest).columns
    assert build is not None
    columns = build(points.x)
    return of_degree(
        x, min(range(1, highest + 1), key=lambda degree: points.bic(columns[:, :degree]))
    )

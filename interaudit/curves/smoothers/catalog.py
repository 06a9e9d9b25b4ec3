"""The smoothers that stand beside the thin-plate spline."""

from interaudit.curves.smoothers.fractional import fractional
from interaudit.curves.smoothers.gaussian_process import (
    gaussian_process,
    matern,
    squared_exponential,
)
from interaudit.curves.smoothers.interface import Smoother, per_variable
from interaudit.curves.smoothers.local import local_polynomial
from interaudit.curves.smoothers.polynomial import quadratic, selected_degree
from interaudit.curves.smoothers.psplines import psplines

THIN_PLATE = "thin_plate", "Thin-plate spline"
SMOOTHERS = (
    Smoother("quadratic", "Quadratic", per_variable(quadratic)),
    Smoother("polynomial", "Polynomial", per_variable(selected_degree)),
    Smoother("fractional_polynomial", "Fractional polynomial", per_variable(fractional)),
    Smoother("p_spline", "P-spline (pyGAM)", psplines),
    Smoother(
        "gp_squared_exponential",
        "GP, squared exponential",
        per_variable(gaussian_process(squared_exponential)),
    ),
    Smoother("gp_matern", "GP, Matérn", per_variable(gaussian_process(matern))),
    Smoother("local_linear", "Local linear", local_polynomial(1)),
    Smoother("local_cubic", "Local cubic", local_polynomial(3)),
)

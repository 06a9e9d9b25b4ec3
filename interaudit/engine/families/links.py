"""Link functions, each with its inverse and that inverse's slope."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from interaudit.support.arrays import Array

Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Link:
    """Under a link without units, a linear predictor beyond `extreme` is next to certainty."""

    apply: Function
    invert: Function
    slope: Function
    extreme: float | None = None


def _exp(eta: Array) -> Array:
    return np.asarray(np.exp(np.clip(eta, -200, 200)))


LINKS = {
    "identity": Link(lambda mu: mu, lambda eta: eta, np.ones_like),
    "log": Link(np.log, _exp, _exp, 10),
    "logit": Link(
        special.logit, special.expit, lambda eta: special.expit(eta) * special.expit(-eta), 10
    ),
    "probit": Link(
        special.ndtri, special.ndtr, lambda eta: _exp(-(eta**2) / 2) / np.sqrt(2 * np.pi), 4
    ),
    "cloglog": Link(
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-_exp(eta)),
        lambda eta: _exp(eta - _exp(eta)),
        2,
    ),
    "inverse": Link(lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta: -1 / eta**2),
    "inverse-squared": Link(
        lambda mu: mu**-2.0, lambda eta: eta**-0.5, lambda eta: -0.5 * eta**-1.5
    ),
    "sqrt": Link(np.sqrt, np.square, lambda eta: 2 * eta),
}

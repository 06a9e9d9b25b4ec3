"""Wald's test loses its power where a cell has few events. The likelihood ratio does not."""

from dataclasses import replace
from functools import reduce

import numpy as np

from interaudit.engine.covariance.kinds import ModelBased
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.errors import FitError
from interaudit.model.splits import level_codes
from interaudit.model.study import Study
from interaudit.procedures.target import Target
from interaudit.support.arrays import crossed

# As for a chi-square test, about five events a cell make the likelihood a parabola.
LEAST_INFORMATION = 5


def wald_over_likelihood(study: Study, target: Target, adjusted: Fit) -> float | None:
    """Wald's statistic as a share of the likelihood ratio, for categories with a sparse cell.

    Curves and group effects are held where the adjusted fit has them.
    """
    outcome, variables = adjusted.outcome, target.variables
    if outcome.family.extreme is None or any(name in study.lines for name in variables):
        return None
    cells = reduce(crossed, (level_codes(study.value(atoms[0])) for atoms in variables.values()))
    if np.bincount(cells, adjusted.row_covariance.weights).min() >= LEAST_INFORMATION:
        return None
    blocks = [target.others, target.own]
    own = sum(block.columns @ adjusted.coefficients_of(block.layout) for block in blocks)
    held = replace(outcome, grouping=None, offset=adjusted.linear_predictor - own)
    try:
        full, null = (fit(held, some, start=adjusted) for some in (blocks, blocks[:1]))
    except FitError:
        return None
    wald = ModelBased().estimate(full, full.contrasts_of(target.own.layout))
    gain = [
        own.outcome.family.deviance(outcome.values, own.linear_predictor, outcome.weights)
        for own in (null, full)
    ]
    ratio = wald.statistic * wald.rank * full.scale / max(gain[0] - gain[1], 1e-12)
    return float(ratio) if 0 < ratio < 1 else None

"""One fit for every model: unpenalized columns, ridge blocks and group effects.

Other families repeat the Gaussian fit on their working response, so every fit ends as a working
linear model, and all inference is written for that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.blocks import Block, columns_of, joint_layout
from interaudit.engine.families.links import LINKS
from interaudit.engine.fitted import Fit, FitColumns
from interaudit.engine.outcome import Outcome
from interaudit.engine.smoothing import MODERATE, Search
from interaudit.engine.working import fit_coupled, fit_working, with_free_shape
from interaudit.errors import NotConverged
from interaudit.support.arrays import Array, Columns

MAX_REWEIGHTINGS = 100
# The working model can make smoothness cycle or run away, so after this many rounds it is held.
FREE_REWEIGHTINGS = 8
LONGEST_STEP = 2.0  # in a linear predictor that has no units
SLACK = 0.01  # of the last step's gain, as the next one's tolerance
MARCHING = 0.05  # a step in it that has not died down


@np.errstate(all="ignore")  # a degenerate fit ends in FitError, which says more than a warning
def fit(
    outcome: Outcome,
    fixed: Sequence[Block],
    ridges: Sequence[Block] = (),
    start: Fit | None = None,
    hold_variances: bool = False,
) -> Fit:
    """Fit well-scaled unpenalized columns and ridge blocks, warm-started from a related fit.

    Unpenalized columns that add nothing to those before them get a coefficient of zero.
    """
    blocks = [*fixed, *ridges]
    design = FitColumns(
        Columns(columns_of(blocks)), joint_layout("fit", blocks), [ridge.width for ridge in ridges]
    )
    theta = None
    if start is not None and start.point is not None and outcome.grouping is not None:
        theta = outcome.grouping.continuing(start.point.data.grouping, start.point.theta)
    known = start.roughness_by_name if start else {}
    search = Search(np.array([known.get(ridge.name, MODERATE) for ridge in ridges]))
    design = replace(design, tolerance=np.inf) if hold_variances else design
    try:
        if not outcome.family.linear:
            return _reweight(outcome, design, theta, start, search)
        response = outcome.values - outcome.offset
        return fit_working(outcome, design, response, outcome.weights, theta, search)
    except np.linalg.LinAlgError as error:
        raise NotConverged from error


def _reweight(
    outcome: Outcome, design: FitColumns, theta: Array | None, start: Fit | None, search: Search
) -> Fit:
    """Iteratively reweighted fits, choosing variances and smoothness on each working model."""
    family, y, prior = outcome.family, outcome.values, outcome.weights
    eta = result = None
    if start is not None and start.outcome.family.link == family.link:
        if start.outcome.family.name == family.name and start.outcome.values is y:
            family = (
                family.with_shape(start.outcome.family.shape) if start.estimates_shape else family
            )
        eta, result = start.linear_predictor, start
    if eta is None or not family.admits(eta):
        eta = family.start(y, prior)
    plain = not design.sizes and not outcome.mixed
    deviance, pace, moved = np.inf, 1.0, 1 / SLACK
    last_rank, last_step = 0, np.zeros(len(y))
    clipped = LINKS[family.link].extreme is not None and not (plain and family.extreme is None)
    for count in range(MAX_REWEIGHTINGS):
        outcome = outcome if family is outcome.family else replace(outcome, family=family)
        # Precise variances are wasted on weights that are still far from their last ones.
        rough = replace(design, tolerance=max(design.tolerance, SLACK * moved * outcome.mixed))
        result = _step(outcome, rough, eta, theta, search, result)
        result, shape_step, gain = with_free_shape(result, design, eta, settled=False)
        theta = result.theta
        step = result.linear_predictor - eta
        moved = float(result.row_covariance.weights @ step**2 + gain) / result.scale
        if (
            plain
            and count
            and (rows := _separated_rows(result, eta, moved, last_rank, last_step)).any()
        ):
            # Separated rows alone determine some coefficient. Others are merely far out.
            others = outcome.setting_aside(rows)
            if _step(others, design, eta, theta, search, None).rank < max(result.rank, last_rank):
                return _reweight(others, design, theta, None, search)
        if count > FREE_REWEIGHTINGS:
            most = 1 if plain and family.concave else 8  # separated rows crawl for good
            pace = _pace(result.row_covariance.weights, step, last_step, pace, most)
        last_rank, last_step = result.rank, step
        precise = rough.tolerance <= max(design.tolerance, 1e-4)
        if count and precise and moved < (1e-9 if plain else 1e-4):
            return result
        if count and search.spreads is None:
            held = result.solution.spreads if count >= FREE_REWEIGHTINGS else None
            search = Search(result.solution.roughness, False, held)
        step, shape_step = pace * step, pace * shape_step
        if clipped:
            # Separated rows must be free to run off, or the others never settle.
            running = plain & (np.abs(eta) > (family.extreme or np.inf)) & (step * eta > 0)
            step = np.where(running, step, step.clip(-LONGEST_STEP, LONGEST_STEP))
        if (longest := np.abs(shape_step).max(initial=0) / LONGEST_STEP) > 1:
            step, shape_step = step / longest, shape_step / longest
        limit, shape = deviance + abs(deviance) + outcome.observations, family.shape
        for _ in range(30):
            family = family.with_shape(shape + shape_step) if shape_step.any() else family
            if (deviance := family.deviance(y, eta + step, prior)) < limit:
                break
            step, shape_step = step / 2, shape_step / 2
        eta = eta + step
    raise NotConverged


def _pace(weights: Array, step: Array, last: Array, last_pace: float, most: float) -> float:
    """The secant rule takes less of a step where steps swing, and more where they crawl."""
    repeated = (weights * last) @ step / max((weights * last) @ last, 1e-300)
    return float(np.clip(last_pace / max(1 - repeated, 1 / most), 0.02, most))


def _step(
    outcome: Outcome,
    design: FitColumns,
    eta: Array,
    theta: Array | None,
    search: Search,
    last: Fit | None,
) -> Fit:
    if rows := outcome.family.coupled_rows(eta, outcome.weights):
        return fit_coupled(outcome, design, eta, rows, search, last)
    residuals, weights = outcome.family.working(outcome.values, eta, outcome.weights)
    if outcome.separated is not None:  # or a column that only they have would chase them
        residuals[outcome.separated] = 0
    return fit_working(outcome, design, eta - outcome.offset + residuals, weights, theta, search)


def _separated_rows(
    result: Fit, eta: Array, moved: float, last_rank: int, last_step: Array
) -> Array:
    """Rows whose predictions march on though the likelihood has stopped rising.

    Where a numeric predictor separates, its column can lose all its weight before that. The
    rows that marched in the step before are then the ones.
    """
    outcome, extreme = result.outcome, result.outcome.family.extreme
    marching = np.zeros(len(eta), dtype=bool)
    if extreme is None or np.abs(eta).max() <= extreme:
        return marching
    if result.rank < last_rank:
        residuals = outcome.family.working(outcome.values, eta, outcome.weights)[0]
        marching = last_step * np.sign(residuals) > MARCHING
    elif moved <= max(1e-4, 1e-7 * len(eta)):
        step = result.linear_predictor - eta
        marching = (np.abs(eta) > extreme) & (step * np.sign(eta) > MARCHING)
    return np.asarray(marching if outcome.separated is None else marching & ~outcome.separated)

"""The simulated null: how often would each test find this term in data like these without it?"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Required, TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.fit import fit
from interaudit.model.smooths import Ranks
from interaudit.procedures.adjusted import Adjusted
from interaudit.procedures.simulation import Simulator
from interaudit.results import Status
from interaudit.support.arrays import Array
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

HISTOGRAM_BINS = 30


class Power(TypedDict):
    two_step: float
    adjusted: float


class Rates(Power):
    reported: float


class MonteCarloError(TypedDict):
    null_rejection: Rates
    power: Power


class Histogram(TypedDict):
    edges: list[float]
    counts: list[int]


class Details(TypedDict, total=False):
    null_rejection: Required[Rates | None]
    power: Required[Power | None]
    replicates: int
    monte_carlo_error: MonteCarloError
    p_values: Rates
    failed_refits: int
    null_statistics: Histogram
    noise: str
    held_fixed: list[str]


@dataclass(frozen=True)
class Method:
    """How the replicates were drawn."""

    linear: bool
    mixed: bool
    clustered: bool
    wild: bool
    by_rows: bool
    held_smooths: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    method: Method | None = None


def blank(ranks: Ranks) -> Details:
    return {"null_rejection": None, "power": None}


def null_world(case: Case, adjusted: Adjusted) -> Array:
    """The flexible model without the term. Refitted, its curves would take up a term that holds."""
    if case.measured.adjusted.significant(case.alpha):
        model = adjusted.model
        return np.asarray(
            model.fit.fixed_part
            - case.target.own.columns[:, model.estimable] @ model.estimate.values
        )
    fixed = [case.target.others, *(rival.line for rival in adjusted.rivals)]
    return fit(
        case.study.outcome, fixed, [rival.curve for rival in adjusted.rivals], adjusted.model.fit
    ).fixed_part


def effect_world(case: Case, adjusted: Adjusted) -> Array:
    """The adjusted fit with the term at its reported size."""
    model = adjusted.model
    change = case.reported_effect - model.estimate.values
    return np.asarray(model.fit.fixed_part + case.target.own.columns[:, model.estimable] @ change)


def run(case: Case) -> Finding:
    options, adjusted, count = case.fits.options, case.adjusted, case.fits.options.simulations
    if not count:
        return Result(status=Status.NOT_RUN, details=blank({}))
    if adjusted is None:
        return Skipped(Skip.NOT_ESTIMABLE)
    contrasts = case.hypothesis.contrasts
    simulator = Simulator(case.fits.reported.working, case.two_step, adjusted.model, contrasts)
    # Each term has its own stream, so its numbers do not depend on which others are audited.
    stream = zlib.crc32(":".join(case.target.variables).encode())
    rng = np.random.default_rng([options.seed, stream])
    worlds = null_world(case, adjusted), effect_world(case, adjusted)
    null, real = simulator.run(worlds, count, rng)

    def rate(p_values: Array) -> float:
        return float((p_values < case.alpha).sum() / max(np.isfinite(p_values).sum(), 1))

    def error(p_values: Array) -> float:
        return float(np.sqrt(rate(p_values) * (1 - rate(p_values)) / count))

    def as_extreme(test: str) -> float:
        found, observed = null.p_values[test], getattr(case.measured, test).p_value or 0
        return float(((found <= observed).sum() + 1) / (np.isfinite(found).sum() + 1))

    counts, edges = np.histogram(
        null.reported_statistic[np.isfinite(null.reported_statistic)], HISTOGRAM_BINS
    )
    every = [*null.p_values.values(), *real.p_values.values()]
    details = Details(
        null_rejection=_rates(lambda test: rate(null.p_values[test])),
        power=_power(lambda test: rate(real.p_values[test])),
        replicates=count,
        monte_carlo_error={
            "null_rejection": _rates(lambda test: error(null.p_values[test])),
            "power": _power(lambda test: error(real.p_values[test])),
        },
        p_values=_rates(as_extreme),
        failed_refits=sum(int(np.isnan(p_values).sum()) for p_values in every),
        null_statistics={"edges": edges.tolist(), "counts": counts.tolist()},
    )
    lowest = rate(null.p_values["adjusted"]) - 1.96 * error(null.p_values["adjusted"])
    outcome = case.study.outcome
    return Result(
        status=flagged_if(lowest > thresholds.TOLERATED_EXCESS * case.alpha),
        details=details,
        method=Method(
            outcome.family.linear,
            outcome.mixed,
            bool(outcome.units.clusters),
            simulator.wild,
            simulator.by_rows,
            simulator.batch.held,
        ),
    )


def _power(of: Callable[[str], float]) -> Power:
    return {"two_step": of("two_step"), "adjusted": of("adjusted")}


def _rates(of: Callable[[str], float]) -> Rates:
    return {"reported": of("reported"), **_power(of)}

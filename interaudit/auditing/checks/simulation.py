"""The simulated null: how often would each test find this term in data like these without it?"""

import zlib
from collections.abc import Callable

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.fit import fit
from interaudit.model.smooths import Ranks
from interaudit.procedures.adjusted import Adjusted
from interaudit.procedures.rivals import unpenalized
from interaudit.procedures.simulation import Simulator
from interaudit.results import Status
from interaudit.support.arrays import Array
from interaudit.text.checks.simulation import (
    Method,
    PowerRates,
    Rates,
    SimulationDetails,
    SimulationFinding,
)
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

HISTOGRAM_BINS = 30
# The adjusted test is doubted if even the lower bound of its rate is this many times alpha.
TOLERATED_EXCESS = 1.5


def blank(ranks: Ranks) -> SimulationDetails:
    return {"null_rejection": None, "power": None}


def null_world(case: Case, adjusted: Adjusted) -> Array:
    """The flexible model without the term. Refitted, its curves would take up a term that holds."""
    if case.test.significant(case.alpha):
        model = adjusted.model
        return np.asarray(
            model.fit.fixed_part
            - case.target.own.columns[:, model.estimable] @ model.estimate.values
        )
    fixed = unpenalized(case.target, adjusted.rivals)
    return fit(
        case.study.outcome, fixed, [rival.curve for rival in adjusted.rivals], adjusted.model.fit
    ).fixed_part


def effect_world(case: Case, adjusted: Adjusted) -> Array:
    """The adjusted fit with the term at its reported size."""
    model = adjusted.model
    change = case.reported_effect - model.estimate.values
    return np.asarray(model.fit.fixed_part + case.target.own.columns[:, model.estimable] @ change)


def run(case: Case) -> Finding:
    options, adjusted, count = case.model.options, case.adjusted, case.model.options.simulations
    if not count:
        return SimulationFinding(status=Status.NOT_RUN, details=blank({}))
    if adjusted is None:
        return Skipped(Skip.NOT_ESTIMABLE)
    if adjusted.model.covariance.lone:
        return SimulationFinding(status=Status.NOT_RUN, details=blank({}), lone_cluster=True)
    contrasts = case.hypothesis.contrasts
    simulator = Simulator(case.given.reported.working, case.two_step, adjusted.model, contrasts)
    # Each term has its own stream, so its numbers do not depend on which others are audited.
    stream = zlib.crc32(":".join(case.target.variables).encode())
    rng = np.random.default_rng([options.seed, stream])
    worlds = null_world(case, adjusted), effect_world(case, adjusted)
    null, real = simulator.run(worlds, count, rng)

    tests = {
        "reported": case.reported,
        "two_step": case.judged(case.two_step),
        "adjusted": case.test,
    }

    def rate(p_values: Array) -> float:
        return float((p_values < case.alpha).sum() / max(np.isfinite(p_values).sum(), 1))

    def error(p_values: Array) -> float:
        return float(np.sqrt(rate(p_values) * (1 - rate(p_values)) / count))

    def as_extreme(test: str) -> float:
        found, observed = null.p_values[test], tests[test].p_value or 0
        return float(((found <= observed).sum() + 1) / (np.isfinite(found).sum() + 1))

    counts, edges = np.histogram(
        null.reported_statistic[np.isfinite(null.reported_statistic)], HISTOGRAM_BINS
    )
    every = [*null.p_values.values(), *real.p_values.values()]
    details = SimulationDetails(
        null_rejection=_rates(lambda test: rate(null.p_values[test])),
        power=_power(lambda test: rate(real.p_values[test])),
        power_shown=case.reported.significant(case.alpha),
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
    return SimulationFinding(
        status=flagged_if(lowest > TOLERATED_EXCESS * case.alpha),
        details=details,
        method=Method(
            outcome.family.linear,
            outcome.mixed,
            bool(outcome.units.clusters),
            simulator.wild,
            simulator.by_rows,
            simulator.batch.held,
            bool(case.study.lines),
        ),
    )


def _power(of: Callable[[str], float]) -> PowerRates:
    return {"two_step": of("two_step"), "adjusted": of("adjusted")}


def _rates(of: Callable[[str], float]) -> Rates:
    return {"reported": of("reported"), **_power(of)}

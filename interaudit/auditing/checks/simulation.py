"""The simulated null: how often would each test find this term in data like these without it?"""

import zlib

import numpy as np

from interaudit.auditing.checks.case import NOT_ESTIMABLE, Case
from interaudit.engine.fit import fit
from interaudit.procedures.adjusted import Adjusted
from interaudit.procedures.shift import straight_estimator
from interaudit.procedures.simulation import Simulator
from interaudit.results import Check
from interaudit.support.arrays import Array
from interaudit.text.phrases import listing, percent

HISTOGRAM_BINS = 30
TOLERATED_EXCESS = 1.5


def null_world(case: Case, adjusted: Adjusted) -> Array:
    """The flexible model without the term."""
    fixed = [case.target.others, *(rival.line for rival in adjusted.rivals)]
    return fit(
        case.study.outcome, fixed, [rival.curve for rival in adjusted.rivals], adjusted.model.fit
    ).fixed_part


def effect_world(case: Case, adjusted: Adjusted) -> Array:
    """The adjusted fit with the term at its reported size."""
    model, target = adjusted.model, case.target
    reported = {c.name: c.estimate for c in case.reported_test.coefficients}
    if list(reported) == target.names and model.estimable.all():
        wanted = np.linalg.solve(target.to_user, list(reported.values()))
    else:  # completing the model changed the term's columns
        wanted = straight_estimator(model).T @ model.fit.response
    return np.asarray(
        model.fit.fixed_part + target.columns[:, model.estimable] @ (wanted - model.estimate.values)
    )


def check_simulation(case: Case) -> Check:
    options, adjusted = case.study.options, case.adjusted
    if not options.simulations or adjusted is None:
        why = NOT_ESTIMABLE if options.simulations else "No simulations were asked for."
        return Check.not_run(why)
    simulator = Simulator(
        case.reported.working, case.two_step, adjusted.model, case.study.contrasts(case.term)[0]
    )
    # Each term has its own stream, so its numbers do not depend on which others are audited.
    rng = np.random.default_rng(
        [options.seed, zlib.crc32(":".join(case.target.variables).encode())]
    )
    null = simulator.run(null_world(case, adjusted), options.simulations, rng)
    real = simulator.run(effect_world(case, adjusted), options.simulations, rng)

    def rate(p_values: Array) -> float:
        return float((p_values < case.alpha).sum() / max(np.isfinite(p_values).sum(), 1))

    def error(share: float) -> float:
        return float(np.sqrt(share * (1 - share) / options.simulations))

    rejection = {name: rate(p_values) for name, p_values in null.p_values.items()}
    power = {name: rate(real.p_values[name]) for name in ("two_step", "adjusted")}
    observed = {
        "reported": case.reported_test,
        "two_step": case.two_step_test,
        "adjusted": case.adjusted_test,
    }
    p_values = {
        name: float(
            ((found <= (observed[name].p_value or 0)).sum() + 1) / (np.isfinite(found).sum() + 1)
        )
        for name, found in null.p_values.items()
    }
    counts, edges = np.histogram(
        null.reported_statistic[np.isfinite(null.reported_statistic)], HISTOGRAM_BINS
    )
    flagged = (
        rejection["adjusted"] - 1.96 * error(rejection["adjusted"]) > TOLERATED_EXCESS * case.alpha
    )
    message = (
        f"In {options.simulations:,} data sets with these curves and no interaction, the reported "
        f"test finds one in {percent(rejection['reported'])} and the adjusted test in "
        f"{percent(rejection['adjusted'])}{', which is too often to trust it here' * flagged}. One "
        f"of the reported size is found by the two-step test in {percent(power['two_step'])} and "
        f"by the adjusted test in {percent(power['adjusted'])}."
    )
    return Check.of(
        flagged,
        message,
        replicates=options.simulations,
        null_rejection=rejection,
        power=power,
        monte_carlo_error={
            "null_rejection": {name: error(share) for name, share in rejection.items()},
            "power": {name: error(share) for name, share in power.items()},
        },
        p_values=p_values,
        failed_refits=sum(
            int(np.isnan(found).sum())
            for world in (null, real)
            for found in world.p_values.values()
        ),
        noise=_noise(case, simulator),
        held_fixed=_held_fixed(case, simulator),
        null_statistics={"edges": edges, "counts": counts},
    )


def _noise(case: Case, simulator: Simulator) -> str:
    outcome = case.study.outcome
    if simulator.wild:
        signs = "random signs" if simulator.by_rows else "normal multipliers"
        return (
            f"wild bootstrap of the adjusted fit's residuals, with {signs} by "
            f"{'row' if outcome.cluster is None else 'cluster'}"
        )
    redrawn = ", random effects redrawn" if outcome.mixed else ""
    if outcome.family.linear:
        return f"normal errors{redrawn}"
    return f"one-step approximation: normal scores at the adjusted fit's working weights{redrawn}"


def _held_fixed(case: Case, simulator: Simulator) -> list[str]:
    held = ["the covariates", "the basis size k", "the adjusted test's smoothness and mimics"]
    if simulator.held:
        held.append(f"the two-step smoothness of {listing(simulator.held)}")
    if case.study.outcome.mixed:
        held.append("the ratios of the random effects' variances")
    if not simulator.by_rows:
        held.append(
            "the standard errors, apart from the variation that their degrees of freedom imply"
        )
    return held

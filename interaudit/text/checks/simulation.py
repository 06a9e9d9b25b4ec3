"""The sentences of the simulated null."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Required, TypedDict

from interaudit.results import Check, Status
from interaudit.text.checks.parts import Section, Wording
from interaudit.text.phrases import listing, p_number
from interaudit.text.tables import TEST_TITLES, Grid
from interaudit.verdicts.evidence import Finding

TITLE = "simulated null"


class PowerRates(TypedDict):
    two_step: float
    adjusted: float


class Rates(PowerRates):
    reported: float


class MonteCarloError(TypedDict):
    null_rejection: Rates
    power: PowerRates


class Histogram(TypedDict):
    edges: list[float]
    counts: list[int]


class SimulationDetails(TypedDict, total=False):
    null_rejection: Required[Rates | None]
    power: Required[PowerRates | None]
    power_shown: bool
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
    curved: bool


@dataclass(frozen=True, kw_only=True)
class SimulationFinding(Finding):
    details: SimulationDetails
    method: Method | None = None
    lone_cluster: bool = False


def word(result: SimulationFinding) -> Wording:
    null, power, method = result.details["null_rejection"], result.details["power"], result.method
    if result.lone_cluster:
        return Wording("One cluster alone carries the term, and its noise cannot be resampled.")
    if null is None or power is None or method is None:
        return Wording("No simulations were asked for.")
    doubt = ", which is too often to trust it here" if result.status is Status.FLAGGED else ""
    return Wording(
        f"In {result.details['replicates']:,} data sets like these with no interaction, the "
        f"adjusted test finds one in {null['adjusted']:.1%}{doubt}.",
        details={"noise": _noise(method), "held_fixed": _held_fixed(method)},
    )


def _noise(method: "Method") -> str:
    if method.wild:
        signs = "random signs" if method.by_rows else "normal multipliers"
        unit = "cluster" if method.clustered else "row"
        return f"wild bootstrap of the adjusted fit's residuals, with {signs} by {unit}"
    redrawn = ", random effects redrawn" if method.mixed else ""
    if method.linear:
        return f"normal errors{redrawn}"
    return f"one-step approximation: normal scores at the adjusted fit's working weights{redrawn}"


def _held_fixed(method: "Method") -> list[str]:
    held = ["the covariates"]
    held += ["the basis size k", "the adjusted test's smoothness and mimics"] * method.curved
    if method.held_smooths:
        held.append(f"the two-step smoothness of {listing(method.held_smooths)}")
    if method.mixed:
        held.append("the ratios of the random effects' variances")
    if not method.by_rows:
        held.append(
            "the standard errors, apart from the variation that their degrees of freedom imply"
        )
    return held


def section(check: Check) -> Section:
    def rate(kind: str, name: str) -> str:
        if name not in check[kind]:
            return "–"
        return f"{check[kind][name]:.1%} ± {check['monte_carlo_error'][kind][name]:.1%}"

    # The power for an estimate that is itself noise would mislead.
    kinds = {"null_rejection": "Significant with no interaction"}
    kinds |= {"power": "With one of the reported size"} if check["power_shown"] else {}
    rows = [
        (TEST_TITLES[name][0], *(rate(kind, name) for kind in kinds), p_number(p))
        for name, p in check["p_values"].items()
    ]
    return Section(
        "Simulated null",
        [Grid(("Test", *kinds.values(), "Simulated p"), rows, (1, 2, 3))],
        after=f"{check['replicates']:,} replicates each, ± one Monte Carlo error; "
        f"{check['failed_refits']:,} refits failed. Noise: {check['noise']}. Held fixed: "
        f"{listing(check['held_fixed'])}. A high rate for the reported test shows ambiguity, "
        "not absence.",
    )

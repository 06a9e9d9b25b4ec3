"""The sentences of k-doubling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Required, TypedDict

from interaudit.results import Check, Status, TermTest
from interaudit.text.checks.parts import Section, Wording
from interaudit.text.phrases import listing, p_number, p_text
from interaudit.text.tables import Grid, estimate_text
from interaudit.verdicts.evidence import Finding

TITLE = "k-doubling"


class Doubling(TypedDict):
    variable: str
    k: int
    probe_k: int
    p_value: float
    doubled: bool


class AtRanks(TypedDict):
    k: Mapping[str, int]
    two_step: TermTest
    adjusted: TermTest


class BasisDetails(TypedDict, total=False):
    k: Required[Mapping[str, int]]
    trail: list[Doubling]
    tests: list[AtRanks]


@dataclass(frozen=True, kw_only=True)
class BasisFinding(Finding):
    details: BasisDetails
    # The ranks that rose, the smooths that wanted more than `cap`, and what twice the ranks did.
    raised: Mapping[str, int] = field(default_factory=dict)
    capped: Sequence[str] = ()
    cap: int = 0
    changes_answer: bool = False


def word(result: BasisFinding) -> Wording:
    if result.status is Status.NOT_RUN:
        return Wording("There is no numeric variable to smooth.")
    if result.capped:
        message = (
            f"The curve of {listing(result.capped)} has more detail than k = {result.cap} can "
            "follow (raise --max-k)"
        )
    elif result.raised:
        message = f"k rose to {listing(f'{k} for {name}' for name, k in result.raised.items())}"
    elif result.details["trail"]:
        message = "The splines were flexible enough from the start"
    else:
        message = "The data have too few values for a larger k"
    for finer in result.details["tests"][1:]:
        if (p_value := finer["adjusted"].p_value) is not None:
            outcome = "changes its answer" if result.changes_answer else "agrees"
            message += f"; at twice the k, the adjusted test {outcome} ({p_text(p_value)})"
    return Wording(f"{message}.")


def section(check: Check) -> Section:
    trail = [
        (
            s["variable"],
            str(s["k"]),
            str(s["probe_k"]),
            p_number(s["p_value"]),
            "doubled" if s["doubled"] else "kept",
        )
        for s in check["trail"]
    ]
    tests = [
        (
            ", ".join(f"{name} {rank}" for name, rank in tried["k"].items()),
            p_number(tried["two_step"].p_value),
            estimate_text(tried["adjusted"]),
            p_number(tried["adjusted"].p_value),
        )
        for tried in check["tests"]
    ]
    tables = [
        Grid(("Smooth", "k", "Tried k", "p for more detail", "Decision"), trail, (1, 2, 3)),
        Grid(("k", "Two-step p", "Adjusted estimate", "Adjusted p"), tests, (1, 2, 3)),
    ]
    return Section(
        "k-doubling",
        [table for table in tables if table.rows],
        before="k limits how much a spline can bend. It doubles while a spline with twice "
        "the k finds more in the residuals.",
    )

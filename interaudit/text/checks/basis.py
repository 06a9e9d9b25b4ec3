"""The sentences of k-doubling."""

from typing import TYPE_CHECKING

from interaudit.results import Check, Status
from interaudit.text.checks.parts import Section, Wording
from interaudit.text.phrases import listing, p_number, p_text
from interaudit.text.tables import Table, estimate_text

if TYPE_CHECKING:
    from interaudit.auditing.checks.basis import Result

TITLE = "k-doubling"


def word(result: "Result") -> Wording:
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
        Table(("Smooth", "k", "Tried k", "p for more detail", "Decision"), trail, (1, 2, 3)),
        Table(("k", "Two-step p", "Adjusted estimate", "Adjusted p"), tests, (1, 2, 3)),
    ]
    return Section(
        "k-doubling",
        [table for table in tables if table.rows],
        before="k limits how much a spline can bend. It doubles while a spline with twice "
        "the k finds more in the residuals.",
    )

"""The sentences of the comparison of smoothers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Required, TypedDict

from interaudit.results import Check, TermTest
from interaudit.text.checks.parts import Section, Wording
from interaudit.text.phrases import listing, p_number
from interaudit.text.tables import Grid, statistic_text
from interaudit.verdicts.evidence import Finding

TITLE = "other smoothers"


class Resmoothed(TypedDict):
    smoother: str
    title: str
    settings: Mapping[str, str]
    note: str | None
    test: TermTest


class SmoothersDetails(TypedDict, total=False):
    fits: Required[list[Resmoothed]]
    shortcuts: list[str]


@dataclass(frozen=True, kw_only=True)
class SmoothersFinding(Finding):
    details: SmoothersDetails
    was_significant: bool
    differing: Sequence[Resmoothed]
    # The bins to which a variable was reduced, and the controls that kept the thin-plate spline.
    bins: int | None
    controls: Sequence[str]


def word(result: SmoothersFinding) -> Wording:
    ran = sum(refit["test"].p_value is not None for refit in result.details["fits"])
    state = "significant" if result.was_significant else "not significant"
    message = f"All {ran} smoothers agree that the two-step test is {state}."
    if titles := [refit["title"] for refit in result.differing]:
        message = (
            f"The two-step test is {state} with the thin-plate spline, but {len(titles)} of {ran} "
            f"smoothers disagree: {'; '.join(titles)}."
        )
    shortcuts = []
    if result.bins:
        shortcuts.append(
            f"Tuning and the local fits use up to {result.bins} bins of each variable, pyGAM a "
            "grid of cells in large data, and the Gaussian processes are low-rank."
        )
    if result.controls:
        shortcuts.append(f"{listing(result.controls)} kept the thin-plate spline.")
    return Wording(message, details={"shortcuts": shortcuts})


def section(check: Check) -> Section:
    rows = []
    for refit in check["fits"]:
        settings = [f"{name}: {text}" for name, text in refit["settings"].items()]
        described = "; ".join(filter(None, [*settings, refit["note"]]))
        rows.append(
            (
                refit["title"],
                described,
                statistic_text(refit["test"]),
                p_number(refit["test"].p_value),
            )
        )
    table = Grid(("Smoother", "Settings", "Two-step statistic", "p"), rows, (2, 3))
    return Section("Other smoothers", [table], after=" ".join(check["shortcuts"]))

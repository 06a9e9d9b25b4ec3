"""The sentences of the check for influential rows and common support."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.text.phrases import percent
from interaudit.verdicts.evidence import Finding

TITLE = "influential rows"


class InfluenceDetails(TypedDict, total=False):
    largest_fall: Mapping[str, float]
    common_support: float | None
    test: TermTest


@dataclass(frozen=True, order=True)
class CommonSupport:
    """The share of rows in the range that a variable has at every level of a moderator."""

    share: float
    variable: str
    moderator: str


@dataclass(frozen=True, kw_only=True)
class InfluenceFinding(Finding):
    details: InfluenceDetails
    support: CommonSupport | None
    # Where the suspect row stands in the file, and the groups if its whole group is meant.
    place: str | None = None
    groups: str | None = None


def word(result: InfluenceFinding) -> Wording:
    support = result.support
    if result.trial:
        rows = f"the {result.groups} of {result.place}" if result.groups else result.place
        remedy = f"Check {rows} for errors, and report the result with and without it."
        return told(result.trial, f"without {rows}", remedy=remedy)
    if support and result.status is Status.FLAGGED:
        return Wording(
            f"Only {percent(support.share)} of rows have values of {support.variable} that occur "
            f"at every level of {support.moderator}, so the comparison rests on extrapolation."
        )
    overlapping = ", and the covariates overlap" if support else ""
    return Wording(f"No outlying row or group carries the term{overlapping}.")

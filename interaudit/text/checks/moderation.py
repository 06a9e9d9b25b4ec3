"""The sentences of the check for omitted moderation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from interaudit.results import Status, TermTest
from interaudit.text.checks.parts import Wording, told
from interaudit.text.phrases import counted, listing
from interaudit.verdicts.evidence import Finding

TITLE = "omitted moderation"
MOST_LISTED = 6


class ModerationDetails(TypedDict, total=False):
    products: list[str]
    added: list[str]
    supported: list[str]
    test: TermTest
    formula: str


@dataclass(frozen=True, kw_only=True)
class ModerationFinding(Finding):
    details: ModerationDetails
    in_words: Sequence[str] = ()
    # Whether the products are those of group means.
    between: bool = False
    # Whether the term was lost already, so that the reported test was the one to repeat.
    straight: bool = False
    # The variable that the products make moderate everything.
    moderator: str | None = None


def word(result: ModerationFinding) -> Wording:
    details, trial = result.details, result.trial
    if result.status is Status.NOT_RUN:
        return Wording(
            "The model lacks no product of the term's variables with a control or a group's mean."
        )
    products = f"{counted(len(details['products']), 'product')} with controls, units or their means"
    if trial is None and result.straight:
        return Wording(f"None of {products} accounts for the reported estimate.")
    if trial is None:
        return Wording(f"The data call for none of {products}.")
    if result.moderator:
        change = f"with {result.moderator} moderating every control and fixed effect"
        return told(trial, change, "It may stand in for products that the model omits.")
    added = result.in_words
    shown = added if len(added) <= MOST_LISTED else [*added[:3], f"{len(added) - 3} more products"]
    fact = "The data call for products that the model omits."
    if result.between and result.overturns:
        fact = "The model takes differences between groups for an effect within them."
    return told(trial, f"with {listing(shown)} added", fact)

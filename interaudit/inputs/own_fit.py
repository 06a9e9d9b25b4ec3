"""A fit that the user has made, in the one form that the bridges from all programs give it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import InputError
from interaudit.formula.syntax import Node
from interaudit.formula.values import Factor
from interaudit.inputs.options import FileOptions, Options
from interaudit.inputs.stand_ins import StandIns
from interaudit.support.arrays import Array

# The options that every fit has settled.
INHERITED = (
    *(
        "family",
        "link",
        "theta",
        "asymptote",
        "weights",
        "contrasts",
        "robust_errors",
        "subset",
        "ml",
        "correlation",
        "series",
        "sphericity",
        "ties",
        "strata",
        "replicate_weights",
        "zero_inflation",
        "dispersion",
    ),
    *vars(FileOptions()),
)
INSTEAD = "Pass the data and a formula instead."


@dataclass(frozen=True)
class PrintedTest:
    """A term's row in the fit's own table. `sphericity` has not been taken off the `freedom`."""

    statistic: float
    freedom: float
    sphericity: float = 1.0
    generalized_eta_squared: float | None = None


@dataclass(frozen=True)
class OwnFit:
    """The table's `rows` that the fit used, in rising order, and its numbers for them."""

    rows: Array
    # One for each of the estimates.
    columns: Array
    # None where it has only a `table`.
    estimate: Estimate | None
    response: Array | None = None
    # With the offset and any fixed effects, where the fit has stored it.
    predictor: Array | None = None
    # How many variances and correlations its random effects were free to have.
    variances: int | None = None
    # A refit's estimates may be this many errors away, and its errors this many times as large or
    # small. Programs differ in their approximations and their small-sample factors.
    tolerance: float = 0.02
    error_factor: float = 1.02
    # Whether it has absorbed slopes, and so lacks their columns.
    has_slopes: bool = False
    # False where the user asks for other errors, so that the fit only confirms the model.
    reported: bool = True
    # Whether its table tests each term beyond the earlier ones alone, as that of aov does.
    sequential: bool = False
    table: Mapping[frozenset[Node], PrintedTest] = field(default_factory=dict)
    # Whether it is the first of several fits, one for each imputation in the data.
    imputed: bool = False
    # Whether its rows are the means of the cells of the user's data.
    averaged: bool = False
    # A structure of its residuals that the audit's own fits only approximate.
    structure: str | None = None
    # The levels and contrasts that it gave its factors.
    codings: Mapping[Node, Factor] = field(default_factory=dict)
    stand_ins: StandIns = field(default_factory=StandIns)
    # Whether the user's own data and the options say all that it was fitted with.
    restatable: bool = False


def refuse_inherited(given: Mapping[str, Any], *others: str) -> None:
    if twice := [n for n in (*INHERITED, *others) if given.get(n) not in (None, False)]:
        raise InputError(f"A fitted model brings its own {twice[0]}. Leave that option out.")


def counts_answers(brought: Mapping[str, Any], weights: Array, response: Array | None) -> bool:
    """Yes/no answers with whole weights are a table, unless robust errors take rows as units."""
    model = Options.of(
        {**brought, "weights": "any", "weight_type": brought.get("weight_type") or "precision"}
    ).model
    if response is None or model.family != "binomial" or model.robust:
        return False
    return not ((weights % 1).any() or (response % 1).any())

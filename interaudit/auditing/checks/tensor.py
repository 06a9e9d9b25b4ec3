"""Is there an interaction that is not a product? A test of a tensor product's other terms."""

from dataclasses import dataclass
from functools import reduce
from typing import TypedDict

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.linalg import standardize
from interaudit.results import Status
from interaudit.support.arrays import Array, row_products
from interaudit.verdicts import thresholds
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

CURVES_PER_MARGIN = (1, 3)
ROWS_PER_COLUMN = 12
MOST_COLUMNS = 64


class Details(TypedDict, total=False):
    p_value: float
    df: int
    variance_share: float


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    significant: bool = False


def run(case: Case) -> Finding:
    if case.adjusted is None:
        return Skipped(Skip.NOT_ESTIMABLE)
    if not case.smoothed:
        return Skipped(Skip.NO_NUMERIC_VARIABLE)
    tests = []
    for curves in CURVES_PER_MARGIN:
        margins = [
            standardize(_margin(case, name, curves), case.study.counts)
            for name in case.target.variables
        ]
        width = np.prod([margin.shape[1] for margin in margins]) - case.target.width
        if width > min(case.target.unit_freedom / ROWS_PER_COLUMN, MOST_COLUMNS):
            break
        if (test := case.adjusted.model.errors.added(reduce(row_products, margins))).rank:
            tests.append(test)
    if not tests:
        return Result(status=Status.NOT_RUN, details={})
    best = min(tests, key=lambda test: test.p_value)
    p_value = min(1.0, best.p_value * len(tests))
    size = max(test.rank * (test.statistic - 1) for test in tests) / case.target.unit_freedom
    return Result(
        status=flagged_if(p_value < case.alpha and size >= thresholds.WORTH_FLAGGING),
        details={"p_value": p_value, "df": best.rank, "variance_share": max(size, 0.0)},
        significant=p_value < case.alpha,
    )


def _margin(case: Case, name: str, curves: int) -> Array:
    if name not in case.smoothed:
        return case.study.block_of(case.target.variables[name]).columns
    smoothest = case.two_step.smooths.curve(name).columns[:, :curves]
    return np.hstack([case.study.lines[name].columns, smoothest])

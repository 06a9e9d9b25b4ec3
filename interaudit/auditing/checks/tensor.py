"""Is there an interaction that is not a product?

A test of the tensor-product smooth's other terms.
"""

from dataclasses import replace

import numpy as np

from interaudit.auditing.checks.case import NOT_ESTIMABLE, Case
from interaudit.engine.linalg import standardize
from interaudit.results import Check
from interaudit.support.arrays import row_products
from interaudit.text.phrases import p_text

CURVES_PER_MARGIN = (1, 3)
ROWS_PER_COLUMN = 12
MOST_COLUMNS = 64
# In a large sample nothing is exactly a product. This much of the noise's variance is worth saying.
WORTH_FLAGGING = 0.005


def check_tensor(case: Case) -> Check:
    if case.adjusted is None:
        return Check.not_run(NOT_ESTIMABLE)
    if not case.smoothed:
        return Check.not_run("The term has no numeric variable.")
    study, model, tests = case.study, case.adjusted.model, []
    for curves in CURVES_PER_MARGIN:
        margins = [
            standardize(
                np.hstack([study.lines[name], case.two_step.curves[name][:, :curves]])
                if name in case.smoothed
                else study.columns_of(atoms)
            )
            for name, atoms in case.target.variables.items()
        ]
        width = np.prod([margin.shape[1] for margin in margins]) - case.target.width
        if width > min(case.target.unit_freedom / ROWS_PER_COLUMN, MOST_COLUMNS):
            break
        columns = margins[0]
        for margin in margins[1:]:
            columns = row_products(columns, margin)
        if (test := model.errors.added(columns)).rank:
            tests.append(test)
    if not tests:
        return Check.not_run(
            "There are too few rows or values to tell a curved interaction from a product."
        )
    best = min(tests, key=lambda test: test.p_value)
    p_value = min(1.0, best.p_value * len(tests))
    size = max(test.rank * (test.statistic - 1) for test in tests) / case.target.unit_freedom
    details = {"p_value": p_value, "df": best.rank, "variance_share": max(size, 0.0)}
    if p_value >= case.alpha:
        return Check.of(
            False,
            f"There is no sign of an interaction beyond the product ({p_text(p_value)}).",
            **details,
        )
    if size < WORTH_FLAGGING:
        return Check.of(
            False,
            f"The interaction departs from a product ({p_text(p_value)}), but by too little to "
            "matter.",
            **details,
        )
    check = Check.of(
        True,
        f"The variables interact in a way that a product does not describe ({p_text(p_value)}).",
        **details,
    )
    return replace(
        check,
        remedy="Plot the effect of each variable at several values of the others, or fit a "
        "tensor-product smooth (mgcv's ti).",
    )

"""Is there an interaction that is not a product? A test of a tensor product's other terms."""

from interaudit.auditing.case import Case
from interaudit.procedures.target import bent_product
from interaudit.results import Status
from interaudit.text.checks.tensor import TensorFinding
from interaudit.verdicts.evidence import Finding, Skip, Skipped, flagged_if

CURVES_PER_MARGIN = (1, 3)
ROWS_PER_COLUMN = 12
MOST_COLUMNS = 64
# In a large sample nothing is exactly a product. This much of the noise's variance gets advice.
WORTH_PLOTTING = 0.005


def run(case: Case) -> Finding:
    if case.adjusted is None:
        return Skipped(Skip.NOT_ESTIMABLE)
    if not case.smoothed:
        return Skipped(Skip.NO_NUMERIC_VARIABLE)
    tests = []
    most = min(case.target.unit_freedom / ROWS_PER_COLUMN, MOST_COLUMNS) + case.target.width
    for curves in CURVES_PER_MARGIN:
        columns = bent_product(
            case.study, case.model.ranks.two_step.smooths, case.term, curves, most
        )
        if columns.size and (test := case.adjusted.model.errors.added(columns)).rank:
            tests.append(test)
    if not tests:
        return TensorFinding(status=Status.NOT_RUN, details={})
    best = min(tests, key=lambda test: test.p_value)
    p_value = min(1.0, best.p_value * len(tests))
    size = max(test.rank * (test.statistic - 1) for test in tests) / case.target.unit_freedom
    return TensorFinding(
        status=flagged_if(p_value < case.alpha),
        details={"p_value": p_value, "df": best.rank, "variance_share": max(size, 0.0)},
        matters=size >= WORTH_PLOTTING,
    )

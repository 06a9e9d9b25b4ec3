"""Regression to the mean: was the moderator made from the response at one wave?"""

from interaudit.auditing.case import Case
from interaudit.results import Reason
from interaudit.text.checks.baseline import BaselineFinding
from interaudit.verdicts.evidence import Alternative, Edit, Finding, flagged_if


def run(case: Case) -> Finding:
    if (found := case.baseline) is None:
        return BaselineFinding(details={})
    edit = Edit(condition=f"{found.time} != {found.wave}")
    return BaselineFinding(
        status=flagged_if(case.circular),
        details={"moderator": found.moderator, "time": found.time, "wave": found.wave},
        alternative=None if case.circular else Alternative(Reason.REGRESSION_TO_MEAN, [edit]),
    )

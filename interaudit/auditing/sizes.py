"""How large a study would settle a term that the audit left open."""

from interaudit.auditing.case import Case
from interaudit.procedures.power import Precision, needed_sizes
from interaudit.results import Needed


def needed_for_reported(case: Case) -> Needed | None:
    """For an effect of the reported size. None if curves reproduce the term entirely."""
    if case.adjusted is None:
        return None
    return needed_sizes(case.study, Precision.of(case.adjusted, case.reported_effect), case.alpha)

"""Further questions about a term, one a file, named as in results.CheckName.

A check's module has `run(case)`, which gives the Finding that its words in text/checks declare. One
that could overturn a term neither refits nor decides: it proposes an Alternative.
"""

from collections.abc import Mapping
from importlib import import_module

from interaudit.auditing.case import Case
from interaudit.auditing.variants import REFIT_ERRORS
from interaudit.errors import InputError
from interaudit.model.smooths import Ranks
from interaudit.results import CheckName
from interaudit.verdicts.evidence import Failed, Finding

MODULES = {name: import_module(f"{__name__}.{name}") for name in CheckName}


def run_check(name: CheckName, case: Case) -> Finding:
    try:
        return MODULES[name].run(case)
    except REFIT_ERRORS as error:
        return failed(error)


def failed(error: Exception) -> Failed:
    return Failed(error.shared if isinstance(error, InputError) else str(error))


def blank_details(name: CheckName, ranks: Ranks) -> Mapping[str, object]:
    """The keys that scripts can count on, even where the check did not run."""
    blank = getattr(MODULES[name], "blank", None)
    return blank(ranks) if blank else {}

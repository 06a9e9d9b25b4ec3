"""Further questions about a term, one a file, named as in results.CheckName.

A check's module has `run(case)`, which gives a Finding, and `Details`, the type of what joins the
JSON. If scripts can count on some keys even where it did not run, `blank(ranks)` gives those.
"""

from collections.abc import Mapping
from importlib import import_module

import numpy as np

from interaudit.auditing.case import Case
from interaudit.errors import FitError, InputError
from interaudit.model.smooths import Ranks
from interaudit.results import CheckName
from interaudit.verdicts.evidence import Failed, Finding

MODULES = {name: import_module(f"{__name__}.{name}") for name in CheckName}


def run_check(name: CheckName, case: Case) -> Finding:
    try:
        return MODULES[name].run(case)
    except (FitError, InputError, np.linalg.LinAlgError) as error:
        return Failed(error.shared if isinstance(error, InputError) else str(error))


def blank_details(name: CheckName, ranks: Ranks) -> Mapping[str, object]:
    blank = getattr(MODULES[name], "blank", None)
    return blank(ranks) if blank else {}

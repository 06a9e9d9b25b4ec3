"""How a reader can repeat an audit: a command and an R script, where they would be right."""

from dataclasses import dataclass

import numpy as np

from interaudit.auditing.pipeline import Audit
from interaudit.formula.terms import label
from interaudit.report.command import command, survives_csv
from interaudit.report.rscript import r_script
from interaudit.results import Run
from interaudit.text import report as words
from interaudit.text.phrases import needs_posix


@dataclass(frozen=True)
class Repeat:
    command: str = ""
    script: str = ""
    remarks: tuple[str, ...] = ()


def how_to_repeat(audit: Audit, run: Run) -> Repeat:
    study, kept = audit.study, [own for own in audit.kept if own.terms]
    if study.spec.own_fit and not (study.spec.own_fit.restatable and _has_our_errors(audit)):
        return Repeat(remarks=(words.FROM_FIT,))
    line = command(audit.model, run) if survives_csv(study) else ""
    script = r_script(kept, audit.interactions)
    remarks = [words.POSIX_ONLY] * needs_posix(line) if line else [words.FROM_FRAME]
    return Repeat(line, script, (*remarks, *[words.NO_SCRIPT] * (bool(kept) and not script)))


def _has_our_errors(audit: Audit) -> bool:
    """Whether the fit's errors are those that the command would report, unlike HC3's."""
    terms = {label(term): term for term in audit.study.interactions}
    for kept in audit.kept:
        for item in (item for item in audit.interactions if item.term in kept.terms):
            ours = kept.reported.estimate(audit.study.contrasts(terms[item.term])[0]).errors
            if not np.allclose(ours, [c.std_error for c in item.reported.coefficients], 1e-3, 0):
                return False
    return True

"""How a reader can repeat an audit: a command and an R script, where they would be right."""

from dataclasses import dataclass, replace

from interaudit.auditing.pipeline import Audit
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


def how_to_repeat(audit: Audit, run: Run, path: str | None = None) -> Repeat:
    study, kept = audit.study, [own for own in audit.kept if own.terms]
    if study.spec.own_fit and not (study.spec.own_fit.restatable and audit.has_our_errors):
        return Repeat(remarks=(words.FROM_FIT,))
    line = command(audit.model, replace(run, data=path or run.data)) if survives_csv(study) else ""
    deciding = [own.study.spec for own in audit.deciding.values()]
    script = r_script(kept, {"deciding": deciding, "corrected": audit.corrections.values()}, path)
    remarks = [words.POSIX_ONLY] * needs_posix(line) if line else [words.FROM_FRAME]
    return Repeat(line, script, (*remarks, *[words.NO_SCRIPT] * (bool(kept) and not script)))

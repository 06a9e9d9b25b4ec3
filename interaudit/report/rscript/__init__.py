"""A short R script that reproduces the reported and two-step numbers, for a skeptic."""

from collections.abc import Iterator, Sequence

from interaudit.auditing.pipeline import Kept
from interaudit.engine.families.likelihood import Support
from interaudit.formula.functions import FUNCTIONS, function_of
from interaudit.model.study import Study
from interaudit.report.rscript.data import cleaning, reading
from interaudit.report.rscript.models import by_fixest, reported_lines, two_step_lines
from interaudit.report.rscript.spelling import is_fixest, uses
from interaudit.results import Interaction

# With more, gam takes minutes.
MOST_DUMMIES = 500


def r_script(kept: Sequence[Kept], items: Sequence[Interaction]) -> str:
    """Empty where no short script gives the reported numbers."""
    if not kept:
        return ""
    study = kept[0].two_step.study
    ordinal = study.outcome.family.support is Support.ORDERED
    if study.imputations > 1 or (ordinal and is_fixest(study)):
        return ""
    lines = [
        *_preamble(study),
        *reading(study),
        *cleaning([own.two_step.study for own in kept]),
        "",
    ]
    lines += (
        by_fixest(study) if is_fixest(study) and not study.outcome.mixed else reported_lines(study)
    )
    lines.append(
        f"stopifnot(sum(d$.used, na.rm = TRUE) == {study.observations})  # the rows of the audit"
    )
    dummies = sum(effect.count for effect in study.groups_of(study.formula.absorbed))
    if ordinal or uses(study, "i") or dummies > MOST_DUMMIES:
        lines += ["", "# mgcv cannot fit this model's two-step test"]
    else:
        steps = ("\n".join(two_step_lines(own.two_step.study, own.two_step)) for own in kept)
        lines += [f"\n{text}" for text in dict.fromkeys(steps)]
    return "\n".join(lines) + "\n"


def _preamble(study: Study) -> Iterator[str]:
    yield (
        "library(mgcv)"
        + "; library(lme4)" * study.outcome.mixed
        + "; library(fixest)" * is_fixest(study)
    )
    used = {function_of(node) for node in study.formula.tree.walk()}
    for name, function in FUNCTIONS.items():
        if function.r_source and name in used:
            yield f"{name} <- {function.r_source}"
    if study.spec.options.contrasts == "sum":
        yield 'options(contrasts = c("contr.sum", "contr.poly"))'

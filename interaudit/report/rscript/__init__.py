"""A short R script that reproduces the reported and two-step numbers, for a skeptic."""

from collections.abc import Iterator

from interaudit.engine.families.likelihood import Support
from interaudit.formula.functions import FUNCTIONS, function_of
from interaudit.model.study import Study
from interaudit.procedures.two_step import TwoStep
from interaudit.report.rscript.data import cleaning, reading
from interaudit.report.rscript.models import by_fixest, reported_lines, two_step_lines
from interaudit.report.rscript.spelling import is_fixest, uses

# With more, gam takes minutes.
MOST_DUMMIES = 500


def r_script(two_step: TwoStep) -> str:
    """Empty where no short script gives the reported numbers."""
    study, ordinal = two_step.study, two_step.study.outcome.family.support is Support.ORDERED
    if study.imputations > 1 or (ordinal and is_fixest(study)):
        return ""
    lines = [*_preamble(study), *reading(study), *cleaning(study), ""]
    lines += (
        by_fixest(study) if is_fixest(study) and not study.outcome.mixed else reported_lines(study)
    )
    dummies = sum(effect.count for effect in study.groups_of(study.formula.absorbed))
    if ordinal or uses(study, "i") or dummies > MOST_DUMMIES:
        lines += ["", "# mgcv cannot fit this model's two-step test"]
    else:
        lines += ["", *two_step_lines(study, two_step)]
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

"""Are the splines flexible enough? The adjusted test again, at twice the settled ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Required, TypedDict

from interaudit.auditing.case import Case, Fits
from interaudit.model.smooths import Ranks
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.ranks import Step
from interaudit.procedures.summary import summarize
from interaudit.procedures.two_step import TwoStep, run_two_step
from interaudit.results import Status, TermTest
from interaudit.verdicts.evidence import Finding, flagged_if


class AtRanks(TypedDict):
    k: Ranks
    two_step: TermTest
    adjusted: TermTest


class Details(TypedDict, total=False):
    k: Required[Ranks]
    trail: list[Step]
    tests: list[AtRanks]


@dataclass(frozen=True, kw_only=True)
class Result(Finding):
    details: Details
    # The ranks that rose, the smooths that wanted more than `cap`, and what twice the ranks did.
    raised: Ranks = field(default_factory=dict)
    capped: Sequence[str] = ()
    cap: int = 0
    changes_answer: bool = False


def blank(ranks: Ranks) -> Details:
    return {"k": ranks}


def run(case: Case) -> Finding:
    settled, ranks, measured = case.fits.ranks, case.two_step.smooths.ranks, case.measured
    if not ranks:
        return Result(status=Status.NOT_RUN, details=blank(ranks))
    tests = [AtRanks(k=ranks, two_step=measured.two_step, adjusted=measured.adjusted)]
    # In large data the finer splines outweigh everything else, so they are not kept.
    if finer := _doubled(case.fits) if case.study.large else case.fits.once(_doubled):
        closer = case.adjusted.model.fit if case.adjusted else None
        adjusted = adjust(case.study, case.target, finer.smooths, finer.step_one, closer)
        published = finer
        if case.fits.sources:
            published = run_two_step(case.two_step.study, finer.smooths, case.two_step.step_one)
        contrasts, names = case.hypothesis.contrasts, case.hypothesis.names
        tests.append(
            AtRanks(
                k=finer.smooths.ranks,
                two_step=summarize(published.estimate(contrasts), names, case.alpha),
                adjusted=case.test(adjusted.model if adjusted else None),
            )
        )
    last, was = tests[-1]["adjusted"], measured.adjusted.significant(case.alpha)
    changes = last.p_value is not None and last.significant(case.alpha) != was
    return Result(
        status=flagged_if(bool(settled.capped) or changes),
        details={"k": ranks, "trail": settled.trail, "tests": tests},
        raised={name: rank for name, rank in ranks.items() if rank > settled.first[name]},
        capped=settled.capped,
        cap=case.fits.options.k_cap,
        changes_answer=changes,
    )


def _doubled(fits: Fits) -> TwoStep | None:
    """Twice the rank for the variables of interactions; controls have had their own test."""
    two_step, finer = fits.ranks.two_step, fits.ranks.finer
    ranks = {
        name: finer.ranks[name] if name in fits.study.interacting else rank
        for name, rank in two_step.smooths.ranks.items()
    }
    if ranks == two_step.smooths.ranks:
        return None
    return run_two_step(fits.study, two_step.smooths.with_ranks(ranks, finer), two_step.step_one)

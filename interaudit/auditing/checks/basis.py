"""Are the splines flexible enough? The adjusted test again, at twice the settled ranks."""

from interaudit.auditing.case import Case
from interaudit.auditing.variants import Variant
from interaudit.model.smooths import Ranks
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.ranks import additive_fit
from interaudit.procedures.summary import summarize_fits
from interaudit.procedures.two_step import TwoStep, run_two_step
from interaudit.results import Status
from interaudit.text.checks.basis import AtRanks, BasisDetails, BasisFinding
from interaudit.verdicts.evidence import Finding, flagged_if


def blank(ranks: Ranks) -> BasisDetails:
    return {"k": ranks}


def run(case: Case) -> Finding:
    settled, ranks = case.model.ranks, case.two_step.smooths.ranks
    if not ranks:
        return BasisFinding(status=Status.NOT_RUN, details=blank(ranks))
    tests = [AtRanks(k=ranks, two_step=case.judged(case.two_step), adjusted=case.test)]
    # In large data the finer splines outweigh everything else, so they are not kept.
    if finer := _doubled(case.model) if case.study.large else case.model.once(_doubled):
        closer = case.adjusted.model.fit if case.adjusted else None
        errors = case.adjusted.model.covariance if case.adjusted else None
        adjusted = closer and adjust(
            case.study, case.target, finer.smooths, finer.step_one, closer, errors
        )
        published = finer
        if case.two_step is not settled.two_step:
            given = case.two_step
            published = case.given.once(
                lambda _: run_two_step(given.study, finer.smooths, given.step_one),
                ("finer", *ranks.items(), *finer.smooths.ranks.items()),
            )
        tests.append(
            AtRanks(
                k=finer.smooths.ranks,
                two_step=case.judged(published),
                adjusted=summarize_fits([adjusted.model] if adjusted else [], case.alpha),
            )
        )
    last, was = tests[-1]["adjusted"], case.test.significant(case.alpha)
    changes = last.p_value is not None and last.significant(case.alpha) != was
    return BasisFinding(
        status=flagged_if(bool(settled.capped) or changes),
        details={"k": ranks, "trail": settled.trail, "tests": tests},
        raised={name: rank for name, rank in ranks.items() if rank > settled.first[name]},
        capped=settled.capped,
        cap=case.model.options.k_cap,
        changes_answer=changes,
    )


def _doubled(model: Variant) -> TwoStep | None:
    """Twice the rank for the variables of interactions; controls have had their own test."""
    two_step, finer = model.ranks.two_step, model.ranks.finer
    ranks = {
        name: finer.ranks[name] if name in model.study.interacting else rank
        for name, rank in two_step.smooths.ranks.items()
    }
    if ranks == two_step.smooths.ranks:
        return None
    return additive_fit(model.study, two_step.smooths.with_ranks(ranks, finer), two_step.step_one)

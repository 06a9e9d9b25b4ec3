"""Are the splines flexible enough? The adjusted test again, at twice the settled ranks."""

from interaudit.auditing.case import Case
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
    if finer := _doubled(case):
        model = case.adjusted.model if case.adjusted else None
        adjusted = model and adjust(
            case.study,
            case.target,
            finer.smooths,
            finer.step_one,
            model.fit,
            model.covariance,
            hold_variances=case.study.large,
        )
        published = finer
        if case.two_step is not settled.two_step:
            published = run_two_step(case.two_step.study, finer.smooths, case.two_step.step_one)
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


def _doubled(case: Case) -> TwoStep | None:
    """Twice the rank for the term's variables. The others are controls, and had their own test."""
    study, two_step, finer = case.study, case.model.ranks.two_step, case.model.ranks.finer
    ranks = {**two_step.smooths.ranks, **{name: finer.ranks[name] for name in case.smoothed}}
    if ranks == two_step.smooths.ranks:
        return None
    smooths = two_step.smooths.with_ranks(ranks, finer)
    return additive_fit(study, smooths, two_step.step_one, study.large)

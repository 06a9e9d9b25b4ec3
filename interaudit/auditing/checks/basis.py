"""k-doubling (the paper's Appendix A): are the splines flexible enough?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from interaudit.auditing.checks.case import Case
from interaudit.engine.fit import Fit
from interaudit.engine.inference import Jackknife
from interaudit.model.study import Study
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.summary import summarize, summarize_term
from interaudit.procedures.two_step import TwoStep, run_two_step
from interaudit.results import Check
from interaudit.support.arrays import Array, Columns
from interaudit.text.phrases import listing, p_text


@dataclass(frozen=True)
class Basis:
    """The ranks that the verdict uses. `capped` smooths wanted more than the cap allows."""

    study: Study
    ranks: dict[str, int]
    two_step: TwoStep
    trail: list[dict[str, Any]]
    capped: list[str]

    @cached_property
    def doubled_ranks(self) -> dict[str, int]:
        """Twice the rank for the variables of interactions; controls have had their own test."""
        used = self.study.interacting
        return {
            name: _double(self.study, name, rank) if name in used else rank
            for name, rank in self.ranks.items()
        }

    @cached_property
    def doubled(self) -> TwoStep:
        return run_two_step(self.study, self.doubled_ranks, self.two_step.step_one)

    def release(self) -> None:
        """Free the finer splines, which in large data outweigh everything else."""
        vars(self).pop("doubled", None)
        self.study.keep_splines(self.ranks)


def _double(study: Study, name: str, rank: int) -> int:
    """Twice the rank, short of where the splines together could pass through every point."""
    room = study.rows // 3 if len(study.lines) == 1 else study.distinct_points // 4
    return max(rank, min(2 * rank, study.variables.by_name[name].distinct, room))


def settle_basis(study: Study, start: Fit) -> Basis:
    """Double each smooth's rank while a spline of twice the rank finds more in the residuals."""
    ranks, trail = study.first_ranks, list[dict[str, Any]]()
    level = study.options.alpha / max(len(ranks), 1)  # or some control would always be doubled
    while True:
        two_step = run_two_step(study, ranks, start)
        if "basis" not in study.options.checks:
            return Basis(study, ranks, two_step, [], [])
        start, raised, capped = two_step.step_one, {}, []
        errors = Jackknife(start)
        for name, rank in ranks.items():
            if (probe := _double(study, name, rank)) == rank:
                continue
            finer = _beyond(start, two_step.curves[name], study.spline(name, probe).columns)
            if study.large:
                study.keep_splines(ranks)
            p_value = errors.added(finer).p_value
            if p_value < level and rank < study.options.k_cap:
                raised[name] = min(probe, study.options.k_cap)
            elif p_value < level:
                capped.append(name)
            trail.append(
                {
                    "variable": name,
                    "k": rank,
                    "probe_k": probe,
                    "p_value": p_value,
                    "doubled": name in raised,
                }
            )
        if not raised:
            return Basis(
                study,
                ranks,
                two_step,
                list(
                    {
                        (step["variable"], step["k"], step["doubled"]): step for step in trail
                    }.values()
                ),
                capped,
            )
        ranks = {**ranks, **raised}


def _beyond(fit: Fit, held: Array, finer: Array) -> Array:
    """The finer spline's curves that the held one lacks: only they are a reason to
    raise the rank."""
    gram = fit.row_covariance.grams(Columns([held, finer]))[0]
    count, sizes = held.shape[1], np.sqrt(np.diag(gram).clip(1e-300))
    shared = (gram / np.outer(sizes, sizes))[:count, count:]
    return np.asarray(finer @ (np.linalg.svd(shared)[2][count:].T / sizes[count:, None]))


def check_basis(case: Case, basis: Basis) -> Check:
    study, alpha = case.study, case.alpha
    if not basis.ranks:
        return Check.not_run("There is no numeric variable to smooth.")
    tests = [{"k": basis.ranks, "two_step": case.two_step_test, "adjusted": case.adjusted_test}]
    finer_test = case.adjusted_test
    if basis.doubled_ranks != basis.ranks:
        finer = adjust(study, case.target, basis.doubled_ranks, basis.doubled.step_one)
        finer_test = summarize_term(finer.model if finer else None, alpha)
        contrasts, names = study.contrasts(case.term)
        tests.append(
            {
                "k": basis.doubled_ranks,
                "two_step": summarize(basis.doubled.estimate(contrasts), names, alpha),
                "adjusted": finer_test,
            }
        )

    if study.large:
        basis.release()

    raised = [
        f"{rank} for {name}" for name, rank in basis.ranks.items() if rank > study.first_ranks[name]
    ]
    changes = finer_test.p_value is not None and finer_test.significant(
        alpha
    ) != case.adjusted_test.significant(alpha)
    message = (
        f"k rose to {listing(raised)}"
        if raised
        else (
            "The splines were flexible enough from the start"
            if basis.trail
            else "The data have too few values for a larger k"
        )
    )
    if basis.capped:
        message = (
            f"The curve of {listing(basis.capped)} has more detail than k = "
            f"{study.options.k_cap} can follow (raise --max-k)"
        )
    if len(tests) > 1 and finer_test.p_value is not None:
        message += (
            "; at twice the k, the adjusted test "
            f"{'changes its answer' if changes else 'agrees'} ({p_text(finer_test.p_value)})"
        )
    return Check.of(
        bool(basis.capped) or changes, f"{message}.", k=basis.ranks, trail=basis.trail, tests=tests
    )

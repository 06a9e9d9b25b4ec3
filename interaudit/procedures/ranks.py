"""k-doubling (the paper's Appendix A): the ranks of the splines that every test then uses."""

from dataclasses import dataclass

import numpy as np

from interaudit.engine.covariance.calibrated import Calibrated
from interaudit.engine.fitted import Fit
from interaudit.engine.linalg import independent_root
from interaudit.inputs.options import AuditOptions
from interaudit.model.smooths import Ranks, Smooths
from interaudit.model.study import Study
from interaudit.procedures.two_step import TwoStep, run_two_step
from interaudit.results import CheckName
from interaudit.support import limits
from interaudit.support.arrays import Array, Columns, renumbered
from interaudit.text.checks.basis import Doubling


@dataclass(frozen=True)
class Settled:
    two_step: TwoStep
    first: Ranks
    trail: list[Doubling]
    # The smooths that wanted more than the cap allows.
    capped: list[str]
    # Each smooth at twice its rank, as far as the data allow.
    finer: Smooths


def has_interaction_slopes(study: Study) -> bool:
    return any(len(term) > 1 for random in study.formula.random for term in random.effects.terms)


def additive_fit(
    study: Study, smooths: Smooths, start: Fit, hold_variances: bool = False
) -> TwoStep:
    """Step one, for the ranks and the mimics' metric.

    An interaction's random slope would take the missing term's mean for variance, and crawl
    along a ridge to do so. Such a model keeps the variances that it starts from.
    """
    return run_two_step(study, smooths, start, hold_variances or has_interaction_slopes(study))


def settle_ranks(study: Study, options: AuditOptions, start: Fit, smooths: Smooths) -> Settled:
    """Double each smooth's rank while a spline of twice the rank finds more in the residuals."""
    first, trail = smooths.ranks, dict[tuple[str, int, bool], Doubling]()
    if CheckName.BASIS not in options.checks:
        return Settled(additive_fit(study, smooths, start), first, [], [], smooths)
    level = options.alpha / max(len(first), 1)  # or some control would always be doubled
    room = _room(study)
    while True:
        two_step = additive_fit(study, smooths, start)
        start, ranks = two_step.step_one, smooths.ranks
        errors, raised, capped = Calibrated().of(start), {}, []
        probes = {
            name: max(rank, min(2 * rank, study.variables.by_name[name].distinct, room))
            for name, rank in ranks.items()
        }
        finer = smooths.with_ranks(probes)
        for name in (name for name in ranks if probes[name] > ranks[name]):
            p_value = errors.added(_beyond(start, name, smooths, finer, study.large)).p_value
            if p_value < level and ranks[name] < options.k_cap:
                raised[name] = min(probes[name], options.k_cap)
            elif p_value < level:
                capped.append(name)
            trail[name, ranks[name], name in raised] = Doubling(
                variable=name,
                k=ranks[name],
                probe_k=probes[name],
                p_value=p_value,
                doubled=name in raised,
            )
        if not raised:
            return Settled(two_step, first, list(trail.values()), capped, finer)
        smooths = smooths.with_ranks({**ranks, **raised}, finer)


def _room(study: Study) -> int:
    """The highest rank, short of where the splines together could pass through every point."""
    if len(study.lines) == 1:
        return study.observations // 3
    variables = [study.variables.by_name[name] for name in study.lines]
    codes, points = np.zeros(study.rows, dtype=np.intp), 1
    for variable in sorted(variables, key=lambda variable: -variable.distinct):
        if variable.ordered and points <= 4 * limits.BASIS_SIZE:  # more is enough for any rank
            codes = renumbered(codes * variable.distinct + variable.ordered.position)
            points = int(codes.max()) + 1
    return points // 4


def _beyond(fit: Fit, name: str, smooths: Smooths, probes: Smooths, large: bool) -> Array:
    """The finer spline's curves that the held one lacks: only they are a reason to raise k."""
    # In large data, the finer splines would outweigh everything else, so a copy builds them.
    holder = probes.with_ranks(probes.ranks) if large else probes
    held, finer = smooths.curve(name).columns, holder.curve(name).columns
    dummies = np.empty((len(held), 0)) if fit.outcome.dummies is None else fit.outcome.dummies
    first = dummies.shape[1]  # they are taken out, as they would be if absorbed
    gram, sizes = fit.row_covariance.grams(
        Columns([dummies, held, finer] if first else [held, finer])
    )
    explained = independent_root(gram[:first, :first], sizes[:first])[0].T @ gram[:first, first:]
    gram = gram[first:, first:] - explained.T @ explained
    count, sizes = held.shape[1], np.sqrt(np.diag(gram).clip(1e-300))
    shared = (gram / np.outer(sizes, sizes))[:count, count:]
    return np.asarray(finer @ (np.linalg.svd(shared)[2][count:].T / sizes[count:, None]))


def follow_ranks(settled: Settled, study: Study, options: AuditOptions, start: Fit) -> Settled:
    """Another imputation, at the ranks that the first has settled."""
    smooths = settled.two_step.smooths.for_other(study.variables, options.k)
    return Settled(additive_fit(study, smooths, start), smooths.ranks, [], [], smooths)

"""The adjusted test's power in a pool, and in the rows chosen from it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from interaudit.auditing.pipeline import chosen_terms
from interaudit.auditing.views import Density, chosen_over_pool
from interaudit.engine.fit import fit
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term, label
from interaudit.inputs.options import AuditOptions
from interaudit.inputs.spec import ModelSpec
from interaudit.model.binding import bind
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.planning.choice import choose_rows
from interaudit.planning.design import Assumptions, World, with_rows
from interaudit.procedures.adjusted import adjust
from interaudit.procedures.power import Precision, needed_sizes, units_of
from interaudit.procedures.target import isolate
from interaudit.results import Chosen, Plan
from interaudit.support.arrays import Array
from interaudit.text.plan import INSEPARABLE

# Each simulated study gives the test's standard error, which varies little in a large one.
MOST_DRAWS, LEAST_DRAWS, DRAWN_ROWS = 40, 2, 60_000
RANDOM_SAMPLES = 12
# Past this overlap, what is left of the term is the splines' approximation error.
HOPELESS_OVERLAP = 0.999


@dataclass(frozen=True)
class Planned:
    plan: Plan
    study: Study
    # The chosen rows' places in the table, and the pool's density with their positions.
    rows: Array | None
    picture: tuple[Density, Array | None]


def make_plan(
    spec: ModelSpec, assumed: Assumptions, count: int | None, options: AuditOptions
) -> Planned:
    study = bind(spec)
    term, rng = _one_term(study, options), np.random.default_rng(options.seed)
    if count is not None and (study.formula.random or study.counts is not None):
        raise InputError(
            "--choose picks single stimuli. Give a pool of those, without random effects."
        )
    overlap, precision = _simulated(study, term, assumed, options, rng)
    picked, chosen = None, None
    if count is not None:
        smooths = Smooths.first(study.variables, options.k)
        picked = choose_rows(study, isolate(study, term), smooths, count, options.seed)
        own, best = _simulated(
            with_rows(spec, study.sample.rows[picked]), term, assumed, options, rng
        )
        random = _at_random(study, term, count, assumed, options, rng)
        chosen = Chosen(count, own, best.power(options.alpha), random)
    plan = Plan(
        label(term),
        study.observations,
        {own.name: own.count for own in units_of(study)},
        overlap,
        precision.power(options.alpha),
        needed_sizes(study, precision, options.alpha),
        chosen,
    )
    rows = None if picked is None else study.sample.rows[picked]
    return Planned(plan, study, rows, chosen_over_pool(study, term, picked))


def _one_term(study: Study, options: AuditOptions) -> Term:
    terms = chosen_terms(study, options.terms)
    highest = [term for term in terms if len(term) == max(map(len, terms))]
    if len(highest) > 1 or len(options.terms) > 1:
        listed = ", ".join(map(label, terms))
        raise InputError(f"A plan is for one interaction. Name it with --term: {listed}.")
    return highest[0]


def _simulated(
    study: Study,
    term: Term,
    assumed: Assumptions,
    options: AuditOptions,
    rng: np.random.Generator,
    most: int = MOST_DRAWS,
) -> tuple[float, Precision]:
    """The mean overlap and precision of the adjusted test in simulated studies."""
    target, smooths = isolate(study, term), Smooths.first(study.variables, options.k)
    if not target.width:
        raise InputError(INSEPARABLE.format(term=label(term)))
    world, overlaps, found = World(study, target, assumed), [], []
    for _ in range(int(np.clip(DRAWN_ROWS // study.rows, LEAST_DRAWS, most))):
        drawn = world.draw(rng)
        with suppress(FitError):
            start = fit(drawn.outcome, [study.fixed])
            adjusted = adjust(drawn, target, smooths, start)
            if adjusted is None or adjusted.mimicry.overlap > HOPELESS_OVERLAP:
                raise InputError(INSEPARABLE.format(term=label(term)))
            overlaps.append(adjusted.mimicry.overlap)
            found.append(Precision.of(adjusted, world.size_on(target)))
    if not found:
        raise InputError(
            "The model could not be fitted to simulated responses. Add rows, or assume a smaller "
            "effect."
        )
    return float(np.mean(overlaps)), Precision.average(found)


def _at_random(
    study: Study,
    term: Term,
    count: int,
    assumed: Assumptions,
    options: AuditOptions,
    rng: np.random.Generator,
) -> float | None:
    """The mean power of as many rows drawn at random."""
    powers = []
    for _ in range(RANDOM_SAMPLES):
        with suppress(InputError):  # a sample can lack a level
            sample = with_rows(
                study.spec, np.sort(rng.choice(study.sample.rows, count, replace=False))
            )
            powers.append(
                _simulated(sample, term, assumed, options, rng, 3)[1].power(options.alpha)
            )
    return float(np.mean(powers)) if powers else None

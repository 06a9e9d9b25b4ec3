"""The model as a whole: its rows, its fit, and every decision made on the way."""

import numpy as np
from scipy.special import chdtrc

from interaudit.engine.fit import Fit
from interaudit.model.separation import separated_place
from interaudit.model.study import Study
from interaudit.procedures.reported import Reported
from interaudit.results import Model
from interaudit.text.phrases import counted

OVERDISPERSED = 1.5


def describe_model(study: Study, reported: Reported | None, converged: bool) -> Model:
    outcome, notes = study.outcome, list(study.notes)
    singular = reported is not None and reported.singular
    if singular:
        notes.append(
            "The fit is singular: a random effect has no variance, or two are perfectly "
            "correlated. All stay in the model, as in lme4."
        )
    if outcome.separated is not None:
        notes.append(
            f"The outcome is predicted perfectly {separated_place(study, name_all_levels=False)} "
            f"(separation). Those {counted(int(outcome.separated.sum()), 'row')} say nothing "
            "about the other coefficients, here as in R."
        )
    if study.curve_note:
        notes.append(study.curve_note)
    if reported is not None and (ratio := overdispersion(reported.working)):
        remedy = (
            "--family negative-binomial"
            if outcome.family.name == "poisson"
            else "a random effect for each row"
        )
        notes.append(
            f"Overdispersion: the variance is {ratio:.1f} times the {outcome.family.name} one, so "
            f"the reported errors are too small. Consider {remedy}."
        )
    if outcome.mixed and not outcome.family.linear:
        notes.append(
            "The reported model is fitted by Laplace's approximation; fits with curves use "
            "penalized quasi-likelihood, whose estimates run smaller in small groups."
        )
    return Model(
        formula=study.text,
        family=outcome.family.name,
        link=outcome.family.link,
        rows_used=study.sample.rows_used,
        rows_dropped=sum(study.sample.dropped.values()),
        dropped_because=study.sample.dropped,
        groups={factor.name: factor.levels for factor in outcome.grouping.random}
        if outcome.grouping
        else {},
        clusters=None if outcome.cluster is None else int(outcome.cluster.max()) + 1,
        converged=converged,
        singular=singular,
        log_likelihood=reported.maximum.log_likelihood if reported and reported.maximum else None,
        notes=tuple(notes),
    )


def overdispersion(fit: Fit) -> float | None:
    """Pearson's ratio, where a family with a fixed variance is clearly too narrow for the data."""
    outcome = fit.outcome
    if outcome.family.name not in ("poisson", "binomial") or (
        outcome.family.name == "binomial" and np.isin(outcome.values, (0, 1)).all()
    ):
        return None
    rows = len(outcome.values) - (0 if outcome.separated is None else outcome.separated.sum())
    freedom = max(rows - float(fit.leverage.sum()), 1)
    pearson = float(fit.row_covariance.weights @ fit.residuals**2)
    return (
        pearson / freedom
        if pearson > OVERDISPERSED * freedom and chdtrc(freedom, pearson) < 0.01
        else None
    )

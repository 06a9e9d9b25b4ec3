"""The user's own fit beside our rebuilt model: that they are one model, and then its numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.families.likelihood import Support
from interaudit.engine.linalg import independent_root
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.errors import InputError
from interaudit.formula.terms import Term
from interaudit.inputs.own_fit import INSTEAD, OwnFit
from interaudit.model.separation import depends_on_separated
from interaudit.model.study import Study
from interaudit.procedures.reported import Reported
from interaudit.support.arrays import Array, Columns

CHANGED = "Have the data changed since the fit? Fit it again."


def with_own_numbers(study: Study, refit: Reported, terms: Sequence[Term]) -> Reported:
    """`study` has the refit's outcome. Each check rules out a cause for those after it."""
    if (own := study.spec.own_fit) is None:
        return refit
    rows = np.searchsorted(own.rows, study.sample.rows)
    if own.response is not None and not np.allclose(own.response[rows], study.outcome.values):
        raise InputError(f"The fitted model's response is not the one in its data. {CHANGED}")
    if own.estimate is None:
        return refit
    theirs = own.estimate.transformed(_on_our_columns(study, own, own.columns[rows]))
    if own.predictor is not None:
        _require_predictor(study, own.predictor[rows])
    _require_variances(study, own)
    for term in terms:
        contrasts, names = study.contrasts(term)
        if names and not depends_on_separated(study, term):
            _require_numbers(own, names, refit.estimate(contrasts), theirs.transformed(contrasts.T))
    return replace(refit, own=theirs) if own.reported else refit


def _regressed(study: Study, columns: Array) -> tuple[Array, Array]:
    """Coefficients on the study's fixed columns, and whether those and its dummies hold each."""
    rows = row_covariance(np.ones(study.rows), study.outcome.without_random_effects().grouping)
    root = independent_root(*rows.grams(Columns([study.fixed.columns])))[0]
    coefficients = root @ root.T @ (study.fixed.columns.T @ rows.solve(columns))
    left = rows.within(columns - study.fixed.columns @ coefficients)
    return coefficients, np.abs(left).max(axis=0) <= 1e-5 * np.abs(columns).max(axis=0) + 1e-12


def _on_our_columns(study: Study, own: OwnFit, columns: Array) -> Array:
    """The map from the fit's coefficients to ours. Both sets of columns must span one space."""
    coefficients, held = _regressed(study, columns)
    in_thresholds = study.outcome.family.support in (Support.ORDERED, Support.EVENTS)
    constant = study.formula.fixed.intercept and bool(study.absorbed or in_thresholds)
    lacking = columns.shape[1] < study.fixed.width - constant and not own.has_slopes
    if lacking or not held.all():
        raise InputError(
            "The fitted model's columns are not those that its formula gives. Were columns "
            f"dropped, or the data changed after the fit? {INSTEAD}"
        )
    return coefficients


def _require_predictor(study: Study, predictor: Array) -> None:
    if not _regressed(study, (predictor - study.outcome.offset)[:, None])[1].all():
        raise InputError(
            "The fitted model's linear predictor is not made of its predictors, offset and fixed "
            f"effects as they are now. {CHANGED}"
        )


def _require_variances(study: Study, own: OwnFit) -> None:
    grouping = study.outcome.grouping
    ours = sum(int(factor.free.sum()) for factor in grouping.random) if grouping else 0
    if own.variances is not None and ours > own.variances:
        raise InputError(
            f"The fit's random effects have {own.variances} free variances and correlations, and "
            f"those of its formula {ours}. Fit it without constraints on them. {INSTEAD}"
        )


def _require_numbers(own: OwnFit, names: Sequence[str], ours: Estimate, theirs: Estimate) -> None:
    if not np.isfinite(theirs.covariance).all():
        raise InputError(
            "The fit has no standard errors: it did not converge, or has no rows to spare. Fit "
            "it again, with fewer terms or random effects."
        )
    gaps = np.abs(ours.values - theirs.values) / np.maximum(ours.errors, theirs.errors)
    if gaps[worst := gaps.argmax()] > own.tolerance:
        raise InputError(
            f"The fitted model has {names[worst]} = {theirs.values[worst]:.4g}, and a refit of the "
            f"same columns {ours.values[worst]:.4g}. So it did not converge, or it has a penalty "
            f"or a constraint that its formula does not show. {INSTEAD}"
        )
    ratios = np.maximum(ours.errors, theirs.errors) / np.minimum(ours.errors, theirs.errors).clip(
        1e-300
    )
    if ratios[worst := ratios.argmax()] > own.error_factor:
        raise InputError(
            f"The fitted model gives {names[worst]} a standard error of "
            f"{theirs.errors[worst]:.3g}, and a refit with the same estimate "
            f"{ours.errors[worst]:.3g}. So it did not converge, or its variances or its kind of "
            f"errors were set in a way that the audit cannot follow. {INSTEAD}"
        )

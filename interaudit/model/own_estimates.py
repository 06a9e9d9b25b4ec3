"""The estimates of a fit that the user has made, carried over to the study's own columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import InputError
from interaudit.inputs.spec import OwnFit
from interaudit.model.study import Study
from interaudit.support.arrays import Array

DIFFERENT = (
    "The fitted model's columns are not those that its formula gives. Were columns dropped, or the "
    "data changed after the fit? Pass the data and a formula instead."
)
DISAGREES = (
    "A refit gives {name} = {ours:.4g}, and the fitted model has {theirs}. Have the data changed "
    "since the fit, or did it not converge? Fit it again."
)


class OwnEstimates:
    """The two sets of columns must span the same space, on the same rows."""

    def __init__(self, study: Study, own: OwnFit) -> None:
        self.own = own
        self.basis = None if own.columns is None else _common_basis(study, own, own.columns)

    def of(self, contrasts: Array, names: Sequence[str], refit: Estimate) -> Estimate:
        """`refit` is the study's own estimate of the same contrasts."""
        own, theirs = self.own, self.own.estimate
        if self.basis is not None:
            plain, columns = self.basis
            return theirs.transformed(plain.estimator(contrasts).T @ columns)
        gaps = np.abs(refit.values[:, None] - theirs.values) / theirs.errors
        named = set(names) <= set(own.names)
        places = [own.names.index(name) for name in names] if named else gaps.argmin(axis=1)
        for index, place in enumerate(places):
            if not gaps[index, place] < (own.tolerance if named else min(own.tolerance, 0.3)):
                value = f"{theirs.values[place]:.4g}" if named else "no such coefficient"
                raise InputError(
                    DISAGREES.format(name=names[index], ours=refit.values[index], theirs=value)
                )
        if not own.reported:
            return refit
        found = theirs.transformed(np.eye(len(theirs.values))[places])
        return replace(found, freedom=refit.freedom) if np.isnan(found.freedom) else found


def _common_basis(study: Study, own: OwnFit, all_columns: Array) -> tuple[Fit, Array]:
    """A plain fit on the study's columns, and the user's columns on its rows."""
    positions = np.searchsorted(own.rows, study.sample.rows)
    columns = all_columns[positions]
    ones, grouping = np.ones(study.rows), study.outcome.without_random_effects().grouping
    plain = fit(Outcome(columns.sum(axis=1), ones, 0 * ones, grouping=grouping), [study.fixed])
    sizes = np.abs(columns).max(axis=0)
    left = np.abs(plain.project(columns)).max(axis=0)
    same = own.response is None or np.allclose(own.response[positions], study.outcome.values)
    if not same or (left > 1e-6 * sizes).any() or (sizes > 0).sum() < plain.rank:
        raise InputError(DIFFERENT)
    return plain, columns

"""The estimates of a fit that the user has made, carried over to the study's own columns."""

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.fit import fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import InputError
from interaudit.formula.terms import Term
from interaudit.inputs.spec import OwnFit
from interaudit.model.study import Study


class OwnEstimates:
    """The two sets of columns must span the same space, on the same rows."""

    def __init__(self, study: Study, own: OwnFit) -> None:
        self.study, self.own = study, own
        positions = np.searchsorted(own.rows, study.sample.rows)
        self.columns = own.columns[positions]
        ones, grouping = np.ones(study.rows), study.outcome.without_random_effects().grouping
        outcome = Outcome(self.columns.sum(axis=1), ones, 0 * ones, grouping=grouping)
        self.plain = fit(outcome, [study.fixed])
        sizes = np.abs(self.columns).max(axis=0)
        left = np.abs(self.plain.project(self.columns)).max(axis=0)
        if (
            not np.allclose(own.response[positions], study.outcome.values)
            or (left > 1e-6 * sizes).any()
            or (sizes > 0).sum() < self.plain.rank
        ):
            raise InputError(
                "The fitted model's columns are not those that its formula gives. Were columns "
                "dropped, or the data changed after the fit? Pass the data and a formula instead."
            )

    def of(self, term: Term) -> Estimate:
        mapping = self.plain.estimator(self.study.contrasts(term)[0]).T @ self.columns
        return self.own.estimate.transformed(mapping)

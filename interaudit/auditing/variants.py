"""The user's model or an edit of it, with the fits that its terms share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TypeVar

import numpy as np

from interaudit.engine.blocks import beside
from interaudit.engine.fit import fit
from interaudit.engine.fitted import Fit
from interaudit.engine.outcome import Outcome
from interaudit.errors import FitError, InputError
from interaudit.inputs.options import AuditOptions
from interaudit.inputs.spec import ModelSpec
from interaudit.model.binding import bind
from interaudit.model.edits import with_edit
from interaudit.model.sample import draw_sample
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.ranks import Settled, follow_ranks, settle_ranks
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.support.caching import Once, cached_property
from interaudit.verdicts.evidence import Edit

Value = TypeVar("Value")
# What an edit can end in, where the data do not bear it.
REFIT_ERRORS = (FitError, InputError, np.linalg.LinAlgError)
# With more, the edits that single terms tried would together outweigh the rest of an audit.
LASTING_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Variant:
    """In one data set. A further imputation takes its spline ranks from the first, its `leader`."""

    study: Study
    options: AuditOptions
    reported: Reported
    # The splines before any doubling.
    smooths: Smooths
    leader: "Variant | None" = None
    _once: Once = field(default_factory=Once, repr=False)
    # All edits of the user's model, by whatever way they were reached.
    _edits: Once = field(default_factory=Once, repr=False)

    @classmethod
    def fitted(cls, study: Study, options: AuditOptions, leader: "Variant | None") -> "Variant":
        reported = fit_reported(study, wholly=not study.spec.edited)
        smooths = Smooths.first(study.variables, options.k)
        return cls(replace(study, outcome=reported.outcome), options, reported, smooths, leader)

    def once(self, compute: Callable[["Variant"], Value], key: Hashable = None) -> Value:
        """A result that does not depend on the term, computed for the first that needs it."""
        return self._once(key or compute, lambda: compute(self))

    def edited(self, *edits: Edit, shared: bool = False) -> "Variant":
        """Terms share it. If the data are large and only one may want it, while one holds it."""
        spec = reduce(with_edit, edits, self.study.spec)

        def refitted() -> Variant:
            return self._refitted(spec, self.leader and self.leader.edited(*edits, shared=shared))

        key = (spec.text, repr(spec.options))
        return self._edits(key, refitted, lasting=shared or self.study.rows <= LASTING_ROWS)

    def _refitted(self, spec: ModelSpec, leader: "Variant | None") -> "Variant":
        """It starts afresh: from the user's fit, its last digits would not be the typed model's."""
        before = self.study
        study = replace(
            bind(spec, draw_sample(spec, before.sample)), imputations=before.imputations
        )
        if study.rows < before.rows and study.sample.incomplete > before.sample.incomplete:
            raise InputError("The model would lose rows in which its new columns are empty.")
        smooths = self.smooths.for_other(study.variables, self.options.k)
        return replace(
            Variant.fitted(study, self.options, leader), smooths=smooths, _edits=self._edits
        )

    @cached_property
    def ranks(self) -> Settled:
        if self.leader:
            return follow_ranks(self.leader.ranks, self.study, self.options, self.reported.working)
        return settle_ranks(self.study, self.options, self.reported.working, self.smooths)

    @property
    def start(self) -> Fit:
        """Where the terms' fits start. With random effects, a good start is worth a fit."""
        several = self.study.outcome.mixed and len(self.study.interactions) > 1
        return self.whole if several else self.ranks.two_step.step_one

    @cached_property
    def whole(self) -> Fit:
        """All of the terms beside the curves. Each term's adjusted fit is close to it."""
        try:
            return self.whole_with(self.study.outcome, self.reported.working)
        except FitError:
            return self.ranks.two_step.step_one

    def whole_with(self, outcome: Outcome, start: Fit) -> Fit:
        curves = list(self.ranks.two_step.smooths.curves.values())
        fixed = beside("the model", [self.study.fixed, *self.study.lines.values()]).orthonormal()
        return fit(outcome, [fixed], curves, start)

"""The fits that terms share. Terms whose rows depend on each other alike share all of them."""

from collections.abc import Sequence
from dataclasses import replace

from interaudit.auditing.case import Fits
from interaudit.formula.terms import Term
from interaudit.inputs.options import AuditOptions
from interaudit.model.sharing import Sharing, find_sharings
from interaudit.model.smooths import Smooths
from interaudit.model.study import Study
from interaudit.procedures.allowance import AllowingModel, Source
from interaudit.procedures.dependence import find_dependence
from interaudit.procedures.own_fit import with_own_numbers
from interaudit.procedures.ranks import Settled, follow_ranks, settle_ranks
from interaudit.procedures.reported import Reported, fit_reported
from interaudit.procedures.two_step import run_two_step
from interaudit.results import CheckName
from interaudit.support.caching import Once, cached_property


class Fitting:
    """`studies` are the imputations, or a single one. The first makes the decisions for all."""

    def __init__(
        self, studies: Sequence[Study], options: AuditOptions, terms: Sequence[Term]
    ) -> None:
        self.options = options
        self.reported = [fit_reported(study) for study in studies]
        self.given = [
            AllowingModel(replace(study, outcome=reported.outcome), reported.working)
            for study, reported in zip(studies, self.reported, strict=True)
        ]
        self.reported[0] = with_own_numbers(self.given[0].study, self.reported[0], terms)
        self._smooths = Smooths.first(studies[0].variables, options.k)
        self._models, self._fits = Once(), Once()

    @cached_property
    def sharings(self) -> list[Sharing]:
        chosen = CheckName.DEPENDENCE in self.options.checks
        return find_sharings(self.given[0].study, self.options.time) if chosen else []

    def for_term(self, term: Term) -> list[Fits]:
        """One for each imputation."""
        model = find_dependence(self.given[0], term, self.sharings, self._smooths, self._models)
        return self._fits(model.key, lambda: self._for_model(model))

    def _for_model(self, model: AllowingModel) -> list[Fits]:
        settled = settle_ranks(model.study, self.options, model.working, self._smooths)
        fits = [self._assembled(0, model, settled)]
        for index, given in list(enumerate(self.given))[1:]:
            other = self._with_sources(given, model.sources)
            ranks = follow_ranks(settled, other.study, self.options, other.working)
            fits.append(self._assembled(index, other, ranks))
        return fits

    def _with_sources(self, model: AllowingModel, sources: Sequence[Source]) -> AllowingModel:
        found = find_sharings(model.study, self.options.time) if sources else []
        own = {sharing.key: sharing for sharing in found}
        for source in sources:
            if source.sharing.key in own:
                model = model.allowing(replace(source, sharing=own[source.sharing.key]))
        return model

    def _assembled(self, index: int, model: AllowingModel, ranks: Settled) -> Fits:
        reported: Reported = self.reported[index]
        published = ranks.two_step
        if model.sources:
            published = run_two_step(self.given[index].study, published.smooths, reported.working)
        return Fits(
            model.study, self.options, reported, ranks, published, model.sources, self.sharings
        )

"""audit(), assert_unambiguous(), and their result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from interaudit.api.common import (
    inputs_of,
    require_formula,
    run_record,
)
from interaudit.api.reports import Reports
from interaudit.api.spelling import Language, in_language
from interaudit.auditing.pipeline import Audit, Caller, Progress, run_audit
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import label
from interaudit.inputs.choices import names_among, texts
from interaudit.inputs.fitted import is_fitted, specify_fitted
from interaudit.inputs.from_r import RFit, specify_r_fit
from interaudit.inputs.options import Options
from interaudit.inputs.pyfixest import is_pyfixest, specify_pyfixest
from interaudit.inputs.spec import ModelSpec, specify
from interaudit.model.binding import bind
from interaudit.model.imputations import bind_each
from interaudit.report import frames
from interaudit.report.entry import Batch, Entry, Wanted
from interaudit.results import FINDINGS, SCHEMA_VERSION, Interaction, Model, Run, Verdict, plain
from interaudit.support.parallel import on_all_cores
from interaudit.text.paragraph import paragraph
from interaudit.verdicts import rules


@dataclass(frozen=True, repr=False)
class AuditResult(Reports):
    """One model's audit. `result["x:z"]` is a term's Interaction."""

    model: Model
    interactions: tuple[Interaction, ...]
    run: Run
    # As it is stored, with the command's spelling of options.
    _audit: Audit = field(repr=False, compare=False)
    _inputs: tuple[str, ...] = field(repr=False, compare=False, default=())

    @classmethod
    def of(
        cls, found: Audit, run: Run, inputs: tuple[str, ...], language: Language
    ) -> "AuditResult":
        shown = in_language(found, language)
        return cls(shown.model, shown.interactions, run, found, inputs)

    def __getitem__(self, term: str) -> Interaction:
        for item in self.interactions:
            if item.is_named(term):
                return item
        raise KeyError(
            f"No term {term!r} was audited. The terms are: "
            f"{', '.join(i.term for i in self.interactions)}."
        )

    def __iter__(self) -> Iterator[Interaction]:
        return iter(self.interactions)

    def exit_code(self, fail_on: Sequence[str] = FINDINGS) -> int:
        return rules.exit_code(
            self.interactions, names_among("verdict", texts("fail_on", fail_on), Verdict)
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per term. Estimates are missing for a term with several coefficients."""
        return frames.terms_frame(self.interactions)

    def effects_frame(self) -> pd.DataFrame:
        """One row per conditional effect."""
        return frames.effects_frame(self.interactions)

    def cells_frame(self) -> pd.DataFrame:
        """One row per cell mean, or ratio of two exposures' combinations."""
        return frames.cells_frame(self.interactions)

    def coefficients_frame(self) -> pd.DataFrame:
        """One row per coefficient of each test, the corrected model's included."""
        return frames.coefficients_frame(self.interactions)

    def checks_frame(self) -> pd.DataFrame:
        return frames.checks_frame(self.interactions)

    def paragraph(self, term: str) -> str | None:
        """A results paragraph for a paper. None for a term that could not be audited."""
        return paragraph(self[term], self.model, self.run)

    def corrected_model(self, term: str) -> Any:
        """The term's corrected model, as a fitted statsmodels result."""
        from interaudit.api.statsmodels_fit import fit_in_statsmodels

        if (spec := self._audit.corrections.get(self[term].term)) is None:
            raise InputError(f"{term} has no corrected model. Its next_steps say what to do.")
        study = replace(bind(spec), imputations=self.model.imputations)
        own = next(t for t in study.interactions if self[term].is_named(label(t)))
        return fit_in_statsmodels(study, own)

    def step_one_residuals(self) -> "pd.Series":
        """What the additive model leaves, indexed by row or line number.

        For other families, working residuals.
        """
        if not self._audit.kept:
            raise FitError(self.interactions[0].sentence)
        two_step = next(
            (kept for kept in self._audit.kept if kept.terms), self._audit.kept[0]
        ).two_step
        sample = two_step.study.sample
        return pd.Series(two_step.step_one.residuals, sample.table.frame.index[sample.rows])

    def with_notes(self, notes: Sequence[str], language: Language) -> "AuditResult":
        model = replace(self._audit.model, notes=(*self._audit.model.notes, *notes))
        return self.of(replace(self._audit, model=model), self.run, self._inputs, language)

    def entry(self, name: str | None, wanted: Wanted) -> Entry:
        parts = {"model": self._audit.model, "interactions": self._audit.interactions}
        stored = {"schema_version": SCHEMA_VERSION, **plain({**parts, "run": self.run})}
        entry = Entry(name, self.model, self.interactions, self.run, stored, code=self.exit_code())
        if wanted.page:
            from interaudit.report.html import draw

            entry = replace(entry, drawn=draw(self._audit, self.run, wanted))
        if wanted.files:
            from interaudit.report.figures.files import figure_files

            entry = replace(entry, files=figure_files(self._audit, self.run, name))
        return entry

    def _batch(self, wanted: Wanted) -> Batch:
        return Batch([self.entry(None, wanted)])


def audit(
    data: Any, formula: str | None = None, *, progress: Progress | None = None, **options: Any
) -> AuditResult:
    """Audit the interactions of a model.

    `data` is a DataFrame or a file's path, with an lme4 `formula`, or a fitted statsmodels or
    pyfixest model alone. The options are those of `interaudit check`, with underscores. `progress`
    is called with a stage's name, its number and the number of stages. Bad input raises InputError.
    """
    return audited(data, formula, options, Caller(progress), "python")


def audited(
    data: Any,
    formula: str | None,
    options: dict[str, Any],
    caller: Caller,
    language: Language,
) -> AuditResult:
    with on_all_cores():
        spec, settings = _specified(data, formula, options)
        studies = bind_each(spec)
        found = run_audit(studies, settings.audit, caller)
    run = run_record(spec, studies[0], settings)
    return AuditResult.of(found, run, inputs_of(data), language)


def _specified(
    data: Any, formula: str | None, options: dict[str, Any]
) -> tuple[ModelSpec, Options]:
    if isinstance(data, RFit):
        return specify_r_fit(data, options)
    if not (is_pyfixest(data) or is_fitted(data)):
        settings = Options.of(options)
        return specify(data, require_formula(formula), settings), settings
    if formula is not None:
        raise InputError("A fitted model brings its own formula. Leave that argument out.")
    return (specify_pyfixest if is_pyfixest(data) else specify_fitted)(data, options)

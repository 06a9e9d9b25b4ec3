"""The Python interface: audit, shape, assert_unambiguous and their results."""

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from interaudit.auditing.pipeline import Audit, Progress, run_audit
from interaudit.auditing.records import model_record
from interaudit.curves.survey import Shape, survey
from interaudit.errors import PASSED, FitError, InputError
from interaudit.formula.functions import column_names
from interaudit.inputs.choices import names_among, texts
from interaudit.inputs.fitted import is_fitted, specify_fitted
from interaudit.inputs.from_r import RFit, specify_r_fit
from interaudit.inputs.options import AUDIT_ONLY, Options
from interaudit.inputs.pyfixest import is_pyfixest, specify_pyfixest
from interaudit.inputs.spec import ModelSpec, specify
from interaudit.model.imputations import bind_each
from interaudit.model.study import Study
from interaudit.procedures.reported import fit_reported
from interaudit.report.entry import Entry
from interaudit.report.writing import PathLike, check_destinations, write_whole
from interaudit.results import FINDINGS, SCHEMA_VERSION, Interaction, Model, Run, Verdict, plain
from interaudit.support.process import single_thread
from interaudit.verdicts import rules
from interaudit.version import __version__

# With fewer rows and crossed cells than this, threads cost more than they save.
THREADED_SIZE = 100_000


@dataclass(frozen=True)
class AuditResult:
    """One model's audit. `result["x:z"]` is a term's Interaction."""

    model: Model
    interactions: tuple[Interaction, ...]
    run: Run
    _audit: Audit = field(repr=False, compare=False)
    _inputs: tuple[str, ...] = field(repr=False, compare=False, default=())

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

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            **plain({"model": self.model, "interactions": self.interactions, "run": self.run}),
        }

    def to_frame(self) -> pd.DataFrame:
        """One row per term. Estimates are missing for a term with several coefficients."""
        rows = []
        for item in self.interactions:
            row: dict[str, Any] = {
                "term": item.term,
                "verdict": str(item.verdict),
                "reason": str(item.reason),
            }
            for name in ("reported", "two_step", "adjusted"):
                test = getattr(item, name)
                for key in ("estimate", "std_error", "statistic"):
                    row[f"{name}_{key}"] = (
                        getattr(test.coefficients[0], key)
                        if len(test.coefficients) == 1
                        else np.nan
                    )
                row[f"{name}_p_value"] = test.p_value
            rows.append(
                {
                    **row,
                    "shift_p_value": item.shift.p_value,
                    "overlap": item.overlap,
                    "sentence": item.sentence,
                }
            )
        return pd.DataFrame(rows)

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

    def to_json(self, path: PathLike | None = None) -> str:
        return _saved(as_json(self.to_dict()), path, self._inputs)

    def to_html(self, path: PathLike | None = None) -> str:
        from interaudit.report.html import audit_page

        return _saved(audit_page([self.entry()]), path, self._inputs)

    def to_markdown(self, path: PathLike | None = None) -> str:
        from interaudit.report.markdown import audit_markdown

        return _saved(audit_markdown([self.entry()]), path, self._inputs)

    def entry(self, name: str | None = None) -> Entry:
        return Entry(
            name, replace(self._audit, model=self.model, interactions=self.interactions), self.run
        )

    def summary(self, verbose: bool = False) -> str:
        """What the command prints."""
        from interaudit.report.terminal import as_text, audit_summary

        return as_text(audit_summary([self.entry()], verbose))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from interaudit.report.html import audit_page

        return audit_page([self.entry()], fragment=True)


@dataclass(frozen=True)
class ShapeResult:
    model: Model
    shape: Shape
    run: Run
    _inputs: tuple[str, ...] = field(repr=False, compare=False, default=())

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema_version": SCHEMA_VERSION,
            "model": plain(self.model),
            **plain(self.shape),
            "run": plain(self.run),
        }

    def to_frame(self) -> pd.DataFrame:
        """The table of powers, best first."""
        return pd.DataFrame(plain(self.shape.fractional_polynomial.table))

    def to_json(self, path: PathLike | None = None) -> str:
        return _saved(as_json(self.to_dict()), path, self._inputs)

    def to_html(self, path: PathLike | None = None) -> str:
        from interaudit.report.html import shape_page

        return _saved(shape_page(self.model, self.shape, self.run), path, self._inputs)

    def __repr__(self) -> str:
        from interaudit.report.terminal import as_text, shape_summary

        return as_text(shape_summary(self.model, self.shape))

    def _repr_html_(self) -> str:
        from interaudit.report.html import shape_page

        return shape_page(self.model, self.shape, self.run, fragment=True)


def audit(
    data: Any, formula: str | None = None, *, progress: Progress | None = None, **options: Any
) -> AuditResult:
    """Audit the interactions of a model.

    `data` is a DataFrame or a file's path, with an lme4 `formula`, or a fitted statsmodels or
    pyfixest model alone. The options are those of `interaudit check`, with underscores. `progress`
    is called with a stage's name, its number and the number of stages. Bad input raises InputError.
    """
    if isinstance(data, RFit):
        spec, settings = specify_r_fit(data, options)
    elif not (is_pyfixest(data) or is_fitted(data)):
        settings = Options.of(options)
        spec = specify(data, _formula(formula), settings)
    elif formula is None:
        spec, settings = (specify_pyfixest if is_pyfixest(data) else specify_fitted)(data, options)
    else:
        raise InputError("A fitted model brings its own formula. Leave that argument out.")
    studies = bind_each(spec)
    with limited_threads(studies[0]):
        found = run_audit(studies, settings.audit, progress)
    run = _run(spec, studies[0], settings)
    return AuditResult(found.model, found.interactions, run, found, _inputs(data))


def shape(
    data: Any, formula: str, variable: str, by: str | None = None, **options: Any
) -> ShapeResult:
    """Describe one variable's main effect; with `by`, also a curve for each of its levels."""
    if unused := [name for name in AUDIT_ONLY if options.get(name) is not None]:
        raise InputError(
            f"The option {unused[0]} belongs to audit(), not to shape(). Leave it out."
        )
    settings = Options.of(options)
    spec = specify(data, _formula(formula), settings, [by] if by else [])
    study = bind_each(spec)[0]
    with limited_threads(study):
        reported = fit_reported(study)
        found = survey(study, variable, by, reported, settings.audit)
        model = model_record(replace(study, outcome=reported.outcome), reported, converged=True)
    return ShapeResult(model, found, _run(spec, study, settings), _inputs(data))


def assert_unambiguous(
    data: Any, formula: str | None = None, *, fail_on: Sequence[str] = FINDINGS, **options: Any
) -> AuditResult:
    """Audit a model, or take its AuditResult, and raise AssertionError unless every term passes."""
    __tracebackhide__ = True
    if isinstance(data, AuditResult) and (ignored := [*options, *(["formula"] if formula else [])]):
        raise InputError(
            f"The audit is already done, so {ignored[0]} would have no effect. Give it to audit()."
        )
    result = data if isinstance(data, AuditResult) else audit(data, formula, **options)
    if result.exit_code(fail_on) != PASSED:
        raise AssertionError(f"The interaction audit did not pass.\n{result!r}")
    return result


def as_json(value: Mapping[str, Any]) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def _formula(formula: object) -> str:
    if not isinstance(formula, str):
        raise InputError('A formula is needed, as text such as "y ~ x * z".')
    return formula


def _inputs(data: object) -> tuple[str, ...]:
    return (
        (os.path.abspath(os.path.expanduser(data)),) if isinstance(data, str | os.PathLike) else ()
    )


def _saved(text: str, path: PathLike | None, inputs: Sequence[str]) -> str:
    if path is not None:
        check_destinations([path], inputs)
        write_whole(path, text)
    return text


def _run(spec: ModelSpec, study: Study, options: Options) -> Run:
    table = spec.table
    versions = {
        "interaudit": __version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "pandas": pd.__version__,
    }
    return Run(
        table.source.name,
        table.fingerprint(
            [*study.sample.columns, *(column_names(spec.subset) if spec.subset else ())]
        ),
        options.audit.alpha,
        options.audit.seed,
        options.changed(),
        versions,
    )


def limited_threads(study: Study) -> AbstractContextManager[None]:
    grouping = study.outcome.grouping
    size = study.rows + (grouping.lead_total * grouping.rest_size if grouping else 0)
    return single_thread() if size < THREADED_SIZE else nullcontext()

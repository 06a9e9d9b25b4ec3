"""shape(), and its result."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from interaudit.api.common import (
    inputs_of,
    require_formula,
    run_record,
    saved,
)
from interaudit.auditing.records import model_record
from interaudit.curves.survey import Shape, survey
from interaudit.errors import InputError
from interaudit.inputs.options import AUDIT_ONLY, Options
from interaudit.inputs.spec import specify
from interaudit.model.imputations import bind_each
from interaudit.procedures.reported import fit_reported
from interaudit.report.formats import as_json
from interaudit.report.writing import PathLike
from interaudit.results import SCHEMA_VERSION, Model, Run, plain
from interaudit.support.parallel import on_all_cores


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
        return saved("json", as_json(self.to_dict()), path, self._inputs)

    def to_html(self, path: PathLike | None = None) -> str:
        from interaudit.report.html import shape_page

        return saved("html", shape_page(self.model, self.shape, self.run), path, self._inputs)

    def __repr__(self) -> str:
        from interaudit.report.terminal import as_text, shape_summary

        return as_text(shape_summary(self.model, self.shape))

    def _repr_html_(self) -> str:
        from interaudit.report.html import shape_page

        return shape_page(self.model, self.shape, self.run, fragment=True)


def shape(
    data: Any, formula: str, variable: str, by: str | None = None, **options: Any
) -> ShapeResult:
    """Describe one variable's main effect; with `by`, also a curve for each of its levels."""
    if unused := [name for name in AUDIT_ONLY if options.get(name) is not None]:
        raise InputError(
            f"The option {unused[0]} belongs to audit(), not to shape(). Leave it out."
        )
    settings = Options.of(options)
    spec = specify(data, require_formula(formula), settings, [by] if by else [])
    if by and spec.formula.response.is_call("Surv"):
        raise InputError("A Cox model has no curve for each level of --by. Use --subset for one.")
    with on_all_cores():
        study = bind_each(spec)[0]
        reported = fit_reported(study)
        found = survey(study, variable, by, reported, settings.audit)
        model = model_record(replace(study, outcome=reported.outcome), reported, converged=True)
    return ShapeResult(model, found, run_record(spec, study, settings), inputs_of(data))

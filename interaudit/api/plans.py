"""plan(), and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import pandas as pd

from interaudit.api.common import (
    inputs_of,
    require_formula,
    run_record,
    saved,
)
from interaudit.errors import InputError
from interaudit.inputs.files.read import read_table
from interaudit.inputs.options import Options, pairs
from interaudit.planning.design import RESPONSE, Assumptions, specify_pool
from interaudit.planning.plan import Planned, make_plan
from interaudit.report.formats import as_json
from interaudit.report.writing import PathLike
from interaudit.results import SCHEMA_VERSION, Chosen, Needed, Run, plain
from interaudit.support.process import single_thread
from interaudit.text import plan as words
from interaudit.text.phrases import visible
from interaudit.text.report import dropped_rows

OPTIONS = (
    "family",
    "subset",
    "contrasts",
    "terms",
    "alpha",
    "k",
    "seed",
    "na",
    "not_na",
    "decimal",
    "sheet",
    "encoding",
    "keep_summaries",
)


@dataclass(frozen=True)
class PlanResult:
    overlap: float
    power: float
    needed: Needed
    chosen: Chosen | None
    assumed: Assumptions
    run: Run
    _planned: Planned = field(repr=False, compare=False)
    _inputs: tuple[str, ...] = field(repr=False, compare=False, default=())

    def chosen_rows(self) -> pd.DataFrame:
        """With all their columns, as they were read."""
        if self._planned.rows is None:
            raise InputError("No rows were chosen. Give choose, the number of rows.")
        return self._planned.study.spec.table.frame.iloc[self._planned.rows].drop(columns=RESPONSE)

    def chosen_csv(self) -> str:
        """Cells of a text file stay as they were typed, so that a code such as 007 survives."""
        spec, rows = self._planned.study.spec, self.chosen_rows()
        if spec.table.source.kind == "text" and self._inputs and spec.table.source.name != "-":
            as_text = replace(spec.reading, labels=frozenset(spec.table.names))
            rows = read_table(self._inputs[0], as_text).frame.loc[rows.index]
        delimiter = ";" if spec.table.source.delimiter == ";" else ","
        return str(rows.to_csv(index=False, sep=delimiter, lineterminator="\n"))

    @property
    def notes(self) -> list[str]:
        sample = self._planned.study.sample
        return [
            *[f"{dropped_rows(sample.dropped)}."] * bool(sample.dropped),
            *self._planned.study.notes,
        ]

    def to_dict(self) -> dict[str, Any]:
        further = {
            "formula": self._planned.study.spec.text,
            "assumed": self.assumed,
            "notes": self.notes,
            "run": self.run,
        }
        return {"schema_version": SCHEMA_VERSION, **plain(self._planned.plan), **plain(further)}

    def to_json(self, path: PathLike | None = None) -> str:
        return saved("json", as_json(self.to_dict()), path, self._inputs)

    def to_html(self, path: PathLike | None = None) -> str:
        from interaudit.report.html import plan_page

        return saved("html", plan_page(self._planned, self.assumed, self.notes), path, self._inputs)

    def __repr__(self) -> str:
        return "\n".join(
            map(visible, [*self.notes, words.ASSUMES, *words.findings(self._planned.plan)])
        )


def plan(
    data: Any,
    formula: str,
    *,
    effect: float,
    noise: float | None = None,
    baseline: float | None = None,
    variance: Mapping[str, float] | None = None,
    choose: int | None = None,
    **options: Any,
) -> PlanResult:
    """The adjusted test's power for a term of size `effect`, from the predictors alone."""
    if unused := [
        name for name, value in options.items() if name not in OPTIONS and value is not None
    ]:
        raise InputError(f"plan() has no option {unused[0]}. It takes: {', '.join(OPTIONS)}.")
    if choose is not None and (
        isinstance(choose, bool) or not isinstance(choose, Integral) or choose < 1
    ):
        raise InputError(f"--choose must be a number of rows, not {choose!r}.")
    given = pairs("variance", variance or {}, "GROUP=NUMBER, such as subject=0.25")
    assumed = Assumptions(
        effect, noise, baseline, {name: _number(text) for name, text in given.items()}
    )
    settings = Options.of(options)
    spec = specify_pool(data, require_formula(formula), settings)
    with single_thread():
        planned = make_plan(spec, assumed, choose, settings.audit)
    found, run = planned.plan, run_record(spec, planned.study, settings)
    return PlanResult(
        found.overlap,
        found.power,
        found.needed,
        found.chosen,
        assumed,
        run,
        planned,
        inputs_of(data),
    )


def _number(text: str) -> float:
    return float(pd.to_numeric(text, errors="coerce"))

"""An audit's tables as data frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from interaudit.report.entry import Batch
from interaudit.results import Cell, CellRatio, Interaction, Interval, Reason, TermTest, Verdict
from interaudit.text.tables import tests_of


def terms_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    rows = []
    for item in items:
        row: dict[str, Any] = {
            "term": item.term,
            "verdict": str(item.verdict),
            "reason": str(item.reason),
        }
        tests = {
            name: getattr(item, name) for name in ("reported", "two_step", "adjusted", "averaged")
        }
        for name, found in (*tests.items(), ("deciding", item.deciding and item.deciding.test)):
            test = found or TermTest()
            for key in ("estimate", "std_error", "statistic"):
                row[f"{name}_{key}"] = (
                    getattr(test.coefficients[0], key) if len(test.coefficients) == 1 else np.nan
                )
            row[f"{name}_p_value"] = np.nan if test.p_value is None else test.p_value
        for end in ("low", "high"):
            ends = [getattr(own, end) for own in item.decisive.coefficients]
            row[f"deciding_{end}"] = ends[0] if len(ends) == 1 else np.nan
        if effects := item.effects:
            row |= _columns("difference_", effects.response and effects.response.difference)
            row |= _columns("reri_", effects.reri)
        rows.append(
            {
                **row,
                "r_squared_change": item.r_squared_change,
                "shift_p_value": item.shift.p_value,
                "overlap": item.overlap,
                "sentence": item.sentence,
            }
        )
    return pd.DataFrame(rows)


def batch_frame(batch: Batch) -> pd.DataFrame:
    """A model that could not be audited has one row, with no term."""
    # A term without tests gives the columns, even if there are no rows.
    blank = Interaction("", Verdict.NOT_AUDITABLE, Reason.ALIASED)
    frame = terms_frame([row.item for row in batch.rows] or [blank]).head(len(batch.rows))
    models = [row.entry.model for row in batch.rows]
    frame.insert(0, "model", [row.entry.name for row in batch.rows])
    deciding = [row.item.deciding for row in batch.rows]
    frame = frame.assign(
        holm_p_value=pd.array([row.holm_p_value for row in batch.rows], float),
        acknowledged=[row.item.acknowledged for row in batch.rows],
        formula=[own and own.formula for own in models],
        rows_used=pd.array([own and own.rows_used for own in models], "Int64"),
        deciding_formula=[own and own.formula for own in deciding],
        deciding_scale=[own and own.scale for own in deciding],
    )
    failed = [
        {"model": own.name, "verdict": str(Verdict.NOT_AUDITABLE), "sentence": own.error.shared}
        for own in batch.entries
        if own.error
    ]
    return pd.concat([frame, pd.DataFrame(failed)], ignore_index=True) if failed else frame


def _columns(prefix: str, record: object) -> dict[str, Any]:
    """The numbers of each of a record's intervals."""
    parts = vars(record).items() if record else ()
    intervals = [(name, own) for name, own in parts if isinstance(own, Interval)]
    return {
        f"{prefix}{name}_{key}": value
        for name, own in intervals
        for key, value in vars(own).items()
        if value is not None
    }


def effects_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    rows = []
    for item, effects in ((item, item.effects) for item in items if item.effects):
        averages = {
            (own.value, own.contrast, *own.within.values()): own
            for own in (effects.response.at if effects.response else ())
        }
        for effect in effects.at:
            row: dict[str, Any] = {"term": item.term, "of": effects.of, "by": effects.by}
            row |= {"value": effect.value, "contrast": effect.contrast}
            row |= {f"within_{name}": value for name, value in effect.within.items()}
            average = averages.get((effect.value, effect.contrast, *effect.within.values()))
            rows.append(row | _columns("", effect) | _columns("response_", average))
    return pd.DataFrame(rows)


def cells_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    rows = []
    for item, effects in ((item, item.effects) for item in items if item.effects):
        cells: list[Cell | CellRatio] = [*effects.cells, *effects.joint]
        for own in cells:
            row: dict[str, Any] = {"term": item.term, "kind": "mean"}
            row |= {f"at_{name}": value for name, value in own.at.items()}
            if isinstance(own, CellRatio):
                row |= {
                    "kind": effects.ratio,
                    **{f"against_{n}": v for n, v in own.against.items()},
                }
            rows.append(row | _columns("", own))
    return pd.DataFrame(rows)


def coefficients_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    return pd.DataFrame(
        {"term": item.term, "test": name, **vars(coefficient), "term_p_value": test.p_value}
        for item in items
        for name, test in tests_of(item).items()
        for coefficient in test.coefficients
    )


def checks_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    return pd.DataFrame(
        {"term": item.term, "check": name, "status": str(check.status), "message": check.message}
        for item in items
        for name, check in item.checks.items()
    )

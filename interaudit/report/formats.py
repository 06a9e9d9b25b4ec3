"""A report in each format. A format's libraries load only if it is asked for."""

import csv
import json
from collections.abc import Callable, Mapping
from typing import Any

from interaudit.report.entry import Batch
from interaudit.report.frames import batch_frame
from interaudit.text.phrases import visible

# A spreadsheet runs a cell that begins with one of these.
FORMULA_SIGNS = ("=", "+", "-", "@")


def as_json(value: Mapping[str, Any]) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def _html(batch: Batch) -> str:
    from interaudit.report.html import audit_page

    return audit_page(batch)


def _markdown(batch: Batch) -> str:
    from interaudit.report.markdown import audit_markdown

    return audit_markdown(batch)


def _csv(batch: Batch) -> str:
    def as_text(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = visible(" ".join(cell.split()))
        return f"'{text}" if text.startswith(FORMULA_SIGNS) else text

    frame = batch_frame(batch).map(as_text)
    return str(frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"))


FORMATS: dict[str, Callable[[Batch], str]] = {
    "json": lambda batch: as_json(batch.document()),
    "markdown": _markdown,
    "html": _html,
    "csv": _csv,
}


def summary(batch: Batch, verbose: bool) -> str:
    from interaudit.report.terminal import as_text, audit_summary

    return as_text(audit_summary(batch, verbose))

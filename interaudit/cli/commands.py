"""What the commands do once their arguments are parsed: run, report, and choose the exit code."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from interaudit import api
from interaudit.api.audits import audited
from interaudit.cli.config import Job, acknowledge
from interaudit.cli.progress import show_progress
from interaudit.errors import BAD_INPUT, NOT_AUDITED, PASSED, InputError, described
from interaudit.report import terminal
from interaudit.report.entry import Entry
from interaudit.report.markdown import audit_markdown
from interaudit.report.writing import captions_in, check_destinations, write_whole
from interaudit.results import FINDINGS, SCHEMA_VERSION
from interaudit.text.phrases import visible_lines

Destinations = Mapping[str, str]


def run_check(
    jobs: Sequence[Job],
    destinations: Destinations,
    inputs: Sequence[Path],
    figures: str | None,
    verbose: bool,
) -> int:
    check_destinations({**destinations, **captions_in(figures)}, inputs)
    entries, documents = [], list[dict[str, Any]]()
    for job in jobs:
        try:
            result, lapsed = _audit(job)
        except Exception as error:
            if job.name is None:
                raise
            # One model's failure must not lose the others' results.
            failure = InputError(described(error).marked.replace(str(job.data), job.data.name))
            code = BAD_INPUT if isinstance(error, InputError) else NOT_AUDITED
            entries.append(Entry(job.name, error=failure, code=code))
            documents.append({"name": job.name, "error": failure.shared})
        else:
            code = result.exit_code(FINDINGS if job.fail_on is None else job.fail_on)
            entries.append(
                replace(result.entry(job.name), code=code, lapsed=lapsed, path=job.shown_path)
            )
            documents.append(
                result.to_dict() if job.name is None else {"name": job.name, **result.to_dict()}
            )

    def html() -> str:
        from interaudit.report.html import audit_page

        return audit_page(entries)

    document = (
        documents[0]
        if jobs[0].name is None
        else {"schema_version": SCHEMA_VERSION, "models": documents}
    )
    writers = {
        "json": lambda: api.as_json(document),
        "markdown": lambda: audit_markdown(entries),
        "html": html,
    }
    if figures:
        from interaudit.report.figures.files import save_figures

        save_figures(entries, figures, inputs)
    _deliver(terminal.audit_summary(entries, verbose), writers, destinations)
    return max(entry.code for entry in entries)


def run_shape(
    data: str,
    formula: str,
    variable: str,
    by: str | None,
    options: Mapping[str, Any],
    destinations: Destinations,
) -> int:
    check_destinations(destinations, [data])
    with show_progress() as progress:
        progress("Fitting the curves", 0, 0)
        result = api.shape(data, formula, variable, by, **options)
    _deliver(
        terminal.shape_summary(result.model, result.shape),
        {"json": result.to_json, "html": result.to_html},
        destinations,
    )
    return PASSED


def run_plan(
    pool: str, formula: str, out: str | None, options: Mapping[str, Any], destinations: Destinations
) -> int:
    destinations = {**destinations, **({"csv": out} if out else {})}
    check_destinations(destinations, [pool])
    if out not in (None, "-") and not str(out).lower().endswith(".csv"):
        raise InputError("The chosen rows are written as CSV. Give --out a name that ends in .csv.")
    result = api.plan(pool, formula, **options)
    writers = {
        "json": result.to_json,
        "html": result.to_html,
        "csv": result.chosen_csv,
    }
    _deliver(Text(repr(result)), writers, destinations)
    return PASSED


def _audit(job: Job) -> tuple[api.AuditResult, tuple[str, ...]]:
    """With a note for each acknowledgment that has lapsed."""
    with show_progress() as progress:
        result = audited(job.data, job.formula, dict(job.options), progress, "shell")
    interactions, lapsed = acknowledge(result.interactions, job.acknowledged)
    model = replace(result.model, notes=(*result.model.notes, *lapsed))
    found = replace(result._audit, interactions=interactions, model=model)
    return api.AuditResult.of(found, result.run, (), "shell"), tuple(lapsed)


def write_reports(writers: Mapping[str, Callable[[], str]], destinations: Destinations) -> None:
    for kind, path in sorted(destinations.items(), key=lambda pair: pair[1] == "-"):
        if path == "-":
            text = writers[kind]()
            sys.stdout.buffer.write((visible_lines(text) if sys.stdout.isatty() else text).encode())
        else:
            write_whole(path, writers[kind]())


def _deliver(
    summary: RenderableType, writers: Mapping[str, Callable[[], str]], destinations: Destinations
) -> None:
    """Files come first, so that a closed pipe cannot lose them.

    The summary yields standard output to a report.
    """
    write_reports(writers, destinations)
    console = Console(stderr="-" in destinations.values(), highlight=False)
    console.width = min(console.width, 110) if console.is_terminal else 100
    with console.capture() as captured:
        console.print(summary)
    console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    sys.stdout.flush()

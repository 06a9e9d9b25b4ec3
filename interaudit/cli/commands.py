"""What the commands do once their arguments are parsed: run, report, and choose the exit code."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from interaudit import api
from interaudit.api.audits import audited
from interaudit.cli.config import Job, acknowledge
from interaudit.cli.progress import BETWEEN_LINES, show_progress
from interaudit.errors import BAD_INPUT, NOT_AUDITED, PASSED, InputError, described
from interaudit.report import terminal
from interaudit.report.entry import Batch, Entry, Wanted
from interaudit.report.formats import FORMATS
from interaudit.report.writing import captions_in, check_destinations, write_whole
from interaudit.results import FINDINGS
from interaudit.support.workers import side_by_side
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
    wanted = Wanted("html" in destinations, bool(figures), models=len(jobs))
    work = [
        (job.name, partial(_entry, job, replace(wanted, number=number, path=job.shown_path)))
        for number, job in enumerate(jobs)
    ]
    batch = Batch(entries_of(work, [job.data for job in jobs]), is_gate=True)
    write_batch(batch, destinations, figures, inputs)
    _show(terminal.audit_summary(batch, verbose), destinations)
    return batch.code


def entries_of(
    jobs: Sequence[tuple[str | None, Callable[[], Entry]]],
    data: Sequence[Path],
    between_lines: float = BETWEEN_LINES,
) -> list[Entry]:
    """One model's failure must not lose the others' results. A single one has no name."""
    if jobs[0][0] is None:
        return [jobs[0][1]()]
    names, found = [str(name) for name, _ in jobs], {}
    work = [partial(_or_failure, name, job) for name, (_, job) in zip(names, jobs, strict=True)]
    with show_progress("Model", between_lines) as progress:
        for index, entry in side_by_side(work, data):
            found[index] = entry or Entry.failed(names[index], described(MemoryError()))
            progress(f"Finished {names[index]}", len(found) - 1, len(jobs))
    return [found[index] for index in range(len(jobs))]


def _or_failure(name: str, job: Callable[[], Entry]) -> Entry:
    try:
        return job()
    except Exception as error:
        code = BAD_INPUT if isinstance(error, InputError) else NOT_AUDITED
        return Entry.failed(name, described(error).with_traceback(None), code)


def _entry(job: Job, wanted: Wanted) -> Entry:
    try:
        with nullcontext() if wanted.models > 1 else show_progress() as progress:
            result = audited(
                job.data, job.formula, dict(job.options), wanted.caller(progress), "shell"
            )
    except InputError as error:
        if job.name is None:
            raise
        raise InputError(error.marked.replace(str(job.data), job.data.name)) from error
    interactions, lapsed = acknowledge(result.interactions, job.acknowledged)
    result = replace(result, _audit=replace(result._audit, interactions=interactions))
    result = result.with_notes(lapsed, "shell")
    code = result.exit_code(FINDINGS if job.fail_on is None else job.fail_on)
    return replace(result.entry(job.name, wanted), code=code, warnings=tuple(lapsed))


def write_batch(
    batch: Batch, destinations: Destinations, figures: str | None, inputs: Sequence[Path]
) -> None:
    if figures:
        from interaudit.report.figures.files import save_figures

        save_figures([own for entry in batch.entries for own in entry.files], figures, inputs)
    write_reports({kind: partial(write, batch) for kind, write in FORMATS.items()}, destinations)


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
    """Files come first, so that a closed pipe cannot lose them."""
    write_reports(writers, destinations)
    _show(summary, destinations)


def _show(summary: RenderableType, destinations: Destinations) -> None:
    """The summary yields standard output to a report."""
    console = Console(stderr="-" in destinations.values(), highlight=False)
    console.width = min(console.width, 110) if console.is_terminal else 100
    with console.capture() as captured:
        console.print(summary)
    console.file.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    sys.stdout.flush()

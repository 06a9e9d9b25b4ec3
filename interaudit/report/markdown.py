"""A report short enough for a CI job's summary."""

import re
from collections.abc import Iterator

from interaudit.report.entry import Batch, Entry
from interaudit.report.words import overview
from interaudit.results import Status
from interaudit.text import report as words
from interaudit.text import tables
from interaudit.text.checks import by_title
from interaudit.text.phrases import p_text, visible


def escaped(text: object) -> str:
    """Text that no Markdown flavor will read as a tag, link, table cell, formula or emphasis."""
    plain = visible(" ".join(str(text).split()))
    plain = re.sub(r"[\\`*_\[\]|$~#!@]|(?<=www)\.|:(?=//|\w+:)", r"\\\g<0>", plain)
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def audit_markdown(batch: Batch) -> str:
    lines = ["## Interaction audit", *(() if batch.is_single else _overview(batch))]
    for entry in batch.entries:
        lines += _entry(entry, batch.is_gate)
    return "\n".join(lines) + "\n"


def _overview(batch: Batch) -> Iterator[str]:
    if batch.is_gate:
        yield from (
            "",
            f"**{words.outcome(batch.code)[0]}:** {escaped(words.overall(batch.codes))}",
        )
    yield from ("", overview.headline(batch), "")
    if table := overview.terms_table(batch):
        header, *rows = (
            f"| {' | '.join(map(escaped, own))} |" for own in (table.header, *table.rows)
        )
        yield from (header, "|---" * len(table.header) + "|", *rows)
    yield from (line for remark in overview.remarks(batch) for line in ("", escaped(remark)))


def _entry(entry: Entry, is_gate: bool) -> Iterator[str]:
    if entry.name is not None:
        yield from ("", f"### {escaped(entry.name)}")
        yield from ("", f"**{words.outcome(entry.code)[0]}**") if is_gate else ()
    if entry.model is None or entry.run is None:
        cause = entry.error.shared.splitlines()[0] if entry.error else ""
        yield from ("", f"**Not audited:** {escaped(cause)}")
        return
    model, items = entry.model, words.findings_first(entry.interactions)
    yield from (
        "",
        f"Model: {escaped(words.formula_line(model))}",
        "",
        escaped(" ".join([words.sample_line(model), *model.notes])),
        "",
    )
    yield f"| Term | Verdict | Reported [{tables.level(entry.run)} interval] | Deciding |"
    yield "|---|---|---|---|"
    for item in items:
        tests = (
            "; ".join(
                f"{tables.estimate_text(test)}, {p_text(test.p_value)} {where}"
                for where, test in cell
                if test.coefficients
            )
            or "–"
            for cell in (tables.given_tests(item), tables.audited_tests(item))
        )
        yield (
            f"| {escaped(item.term)} | **{words.verdict_title(item)}** | "
            f"{' | '.join(map(escaped, tests))} |"
        )
    for item in (item for item in items if len(items) == 1 or not words.is_quiet(item)):
        yield from ("", f"Term **{escaped(item.term)}**: {escaped(item.sentence)}", "")
        if known := words.acknowledgment(item):
            yield f"- {escaped(known)}"
        flagged = by_title(item, Status.FLAGGED)
        yield from (
            f"- Flagged, {title}: {escaped(check.message)}" for title, check in flagged.items()
        )
        for title, status in (("Passed", Status.PASSED), ("Not run", Status.NOT_RUN)):
            if checks := by_title(item, status):
                yield f"- {title}: {', '.join(checks)}."
        for step in item.next_steps:
            before, formula, after = words.parted(step, item)
            # Backticks could end the block, and some renderers read tags or math inside one.
            if formula and not set(formula) & set("`$") and not re.search(r"<\S", formula):
                block = ("  ```r", f"  {visible(' '.join(formula.split()))}", "  ```")
                yield from (
                    f"- Next: {escaped(before)}",
                    *block,
                    *[f"  {escaped(after)}"] * bool(after),
                )
            else:
                yield f"- Next: {escaped(step)}"

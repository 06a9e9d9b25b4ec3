"""A report short enough for a CI job's summary."""

import re
from collections.abc import Iterator, Sequence

from interaudit.report.entry import Entry
from interaudit.text import report as wording
from interaudit.text.phrases import p_text, visible


def escaped(text: object) -> str:
    """Text that no Markdown flavor will read as a tag, link, table cell, formula or emphasis."""
    plain = visible(" ".join(str(text).split()))
    plain = re.sub(r"[\\`*_\[\]|$~#!@]|(?<=www)\.|:(?=//|\w+:)", r"\\\g<0>", plain)
    return plain.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def audit_markdown(entries: Sequence[Entry]) -> str:
    return (
        "\n".join(["## Interaction audit", *(line for entry in entries for line in _entry(entry))])
        + "\n"
    )


def _entry(entry: Entry) -> Iterator[str]:
    if entry.name is not None:
        yield from ("", f"### {escaped(entry.name)}")
    if entry.findings is None or entry.run is None:
        yield from ("", f"**Not audited:** {escaped(wording.cause(entry.error))}")
        return
    model, items = entry.findings.model, wording.findings_first(entry.findings.interactions)
    yield from (
        "",
        f"Model: {escaped(wording.formula_line(model))}",
        "",
        escaped(" ".join([wording.sample_line(model), *model.notes])),
        "",
    )
    yield f"| Term | Verdict | Reported [{wording.level(entry.run)} interval] | Adjusted |"
    yield "|---|---|---|---|"
    for item in items:
        tests = (
            f"{wording.estimate_text(test)}, {p_text(test.p_value)}" if test.coefficients else "–"
            for test in (item.reported, item.adjusted)
        )
        yield (
            f"| {escaped(item.term)} | **{wording.verdict_title(item)}** | "
            f"{' | '.join(map(escaped, tests))} |"
        )
    for item in (item for item in items if not wording.is_quiet(item)):
        yield from ("", f"Term **{escaped(item.term)}**: {escaped(item.sentence)}", "")
        if known := wording.acknowledgment(item):
            yield f"- {escaped(known)}"
        flagged = wording.checks_by_status(item, "flagged")
        yield from (
            f"- Flagged, {title}: {escaped(check.message)}" for title, check in flagged.items()
        )
        for title, status in (("Passed", "passed"), ("Not run", "not_run")):
            if checks := wording.checks_by_status(item, status):
                yield f"- {title}: {', '.join(checks)}."
        yield from (f"- Next: {escaped(step)}" for step in item.next_steps)

"""The other end of `interaudit.R`: audit the fits that it left in a folder, and answer there."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from interaudit.api.audits import audited
from interaudit.cli.commands import entries_of, write_batch
from interaudit.errors import BAD_INPUT, PASSED, InputError, NoInteraction, described
from interaudit.inputs.from_r import RFit, read_request
from interaudit.inputs.options import require_known
from interaudit.report import formats, frames
from interaudit.report.entry import Batch, Entry, Wanted
from interaudit.report.writing import captions_in, check_destinations, write_whole
from interaudit.results import Verdict, plain
from interaudit.text import notes
from interaudit.text.phrases import visible_lines


def answer(folder: Path) -> int:
    request = read_request(folder)
    try:
        write_whole(folder / "answer.json", formats.as_json(_answer(folder, request)))
    except Exception as error:  # standard error may be the console, which shows the progress
        write_whole(folder / "refusal", visible_lines(described(error)))
        if os.environ.get("INTERAUDIT_DEBUG"):
            raise
        return BAD_INPUT
    return PASSED


def _answer(folder: Path, request: dict[str, Any]) -> dict[str, Any]:
    # R writes an empty list as an array.
    reports, given = (dict(request[key] or {}) for key in ("reports", "given"))
    figures, models = reports.pop("figures", None), request["models"]
    check_destinations(reports | captions_in(figures), [])
    require_known(given)
    wanted = Wanted("html" in reports or request["knitting"], bool(figures))
    wanted = replace(wanted, models=sum(model["interacts"] for model in models) or 1)
    jobs = [
        (model["name"], partial(_entry, folder, model, given, replace(wanted, number=number)))
        for number, model in enumerate(models)
    ]
    entries = entries_of(jobs, list(folder.glob("*.rds")), between_lines=0)
    # A fit that is refused, but whose formula shows no interaction, is no loss.
    without = [
        str(entry.name)
        for entry, model in zip(entries, models, strict=True)
        if entry.error and (isinstance(entry.error, NoInteraction) or not model["interacts"])
    ]
    batch = Batch([entry for entry in entries if entry.name not in without], without)
    write_batch(batch, reports, figures, [])
    return {"result": _as_shown(batch).document(), "shown": _shown(batch, request)}


def _entry(folder: Path, model: dict[str, Any], given: dict[str, Any], wanted: Wanted) -> Entry:
    if model["error"]:
        raise InputError(model["error"])
    fit = RFit.read(folder / model["folder"])
    result = audited(fit, None, dict(given), wanted.caller(None), "r")
    aliases = [notes.also_named(model["aliases"])] * bool(model["aliases"])
    warnings = (notes.OWN_COLUMNS,) * bool(fit.description.get("own_columns"))
    result = result.with_notes([*aliases, *warnings], "r")
    return replace(result.entry(model["name"], wanted), warnings=warnings)


def _as_shown(batch: Batch) -> Batch:
    """With R's spelling of options."""

    def shown(entry: Entry) -> Entry:
        parts = {"model": entry.model, "interactions": entry.interactions} if entry.model else {}
        return replace(entry, stored={**entry.stored, **plain(parts)})

    return replace(batch, entries=list(map(shown, batch.entries)))


def _shown(batch: Batch, request: dict[str, Any]) -> dict[str, Any]:
    page = None
    if request["knitting"]:
        from interaudit.report.html import audit_page

        page = audit_page(batch, fragment=True)
    single = frames.terms_frame(batch.entries[0].interactions) if batch.is_single else None
    table = frames.batch_frame(batch) if single is None else single
    return {
        "summary": formats.summary(batch, request["verbose"]),
        "table": table.to_json(orient="records", double_precision=15),
        "markdown": formats.FORMATS["markdown"](batch),
        "html": page,
        "verdicts": list(Verdict),
    }

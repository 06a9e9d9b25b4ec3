"""interaudit.toml: a lab's models, and the findings that it has acknowledged."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from interaudit.errors import InputError
from interaudit.inputs.choices import names_among, one_of, texts
from interaudit.inputs.options import OPTION_TYPES
from interaudit.results import Interaction, Verdict
from interaudit.text import notes

FORMAT = 1


@dataclass(frozen=True)
class Acknowledgment:
    term: str
    verdict: str
    reason: str


@dataclass(frozen=True)
class Job:
    """One model to audit. Only those from a config file have a `name`."""

    name: str | None
    data: Path
    formula: str
    options: Mapping[str, Any]
    fail_on: tuple[str, ...] | None = None
    acknowledged: tuple[Acknowledgment, ...] = ()

    @property
    def shown_path(self) -> str | None:
        """A listed model's data, from the current folder. Reports name no folder outside it."""
        path = Path(os.path.abspath(self.data))
        inside = self.name is not None and path.is_relative_to(Path.cwd())
        return path.relative_to(Path.cwd()).as_posix() if inside else None


def load_jobs(path: Path) -> list[Job]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError as error:
        raise InputError(
            f"There is no {path}. Give a data file and --formula, or list your models in "
            "interaudit.toml."
        ) from error
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as TOML in UTF-8: {error}") from error
    try:
        return _jobs(document, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _table(
    value: object, what: str, allowed: Sequence[str], required: Sequence[str] = ()
) -> dict[str, Any]:
    """A table's keys, where a hyphen is as good as an underscore. Required ones hold text."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a table of keys.")
    table = {
        one_of(f"key in {what}", key.replace("-", "_"), allowed): item
        for key, item in value.items()
    }
    if len(table) < len(value):
        raise InputError(f"{what} has one key twice, with a hyphen and with an underscore.")
    for key in required:
        if not isinstance(table.get(key), str) or not table[key].strip():
            raise InputError(f'{what} needs {key} = "...".')
    return table


def _tables(value: object, what: str) -> list[object]:
    if not isinstance(value, list):
        raise InputError(
            f"Write each entry under its own [[{what}]] heading, with double brackets."
        )
    return value


def _jobs(document: object, folder: Path) -> list[Job]:
    top = _table(document, "the file", ("format", "defaults", "models"))
    if top.get("format", FORMAT) != FORMAT:
        raise InputError(
            f"This release reads format {FORMAT}, not {top['format']!r}. Upgrade interaudit."
        )
    defaults = _table(top.get("defaults", {}), "[defaults]", [*OPTION_TYPES, "data", "fail_on"])
    jobs = []
    for number, entry in enumerate(_tables(top.get("models", []), "models"), 1):
        what, keys = (
            f"model {number}",
            [*OPTION_TYPES, "name", "data", "formula", "fail_on", "acknowledge"],
        )
        model = _table(
            {**defaults, **_table(entry, what, keys)}, what, keys, ("name", "data", "formula")
        )
        known = [
            _acknowledgment(item, what)
            for item in _tables(model.pop("acknowledge", []), "models.acknowledge")
        ]
        fail_on = (
            names_among("verdict", texts("fail_on", model.pop("fail_on")), Verdict)
            if "fail_on" in model
            else None
        )
        jobs.append(
            Job(
                model.pop("name"),
                folder / os.path.expanduser(model.pop("data")),
                model.pop("formula"),
                model,
                fail_on,
                tuple(known),
            )
        )
    if not jobs:
        raise InputError(
            "No models are listed. Add a [[models]] entry with a name, data and a formula."
        )
    if len({job.name for job in jobs}) < len(jobs):
        raise InputError("Two models have the same name. Give each its own.")
    return jobs


def _acknowledgment(entry: object, model: str) -> Acknowledgment:
    keys = ("term", "verdict", "reason")
    known = Acknowledgment(**_table(entry, f"an acknowledgment of {model}", keys, keys))
    one_of("verdict to acknowledge", known.verdict, Verdict)
    return known


def acknowledge(
    interactions: Sequence[Interaction], known: Sequence[Acknowledgment]
) -> tuple[tuple[Interaction, ...], list[str]]:
    """The terms with their acknowledgments, and a note for each that no longer applies."""
    items, lapsed = list(interactions), []
    for entry in known:
        index = next((i for i, item in enumerate(items) if item.is_named(entry.term)), None)
        if index is None:
            lapsed.append(notes.unmatched_acknowledgment(entry.term, entry.reason))
        elif items[index].verdict == entry.verdict:
            items[index] = replace(items[index], acknowledged=entry.reason)
        else:
            now = items[index].verdict
            lapsed.append(notes.lapsed_acknowledgment(entry.term, entry.verdict, now))
    return tuple(items), lapsed

"""Advice names options as the command has them. Python and R users get them as arguments."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from interaudit.auditing.pipeline import Audit
from interaudit.inputs.options import OPTION_TYPES
from interaudit.results import Interaction

Language = Literal["shell", "python", "r"]

KEYWORDS = {f"--{name.replace('_', '-')}": name for name in OPTION_TYPES} | {"--term": "terms"}
# As `shell_word` writes it, without the punctuation that follows.
VALUE = r"""(?:"[^"]*"|(?:'[^']*'|"'")+|[\w+=:./-]*[\w=])"""
OPTION = "|".join(
    rf"{flag}(?![\w-])" + ("" if OPTION_TYPES[name] is bool else f"(?: {VALUE})?")
    for flag, name in KEYWORDS.items()
)
OPTIONS = rf"(?<![\w`-])(?:{OPTION})(?: (?:{OPTION}))*"
NUMBERS = ("alpha", "k", "max_k", "theta", "asymptote", "chance", "replicate_scale")
PAIRS = ("at", "split_from", "reliability")


def respelled(text: str, language: Language) -> str:
    if language == "shell" or "--" not in text:
        return text
    return re.sub(OPTIONS, lambda found: _as_arguments(found[0], language), text)


def _as_arguments(options: str, language: Language) -> str:
    given: dict[str, list[str]] = {}
    for option in re.findall(OPTION, options):
        flag, *values = shlex.split(option)
        given.setdefault(KEYWORDS[flag], []).extend(values)
    sign = "=" if language == "python" else " = "
    spelled = {name: _value(name, values, language) for name, values in given.items()}
    return ", ".join(name + sign + value if value else name for name, value in spelled.items())


def _value(name: str, values: list[str], language: Language) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    in_python = language == "python"
    if OPTION_TYPES[name] is bool:
        return "True" if in_python else "TRUE"
    if name in PAIRS and values:
        pairs: Mapping[str, str] = dict(value.partition("=")[::2] for value in values)
        sign, plain = ": " if in_python else " = ", name == "reliability"
        items = (quoted(key) + sign + (own if plain else quoted(own)) for key, own in pairs.items())
        return ("{%s}" if in_python else "list(%s)") % ", ".join(items)
    texts = ", ".join(values if name in NUMBERS else map(quoted, values))
    return texts if len(values) < 2 else ("[%s]" if in_python else "c(%s)") % texts


def in_language(audit: Audit, language: Language) -> Audit:
    def each(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(respelled(text, language) for text in texts)

    def term(item: Interaction) -> Interaction:
        return replace(
            item,
            sentence=respelled(item.sentence, language),
            next_steps=each(item.next_steps),
            notes=each(item.notes),
            checks={
                name: replace(check, message=respelled(check.message, language))
                for name, check in item.checks.items()
            },
        )

    model = replace(audit.model, notes=each(audit.model.notes))
    return replace(audit, model=model, interactions=tuple(map(term, audit.interactions)))

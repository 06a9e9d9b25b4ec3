"""Checks of what a user chose from a list. The command line needs them before any work starts."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TypeVar

from interaudit.errors import InputError, cell

Name = TypeVar("Name", bound=str)


def one_of(what: str, value: str, allowed: Iterable[Name], of_data: bool = False) -> Name:
    choices = {str(choice): choice for choice in allowed}
    if value not in choices:
        close = difflib.get_close_matches(value, choices, n=1)
        listed = ", ".join(map(repr, choices))
        hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {listed}."
        hint = cell(hint) if of_data else hint
        raise InputError(f"Unknown {what}: {value!r}. {hint}")
    return choices[value]


def texts(name: str, value: object) -> tuple[str, ...]:
    items = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    if not all(isinstance(item, str | Real) for item in items):
        raise InputError(f"The option {name} must be text or a list of texts.")
    return tuple(map(str, items))


def names_among(what: str, given: Sequence[str], allowed: Iterable[Name]) -> tuple[Name, ...]:
    """Names that may also be joined by commas, or be "all" or "none"."""
    names = [
        name.strip().replace("-", "_") for item in given for name in item.split(",") if name.strip()
    ]
    if (given and not names) or ("none" in names and len(names) > 1):
        raise InputError(f"Name at least one {what}, or give none alone.")
    chosen = {one_of(what, name, [*map(str, allowed), "all", "none"]) for name in names}
    return tuple(name for name in allowed if name in chosen or "all" in chosen)

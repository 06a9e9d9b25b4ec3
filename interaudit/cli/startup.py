"""Libraries import parts of each other that the command never uses: a quarter of its start."""

from importlib import import_module
from types import ModuleType
from typing import Any

UNUSED = ("numpy.f2py", "numpy.testing", "scipy.stats")


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self.__name__), name)


def defer_unused() -> None:
    """Each then loads on its first use, and replaces its stand-in."""
    for name in UNUSED:
        package, _, part = name.partition(".")
        vars(import_module(package)).setdefault(part, _Deferred(name))

"""Libraries import parts of each other that the command never uses: a quarter of its start."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

UNUSED = ("numpy.f2py", "numpy.testing", "scipy.stats", "soupsieve")


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def quick_imports() -> Iterator[None]:
    """An unused part loads on its first use, and replaces its stand-in.

    Imports make many objects and little garbage, so sweeping those is time lost.
    """
    gc.disable()
    try:
        for name in UNUSED:
            package, _, part = name.rpartition(".")
            home = vars(import_module(package)) if package else sys.modules
            home.setdefault(part, _Deferred(name))
        yield
    finally:
        gc.freeze()
        gc.enable()

"""Values that are computed once, though several threads may ask for them."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, Self, TypeVar, overload

Value = TypeVar("Value")

# Locks cannot be pickled, so they stay out of the instances.
_under_way: dict[tuple[int, str], threading.Lock] = {}


class cached_property(functools.cached_property[Value]):
    """With a lock for each instance. Python 3.11's own has one for all, and later ones none."""

    @overload
    def __get__(self, instance: None, owner: type[Any] | None = None) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Value: ...

    def __get__(self, instance: object, owner: type[Any] | None = None) -> Self | Value:
        if instance is None:
            return self
        known, name = instance.__dict__, str(self.attrname)
        try:
            with _under_way.setdefault((id(instance), name), threading.Lock()):
                if name not in known:
                    known.setdefault(name, self.func(instance))
        finally:
            _under_way.pop((id(instance), name), None)
        return known[name]


class Once:
    """Costly results by key. A thread that asks for one that is under way waits for it."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
        return self._results[key]

"""Values that are computed once, though several threads may ask for them."""

import functools
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self, TypeVar, overload
from weakref import WeakValueDictionary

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
        self._held: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()

    def __call__(self, key: Hashable, compute: Callable[[], Value], lasting: bool = True) -> Value:
        """A result that is not `lasting` is kept only while something else holds it."""
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._results:
                return self._results[key]
            found = self._held.get(key) or compute()
            (self._results if lasting else self._held)[key] = found
            return found


_by_identity: dict[tuple[Hashable, ...], Any] = {}


def while_alive(owners: Sequence[object], compute: Callable[[], Value], kind: Hashable) -> Value:
    """A function of some objects that never change, kept until the first of them is gone."""
    key = (kind, *map(id, owners))
    if (found := _by_identity.get(key)) is None:
        found = _by_identity[key] = compute()
        endings: list[weakref.finalize[Any, Any]] = []

        def forget() -> None:
            _by_identity.pop(key, None)
            for ending in endings:
                ending.detach()

        endings += [weakref.finalize(own, forget) for own in owners if own is not None]
    return found

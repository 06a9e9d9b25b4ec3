"""Settings that belong to the whole process, borrowed so that concurrent calls restore them."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_settings = threading.RLock()
_controller = cache(ThreadpoolController)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a library's warnings. One thread at a time may change this or any like setting."""
    with _settings, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class _SingleThread:
    """Holds BLAS to one thread from the first caller's entry to the last one's exit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(_controller().limit(limits=1, user_api="blas"))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


single_thread = _SingleThread()

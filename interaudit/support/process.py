"""Settings that belong to the whole process, borrowed so that concurrent calls restore them."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_settings = threading.RLock()
_controller = cache(ThreadpoolController)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a library's warnings. One thread at a time may change this or any like setting."""
    with _settings, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class _Blas:
    """Its limit holds from the first caller's start to the last one's end."""

    lock = threading.Lock()
    holders, allowed = 0, 1
    limit: Any = None


def cores() -> int:
    """Within `single_thread`: BLAS's threads before it, by OMP_NUM_THREADS and the affinity."""
    return _Blas.allowed


@contextmanager
def single_thread() -> Iterator[None]:
    """Hold BLAS to one thread."""
    with _Blas.lock:
        if not _Blas.holders:
            libraries = _controller().select(user_api="blas")
            found = filter(None, (library["num_threads"] for library in libraries.info()))
            _Blas.allowed = min(found, default=os.cpu_count() or 1)
            _Blas.limit = libraries.limit(limits=1)
        _Blas.holders += 1
    try:
        yield
    finally:
        with _Blas.lock:
            _Blas.holders -= 1
            if not _Blas.holders:
                _Blas.limit.restore_original_limits()

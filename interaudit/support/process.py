"""Settings that belong to the whole process, borrowed so that concurrent calls restore them."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_settings = threading.RLock()
_threads = threading.Lock()
_controller = cache(ThreadpoolController)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence a library's warnings. One thread at a time may change this or any like setting."""
    with _settings, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def cores() -> int:
    """As many as BLAS may use, which follows OMP_NUM_THREADS and the process's affinity."""
    found = [library["num_threads"] for library in _controller().select(user_api="blas").info()]
    return min(filter(None, found), default=os.cpu_count() or 1)


@contextmanager
def single_thread() -> Iterator[None]:
    """Hold BLAS to one thread, unless another caller does: only the one who set it can reset it."""
    if not _threads.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _threads.release()

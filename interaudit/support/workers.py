"""Models, terms or checks side by side in processes. Small fits gain little from threads.

Only the command does this: a user's own program may hold locks that a fork would inherit.
"""

import io
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from interaudit.support import parallel, process
from interaudit.support.parallel import MOST_THREADS

Result = TypeVar("Result")

# With larger data, one audit keeps the cores busy, and several would multiply its memory.
LARGEST_FILE = 20_000_000


class _Forking:
    # What the workers inherit: their work, and the objects that they need not send back.
    work: Callable[[int], object]
    known: dict[int, object]


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parallel.forget_team()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker would wait for good once its parent is killed, as by a CI job's time limit."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _pool(size: int) -> Iterator[ProcessPoolExecutor]:
    # A fork has the libraries loaded already, but only on Linux are they safe to use after it.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(size, context, _begin)
    others = set(multiprocessing.active_children())
    try:
        yield pool
    except BaseException:  # such as Ctrl-C, which must not wait for the audits
        for child in set(multiprocessing.active_children()) - others:
            child.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(
    jobs: Sequence[Callable[[], Result]], data: Sequence[Path]
) -> Iterator[tuple[int, Result | None]]:
    """Each job's place and result, as they finish. None where the system killed its process."""
    with process.single_thread():
        size = min(process.cores(), MOST_THREADS, len(jobs))
    if size < 2 or any(path.is_file() and path.stat().st_size > LARGEST_FILE for path in data):
        yield from enumerate(job() for job in jobs)
        return
    left = dict(enumerate(jobs))
    with _pool(size) as pool, suppress(BrokenProcessPool):
        futures = {pool.submit(job): index for index, job in left.items()}
        for future in as_completed(futures):
            yield futures[future], future.result()
            del left[futures[future]]
    # A killed process takes the pool with it. Alone, each job can cost only itself.
    for index, job in left.items():
        with _pool(1) as pool:
            future = pool.submit(job)
            yield index, None if future.exception() else future.result()


def can_fork() -> bool:
    return sys.platform == "linux" and process.cores() > 1


class _Sender(pickle.Pickler):
    def persistent_id(self, value: object) -> int | None:
        return id(value) if id(value) in _Forking.known else None


class _Receiver(pickle.Unpickler):
    def persistent_load(self, key: int) -> object:
        return _Forking.known[key]


def _sent(index: int) -> bytes:
    _Sender(buffer := io.BytesIO()).dump(_Forking.work(index))
    return buffer.getvalue()


@contextmanager
def forked(
    work: Callable[[int], Result],
    count: int,
    known: Sequence[object] = (),
    most: int = MOST_THREADS,
) -> Iterator[Iterator[Result]]:
    """Starts the work for each index, and gives the results in order.

    They refer to our own copies of what is `known`.
    """
    _Forking.work, _Forking.known = work, {id(value): value for value in known}
    try:
        with _pool(min(process.cores(), most, count)) as pool:
            yield (_Receiver(io.BytesIO(sent)).load() for sent in pool.map(_sent, range(count)))
    except BrokenProcessPool as error:  # the system killed one
        raise MemoryError from error
    finally:
        del _Forking.work, _Forking.known

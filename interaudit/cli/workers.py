"""Several models side by side, each in a process. Small audits gain nothing from threads."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from interaudit.support import process
from interaudit.support.parallel import MOST_THREADS

Result = TypeVar("Result")

# With larger data, one audit keeps the cores busy, and several would multiply its memory.
LARGEST_FILE = 20_000_000


@contextmanager
def _pool(size: int) -> Iterator[ProcessPoolExecutor]:
    # A fork has the libraries loaded already, but only on Linux are they safe to use after it.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(size, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))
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

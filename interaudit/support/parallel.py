"""Independent pieces of work, spread over the cores.

How work is cut never depends on the number of cores, and BLAS is held to one thread. So every
sum is taken in one order, and results are the same to the last digit.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from typing import TypeVar

from interaudit.support import process

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds the fits of its own work, so more would cost more memory than they save time.
MOST_THREADS = 4
# With arrays of fewer cells, threads mostly wait for each other's turn at the interpreter.
WORTH_THREADS = 50_000


class _Team:
    def __init__(self, size: int) -> None:
        self.pool = ThreadPoolExecutor(size, "interaudit", self._enlist)
        self.stopped = False
        # What the members ask of the thread that gave them their work. None only wakes it.
        self.errands = SimpleQueue[Callable[[], object] | None]()

    def attend(self, futures: Sequence[Future[Result]]) -> None:
        """Run errands until all are done or the next in order has failed."""
        for future in futures:
            future.add_done_callback(lambda _: self.errands.put(None))
            while not (future.done() and self.errands.empty()):
                if errand := self.errands.get():
                    errand()
            if future.exception():
                return

    def _enlist(self) -> None:
        _thread.team, _thread.is_member = self, True


class _Thread(threading.local):
    team: _Team | None = None
    is_member = False


_thread = _Thread()


@contextmanager
def on_all_cores() -> Iterator[None]:
    """Within this, `each` uses as many threads as BLAS was allowed."""
    with process.single_thread():
        if (size := min(process.cores(), MOST_THREADS)) == 1 or _thread.team:
            yield
            return
        team = _thread.team = _Team(size)
        try:
            yield
        finally:
            _thread.team, team.stopped = None, True
            team.pool.shutdown(cancel_futures=True)


def forget_team() -> None:
    """A forked process has none of its parent's threads."""
    _thread.team = None


def each(
    work: Callable[[Item], Result], items: Iterable[Item], together: bool = True
) -> list[Result]:
    """The results in order, or the first error. Unless `together`, one piece runs at a time."""
    team, pieces = _thread.team, list(items)
    if team is None:
        return list(map(work, pieces))
    # The pool keeps canceled work in its queue for a while, so it gets a list that can be emptied.
    jobs = [partial(work, piece) for piece in pieces]
    if not together or len(jobs) < 2:
        return [_run(jobs, index) for index in range(len(jobs))]
    futures = [
        team.pool.submit(copy_context().run, _run, jobs, index) for index in range(len(jobs))
    ]
    try:
        if not _thread.is_member:
            team.attend(futures)
        # A member never waits for work that no one has begun, so nested calls cannot block.
        for index, future in enumerate(futures if _thread.is_member else []):
            if future.cancel():
                futures[index] = own = Future[Result]()
                try:
                    own.set_result(_run(jobs, index))
                except Exception as error:
                    own.set_exception(error)
                    break
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()
        jobs.clear()


def _run(jobs: Sequence[Callable[[], Result]], index: int) -> Result:
    stop_if_told()
    return jobs[index]()


def stop_if_told() -> None:
    """An error elsewhere, or Ctrl-C, reaches a thread only where it asks."""
    if _thread.team and _thread.team.stopped:
        raise CancelledError


def on_calling_thread(errand: Callable[[], object]) -> None:
    """A user's function may not expect our threads."""
    if _thread.team and _thread.is_member:
        _thread.team.errands.put(errand)
    else:
        errand()


def in_spans(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> list[Result]:
    """For many small items, which a few pieces of work share out."""
    if len(items) == 1:
        return [work(items)]
    count = min(len(items), MOST_THREADS)
    ends = [len(items) * index // count for index in range(count + 1)]
    return each(work, [items[start:stop] for start, stop in pairwise(ends)])

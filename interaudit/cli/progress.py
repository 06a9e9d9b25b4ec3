"""How far a run has come: a bar in a terminal, and now and then a line in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console

from interaudit.auditing.pipeline import Progress
from interaudit.text.phrases import time_left, visible

# Before this many seconds and stages, a guess would be neither needed nor good.
LONG_RUN, LEAST_STAGES = 5.0, 4
BETWEEN_LINES = 30.0


@contextmanager
def show_progress(unit: str = "Step", between_lines: float = BETWEEN_LINES) -> Iterator[Progress]:
    start = monotonic()

    def described(stage: str, done: int, total: int) -> str:
        elapsed = monotonic() - start
        if elapsed < LONG_RUN or done < LEAST_STAGES:
            return visible(stage)
        return f"{time_left(elapsed * (total - done) / done)}. {visible(stage)}"

    if not sys.stderr.isatty():
        last_line = start

        def log(stage: str, done: int, total: int) -> None:
            nonlocal last_line
            if monotonic() - last_line >= between_lines:
                last_line = monotonic()
                print(
                    f"{unit} {done + 1} of {total}. {described(stage, done, total)}",
                    file=sys.stderr,
                )

        yield log
        return
    import rich.progress

    columns = (
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    with rich.progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading the data", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=described(stage, done, total), completed=done, total=total or None
        )

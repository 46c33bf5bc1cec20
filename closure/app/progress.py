"""A progress bar on a terminal, and plain log lines anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from closure.app.workers import is_worker

logger = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives report(fraction done, note="")."""
    if sys.stdout.isatty() and not is_worker():
        columns = (
            TextColumn(title, markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
        )
        with Progress(*columns, TextColumn("{task.fields[note]}", markup=False), refresh_per_second=4) as bar:
            task = bar.add_task(title, total=1, note="")
            yield lambda fraction, note="": bar.update(task, completed=fraction, note=note)
        return
    first: tuple[float, float] | None = None
    last_line = time.monotonic()

    def report(fraction: float, note: str = "") -> None:
        nonlocal first, last_line
        now = time.monotonic()
        first = first or (now, fraction)
        if now - last_line >= SECONDS_BETWEEN_LINES and fraction > first[1]:
            left = timedelta(seconds=round((now - first[0]) * (1 - fraction) / (fraction - first[1])))
            logger.info("%s: %.0f%%, %s left  %s", title, 100 * fraction, left, note)
            last_line = now

    logger.info("%s", title)
    yield report

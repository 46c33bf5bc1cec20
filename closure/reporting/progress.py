"""A progress bar on a terminal, and plain log lines anywhere else."""

import logging
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

logger = logging.getLogger(__name__)
SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    package = logging.getLogger("closure")
    level = package.level
    package.addHandler(handler)
    package.setLevel(logging.INFO)
    try:
        yield
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        with suppress(OSError):  # closing flushes, and the disk may be full
            handler.close()


@contextmanager
def printing_log() -> Iterator[None]:
    """Prints this package's log once, however many such blocks are open."""
    package = logging.getLogger("closure")
    propagate, package.propagate = package.propagate, False
    try:
        with logging_to(logging.StreamHandler(sys.stdout) if propagate else logging.NullHandler()):
            yield
    finally:
        package.propagate = propagate


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Gives report(fraction done, note="")."""
    if sys.stdout.isatty() and not multiprocessing.parent_process():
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


def training_note(history: list[dict[str, Any]]) -> str:
    validated = next((row for row in reversed(history) if row["validation"] is not None), None)
    note = f"loss {history[-1]['loss']:.3g}" if history else ""
    return note + (f", validation {validated['metric']} {validated['validation']:.3g}" if validated else "")

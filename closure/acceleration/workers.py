"""Calls the kernels on several threads, where that is safe: also beside other Python threads, and after a fork."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import torch

from closure.acceleration import concurrency

_this_thread = threading.local()
# Some of numba's threading layers abort if two Python threads enter them at once.
_threads_in_use = threading.Lock()


@contextmanager
def keeping_torch_threads() -> Iterator[None]:
    """Numba's start resets OpenMP, which torch shares."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)


def count_workers(groups: int) -> int:
    return 1 if concurrency.forked_from_numba else min(torch.get_num_threads(), groups, numba.config.NUMBA_NUM_THREADS)


def launch(driver: Any, arguments: tuple[Any, ...], workers: int) -> None:
    """Results do not depend on the number of workers, so one does the work if the others cannot be had."""
    if workers == 1 or concurrency.forked_from_numba or not _threads_in_use.acquire(blocking=False):
        driver(*arguments, 1)
        return
    try:
        if getattr(_this_thread, "workers", None) != workers:
            with keeping_torch_threads():
                numba.set_num_threads(workers)
            _this_thread.workers = workers
        driver(*arguments, workers)
    finally:
        _threads_in_use.release()

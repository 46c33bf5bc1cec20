"""Calls the kernels on several threads, where that is safe: also beside other Python threads, and after a fork."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import torch

OMP_PAUSE_SOFT = 1
_this_thread = threading.local()
# Some of numba's threading layers abort if two Python threads enter them at once.
_threads_in_use = threading.Lock()
_forked = False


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
    return 1 if _forked else min(torch.get_num_threads(), groups, numba.config.NUMBA_NUM_THREADS)


def launch(driver: Any, arguments: tuple[Any, ...], workers: int) -> None:
    """Results do not depend on the number of workers, so one does the work if the others cannot be had."""
    if workers == 1 or _forked or not _threads_in_use.acquire(blocking=False):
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


def _before_fork() -> None:
    """Ends OpenMP's idle threads. A child has none of them, but its first parallel loop would wait for them."""
    if _pause_openmp:
        _pause_openmp(OMP_PAUSE_SOFT)


def _in_child() -> None:
    global _forked
    _forked = True  # numba aborts a child that enters its OpenMP layer
    if not _pause_openmp:
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    _pause_openmp = getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)

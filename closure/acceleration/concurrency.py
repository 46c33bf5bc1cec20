"""What the accelerator needs so that other Python threads, and forked processes, can use it too."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

OMP_PAUSE_SOFT = 1
# Torch keeps part of the state of its modes for the whole process, so one thread at a time prepares or checks.
preparing = threading.RLock()
# Numba aborts such a process if it enters the OpenMP layer.
forked_from_numba = False


@contextmanager
def keeping_torch_threads() -> Iterator[None]:
    """Numba's start resets OpenMP, which torch shares."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)


def _before_fork() -> None:
    """Ends OpenMP's idle threads. A child has none of them, but its first parallel loop would wait for them."""
    if _pause_openmp:
        _pause_openmp(OMP_PAUSE_SOFT)


def _in_child() -> None:
    global forked_from_numba
    forked_from_numba = "numba" in sys.modules
    preparing._at_fork_reinit()  # type: ignore[attr-defined]
    if not _pause_openmp:
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    _pause_openmp = getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)

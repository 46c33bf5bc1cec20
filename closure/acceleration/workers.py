"""Calls the kernels on several threads, where that is safe: also beside other Python threads, and after a fork."""

import threading
from typing import Any

import numba
import numpy as np
import torch

from closure.acceleration import concurrency
from closure.acceleration.loading import compiled_driver

_this_thread = threading.local()
# Some of numba's threading layers abort if two Python threads enter them at once.
_threads_in_use = threading.Lock()


def count_workers(groups: int) -> int:
    return 1 if concurrency.forked_from_numba else min(torch.get_num_threads(), groups, numba.config.NUMBA_NUM_THREADS)


def launch(dtype: np.dtype[Any], arguments: tuple[Any, ...], workers: int) -> None:
    """Results do not depend on the number of workers, so one does the work if the others cannot be had."""
    driver = compiled_driver(dtype)
    if workers == 1 or concurrency.forked_from_numba or not _threads_in_use.acquire(blocking=False):
        for worker in range(workers):
            driver.call(*arguments, worker)
        return
    try:
        if getattr(_this_thread, "workers", None) != workers:
            with concurrency.keeping_torch_threads():
                numba.set_num_threads(workers)
            _this_thread.workers = workers
        compiled_driver(dtype, True).call(*arguments, driver.address)
    finally:
        _threads_in_use.release()

"""Processes that run jobs for another: they share the cores and GPUs, and save and stop when it does."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_busy = threading.Lock()
_stopping = threading.Event()


def cores() -> int:
    """Those that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


def is_worker() -> bool:
    return multiprocessing.parent_process() is not None


@contextmanager
def working(processes: int) -> Iterator[None]:
    """Surrounds each job of a worker, which is one of `processes`. Once interrupted, it starts no other."""
    _prepare()
    import torch

    torch.set_num_threads(max(1, min(torch.get_num_threads(), cores() // processes)))
    if (count := torch.cuda.device_count()) > 1:  # a pool numbers its workers in turn, and "cuda" is the current GPU
        torch.cuda.set_device(sum(multiprocessing.current_process()._identity) % count)
    with _busy:
        try:
            if _stopping.is_set():
                raise KeyboardInterrupt
            yield
        except KeyboardInterrupt:
            _stopping.set()
            raise


def stop_workers() -> bool:
    """Asks each worker to save its job and stop, and returns whether there are any."""
    children = multiprocessing.active_children()
    for child in children:
        child.terminate()
    return bool(children)


@cache
def _prepare() -> None:
    # A pool kills every worker as soon as one dies, so an idle one must outlive the signal while others save.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: _stopping.set())
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """An orphan would hold its run's lock against the command that repeats the killed one."""
    parent = multiprocessing.parent_process()
    while parent and os.getppid() == parent.pid:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)
    with _busy:
        os._exit(1)

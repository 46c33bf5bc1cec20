"""Ctrl-C, SIGTERM, and the SIGUSR2 by which submitit says that a job's time is up."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

TIMEOUT = getattr(signal, "SIGUSR2", None)


@contextmanager
def handling(handler: Callable[..., Any]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM, *([TIMEOUT] if TIMEOUT and callable(signal.getsignal(TIMEOUT)) else [])]
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def interruptible(deferred: bool = False) -> Iterator[list[int]]:
    """Each signal is a KeyboardInterrupt, or if `deferred` one at the block's end, which the list then foretells.

    A timeout is passed on afterwards, so that the launcher requeues a job that has saved and let go of its folder.
    """
    received: list[int] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        if not deferred:
            raise KeyboardInterrupt

    try:
        with handling(stop):
            yield received
    finally:
        if TIMEOUT in received:
            signal.raise_signal(TIMEOUT)
    if received:
        raise KeyboardInterrupt

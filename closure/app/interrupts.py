"""Ctrl-C and SIGTERM."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


@contextmanager
def handling_interrupts(handler: Callable[..., Any]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def terminate_as_interrupt() -> AbstractContextManager[None]:
    return handling_interrupts(signal.default_int_handler)


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Holds Ctrl-C and SIGTERM back until the block ends, so that no update or checkpoint is cut in half."""
    stop = threading.Event()
    with handling_interrupts(lambda *_: stop.set()):
        yield stop
    if stop.is_set():
        raise KeyboardInterrupt

"""Timing on a machine whose speed drifts."""

import platform
import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

SECONDS_PER_TURN = 0.15
# Lets one runtime's idle threads stop spinning before the other's turn.
PAUSE_SECONDS = 0.02


class Timing(NamedTuple):
    """Seconds: the median over rounds, and the distance between their quartiles."""

    median: float
    spread: float

    def __str__(self) -> str:
        digits = 2 if self.median < 0.01 else 1 if self.median < 0.1 else 0
        return f"{1e3 * self.median:.{digits}f} ± {1e3 * self.spread / 2:.{digits}f}"


def _turn(action: Callable[[], object]) -> float:
    time.sleep(PAUSE_SECONDS)
    seconds: list[float] = []
    while sum(seconds) < SECONDS_PER_TURN:
        started = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def interleaved(actions: dict[str, Callable[[], object]], rounds: int) -> dict[str, Timing]:
    """Times warm actions in turns, so that all of them see the same drift."""
    turns = [{name: _turn(action) for name, action in actions.items()} for _ in range(rounds)]
    quartiles = {name: statistics.quantiles([turn[name] for turn in turns], method="inclusive") for name in actions}
    return {name: Timing(middle, upper - lower) for name, (lower, middle, upper) in quartiles.items()}


@cache
def peak_flops(dtype: torch.dtype) -> float:
    """The best rate of a large matrix product, by NumPy's BLAS and by PyTorch's."""
    size = 1536
    matrix = torch.randn(size, size, dtype=dtype)
    array = matrix.numpy()
    return 2 * size**3 / min(_turn(product) for product in (lambda: matrix @ matrix, lambda: array @ array) * 4)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"

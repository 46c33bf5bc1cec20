"""The numbers that the user's objects hold, wherever they were read from."""

from collections.abc import Iterable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch

from closure.calibration.probes import signature
from closure.user_code.live import is_own


def _held(value: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(value, float | torch.Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "fiuc"):
        if not isinstance(value, torch.nn.Parameter):  # weights belong to the seed
            yield value
    elif id(value) not in seen and not isinstance(value, type | ModuleType):
        seen.add(id(value))
        is_table = is_own(type(value).__module__) or type(value).__module__.startswith("scipy.interpolate")
        parts = getattr(value, "__dict__", {}) if is_table else value
        for part in parts.values() if isinstance(parts, dict) else parts if isinstance(parts, list | tuple) else ():
            yield from _held(part, seen)


def held_numbers(values: Iterable[Any]) -> list[Any]:
    """Rounded, and in no particular order, so that neither the machine nor the order of the code counts."""
    return sorted(signature(partial(_as_pairs, numbers)) for numbers in _held(list(values), set()))


def _as_pairs(numbers: Any) -> torch.Tensor:
    array = numbers if isinstance(numbers, torch.Tensor) else torch.tensor(np.array(numbers, complex))
    return torch.view_as_real(array.to(torch.complex128).resolve_conj())

"""What an equation depends on, found by trying it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from closure.equations.base import Equation
from closure.tensors import State, per_sample
from closure.units import by_field

NUMBERS_AT_ONCE = 2**20


@torch.no_grad()
def reads_time(equation: Equation, time: Tensor, u: State) -> bool:
    """Whether the right-hand side does anything with t."""
    uses = []

    class Watched(Tensor):
        @classmethod
        def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is not Tensor.reshape:  # whose result is watched in turn
                uses.append(function)
            return super().__torch_function__(function, types, args, kwargs or {})

    equation(per_sample(time.to(u), u).as_subclass(Watched), u)
    return bool(uses)


@torch.no_grad()
def is_symmetric(equation: Equation, transform: Callable[[State], State], times: Tensor, states: State) -> bool:
    """Whether the linear map `transform` takes solutions to solutions at each of the `times`, for typical `states`.

    A forcing can vanish at round times, or act only for a while, so the times should be many and irregular.
    """
    times = times if reads_time(equation, times[:1], states[:1]) else times[:1].expand(len(states))
    for piece in times.split(max(1, NUMBERS_AT_ONCE // states[0].numel())):
        u = states[torch.arange(len(piece)) % len(states)]
        t = per_sample(piece, u)
        rate = equation(t, u)
        misfit, size = (by_field(x).norm(dim=1) for x in (equation(t, transform(u)) - transform(rate), rate))
        if not (misfit <= 1e-7 * size).all():
            return False
    return True


def times_between(first: float, last: float, count: int) -> Tensor:
    """One random time in each of `count` equal parts of the span."""
    jitter = torch.rand(count, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    return first + (last - first) * (torch.arange(count) + jitter) / count

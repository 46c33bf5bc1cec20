"""What any `nn.Module` needs, whether its parameters are complex, lazy, tied or frozen."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def in_precision[AnyModule: nn.Module](module: AnyModule, dtype: torch.dtype) -> AnyModule:
    """Casts in place. Unlike `module.to(dtype)`, it keeps the imaginary parts of complex weights and buffers."""

    def cast(tensor: Tensor) -> Tensor:
        if tensor.is_complex():
            return tensor.to(dtype.to_complex())
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    return module._apply(cast)


def example_weight(module: nn.Module) -> Tensor:
    """An empty real tensor with the precision and device of the module's weights, or in float64 if it has none."""
    weights = (x for x in module.parameters() if x.is_floating_point() or x.is_complex())
    weight = next(weights, torch.empty(0, dtype=torch.float64))
    return torch.empty(0, dtype=weight.dtype.to_real(), device=weight.device)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global streams of torch, NumPy and Python, and puts them back afterwards."""
    states = np.random.get_state(), random.getstate()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed % 2**64)
        np.random.seed(seed % 2**32)
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(states[0])
            random.setstate(states[1])


def as_real(tensor: Tensor) -> Tensor:
    """A view in which each complex number is a pair of real ones."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def count_numbers(parameters: list[nn.Parameter]) -> int:
    return sum(as_real(parameter).numel() for parameter in parameters)


def initialise_lazy_layers(module: nn.Module, call: Callable[[], object]) -> None:
    """A lazy layer gets its weights at its first call, which `call` makes."""
    if any(map(nn.parameter.is_lazy, chain(module.parameters(), module.buffers()))):
        was_training = module.training
        module.eval()
        with torch.no_grad():
            call()
        module.train(was_training)


def weights_of(module: nn.Module) -> dict[str, Any]:
    """A copy of the module's state on the CPU."""
    return {
        name: value.detach().to("cpu", copy=True) if isinstance(value, Tensor) else copy.deepcopy(value)
        for name, value in module.state_dict().items()
    }

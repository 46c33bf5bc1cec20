"""Tries a user's classes: for slips that broadcasting would hide, and for numbers that show what they do."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from closure.calibration.coarse import rounded
from closure.equations import Equation
from closure.errors import SetupError
from closure.grid import Grid
from closure.models import Model
from closure.modules import as_real, example_weight, in_precision, seeded, trainable
from closure.rollout import advance
from closure.tensors import per_sample
from closure.units import WithNetwork

PROBE_NUMBERS, PROBE_TIMES = 2**15, 64


def require_rate_shape(equation: Equation, name: str) -> None:
    state = torch.zeros(3, equation.channels, *equation.grid.shape, dtype=torch.float64)
    rate = equation.explicit(per_sample(state.new_zeros(3), state), state)
    if getattr(rate, "shape", None) != state.shape:
        raise SetupError(
            f"{name}: {type(equation).__name__}.explicit must return a tensor shaped like u, (batch, channel, *space) "
            f"= {tuple(state.shape)}, not {tuple(getattr(rate, 'shape', ()))}. Its number of fields is `channels`."
        )
    equation.linear(state)  # which refuses a condition that cannot multiply it


def state_at_rest(model: Model, grid: Grid, batch: int) -> Tensor:
    return model.initial_state(example_weight(model).new_zeros(batch, model.observed, *grid.shape))


@torch.no_grad()
def require_output_shape(model: Model, grid: Grid, channels: int) -> None:
    def check(network: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if output.shape != (expected := (len(inputs[0]), channels, *inputs[0].shape[2:])):
            raise SetupError(
                f"{type(network).__name__} gives the shape {tuple(output.shape)} where {expected} is needed. Let it "
                "take the arguments inputs and outputs, which are its numbers of channels, and pad with grid.pad."
            )

    with WithNetwork.within(model).network.register_forward_hook(check):
        advance(model, state_at_rest(model, grid, 3), 1, torch.zeros(3))


@torch.no_grad()
def require_ends_apart(network: nn.Module, inputs: int, grid: Grid) -> None:
    """Refuses a network that feels one wall at the other, and not halfway. This replaces its weights."""
    _fill_weights(network)
    (cells,), u = grid.shape, 0.5 + _uniform(1, inputs, *grid.shape)
    for end, other in ((0, -1), (-1, 0)):
        nudged = u.clone()
        nudged[..., end] += 1
        with seeded(0):
            before = network(u)
        with seeded(0):
            is_felt = (network(nudged) - before).abs().amax((0, 1)) > 0
        if is_felt[other] and not is_felt[cells // 2]:
            raise SetupError(
                f"{type(network).__name__} joins the two ends of the domain, which are walls. In place of roll or "
                "circular padding, pad with grid.pad."
            )


@torch.no_grad()
def require_repeatable(first: Model, second: Model, grid: Grid) -> None:
    """Loading a run builds its model again, which must then be the model that was scored."""
    with seeded(0):
        for parameter in trainable(first):  # a last layer of zeros would hide the others
            parameter.add_(0.1 * torch.randn_like(parameter))
        second.load_state_dict(first.state_dict())
        state = first.initial_state(torch.rand(2, first.observed, *grid.shape, dtype=example_weight(first).dtype))

    def step(model: Model) -> Tensor:
        with seeded(0):
            return advance(model, state, 1, torch.ones(2))[0].nan_to_num()

    expected = step(first)
    # A model that is random on every call cannot be judged.
    if not torch.equal(expected, step(second)) and torch.equal(expected, step(first)):
        raise SetupError(
            "Your equation or network differs each time that it is built, so a saved run could not be loaded. Give its "
            "random generator a seed, or keep what it draws with register_buffer."
        )


def bytes_kept_by_autograd(model: Model, state: Tensor) -> int:
    """Over one snapshot interval, from the `state` of one sample."""
    saved: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> Tensor:
        if tensor.shape[:1] == (1,) and tensor.grad_fn is not None:
            saved[tensor.data_ptr()] = tensor
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        advance(model, state.requires_grad_(), 1, torch.zeros(1))
    return sum(tensor.nbytes for tensor in saved.values())


def _uniform(*shape: int, seed: int = 0) -> Tensor:
    """From NumPy's frozen generator, which gives the same numbers in every version and on every machine."""
    return torch.tensor(np.random.RandomState(seed).random_sample(shape))


@torch.no_grad()
def signature(compute: Callable[[], Tensor]) -> list[float]:
    """A few numbers that change with any sign, shift or size in the result, and not with its rounding."""

    def once() -> Tensor:
        with seeded(0):
            return compute().double().nan_to_num(0, 0, 0).flatten()

    try:
        values = once()
    except Exception:  # code that takes only float32, or only physical values, is known by its text alone
        return []
    if not torch.equal(values, once()):  # and so is code that draws from a generator of its own
        return []
    size = values.norm()
    return [rounded(size), round(float(values @ (_uniform(len(values), seed=1) - 0.5) / size) if size else 0, 6) + 0.0]


def equation_signature(equation: Equation, duration: float, near: Tensor | None = None) -> list[list[float]]:
    """On rough states, which are `near` the given ones or else positive, at times throughout the `duration`."""
    shape = (equation.channels, *equation.grid.shape)
    count = max(2, min(PROBE_TIMES, PROBE_NUMBERS // math.prod(shape)))
    noise = _uniform(count, *shape)
    u = 0.5 + noise if near is None else near[torch.arange(count) % len(near)] * (1 + 0.01 * noise)
    t = per_sample(duration * (torch.arange(count) + _uniform(count)) / count, u)
    # Each part alone, since a stiff term would drown the others.
    return [signature(lambda: equation.explicit(t, u)), signature(lambda: equation.linear(u))]


@torch.no_grad()
def network_signature(network: nn.Module, inputs: int, grid: Grid) -> list[float]:
    """This replaces the network's weights."""
    _fill_weights(network)
    return signature(lambda: network(0.5 + _uniform(2, inputs, *grid.shape)))


def _fill_weights(network: nn.Module) -> None:
    for number, parameter in enumerate(trainable(in_precision(network, torch.float64).eval())):
        as_real(parameter).copy_(0.4 * _uniform(*as_real(parameter).shape, seed=number) - 0.2)

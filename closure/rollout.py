"""The one rollout: for training, evaluation, data generation and forecasts."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.loops import Tensors, scan, scan_mean
from closure.models import Model
from closure.tensors import Snapshots, State, sample_mean
from closure.units import Scaling, Units

Teacher = tuple[Snapshots, Tensor]  # the true snapshots, and a rate from 0 to 1


@dataclass(frozen=True)
class _Advance:
    """One snapshot interval, after which the observed channels are kept, disturbed, blended with data or replaced."""

    model: Model
    teacher: Literal["none", "noise", "blend", "replace"]

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        state, observed = self.model(inputs[0], carry[0]), self.model.observed
        prediction = state[:, :observed] if self.model.hidden else state
        if self.teacher == "none":
            return (state,), (prediction,)
        if self.teacher == "replace":
            return (torch.cat([inputs[1], state[:, observed:]], 1),), ()
        if self.teacher == "noise":
            noisy = prediction + inputs[1]
            return (torch.cat([noisy, state[:, observed:]], 1),), (noisy,)
        blend = prediction + inputs[2] * (inputs[1] - prediction)
        return (torch.cat([blend, state[:, observed:]], 1),), (prediction,)


@dataclass(frozen=True)
class _Scored:
    """Gives the squared error of a prediction. The last inputs are its weight, if any, and the truth."""

    advance: _Advance
    weighted: bool
    logarithmic: bool
    scaling: Scaling | None

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        carry, (prediction,) = self.advance(carry, inputs)
        error = prediction - inputs[-1]
        error = (self.scaling.standard(error) if self.scaling else error).square()
        error = (sample_mean(error) + torch.finfo(error.dtype).eps ** 2).log() if self.logarithmic else error
        return carry, (inputs[-2] * error if self.weighted else error,)


def _numbers(first: int, count: int, ones: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.arange(first, first + count, dtype=dtype, device=device).view(count, *ones)


# A small update would notice making them again. On a GPU they belong to the captured graph.
_kept_numbers = lru_cache(maxsize=64)(_numbers)


def _times(start: Tensor, first: int, count: int, dt: float, like: State) -> Tensor:
    """The times of snapshots first, first + 1, ...; by multiplication, so no error accumulates."""
    ones = (1,) * (like.ndim - 1)
    numbers = (_kept_numbers if start.is_cpu else _numbers)(first, count, ones, start.dtype, start.device)
    times = torch.add(start.reshape(len(start), 1, *ones), numbers, alpha=dt)
    return times if times.dtype == like.dtype else times.to(like.dtype)


def _pieces(inputs: Tensors, truncate: int | None) -> Iterable[Tensors]:
    return zip(*(sequence.split(truncate, 1) for sequence in inputs), strict=True) if truncate else [inputs]


def _body_and_inputs(model: Model, times: Tensor, teacher: Teacher | None) -> tuple[_Advance, Tensors]:
    if teacher:
        return _Advance(model, "blend"), (times, teacher[0], teacher[1].to(times.dtype).expand_as(times))
    return _Advance(model, "none"), (times,)


def warm_up(model: Model, past: Snapshots, time: Tensor) -> State:
    """The model's state at the last snapshot of `past`, which is at `time` (thesis Algorithm 6)."""
    if past.shape[1] < model.warmup:
        raise SetupError(f"This model reads {model.warmup} past snapshots, but got {past.shape[1]}.")
    state, steps = model.initial_state(past[:, -model.warmup]), model.warmup - 1
    if steps:
        inputs = (_times(time, -steps, steps, model.dt, state), past[:, -steps:])
        (state,), _ = scan(_Advance(model, "replace"), (state,), inputs)
    return state


def advance(
    model: Model,
    state: State,
    steps: int,
    time: Tensor,
    teacher: Teacher | None = None,
    checkpoint: bool = False,
    truncate: int | None = None,
    noise: Snapshots | None = None,
) -> tuple[State, Snapshots]:
    """The state `steps` later and the snapshots on the way. See `rollout`."""
    if steps < 1:
        raise SetupError(f"steps must be at least 1, not {steps}.")
    body, inputs = _body_and_inputs(model, _times(time, 0, steps, model.dt, state), teacher)
    if noise is not None:
        if teacher:
            raise SetupError("A rollout takes a teacher or noise. Leave out one of them.")
        body, inputs = _Advance(model, "noise"), (*inputs, noise)
    pieces: list[Snapshots] = []
    for piece in _pieces(inputs, truncate):
        (state,), (predictions,) = scan(body, (state.detach() if pieces else state,), piece, checkpoint)
        pieces.append(predictions)
    return state, torch.cat(pieces, 1) if len(pieces) > 1 else pieces[0]


def rollout(
    model: Model,
    past: Snapshots,
    steps: int,
    time: Tensor | None = None,
    *,
    teacher: Teacher | None = None,
    checkpoint: bool = False,
    truncate: int | None = None,
    noise: Snapshots | None = None,
) -> Snapshots:
    """The `steps` snapshots that follow `past`, whose last snapshot is at `time` (one per sample; default 0).

    With a `teacher`, each next step starts that rate of the way from the prediction to the truth (thesis
    Algorithm 5). `truncate` cuts the gradient every so many steps; `checkpoint` trades memory for recomputation.
    `noise`, shaped like the result, is added after each step, which makes the model stochastic.
    """
    time = past.new_zeros(len(past)) if time is None else time
    return advance(model, warm_up(model, past, time), steps, time, teacher, checkpoint, truncate, noise)[1]


def rollout_error(
    model: Model,
    past: Snapshots,
    reference: Snapshots,
    time: Tensor,
    *,
    weights: Tensor | None = None,
    teacher_rate: Tensor | None = None,
    geometric: bool = False,
    units: Units | None = None,
    checkpoint: bool = False,
    truncate: int | None = None,
) -> Tensor:
    """The mean of weights[step] * (rollout - reference)^2, without ever collecting the rollout.

    With `geometric`, the mean over samples and steps is a geometric one, of the means over space. With `units`,
    each field's error is divided by its scale.
    """
    state, steps = warm_up(model, past, time), reference.shape[1]
    times = _times(time, 0, steps, model.dt, state)
    step, inputs = _body_and_inputs(model, times, None if teacher_rate is None else (reference, teacher_rate))
    if weights is not None:
        inputs = (*inputs, weights.view(times.shape[1:]).expand_as(times))
    body = _Scored(step, weights is not None, geometric, units.of_changes() if units else None)
    errors: list[Tensor] = []
    for piece in _pieces((*inputs, reference), truncate):
        (state,), error = scan_mean(body, (state.detach() if errors else state,), piece, checkpoint)
        errors.append(error * (piece[0].shape[1] / steps) if truncate else error)
    mean = sum(errors[1:], errors[0])
    return mean.exp() if geometric else mean

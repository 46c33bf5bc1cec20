"""The one rollout: for training, evaluation, data generation and forecasts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from closure.conditions import NONE, Conditions
from closure.errors import SetupError
from closure.linear import Linear
from closure.loops import Tensors, scan, scan_mean
from closure.models import Model
from closure.tensors import Snapshots, State, sample_mean
from closure.units import Scaling, Units

Teacher = tuple[Snapshots, Tensor]  # the true snapshots, and a rate from 0 to 1


@dataclass(frozen=True)
class _Step:
    """One snapshot interval, as the body of a scan. Its subclasses change the observed channels afterwards."""

    model: Model

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (state,), (time,) = carry, inputs
        state = self.model(time, state)
        return (state,), (self._observed(state),)

    def _observed(self, state: State) -> State:
        return state[:, : self.model.observed] if self.model.hidden else state

    def _with_observed(self, state: State, observed: State) -> State:
        return torch.cat([observed, state[:, self.model.observed :]], 1)


class _WarmUpStep(_Step):
    """Goes on from the truth, so that only the hidden channels are the model's own."""

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (state,), (time, truth) = carry, inputs
        return (self._with_observed(self.model(time, state), truth),), ()


class _NoisyStep(_Step):
    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (state,), (time, noise) = carry, inputs
        state = self.model(time, state)
        noisy = self._observed(state) + noise
        return (self._with_observed(state, noisy),), (noisy,)


class _TaughtStep(_Step):
    """Gives its own prediction, but goes on from part of the way to the truth."""

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (state,), (time, truth, rate) = carry, inputs
        state = self.model(time, state)
        prediction = self._observed(state)
        return (self._with_observed(state, prediction + rate * (truth - prediction)),), (prediction,)


@dataclass(frozen=True)
class _Scored:
    """The squared error of a prediction. Its inputs are those of `step`, a weight if `weighted`, and the truth."""

    step: _Step
    weighted: bool
    logarithmic: bool
    scaling: Scaling | None
    smoothing: Linear | None

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        if self.weighted:
            *step_inputs, weight, truth = inputs
        else:
            *step_inputs, truth = inputs
        carry, (prediction,) = self.step(carry, tuple(step_inputs))
        error = self.error(prediction, truth)
        return carry, (weight * error if self.weighted else error,)

    def error(self, prediction: State, truth: State) -> Tensor:
        error = self.smoothing(prediction - truth) if self.smoothing else prediction - truth
        error = (self.scaling.standard(error) if self.scaling else error).square()
        return (sample_mean(error) + torch.finfo(error.dtype).eps ** 2).log() if self.logarithmic else error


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


def _step_and_inputs(model: Model, times: Tensor, teacher: Teacher | None) -> tuple[_Step, Tensors]:
    if teacher:
        truth, rate = teacher
        return _TaughtStep(model), (times, truth, rate.to(times.dtype).expand_as(times))
    return _Step(model), (times,)


def warm_up(model: Model, past: Snapshots, time: Tensor, conditions: Conditions = NONE) -> State:
    """The model's state at the last snapshot of `past`, which is at `time` (thesis Algorithm 6)."""
    if past.shape[1] < model.warmup:
        raise SetupError(f"This model reads {model.warmup} past snapshots, but got {past.shape[1]}.")
    state, steps = model.initial_state(past[:, -model.warmup]), model.warmup - 1
    if steps:
        times, truth = _times(time, -steps, steps, model.dt, state), past[:, -steps:]
        body, inputs = conditions.during(_WarmUpStep(model), (times, truth), time - steps * model.dt, model.dt)
        (state,), _ = scan(body, (state,), inputs)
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
    conditions: Conditions = NONE,
) -> tuple[State, Snapshots]:
    """The state `steps` later and the snapshots on the way. See `rollout`."""
    if steps < 1:
        raise SetupError(f"steps must be at least 1, not {steps}.")
    times = _times(time, 0, steps, model.dt, state)
    step, inputs = _step_and_inputs(model, times, teacher)
    if noise is not None:
        if teacher:
            raise SetupError("A rollout takes a teacher or noise. Leave out one of them.")
        step, inputs = _NoisyStep(model), (times, noise)
    body, inputs = conditions.during(step, inputs, time, model.dt)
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
    conditions: Conditions = NONE,
) -> Snapshots:
    """The `steps` snapshots that follow `past`, whose last snapshot is at `time` (one per sample; default 0).

    With a `teacher`, each next step starts that rate of the way from the prediction to the truth (thesis
    Algorithm 5). `truncate` cuts the gradient every so many steps; `checkpoint` trades memory for recomputation.
    `noise`, shaped like the result, is added after each step, which makes the model stochastic.
    """
    time = past.new_zeros(len(past)) if time is None else time
    state = warm_up(model, past, time, conditions)
    return advance(model, state, steps, time, teacher, checkpoint, truncate, noise, conditions)[1]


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
    conditions: Conditions = NONE,
    smoothing: Linear | None = None,
    further: Callable[[Snapshots, Snapshots], Tensor] | None = None,
) -> Tensor:
    """The mean of weights[step] * (rollout - reference)^2, plus `further(rollout, reference)`.

    With `geometric`, the mean over samples and steps is a geometric one, of the means over space. With `units`,
    each field's error is divided by its scale, and `smoothing` acts on the error first. Unless `further` needs it, the
    rollout is never collected.
    """
    state, steps = warm_up(model, past, time, conditions), reference.shape[1]
    times = _times(time, 0, steps, model.dt, state)
    teacher = None if teacher_rate is None else (reference, teacher_rate)
    step, inputs = _step_and_inputs(model, times, teacher)
    scored = _Scored(step, weights is not None, geometric, units.of_changes() if units else None, smoothing)
    if further:
        _, prediction = advance(model, state, steps, time, teacher, checkpoint, truncate, None, conditions)
        by_step = (
            scored.error(prediction.flatten(0, 1), reference.flatten(0, 1)).view(len(past), steps, -1).mean((0, 2))
        )
        mean = (by_step if weights is None else weights * by_step).mean()
        return (mean.exp() if geometric else mean) + further(prediction, reference)
    if weights is not None:
        inputs = (*inputs, weights.view(times.shape[1:]).expand_as(times))
    body, inputs = conditions.during(scored, (*inputs, reference), time, model.dt)
    errors: list[Tensor] = []
    for piece in _pieces(inputs, truncate):
        (state,), error = scan_mean(body, (state.detach() if errors else state,), piece, checkpoint)
        piece_times, *_ = piece
        errors.append(error * (piece_times.shape[1] / steps) if truncate else error)
    mean = sum(errors[1:], errors[0])
    return mean.exp() if geometric else mean

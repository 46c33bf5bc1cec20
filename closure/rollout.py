"""The one rollout: for training, evaluation, data generation and forecasts."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.loops import Tensors, scan
from closure.models import Model
from closure.tensors import Snapshots, State

Teacher = tuple[Snapshots, Tensor]  # the true snapshots, and a rate from 0 to 1


@dataclass(frozen=True)
class _Advance:
    """One snapshot interval, after which the observed channels are kept, blended with data, or replaced."""

    model: Model
    teacher: Literal["none", "blend", "replace"]

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        state, observed = self.model(inputs[0], carry[0]), self.model.observed
        prediction = state[:, :observed] if self.model.hidden else state
        if self.teacher == "none":
            return (state,), (prediction,)
        if self.teacher == "replace":
            return (torch.cat([inputs[1], state[:, observed:]], 1),), ()
        blend = prediction + inputs[2] * (inputs[1] - prediction)
        return (torch.cat([blend, state[:, observed:]], 1),), (prediction,)


def _times(start: Tensor, first: int, count: int, dt: float, like: State) -> Tensor:
    """The times of snapshots first, first + 1, ...; by multiplication, so no error accumulates."""
    offsets = torch.arange(first, first + count, dtype=start.dtype, device=start.device) * dt
    return (start[:, None] + offsets).to(like.dtype).view(len(like), count, *[1] * (like.ndim - 1))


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
) -> tuple[State, Snapshots]:
    """The state `steps` later and the snapshots on the way. See `rollout`."""
    if steps < 1:
        raise SetupError(f"steps must be at least 1, not {steps}.")
    times = _times(time, 0, steps, model.dt, state)
    inputs: Tensors = (times,)
    if teacher:
        inputs = (times, teacher[0], teacher[1].to(times.dtype).expand_as(times))
    body, pieces = _Advance(model, "blend" if teacher else "none"), []
    for start in range(0, steps, truncate or steps):
        piece = tuple(sequence[:, start : start + truncate] for sequence in inputs) if truncate else inputs
        (state,), (predictions,) = scan(body, (state.detach() if start else state,), piece, checkpoint)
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
) -> Snapshots:
    """The `steps` snapshots that follow `past`, whose last snapshot is at `time` (one per sample; default 0).

    With a `teacher`, each next step starts that rate of the way from the prediction to the truth (thesis
    Algorithm 5). `truncate` cuts the gradient every so many steps; `checkpoint` trades memory for recomputation.
    """
    time = past.new_zeros(len(past)) if time is None else time
    return advance(model, warm_up(model, past, time), steps, time, teacher, checkpoint, truncate)[1]

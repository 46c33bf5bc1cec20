"""Losses of a model on a batch of windows. Each is a mean over space, predicted steps and batch."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.equations import Equation
from closure.errors import SetupError
from closure.loops import Tensors, scan_mean
from closure.models import ContinuousModel, Model
from closure.rollout import rollout_error


class Disturbance(NamedTuple):
    """What training, unlike validation, does to a model's inputs."""

    noise: Tensor | None = None  # added to the given snapshots
    teacher_rate: Tensor | None = None


UNDISTURBED = Disturbance()


class Objective(Protocol):
    def __call__(self, model: Model, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor: ...


@dataclass(frozen=True)
class TrajectoryLoss:
    """The error of a rollout over each window after its first `context` snapshots.

    The squared error at time t has weight exp(-2 * decay * t), normalised as in thesis (5.8).
    """

    context: int = 1
    decay: float = 0.0
    checkpoint: bool = False
    truncate: int | None = None

    def __call__(self, model: Model, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor:
        past, reference = batch.snapshots[:, : self.context], batch.snapshots[:, self.context :]
        steps, (noise, rate), weights = reference.shape[1], disturbance, None
        if self.decay:
            exponents = -2 * self.decay * batch.dt * torch.arange(steps, dtype=past.dtype, device=past.device)
            weights = steps * exponents.softmax(0)
        return rollout_error(
            model,
            past if noise is None else past + noise,
            reference,
            batch.start_times + (self.context - 1) * batch.dt if self.context > 1 else batch.start_times,
            weights=weights,
            teacher_rate=rate,
            checkpoint=self.checkpoint,
            truncate=self.truncate,
        )


@dataclass(frozen=True)
class DerivativeLoss:
    """The error of the right-hand side against the derivatives at each window's first snapshot."""

    def __call__(self, model: Model, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor:
        equation = equation_to_fit(model)
        if batch.derivatives is None:
            raise SetupError("This data has no derivatives. Use training.labels=finite_difference.")
        u = batch.snapshots[:, :1]
        time = batch.start_times.to(u.dtype).view(-1, *[1] * (u.ndim - 1))
        noisy = u if disturbance.noise is None else u + disturbance.noise
        return scan_mean(_SlopeError(equation), (), (time, noisy, batch.derivatives[:, :1]))[1]


def equation_to_fit(model: Model) -> Equation:
    if not isinstance(model, ContinuousModel) or model.hidden:
        raise SetupError(
            "Derivative fitting needs a right-hand side of the observed state alone, which discrete, delay and "
            "latent models do not have. Use training=single_step or training=trajectory."
        )
    return model.equation


@dataclass(frozen=True)
class _SlopeError:
    equation: Equation

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        time, u, label = inputs
        return (), ((self.equation(time, u) - label).square(),)

"""Losses of a model on a batch of windows. Each is a mean over space, predicted steps and batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.equations import Equation
from closure.errors import SetupError
from closure.linear import Linear
from closure.loops import Tensors, scan, scan_mean
from closure.models import ContinuousModel, Model
from closure.rollout import rollout, rollout_error
from closure.units import Scaling, Units


class Disturbance(NamedTuple):
    """What training, unlike validation, does to a model's inputs."""

    noise: Tensor | None = None  # added to the given snapshots
    teacher_rate: Tensor | None = None


UNDISTURBED = Disturbance()


class LossTerm(NamedTuple):
    """`function(prediction, reference)` of whole windows, (batch, time, channel, *space). Its mean is weighted."""

    function: Callable[[Tensor, Tensor], Tensor]
    weight: float = 1.0


class Objective(Protocol):
    def __call__(self, model: Model, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor: ...

    def residuals(self, model: Model, batch: Trajectories) -> Tensor:
        """The vector whose mean square is the plain loss."""


@dataclass(frozen=True)
class TrajectoryLoss:
    """The error of a rollout over each window after its first `context` snapshots.

    The squared error at time t has weight exp(-2 * decay * t), normalised as in thesis (5.8). A `geometric` mean
    over samples and steps suits a chaotic system, whose valid prediction time goes with the logarithm of the error.
    With `units`, each field's error is divided by its scale. The `terms` are added.
    """

    context: int = 1
    decay: float = 0.0
    checkpoint: bool = False
    truncate: int | None = None
    geometric: bool = False
    units: Units | None = None
    terms: tuple[LossTerm, ...] = ()
    smoothing: Linear | None = None  # of the error

    def __call__(self, model: Model, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor:
        past, reference = self._split(batch)
        noise, rate = disturbance
        return rollout_error(
            model,
            past if noise is None else past + noise,
            reference,
            self._time(batch),
            weights=self._weights(batch),
            geometric=self.geometric,
            units=self.units,
            teacher_rate=rate,
            checkpoint=self.checkpoint,
            truncate=self.truncate,
            conditions=batch.conditions,
            smoothing=self.smoothing,
            further=self._further if self.terms else None,
        )

    def _further(self, prediction: Tensor, reference: Tensor) -> Tensor:
        # Copies, since a function may write into its arguments.
        values = (weight * function(prediction.clone(), reference.clone()).mean() for function, weight in self.terms)
        return sum(values, prediction.new_zeros(()))

    def residuals(self, model: Model, batch: Trajectories) -> Tensor:
        past, reference = self._split(batch)
        errors = rollout(model, past, reference.shape[1], self._time(batch), conditions=batch.conditions) - reference
        errors = self.smoothing(errors) if self.smoothing else errors
        errors = (self.units.of_changes().standard(errors, 2) if self.units else errors).flatten(2)
        weights = self._weights(batch)
        return (errors if weights is None else errors * weights.sqrt()[:, None]).flatten()

    def _split(self, batch: Trajectories) -> Tensors:
        return batch.snapshots.split_with_sizes((self.context, batch.length - self.context), 1)

    def _time(self, batch: Trajectories) -> Tensor:
        return batch.start_times + (self.context - 1) * batch.dt if self.context > 1 else batch.start_times

    def _weights(self, batch: Trajectories) -> Tensor | None:
        if not self.decay:
            return None
        steps, like = batch.length - self.context, batch.snapshots
        exponents = -2 * self.decay * batch.dt * torch.arange(steps, dtype=like.dtype, device=like.device)
        return steps * exponents.softmax(0)


@dataclass(frozen=True)
class DerivativeLoss:
    """The error of the right-hand side against the derivatives at each window's first snapshot.

    With `units`, it is the error that this makes over one snapshot interval, divided by each field's scale.
    """

    units: Units | None = None
    smoothing: Linear | None = None  # of the error

    def __call__(self, model: Model, batch: Trajectories, disturbance: Disturbance = UNDISTURBED) -> Tensor:
        with batch.conditions.at(batch.start_times, batch.snapshots[:, 0]):
            return scan_mean(self._body(model, squared=True), (), self._inputs(batch, disturbance.noise))[1]

    def residuals(self, model: Model, batch: Trajectories) -> Tensor:
        with batch.conditions.at(batch.start_times, batch.snapshots[:, 0]):
            return scan(self._body(model, squared=False), (), self._inputs(batch, None))[1][0].flatten()

    def _body(self, model: Model, squared: bool) -> _SlopeError:
        scaling = self.units.of_changes() if self.units else None
        return _SlopeError(equation_to_fit(model), squared, scaling, self.smoothing, model.dt)

    def _inputs(self, batch: Trajectories, noise: Tensor | None) -> Tensors:
        if batch.derivatives is None:
            raise SetupError("This data has no derivatives. Use training.labels=finite_difference.")
        u = batch.snapshots[:, :1]
        time = batch.start_times.to(u.dtype).view(-1, *[1] * (u.ndim - 1))
        return time, u if noise is None else u + noise, batch.derivatives[:, :1]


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
    squared: bool
    scaling: Scaling | None
    smoothing: Linear | None
    dt: float

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        time, u, label = inputs
        error = self.equation(time, u) - label
        error = self.smoothing(error) if self.smoothing else error
        error = self.dt * self.scaling.standard(error) if self.scaling else error
        return (), (error.square() if self.squared else error,)

"""One update: loss, gradient, clipping and optimiser step."""

import math
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from closure.data import Trajectories
from closure.errors import SetupError
from closure.loops import differentiating_through
from closure.models import Model
from closure.modules import as_real, count_numbers, trainable
from closure.tensors import full_precision, one_thread
from closure.training.direct_search import MOST_CONSTANTS, DirectSearch
from closure.training.gauss_newton import GaussNewton
from closure.training.objectives import UNDISTURBED, Disturbance
from closure.training.optimisers import make_optimiser
from closure.training.penalties import PENALTIES
from closure.training.stage import Stage

LARGEST_FULL_MATRIX = 4000


def gather_parameters(parameters: list[nn.Parameter], aligned: bool = True) -> tuple[Tensor, list[Tensor]]:
    """One real vector that the parameters and their gradients become views of, so that an update is a few operations.

    Also gives each parameter's piece of it. If `aligned`, a piece that could be read as complex numbers starts at an
    even position, as PyTorch requires.
    """
    sources, starts, size = [as_real(parameter.detach()) for parameter in parameters], [], 0
    for source in sources:
        size += size % 2 if aligned and source.numel() % 2 == 0 else 0
        starts.append(size)
        size += source.numel()
    vector, gradient, pieces = sources[0].new_zeros(size), sources[0].new_zeros(size), []
    for parameter, source, start in zip(parameters, sources, starts, strict=True):
        views = [whole[start : start + source.numel()].view(source.shape) for whole in (vector, gradient)]
        views[0].copy_(source)
        parameter.data, parameter.grad = map(torch.view_as_complex, views) if parameter.is_complex() else views
        # SOAP needs an axis, also for a single number.
        pieces.append(torch.atleast_1d(views[0]).detach())
        pieces[-1].grad = torch.atleast_1d(views[1])
    vector = vector.detach()
    vector.grad = gradient
    return vector.requires_grad_(), pieces


def require_trainable(stage: Stage, parameters: list[nn.Parameter]) -> None:
    count = count_numbers(parameters)
    if not count:
        raise SetupError("The model has no parameters to train.")
    if stage.optimiser == "gauss_newton" and parameters[0].dtype.to_real() != torch.float64:
        raise SetupError("gauss_newton takes finite differences, which need dtype=float64.")
    if stage.optimiser == "nelder_mead" and (count > MOST_CONSTANTS or not all(x.all() for x in parameters)):
        raise SetupError(
            f"nelder_mead scales up to {MOST_CONSTANTS} constants that are not 0. Use training.optimiser=soap."
        )
    if stage.optimiser in ("full_soap", "gauss_newton") and count > LARGEST_FULL_MATRIX:
        raise SetupError(
            f"{stage.optimiser} keeps a matrix over all {count} parameters, which is too slow beyond "
            f"{LARGEST_FULL_MATRIX}. Use training.optimiser=soap."
        )


class Update:
    """Calling it trains the model on one batch. No step is ever taken on a gradient that is not finite."""

    def __init__(self, model: Model, stage: Stage) -> None:
        self.model, self.stage, self.objective = model, stage, stage.loss(model)
        self.parameters = trainable(model)
        require_trainable(stage, self.parameters)
        self._gather(aligned=True)
        # Fused Adam can skip a step on the device, so nothing waits for the host.
        self.steps_on_device = stage.optimiser == "adam" and self.vector.is_cuda

    def _gather(self, aligned: bool) -> None:
        self.vector, pieces = gather_parameters(self.parameters, aligned)
        self.optimiser = make_optimiser(self.stage, self.vector, pieces)

    def __call__(
        self, batch: Trajectories, disturbance: Disturbance = UNDISTURBED, rate: float | None = None
    ) -> Tensor:
        """Returns the loss, or NaN if the step was skipped."""
        self.set_rate(self.stage.learning_rate if rate is None else rate)
        if isinstance(self.optimiser, GaussNewton):
            return self.optimiser.fit(partial(self.objective.residuals, self.model, batch))
        if isinstance(self.optimiser, DirectSearch):
            self.optimiser.step()
            with torch.no_grad():
                return self.objective(self.model, batch, disturbance)
        with full_precision(self.vector):
            return self.finish(self.device_work(batch, disturbance))

    def validated(self, cost: float) -> None:
        if isinstance(self.optimiser, DirectSearch):
            self.optimiser.tell(cost)

    def set_rate(self, rate: float) -> None:
        (group,) = self.optimiser.param_groups
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(rate)
        else:
            group["lr"] = rate

    def load_optimiser_state(self, saved: dict[str, Any]) -> None:
        """Also from another device: the options that depend on the device stay as they are here."""
        moments = saved["state"].get(0, {}).get("exp_avg")
        if self.stage.optimiser != "soap" and moments is not None and len(moments) != len(self.vector):
            self._gather(aligned=False)  # as in the checkpoints of release 0.1
        (own,), (stored,) = self.optimiser.param_groups, saved["param_groups"]
        kept = {key: own[key] for key in ("lr", "fused", "capturable") if key in own}
        self.optimiser.load_state_dict(saved | {"param_groups": [stored | kept]})

    def device_work(self, batch: Trajectories, disturbance: Disturbance) -> Tensor:
        """All that needs no answer from the device, and can therefore be captured in a CUDA graph."""
        stage, gradient = self.stage, self.vector.grad
        assert gradient is not None
        with differentiating_through(self.vector):
            loss = self.objective(self.model, batch, disturbance)
        if stage.penalty:
            loss = loss + stage.penalty_weight * PENALTIES[stage.penalty](self.model)
        gradient.zero_()
        loss.backward()
        # The norm overflows exactly when the optimiser's squares would.
        norm = torch.linalg.vector_norm(gradient)
        if stage.clip:
            gradient.mul_((stage.clip / norm).clamp(max=1))
        loss = torch.add(loss.detach(), norm, alpha=0)
        if self.steps_on_device:
            self.optimiser.found_inf = (~loss.isfinite()).float()  # type: ignore[attr-defined]
            self.optimiser.step()
        return loss

    def finish(self, loss: Tensor) -> Tensor:
        if not self.steps_on_device and math.isfinite(loss.item()):
            with nullcontext() if self.stage.optimiser == "adam" else one_thread():
                self.optimiser.step()
        return loss

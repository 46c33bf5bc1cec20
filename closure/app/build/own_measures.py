"""The user's own terms of the loss, and diagnostics. Each is a function of forecasts and their references."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from closure import resources
from closure.app.build import equations
from closure.app.build.targets import function, target
from closure.app.config.schema import AUTO, Call, Resolved
from closure.errors import SetupError
from closure.evaluation.diagnostics import DIAGNOSTICS, Diagnostic, TestedModel, of_forecasts, plain
from closure.modules import in_precision, seeded
from closure.signatures import signature
from closure.training.objectives import LossTerm


def _measure(settings: Resolved, spec: Call, name: str, **context: Any) -> Callable[[Tensor, Tensor], Any]:
    with seeded(0):
        made = function(settings, spec, name, grid=equations.state_grid(settings), dt=settings.interval, **context)
    if not isinstance(made, nn.Module):
        return made
    module = in_precision(made, getattr(torch, settings.dtype)).requires_grad_(False)
    return lambda prediction, reference: module.to(prediction.device)(prediction, reference)


def loss_terms(settings: Resolved) -> tuple[LossTerm, ...]:
    named = settings.training.loss_terms.items()
    return tuple(LossTerm(_measure(settings, spec, f"training.loss_terms.{name}"), spec.weight) for name, spec in named)


def diagnostics(settings: Resolved) -> dict[str, Diagnostic]:
    """Each has the name of its function or class."""

    def measure_for(spec: Call, tested: TestedModel) -> Callable[[Tensor, Tensor], Any]:
        return _measure(settings, spec, "evaluation.diagnostics", model=tested.model, data=tested.test)

    found: dict[str, Diagnostic] = {}
    for spec in settings.evaluation.own_diagnostics:
        if (name := str(spec.target).rpartition(".")[2]) in (*found, *DIAGNOSTICS, "baseline", "format"):
            raise SetupError(f"A diagnostic is named after its function, and {name} is taken. Rename the function.")
        found[name] = of_forecasts(partial(measure_for, spec))
    return found


def check(settings: Resolved, steps: int) -> None:
    """Tries each on random fields, so that no training is lost to a slip. A diagnostic that asks for more is not."""
    shape = (2, 2, steps, equations.interior(settings).channels, *equations.state_grid(settings).shape)
    with seeded(0):
        fields = 0.5 + torch.rand(shape, dtype=getattr(torch, settings.dtype))
    prediction, reference = fields if settings.device == AUTO else fields.to(resources.device(settings.device))
    for spec in settings.evaluation.own_diagnostics:
        if _needs_fields_alone(settings, spec):
            plain(_measure(settings, spec, "evaluation.diagnostics")(prediction.clone(), reference.clone()))
    diagnostics(settings)
    for name, term in zip(settings.training.loss_terms, loss_terms(settings), strict=True):
        value = term.function(prediction.clone().requires_grad_().clone(), reference.clone())
        if not (isinstance(value, Tensor) and value.requires_grad and value.is_floating_point()):
            raise SetupError(
                f"training.loss_terms.{name} must give a real tensor that depends on its first argument through "
                "PyTorch's operations. NumPy, .item() and .detach() lose the gradient."
            )


def _needs_fields_alone(settings: Resolved, spec: Call) -> bool:
    return not {"model", "data"} & signature(target(settings, spec, "evaluation.diagnostics")).parameters.keys()

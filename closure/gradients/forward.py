"""Forward sensitivity (thesis Algorithm 4)."""

from typing import Any

import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.errors import SetupError
from closure.loops import forbid_recording, plain_scan, scanning_with
from closure.modules import as_real, trainable
from closure.solvers import SchemeSolver, Solver, Step, Work
from closure.tensors import PerSample, State


class ForwardSensitivity(Solver):
    """Carries the sensitivities to the parameters and to the start state forwards over each interval.

    Their equations are solved by the state's own scheme and steps, which is forward-mode differentiation of
    those steps. The cost grows with the number of parameters plus unknowns.
    """

    def __init__(self, solver: Solver) -> None:
        if not isinstance(solver, SchemeSolver):
            raise SetupError("Forward sensitivity cannot pass through torchdiffeq. Use solver=tsit5.")
        self.solver = solver

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        interval = _Interval(equation, self.solver.bind(equation, dt, work))

        def advance(t: PerSample, u: State) -> State:
            if not torch.is_grad_enabled():
                return interval(t, u)
            forbid_recording()
            return _Sensitivities.apply(interval, t, u, *map(as_real, trainable(interval)))

        return advance


class _Interval(nn.Module):
    def __init__(self, equation: Equation, step: Step) -> None:
        super().__init__()
        self.equation, self.step = equation, step

    def forward(self, t: PerSample, u: State) -> State:
        return self.step(t, u)


class _Sensitivities(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, interval: _Interval, t: PerSample, u: State, *parameters: Tensor) -> State:
        trained = {name: value for name, value in interval.named_parameters() if value.requires_grad}

        def end_state(shift: Tensor, *values: Tensor) -> tuple[State, State]:
            weights = {
                name: torch.view_as_complex(value) if original.is_complex() else value
                for (name, original), value in zip(trained.items(), values, strict=True)
            }
            end = torch.func.functional_call(interval, weights, (t, u + shift))
            return end, end

        u = u.detach()
        arguments = (torch.zeros_like(u[0]), *(parameter.detach() for parameter in parameters))
        with torch.enable_grad(), scanning_with(plain_scan):
            differentiate = torch.func.jacfwd(end_state, tuple(range(len(arguments))), has_aux=True)
            ctx.sensitivities, end = differentiate(*arguments)
        return end

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        (y,), (to_start, *to_parameters) = cotangents, ctx.sensitivities
        batch, size = len(y), y[0].numel()
        start = (y.reshape(batch, 1, size) @ to_start.reshape(batch, size, size)).view(y.shape)
        return None, None, start, *(torch.tensordot(y, matrix, y.ndim) for matrix in to_parameters)

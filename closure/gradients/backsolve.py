"""The backsolve adjoint (thesis Algorithm 1), by torchdiffeq."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from closure.equations import Equation
from closure.errors import SetupError
from closure.loops import forbid_recording
from closure.modules import trainable
from closure.solvers import Solver, Step, TorchdiffeqSolver, Work
from closure.tensors import PerSample, State

# Solving backwards multiplies errors in a decaying mode; beyond this factor they swamp the gradient.
MAX_BACKWARD_GROWTH = 1e3


def _require_reversible(symbol: Tensor, dt: float) -> None:
    exponent = -dt * float(symbol.real.min())
    if exponent > math.log(MAX_BACKWARD_GROWTH):
        raise SetupError(
            "The backsolve adjoint runs the equation backwards, and over one snapshot interval its "
            f"diffusion would multiply errors by e^{exponent:.0f}. "
            "Use gradient=interpolating_adjoint solver=kencarp47."
        )


class BacksolveAdjoint(Solver):
    """Solves the state backwards beside its adjoint, starting afresh from each snapshot."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    def bind(self, equation: Equation, dt: float, work: Work | None = None) -> Step:
        _require_reversible(equation.linear.symbol.exact, dt)
        if not isinstance(self.solver, TorchdiffeqSolver):
            raise SetupError(
                "The backsolve adjoint is torchdiffeq's and needs one of its solvers. "
                "Add solver=dopri5, or use gradient=interpolating_adjoint."
            )
        if any(parameter.is_complex() for parameter in trainable(equation)):
            raise SetupError("The backsolve adjoint cannot train complex weights. Use gradient=interpolating_adjoint.")
        step = replace(self.solver, backsolve=True).bind(equation, dt, work)

        def advance(t: PerSample, u: State) -> State:
            forbid_recording()
            if equation.linear.varies and torch.is_grad_enabled():
                _require_reversible(equation.linear.symbol_for(u), dt)
            return _Guarded.apply(step, t, u, *trainable(equation)) if torch.is_grad_enabled() else step(t, u)

        return advance


class _Guarded(torch.autograd.Function):
    """Turns a backward solve that stalls, which torchdiffeq asserts on, into a NaN gradient."""

    @staticmethod
    def forward(ctx: Any, step: Step, t: PerSample, u: State, *parameters: Tensor) -> State:
        ctx.inputs = (u.detach().requires_grad_(), *parameters)
        with torch.enable_grad():
            ctx.end = step(t, ctx.inputs[0])
        return ctx.end.detach()

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        try:
            gradients = torch.autograd.grad(ctx.end, ctx.inputs, cotangents, retain_graph=True, materialize_grads=True)
        except AssertionError:
            gradients = tuple(torch.full_like(value, torch.nan) for value in ctx.inputs)
        return None, None, *gradients

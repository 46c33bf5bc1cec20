"""The interpolating and quadrature adjoints (thesis Algorithms 2 and 3).

The adjoint equation dy/dt = -J(u(t))^T y is the transpose of the equation for a perturbation,
d(delta)/dt = J(u(t)) delta. So each step solves forward without a gradient, interpolates u(t), and steps a
perturbation whose value is zero along that interpolant. Backpropagating through the perturbation integrates
the adjoint equation backwards with the transposed scheme, which has the same order and stability.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.errors import SetupError
from closure.solvers import Scheme, SchemeSolver, Solver
from closure.tensors import PerSample, State, StepSize

GAUSS_POINTS = 2  # exact for cubics, like the interpolant


def interpolating_adjoint(solver: Solver) -> Solver:
    """The parameter gradient is integrated together with the adjoint state."""
    return _wrap(solver, _InterpolatingAdjoint)


def quadrature_adjoint(solver: Solver) -> Solver:
    """The adjoint state is solved to the Gauss points of each step; a quadrature gives the gradient."""
    return _wrap(solver, _QuadratureAdjoint)


def _wrap(solver: Solver, adjoint: Callable[[Scheme], Scheme]) -> Solver:
    if not isinstance(solver, SchemeSolver):
        raise SetupError(
            "This adjoint needs the steps of the forward solve, which torchdiffeq does not expose. "
            "Use solver=tsit5, or gradient=backsolve_adjoint."
        )
    return solver.with_scheme(adjoint(solver.scheme))


def _derivative_only(value: Tensor) -> Tensor:
    return value - value.detach()


@dataclass(frozen=True)
class _Hermite:
    """The cubic through the values and slopes at both ends of a step."""

    start_time: PerSample
    h: StepSize
    start: State
    end: State
    start_slope: State
    end_slope: State

    def __call__(self, elapsed: PerSample) -> State:
        s = elapsed / (self.h + 1e-30)  # adaptive solvers pad with steps of size 0
        rise = self.end - self.start
        bend = (1 - 2 * s) * rise + self.h * ((s - 1) * self.start_slope + s * self.end_slope)
        return self.start + s * (rise + (s - 1) * bend)


class _Linearised(Equation):
    """The equation of a perturbation of `path`. Its time counts from the start of the step."""

    def __init__(self, equation: Equation, path: _Hermite, freeze_parameters: bool) -> None:
        super().__init__(equation.grid, equation.linear)
        self.terms, self.path = _Terms(equation), path
        named = self.terms.named_parameters()
        self.frozen = {name: value.detach() for name, value in named} if freeze_parameters else {}

    def _term(self, name: str, elapsed: PerSample, delta: State) -> State:
        def evaluate(u: State) -> State:
            arguments = (name, self.path.start_time + elapsed, u)
            if self.frozen:
                return torch.func.functional_call(self.terms, self.frozen, arguments)
            return self.terms(*arguments)

        point = self.path(elapsed)
        value = evaluate(point + delta)
        if torch.autograd.forward_ad.unpack_dual(elapsed).tangent is None:
            return _derivative_only(value)
        # Rodas4P differentiates in time, and that derivative must be zero in value too. Unlike detach,
        # no_grad keeps forward-mode derivatives, so they cancel.
        with torch.no_grad():
            on_path = evaluate(point)
        return value - on_path

    def explicit(self, t: PerSample, u: State) -> State:
        return self._term("explicit", t, u)

    def physics(self, t: PerSample, u: State) -> State:
        return self._term("physics", t, u)

    def learned(self, t: PerSample, u: State) -> State:
        return self._term("learned", t, u)

    def forward(self, t: PerSample, u: State) -> State:
        return self._term("forward", t, u)


class _Terms(nn.Module):
    """Makes every term of an equation reachable by `functional_call`, which only calls `forward`."""

    def __init__(self, equation: Equation) -> None:
        super().__init__()
        self.equation = equation

    def forward(self, name: str, t: PerSample, u: State) -> State:
        return getattr(self.equation, name)(t, u)


class _InterpolatingAdjoint(Scheme):
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.name, self.order, self.has_error_estimate = scheme.name, scheme.order, scheme.has_error_estimate

    def step_with_error(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> tuple[State, State]:
        with torch.no_grad():
            end, error = self.scheme.step_with_error(equation, t, u.detach(), h)
        return self._with_gradient(equation, t, u, h, end), error

    def amplification(self, z: Tensor) -> Tensor:
        return self.scheme.amplification(z)

    def step(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> State:
        with torch.no_grad():
            end = self.scheme.step(equation, t, u.detach(), h)
        return self._with_gradient(equation, t, u, h, end)

    def _with_gradient(self, equation: Equation, t: PerSample, u: State, h: StepSize, end: State) -> State:
        if not torch.is_grad_enabled():
            return end
        start, end = u.detach(), end.detach()
        with torch.no_grad():
            path = _Hermite(t, h, start, end, equation(t, start).detach(), equation(t + h, end).detach())
        return end + _derivative_only(self._perturb(equation, path, _derivative_only(u)))

    def _perturb(self, equation: Equation, path: _Hermite, delta: State) -> State:
        linearised = _Linearised(equation, path, freeze_parameters=False)
        return self.scheme.step(linearised, torch.zeros_like(path.start_time), delta, path.h)


class _QuadratureAdjoint(_InterpolatingAdjoint):
    def _perturb(self, equation: Equation, path: _Hermite, delta: State) -> State:
        linearised = _Linearised(equation, path, freeze_parameters=True)
        nodes, weights = np.polynomial.legendre.leggauss(GAUSS_POINTS)
        elapsed, reached = torch.zeros_like(path.start_time), 0.0
        for node, weight in zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True):
            delta = self.scheme.step(linearised, elapsed, delta, (node - reached) * path.h)
            elapsed, reached = elapsed + (node - reached) * path.h, node
            # Transposed, this adds weight * h * y^T df/dtheta to the gradient.
            slope = equation(path.start_time + elapsed, path(elapsed))
            delta = delta + weight * path.h * _derivative_only(slope)
        return self.scheme.step(linearised, elapsed, delta, (1 - reached) * path.h)

"""Gradient methods. Each wraps a solver: values stay the solver's and only derivatives change.

Backpropagation through the solver needs no wrapper.
"""

from collections.abc import Callable

from closure.gradients.adjoint import interpolating_adjoint, quadrature_adjoint
from closure.gradients.backsolve import BacksolveAdjoint
from closure.gradients.forward import ForwardSensitivity
from closure.solvers import Solver

GRADIENTS: dict[str, Callable[[Solver], Solver]] = {
    "backprop": lambda solver: solver,
    "backsolve_adjoint": BacksolveAdjoint,
    "interpolating_adjoint": interpolating_adjoint,
    "quadrature_adjoint": quadrature_adjoint,
    "forward_sensitivity": ForwardSensitivity,
}

__all__ = ["GRADIENTS", "BacksolveAdjoint", "ForwardSensitivity", "interpolating_adjoint", "quadrature_adjoint"]

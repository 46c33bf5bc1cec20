"""Gradient methods. Each wraps a solver: values stay the solver's and only derivatives change.

Backpropagation through the solver needs no wrapper.
"""

from closure.gradients.adjoint import interpolating_adjoint, quadrature_adjoint
from closure.gradients.backsolve import BacksolveAdjoint
from closure.gradients.forward import ForwardSensitivity

__all__ = ["BacksolveAdjoint", "ForwardSensitivity", "interpolating_adjoint", "quadrature_adjoint"]

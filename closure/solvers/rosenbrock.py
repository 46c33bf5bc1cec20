"""Rodas4P, a linearly implicit method with dense Jacobians."""

from functools import partial

import torch

from closure.equations import Equation
from closure.solvers.base import TABLEAUS, Scheme
from closure.solvers.nonlinear import inverse_of_identity_minus, jacobian
from closure.solvers.runge_kutta import advance
from closure.tensors import PerSample, State, StepSize

TABLEAU = TABLEAUS["Rodas4P"]


class Rodas4P(Scheme):
    """Order 4. A step costs the cube of the number of unknowns, so it suits checks more than training."""

    name, order, has_error_estimate = "Rodas4P", TABLEAU["order"], True

    def step_with_error(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> tuple[State, State]:
        gamma = TABLEAU["gamma"]
        inverse = inverse_of_identity_minus(gamma * h, jacobian(partial(equation, t), u))
        drift = torch.func.jvp(lambda time: equation(time, u), (t.contiguous(),), (torch.ones_like(t),))[1]
        increments: list[State] = []
        for a, coupling, c, d in zip(*(TABLEAU[key] for key in ("a", "C", "c", "d")), strict=True):
            slope = equation(t + c * h, advance(u, 1.0, a, increments)) + d * h * drift
            increments.append(gamma * inverse(advance(h * slope, 1.0, coupling, increments)))
        return advance(u, 1.0, TABLEAU["b"], increments), increments[-1]

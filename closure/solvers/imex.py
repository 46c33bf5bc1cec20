"""KenCarp47, an implicit-explicit additive Runge-Kutta method."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from closure.equations import Equation
from closure.errors import require_choice
from closure.solvers.base import TABLEAUS, Scheme
from closure.solvers.lifting import lifted
from closure.solvers.nonlinear import ANDERSON_MEMORY, fixed_point, inverse_of_identity_minus, jacobian
from closure.solvers.runge_kutta import advance
from closure.tensors import PerSample, State, StepSize, weighted_sum

TABLEAU = TABLEAUS["KenCarp47"]


class _Splitting(NamedTuple):
    """The two terms in the variables that the stages are kept in."""

    start: Tensor
    to_state: Callable[[Tensor], State]
    explicit: Callable[[PerSample, State], Tensor]
    implicit: Callable[[PerSample, Tensor], Tensor]
    # (t, r) -> the y with y = r + gamma * h * implicit(t, y)
    solve: Callable[[PerSample, Tensor], Tensor]


class KenCarp47(Scheme):
    """Order 4, and always explicit in the network.

    `implicit="linear"` treats only the linear operator implicitly, which is a division in Fourier space.
    `newton` and `anderson` treat all of f implicitly, as the thesis does, and name the iteration.
    """

    name, order, has_error_estimate = "KenCarp47", TABLEAU["order"], True

    def __init__(self, implicit: str = "linear") -> None:
        require_choice("implicit", implicit, "linear", "newton", "anderson")
        self.implicit = implicit

    def step_with_error(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> tuple[State, State]:
        if self.implicit == "linear" and (steady_walls := lifted(equation, t, h)):
            end, error = self.step_with_error(steady_walls, t, u, h)
            return end + steady_walls.whole_rise, error
        split = self._split_linear if self.implicit == "linear" else self._split_physics
        terms = split(equation, t, u, TABLEAU["gamma"] * h)
        explicit, implicit = [terms.explicit(t, u)], [terms.implicit(t, terms.start)]
        for index in range(1, len(TABLEAU["c"])):
            time = t + TABLEAU["c"][index] * h
            weights = TABLEAU["a_explicit"][index][:index] + TABLEAU["a_implicit"][index][:index]
            stage = terms.solve(time, advance(terms.start, h, weights, explicit + implicit))
            explicit.append(terms.explicit(time, terms.to_state(stage)))
            implicit.append(terms.implicit(time, stage))
        slopes = [one + other for one, other in zip(explicit, implicit, strict=True)]
        error = h * weighted_sum(TABLEAU["b_error"], slopes)
        return terms.to_state(advance(terms.start, h, TABLEAU["b"], slopes)), terms.to_state(error)

    def _split_linear(self, equation: Equation, t: PerSample, u: State, scale: StepSize) -> _Splitting:
        linear = equation.linear
        symbol = linear.symbol_for(u)
        inverse = (1 - scale * symbol).reciprocal()
        return _Splitting(
            start=linear.to_modes(u),
            to_state=linear.from_modes,
            explicit=lambda time, state: linear.to_modes(equation.explicit(time, state)),
            implicit=lambda _, modes: symbol * modes,
            solve=lambda _, modes: inverse * modes,
        )

    def _split_physics(self, equation: Equation, t: PerSample, u: State, scale: StepSize) -> _Splitting:
        def newton_inverse(time: PerSample, state: State) -> Callable[[State], State]:
            matrices = jacobian(partial(equation.physics, time), state.detach()).detach()
            return inverse_of_identity_minus(scale, matrices)

        frozen_inverse = newton_inverse(t, u) if self.implicit == "newton" else None

        def solve(time: PerSample, known: State) -> State:
            def defect(y: State) -> State:
                return known + scale * equation.physics(time, y) - y

            with torch.no_grad():
                if frozen_inverse:
                    stage = fixed_point(lambda y: y + frozen_inverse(defect(y)), u)
                else:
                    stage = fixed_point(lambda y: y + defect(y), u, ANDERSON_MEMORY)
            if not torch.is_grad_enabled():
                return stage
            # The implicit function theorem: the derivative of an exact Newton step from the solution.
            stage = stage.detach()
            correction = newton_inverse(time, stage)(defect(stage))
            return stage + (correction - correction.detach())

        return _Splitting(u, lambda state: state, equation.learned, equation.physics, solve)

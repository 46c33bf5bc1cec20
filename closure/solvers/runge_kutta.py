"""Explicit Runge-Kutta methods, from one routine."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from closure.equations import Equation
from closure.errors import require_choice
from closure.solvers.base import TABLEAUS, Scheme
from closure.tensors import PerSample, State, StepSize, weighted_sum

EXPLICIT_TABLEAUS = ("Euler", "Midpoint", "RK4", "SSPRK54", "Tsit5", "Vern7")


def advance(u: Tensor, h: StepSize, weights: Sequence[float], slopes: Sequence[Tensor]) -> Tensor:
    """u + h * sum(weights * slopes)."""
    if not any(weights[: len(slopes)]):
        return u
    if isinstance(h, Tensor):
        return u + h * weighted_sum(weights, slopes)
    return weighted_sum([1, *(h * weight for weight in weights)], [u, *slopes])


class RungeKutta(Scheme):
    """The explicit method that `tableau` names: Euler, Midpoint, RK4, SSPRK54, Tsit5 or Vern7."""

    def __init__(self, tableau: str) -> None:
        require_choice("tableau", tableau, *EXPLICIT_TABLEAUS)
        data = TABLEAUS[tableau]
        self.name, self.order = tableau, data["order"]
        self.a, self.b, self.c, self.b_error = data["a"], data["b"], data["c"], data.get("b_error", ())
        self.has_error_estimate = bool(self.b_error)
        # Later stages feed the error estimate alone.
        self.solution_stages = max(index for index, weight in enumerate(self.b) if weight) + 1

    def step(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> State:
        return advance(u, h, self.b, self._slopes(equation, t, u, h, self.solution_stages))

    def step_with_error(self, equation: Equation, t: PerSample, u: State, h: StepSize) -> tuple[State, State]:
        slopes = self._slopes(equation, t, u, h, len(self.b))
        return advance(u, h, self.b, slopes), h * weighted_sum(self.b_error, slopes)

    def amplification(self, z: Tensor) -> Tensor:
        one = torch.ones_like(z)
        return advance(one, 1.0, self.b, self._slopes(lambda _, u: z * u, one, one, 1.0, len(self.b)))

    def _slopes(
        self, f: Callable[[PerSample, State], State], t: PerSample, u: State, h: StepSize, stages: int
    ) -> list[State]:
        slopes: list[State] = []
        for row, node in zip(self.a[:stages], self.c, strict=False):
            slopes.append(f(t + node * h, advance(u, h, row, slopes)))
        return slopes

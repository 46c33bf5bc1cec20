"""Steps of a stiff scheme between walls whose values change.

A wall value pushes on the cell beside it as hard as the stiff term pulls. A scheme that splits the two loses its order,
or blows up. So it steps the state less what the walls add during the step, whose own wall values stand still.
"""

import torch

from closure.equations import Equation
from closure.tensors import PerSample, State, StepSize, weighted_sum

# The coefficients of s, s^2 and s^3 from the values at s = 1/3, 2/3 and 1. A time series is a cubic in pieces.
CUBIC = ((9, -4.5, 1), (-22.5, 18, -4.5), (13.5, -13.5, 4.5))


class Lifted(Equation):
    """The equation of u - rise(t) over one step, where the rise is 0 at its `start`, and then goes through `rises`."""

    def __init__(self, equation: Equation, start: PerSample, h: StepSize, rises: list[State]) -> None:
        super().__init__(equation.grid, equation.linear)
        self.equation, self.start = equation, start
        # Adaptive solvers pad with steps of size 0.
        self.h = torch.where(h == 0, 1.0, h) if isinstance(h, torch.Tensor) else h
        self.coefficients = [weighted_sum(row, rises) for row in CUBIC]
        self.whole_rise = rises[-1]

    def explicit(self, t: PerSample, u: State) -> State:
        s, (a, b, c) = (t - self.start) / self.h, self.coefficients
        rise, rate = s * (a + s * (b + s * c)), (a + s * (2 * b + 3 * s * c)) / self.h
        return self.equation.explicit(t, u + rise) + self.linear(rise) - rate


def lifted(equation: Equation, t: PerSample, h: StepSize) -> Lifted | None:
    """None if no wall value changes."""
    if (first := equation.wall_lift(t)) is None:
        return None
    later = (equation.wall_lift(t + thirds * h / 3) for thirds in (1, 2, 3))
    return Lifted(equation, t, h, [lift - first for lift in later if lift is not None])

"""The Lorenz-96 model with one scale and with two."""

import math

import torch

from closure.equations.base import Equation
from closure.errors import require_count, require_positive, require_range
from closure.grid import Grid
from closure.tensors import PerSample, State


class Lorenz96(Equation):
    """dx_k/dt = x_{k-1} (x_{k+1} - x_{k-2}) - x_k + forcing."""

    dimensions = (1,)

    def __init__(self, grid: Grid, forcing: float = 10.0) -> None:
        super().__init__(grid)
        self.forcing = float(forcing)

    def explicit(self, t: PerSample, u: State) -> State:
        second_left, left, centre, right = self.grid.neighbours(u, 2, 1)
        return left * (right - second_left) - centre + self.forcing


class TwoScaleLorenz96(Lorenz96):
    """Thesis (6.7). Channel 0 is x; channel j is y_{j,k}, and all the y form one ring."""

    dimensions = (1,)

    def __init__(
        self,
        grid: Grid,
        forcing: float = 10.0,
        fast_per_cell: int = 20,
        time_scale: float = 0.5,
        coupling_to_slow: float = -1.0,
        coupling_to_fast: float = 1.0,
    ) -> None:
        require_count("fast_per_cell", fast_per_cell)
        require_positive("time_scale", time_scale)
        require_range("coupling_to_slow", coupling_to_slow, -math.inf)
        require_range("coupling_to_fast", coupling_to_fast, -math.inf)
        super().__init__(grid, forcing)
        self.channels = 1 + fast_per_cell
        self.time_scale = time_scale
        self.coupling_to_slow, self.coupling_to_fast = coupling_to_slow, coupling_to_fast

    def explicit(self, t: PerSample, u: State) -> State:
        x, y = u[:, :1], u[:, 1:]
        ring = y.transpose(1, 2).flatten(1)
        left, _, right, second_right = (
            shifted.unflatten(1, (x.shape[-1], -1)).transpose(1, 2) for shifted in self.grid.neighbours(ring, 1, 2)
        )
        slow = super().explicit(t, x) + self.coupling_to_slow * y.mean(1, keepdim=True)
        fast = (right * (left - second_right) - y + self.coupling_to_fast * x) / self.time_scale
        return torch.cat([slow, fast], 1)

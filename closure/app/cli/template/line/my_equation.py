"""An equation of two fields, and its random initial states."""

import numpy as np
import torch

import closure


class ShallowWater(closure.Equation):
    """h_t = -(h v)_x + viscosity h_xx and v_t = -(v^2 / 2 + gravity h)_x + viscosity v_xx."""

    channels = 2

    def __init__(self, grid: closure.Grid, gravity: float = 1.0, viscosity: float = 0.01) -> None:
        rate = viscosity / grid.spacing[-1] ** 2
        # The stiff linear terms go here, where the solver treats them exactly.
        super().__init__(grid, closure.Stencil(grid, [rate, -2 * rate, rate]))
        self.gravity = gravity

    def explicit(self, t: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
        """All other terms. `u` and the result are (batch, channel, cell)."""
        h, v = u[:, :1], u[:, 1:]
        left, right = self.grid.face_values(torch.cat([h * v, v**2 / 2 + self.gravity * h], 1))
        return -self.grid.divergence((left + right) / 2)


def waves_on_water(equation: closure.Equation, generator: np.random.Generator, height: float = 0.4) -> np.ndarray:
    """One random state, as (channel, cell)."""
    state = closure.RandomWaves(modes=3, peak=height)(equation, generator)
    state[0] += 1
    return state

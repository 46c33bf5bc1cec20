"""An equation of three fields in two dimensions, and its random initial states."""

import numpy as np
import torch

import closure


class ShallowWater(closure.Equation):
    """h_t = -div(h v) + viscosity laplacian(h) and v_t = -v . grad v - gravity grad h + viscosity laplacian(v)."""

    channels, dimensions = 3, (2,)
    names = ("h", "u", "v")
    parities = ("scalar", "x", "y")  # how each field mirrors, for training.mirror

    def __init__(self, grid: closure.Grid, gravity: float = 1.0, viscosity: float = 0.02) -> None:
        # The stiff linear terms go here, where the solver treats them exactly.
        super().__init__(grid, closure.laplacian(grid, viscosity, "finite_difference"))
        self.slopes = [closure.derivative(grid, axis, scheme="finite_difference") for axis in (0, 1)]
        self.gravity = gravity

    def explicit(self, t: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """All other terms. `state` and the result are (batch, channel, x, y)."""
        (h, u, v), (d_x, d_y) = state.split(1, 1), self.slopes
        (h_x, u_x, v_x), (h_y, u_y, v_y) = d_x(state).split(1, 1), d_y(state).split(1, 1)
        outflow = d_x(h * u) + d_y(h * v)
        return -torch.cat([outflow, u * u_x + v * u_y + self.gravity * h_x, u * v_x + v * v_y + self.gravity * h_y], 1)


def waves_on_water(equation: closure.Equation, generator: np.random.Generator, height: float = 0.4) -> np.ndarray:
    """One random state, as (channel, x, y)."""
    state = closure.RandomWaves(modes=2, peak=height)(equation, generator)
    state[0] += 1
    return state

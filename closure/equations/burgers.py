"""Burgers' equation in finite volumes."""

from closure.equations.base import Equation
from closure.errors import require_range
from closure.grid import Grid
from closure.linear import Stencil
from closure.tensors import PerSample, State


def diffusion(grid: Grid, viscosity: float) -> Stencil:
    require_range("viscosity", viscosity)
    rate = viscosity / grid.spacing[-1] ** 2
    return Stencil(grid, [rate, -2 * rate, rate], -1)


class Burgers(Equation):
    """u_t = viscosity * u_xx - (u^2 / 2)_x with Jameson's flux (thesis 4.7 to 4.9).

    Between cells l and r the flux is (l^2 + l r + r^2) / 6 - (|l + r| / 4 - (r - l) / 12) (r - l),
    which factors into (|l + r| - (r - l))^2 / 8.
    """

    dimensions = (1,)

    def __init__(self, grid: Grid, viscosity: float = 5e-4) -> None:
        super().__init__(grid, diffusion(grid, viscosity))

    def explicit(self, t: PerSample, u: State) -> State:
        left, right = self.grid.face_values(u)
        return -self.grid.divergence(((left + right).abs() - (right - left)) ** 2 / 8)

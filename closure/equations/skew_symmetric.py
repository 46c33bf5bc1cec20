"""The equations of Sanderse et al. (2022), whose convection conserves the discrete energy."""

from closure.equations.base import Equation
from closure.equations.burgers import diffusion
from closure.grid import Grid
from closure.linear import Stencil
from closure.tensors import PerSample, State


def convection(grid: Grid, u: State) -> State:
    """u u_x as (D(u^2) + u Du) / 3, with D the central difference. It is orthogonal to 1 and to u."""
    left, centre, right = grid.neighbours(u, 1, 1)
    return (left + centre + right) * (right - left) / (6 * grid.spacing[-1])


class KortewegDeVries(Equation):
    """u_t = -6 u u_x - u_xxx."""

    dimensions = (1,)

    def __init__(self, grid: Grid) -> None:
        super().__init__(
            grid, Stencil(grid, [weight / (2 * grid.spacing[-1] ** 3) for weight in (1, -2, 0, 2, -1)], -1)
        )

    def explicit(self, t: PerSample, u: State) -> State:
        return -6 * convection(self.grid, u)


class SkewSymmetricBurgers(Equation):
    """u_t = -u u_x + viscosity * u_xx, with no numerical dissipation."""

    dimensions = (1,)

    def __init__(self, grid: Grid, viscosity: float = 0.01) -> None:
        super().__init__(grid, diffusion(grid, viscosity))

    def explicit(self, t: PerSample, u: State) -> State:
        return -convection(self.grid, u)

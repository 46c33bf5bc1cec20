"""The Kuramoto-Sivashinsky equation."""

from closure.equations.base import Equation
from closure.equations.skew_symmetric import convection
from closure.errors import require_choice
from closure.grid import Grid
from closure.linear import Linear, Stencil
from closure.tensors import PerSample, State


class KuramotoSivashinsky(Equation):
    """u_t = -(u^2 / 2)_x - u_xx - u_xxxx.

    `finite_volume` is thesis (5.3). `spectral` is (5.11): pseudospectral, without dealiasing.
    """

    def __init__(self, grid: Grid, scheme: str = "finite_volume") -> None:
        require_choice("scheme", scheme, "finite_volume", "spectral")
        k, dx = grid.wavenumbers(), grid.spacing[-1]
        second, fourth = (0, 1, -2, 1, 0), (1, -4, 6, -4, 1)
        stencil = [-a / dx**2 - b / dx**4 for a, b in zip(second, fourth, strict=True)]
        super().__init__(grid, Linear(grid, k**2 - k**4) if scheme == "spectral" else Stencil(grid, stencil))
        self.spectral_derivative = Linear(grid, 1j * k) if scheme == "spectral" else None

    def explicit(self, t: PerSample, u: State) -> State:
        if self.spectral_derivative:
            return -0.5 * self.spectral_derivative(u * u)
        return -convection(self.grid, u)

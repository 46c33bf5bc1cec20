"""The Kuramoto-Sivashinsky equation."""

from closure.equations.base import Equation
from closure.equations.skew_symmetric import convection
from closure.errors import require_choice
from closure.grid import Grid
from closure.linear import Linear, Stencil
from closure.tensors import PerSample, State


class KuramotoSivashinsky(Equation):
    """u_t = -(u^2 / 2)_x - u_xx - u_xxxx.

    `finite_volume` is thesis (5.3). `spectral` is (5.11): pseudospectral, without dealiasing, and with wavenumber
    0 at the Nyquist mode. `spectral_damped` damps that mode like its neighbours, so that a closure cannot make it grow.
    """

    dimensions = (1,)

    def __init__(self, grid: Grid, scheme: str = "finite_volume") -> None:
        require_choice("scheme", scheme, "finite_volume", "spectral", "spectral_damped")
        k, dx = grid.wavenumbers(nyquist=scheme == "spectral_damped", axis=-1), grid.spacing[-1]
        second, fourth = (0, 1, -2, 1, 0), (1, -4, 6, -4, 1)
        stencil = [-a / dx**2 - b / dx**4 for a, b in zip(second, fourth, strict=True)]
        super().__init__(grid, Stencil(grid, stencil, -1) if scheme == "finite_volume" else Linear(grid, k**2 - k**4))
        self.spectral_derivative = None if scheme == "finite_volume" else Linear(grid, 1j * grid.wavenumbers())

    def explicit(self, t: PerSample, u: State) -> State:
        if self.spectral_derivative:
            return -0.5 * self.spectral_derivative(u * u)
        return -convection(self.grid, u)

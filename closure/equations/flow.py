"""What the forms of incompressible flow in two dimensions share, and what their closures are written in."""

import math
from typing import Any

import torch
from torch import Tensor

from closure.derivatives import laplacian
from closure.equations.base import Equation
from closure.errors import SetupError, require_positive, require_range
from closure.grid import Grid
from closure.linear import Linear, Stencil
from closure.tensors import Constant, State, sample_mean, weighted_sum


class Flow(Equation):
    """An incompressible flow, whose vorticity is w = v_x - u_y = -laplacian(psi).

    A strain or stress is symmetric with no trace, so it has two parts: the *normal* one, xx, and the *shear*, xy. On a
    staggered grid the normal part lies at the cell centres, and the shear and the vorticity at the corners.
    """

    dimensions, scheme = (2,), "spectral"
    depths: tuple[float, ...] = (1.0,)  # the share of each layer

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self.cell_size = math.sqrt(math.prod(grid.spacing))
        # The symbols of the derivatives that lead towards the centres. Minus their conjugates lead to the corners.
        dx, dy = torch.broadcast_tensors(*map(self.slope, grid.axes))
        xx, yy = -dx.abs().square(), -dy.abs().square()
        squared = -laplacian(grid, 1.0, self.scheme).symbol.exact.real
        inverse = torch.where(squared > 0, 1 / squared, 0)
        self.wavenumbers_squared, self.stream_function = self.symbols(squared), self.symbols(inverse)
        self.velocity = self.symbols(torch.stack([dy, -dx]) * inverse)
        self.gradient = self.symbols(1j * torch.stack([dx, dy]).imag)  # at the vorticity's own points
        self.strain = self.symbols(torch.stack([dx * dy, (yy - xx) / 2]) * inverse)
        self._stress = self.symbols(torch.stack([2 * (dx * dy).conj(), yy - xx]))

    def symbols(self, values: Tensor) -> Constant:
        """Factors for the modes. They are complex, since a real one would be converted in every product."""
        return Constant(self.linear.arranged(values.to(torch.complex128)))

    def slope(self, axis: int) -> Tensor:
        return 1j * self.grid.wavenumbers(axis=axis)

    def constrained(self, term: State) -> State:
        return term - term.mean(self.grid.axes, keepdim=True)

    def vorticity_modes(self, u: State) -> Tensor:
        """As (batch * layer, 1, *modes)."""
        raise NotImplementedError

    def carried_modes(self, u: State) -> Tensor:
        """Likewise, of what the flow carries along: the vorticity, or the potential vorticity of each layer."""
        return self.vorticity_modes(u)

    def from_vorticity(self, modes: Tensor) -> State:
        """The rate of change under a force with this curl. With one layer, it is also the state of a vorticity."""
        raise NotImplementedError

    def fields(self, symbols: Constant, modes: Tensor) -> Tensor:
        """Such as the `velocity`, `strain` or `gradient` of the vorticity with these modes."""
        return self.linear.from_modes(symbols.like(modes) * modes)

    def of_stress(self, stress: Tensor) -> Tensor:
        """The modes of the vorticity's rate of change, for a force of minus the divergence of this stress."""
        modes = self.linear.to_modes(stress)
        return sum_of_two(self._stress.like(modes) * modes)

    def mean(self, field: Tensor) -> Tensor:
        """Over space and over the depth, for each row of (batch * layer, 1, *space)."""
        means, layers = sample_mean(field), len(self.depths)
        if layers == 1:
            return means
        by_depth = weighted_sum(self.depths, means.view(-1, layers, 1, 1).split(1, 1))
        return by_depth.expand(-1, layers, 1, 1).reshape(means.shape)

    def momentum_flux(self, u: Tensor, v: Tensor) -> Tensor:
        """The normal and the shear part of u u^T."""
        return torch.cat([(u - v) * (u + v) / 2, u * v], 1)

    def at_centres(self, at_corners: Tensor) -> Tensor:
        return at_corners

    def at_corners(self, at_centres: Tensor) -> Tensor:
        return at_centres


class ForcedFlow(Flow):
    """u_t + u . grad u = -grad p + viscosity * laplacian(u) - drag * u + (forcing * sin(forcing_wavenumber * y), 0).

    `viscosity` and `drag` may name conditions.
    """

    def __init__(
        self, grid: Grid, viscosity: float | str, drag: float | str, forcing: float | str, forcing_wavenumber: float
    ) -> None:
        super().__init__(grid)
        self.linear = _damping(grid, viscosity, drag, self.scheme)
        require_positive("forcing_wavenumber", forcing_wavenumber)
        if not isinstance(forcing, str):
            require_range("forcing", forcing, -math.inf)
            waves = forcing_wavenumber * grid.domain_extent[1] / (2 * math.pi)
            if forcing and abs(waves - round(waves)) > 1e-3:
                raise SetupError(f"forcing_wavenumber must give whole waves in the domain, and gives {waves:.4g}.")
        self.forcing, self.forcing_wavenumber = forcing, forcing_wavenumber


def sum_of_two(channels: Tensor) -> Tensor:
    """Several times as fast as `sum`, for complex numbers."""
    first, second = channels.split(1, 1)
    return first + second


def _damping(grid: Grid, viscosity: Any, drag: Any, scheme: str) -> Linear:
    parts = []
    for name, value in (("viscosity", viscosity), ("drag", drag)):
        is_condition = isinstance(value, str) and value.isidentifier()
        if not is_condition:
            require_range(name, value)
        factor = 1.0 if is_condition else value
        part = laplacian(grid, factor, scheme) if name == "viscosity" else Stencil(grid, [-factor], -1)
        parts.append(part.times(value) if is_condition else part)
    return parts[0] + parts[1]

"""The Navier-Stokes equations in two dimensions, for the velocity, by finite volumes on a staggered grid."""

import math

import torch
from torch import Tensor

from closure.equations.flow import ForcedFlow
from closure.errors import SetupError
from closure.grid import Grid
from closure.tensors import Constant, PerSample, State

X, Y = -2, -1


class StaggeredFlow(ForcedFlow):
    """du/dt = P m(u), where m is central convection, diffusion, drag and forcing, and P removes the divergence.

    Entry [i, j] of the fields u and v is the mean over the face of that cell towards larger x, and towards larger y.
    Convection is in divergence form, of second order, and conserves the energy of a state with no divergence.
    """

    channels, names, parities, scheme = 2, ("u", "v"), ("x", "y"), "finite_difference"
    displayed_names = ("vorticity",)

    def __init__(
        self,
        grid: Grid,
        viscosity: float | str = 1e-3,
        drag: float | str = 0.0,
        forcing: float = 0.0,
        forcing_wavenumber: float = 4.0,
    ) -> None:
        if isinstance(forcing, str):
            raise SetupError("forcing must be a number on a staggered grid. For a condition, use closure.NavierStokes.")
        super().__init__(grid, viscosity, drag, forcing, forcing_wavenumber)
        half_angle = forcing_wavenumber * grid.spacing[Y] / 2
        face_mean = math.sin(half_angle) / half_angle * torch.sin(forcing_wavenumber * grid.centres(Y))
        self._forcing = Constant(torch.stack([forcing * face_mean, 0 * face_mean]))

    def slope(self, axis: int) -> Tensor:
        spacing = self.grid.spacing[axis]
        return (1 - torch.exp(-1j * spacing * self.grid.wavenumbers(nyquist=True, axis=axis))) / spacing

    def _backward(self, field: Tensor, axis: int) -> Tensor:
        return (field - field.roll(1, axis)) / self.grid.spacing[axis]

    def _forward(self, field: Tensor, axis: int) -> Tensor:
        return (field.roll(-1, axis) - field) / self.grid.spacing[axis]

    def momentum_flux(self, u: Tensor, v: Tensor) -> Tensor:
        xx, yy = (u + u.roll(1, X)).square(), (v + v.roll(1, Y)).square()
        return torch.cat([(xx - yy) / 8, (u + u.roll(-1, Y)) * (v + v.roll(-1, X)) / 4], 1)

    def explicit(self, t: PerSample, u: State) -> State:
        # The trace of the flux gives a gradient, which the projection would remove.
        normal, shear = self.momentum_flux(*u.split(1, 1)).split(1, 1)
        outflow = (
            self._forward(normal, X) + self._backward(shear, Y),
            self._backward(shear, X) - self._forward(normal, Y),
        )
        return self.constrained(self._forcing.like(u) - torch.cat(outflow, 1))

    def divergence(self, u: State) -> State:
        return self._backward(u[:, :1], X) + self._backward(u[:, 1:], Y)

    def constrained(self, term: State) -> State:
        """The projection P."""
        potential = self.fields(self.stream_function, self.linear.to_modes(self.divergence(term)))
        return term + torch.cat([self._forward(potential, X), self._forward(potential, Y)], 1)

    def displayed(self, u: State) -> State:
        """The vorticity, at the corner of each cell towards larger x and y."""
        return self._forward(u[:, 1:], X) - self._forward(u[:, :1], Y)

    def vorticity_modes(self, u: State) -> Tensor:
        return self.linear.to_modes(self.displayed(u))

    def from_vorticity(self, modes: Tensor) -> State:
        stream = self.fields(self.stream_function, modes)
        return torch.cat([self._backward(stream, Y), -self._backward(stream, X)], 1)

    def at_centres(self, at_corners: Tensor) -> Tensor:
        return _mean_of_four(at_corners, 1)

    def at_corners(self, at_centres: Tensor) -> Tensor:
        return _mean_of_four(at_centres, -1)

    def quadratics(self, u: State) -> dict[str, State]:
        # A mean over both fields is half of their sum.
        vorticity = self.displayed(u)
        return {
            "energy": 2 * u,
            "enstrophy": 2 * torch.cat([self._backward(vorticity, Y), -self._backward(vorticity, X)], 1),
        }

    def mirrored(self, u: State, axis: int) -> State:
        """The faces across that axis would otherwise lie towards smaller values."""
        fields, normal = list(super().mirrored(u, axis).unbind(1)), axis % 2
        fields[normal] = fields[normal].roll(-1, self.grid.axis(axis))
        return torch.stack(fields, 1)


def _mean_of_four(field: Tensor, shift: int) -> Tensor:
    pairs = field + field.roll(shift, X)
    return (pairs + pairs.roll(shift, Y)) / 4

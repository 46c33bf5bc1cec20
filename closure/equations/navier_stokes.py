"""The Navier-Stokes equations in two dimensions, for the vorticity, by Fourier modes."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from closure import conditions
from closure.equations.flow import ForcedFlow
from closure.errors import SetupError, require_range
from closure.grid import Grid
from closure.linear import Linear
from closure.tensors import PerSample, State

# The share of the modes that take part in products, and the size of the grid on which those are taken.
DEALIASING = {"two_thirds": (2 / 3, 1.0), "three_halves": (1.0, 1.5), "none": (1.0, 1.0)}


class NavierStokes(ForcedFlow):
    """w_t + u . grad w = viscosity * laplacian(w) - drag * w - forcing * k cos(k y), with k the `forcing_wavenumber`.

    The state is the vorticity w = v_x - u_y on the axes (x, y). If `forcing` names a condition, that is added instead.

    Under `dealiasing="two_thirds"`, only the modes below two thirds of the Nyquist mode are advected. Under
    "three_halves" all are, by products on a grid 1.5 times as fine. Both conserve energy and enstrophy. A number from 1
    to 1.5 takes a grid so many times as fine, which aliases the products of the shortest waves, and "none" means 1.

    A `filter_rate` damps the waves that are beyond `filter_cutoff` of the Nyquist mode along an axis. It grows with the
    fourth power of the excess, and reaches that rate at the Nyquist mode.
    """

    names, parities, is_spectral = ("vorticity",), ("pseudoscalar",), True

    def __init__(
        self,
        grid: Grid,
        viscosity: float | str = 1e-3,
        drag: float | str = 0.0,
        forcing: float | str = 0.0,
        forcing_wavenumber: float = 4.0,
        dealiasing: str | float = "two_thirds",
        filter_rate: float = 0.0,
        filter_cutoff: float = 0.7,
    ) -> None:
        super().__init__(grid, viscosity, drag, forcing, forcing_wavenumber)
        require_range("filter_rate", filter_rate)
        require_range("filter_cutoff", filter_cutoff, 0, 0.99)
        if filter_rate:
            shares = (2 * grid.mode_numbers(axis).abs() / grid.shape[axis] for axis in grid.axes)
            along_x, along_y = (((share - filter_cutoff).relu() / (1 - filter_cutoff)) ** 4 for share in shares)
            self.linear += Linear(grid, -filter_rate * (along_x + along_y))
        if not (dealiasing in DEALIASING or (isinstance(dealiasing, int | float) and 1 <= dealiasing <= 1.5)):
            raise SetupError(f"dealiasing must be {', '.join(DEALIASING)} or from 1 to 1.5, not {dealiasing!r}.")
        share, refinement = DEALIASING[dealiasing] if isinstance(dealiasing, str) else (1.0, dealiasing)
        self._products = tuple(math.ceil(refinement * cells) for cells in grid.shape)
        mask = grid.dealiasing_mask(share)
        self._columns = int(mask[0].sum())
        dx, dy = self.gradient.exact
        # u . grad w = (d_xx - d_yy)(u v) + d_xy (v^2 - u^2), which takes four transforms. They are not normalised.
        advection = -torch.stack([dx * dx - dy * dy, dx * dy]) * math.prod(grid.shape) / math.prod(self._products)
        # Products are taken at the centres of their own cells, so that any aliasing keeps the mirror symmetries.
        gaps = [
            (extent / n - h) / 2 for extent, n, h in zip(grid.domain_extent, self._products, grid.spacing, strict=True)
        ]
        to_centres = torch.exp(gaps[0] * dx + gaps[1] * dy)
        velocity, advection = self.velocity.exact * to_centres / math.prod(grid.shape), advection / to_centres
        self._velocity, self._advection = (
            self.symbols((x * mask)[..., : self._columns]) for x in (velocity, advection)
        )
        amplitude = 0.0 if isinstance(forcing, str) else forcing * forcing_wavenumber
        steady = -amplitude * torch.cos(forcing_wavenumber * grid.centres(1)).expand(grid.shape)
        self._forcing = self.symbols(self.linear.to_modes(steady))

    def explicit(self, t: PerSample, u: State) -> State:
        return self.linear.from_modes(self.explicit_modes(t, self.linear.to_modes(u)))

    def explicit_modes(self, t: PerSample, modes: Tensor) -> Tensor:
        """The columns that hold only zeros are left out of the transforms along x."""
        (rows, columns), kept = self._products, self._columns
        velocity = _resized((self._velocity.like(modes) * modes[..., :kept]).mT, rows)
        u, v = torch.fft.irfft(torch.fft.ifft(velocity, norm="forward").mT, columns, norm="forward").split(1, 1)
        first, second = (
            _resized(torch.fft.fft(torch.fft.rfft(product)[..., :kept].mT), modes.shape[-2])
            for product in (u * v, (v * v).addcmul(u, u, value=-1))
        )
        of_first, of_second = self._advection.like(modes).mT
        rate = functional.pad((of_first * first).addcmul(of_second, second), (0, 0, 0, modes.shape[-1] - kept)).mT
        if isinstance(self.forcing, str):
            return rate + self.linear.to_modes(conditions.value(self.forcing, t).expand(-1, 1, *self.grid.shape))
        return rate + self._forcing.like(modes) if self.forcing else rate

    def vorticity_modes(self, u: State) -> Tensor:
        return self.linear.to_modes(u)

    def from_vorticity(self, modes: Tensor) -> State:
        return self.linear.from_modes(modes)

    def quadratics(self, u: State) -> dict[str, State]:
        return {"energy": self.fields(self.stream_function, self.vorticity_modes(u)), "enstrophy": u}


def _resized(modes: Tensor, count: int) -> Tensor:
    """Adds or drops the shortest waves of a complex transform along the last axis."""
    given = modes.shape[-1]
    if count == given:
        return modes
    low, negative = (min(count, given) + 1) // 2, min(count, given) // 2
    zeros = modes.new_zeros(*modes.shape[:-1], max(0, count - given))
    return torch.cat([modes[..., :low], zeros, modes[..., given - negative :]], -1)

"""The stiff linear part of an equation, and functions of it."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from closure.errors import SetupError
from closure.grid import Grid
from closure.tensors import Constant, State, weighted_sum

CONTOUR_POINTS = 32


class Linear:
    """A translation-invariant operator, given by its eigenvalue for each real Fourier mode.

    The symbol has the shape of `torch.fft.rfftn` of a field, with an optional channel axis in front. With no axis
    of space it is one real rate for each channel, and a state is its own modes.
    """

    def __init__(self, grid: Grid, symbol: Tensor) -> None:
        self.grid = grid
        if not grid.ndim and (symbol.is_complex() or symbol.ndim > 1):
            raise SetupError("With no axis of space, the linear part is one real rate for each channel.")
        self.symbol = Constant(symbol.to(torch.complex128 if grid.ndim else torch.float64))
        self.is_zero = not symbol.any()

    @staticmethod
    def zero(grid: Grid) -> "Linear":
        return Linear(grid, torch.zeros([1] * grid.ndim))

    def __call__(self, u: State) -> State:
        return self.from_modes(self.symbol.like(u) * self.to_modes(u))

    def to_modes(self, u: State) -> Tensor:
        return torch.fft.rfftn(u, dim=self.grid.axes) if self.grid.ndim else u

    def from_modes(self, modes: Tensor) -> State:
        return torch.fft.irfftn(modes, s=self.grid.shape, dim=self.grid.axes) if self.grid.ndim else modes

    def function(self, f: Callable[[Tensor], Tensor], h: float) -> Constant:
        """The symbol of f(hL), for an f that is analytic but whose formula cancels near 0.

        There the value is the mean over a circle (Kassam and Trefethen, SIAM J. Sci. Comput. 26, 2005).
        """
        z = h * self.symbol.exact
        angles = 2 * math.pi * (torch.arange(CONTOUR_POINTS, dtype=torch.float64) + 0.5) / CONTOUR_POINTS
        values = torch.where(z.abs() < 0.5, f(z[..., None] + torch.exp(1j * angles)).mean(-1), f(z))
        return Constant(torch.where(z.imag == 0, values.real + 0j, values) if z.is_complex() else values.real)

    def with_idle_channels(self, active: int, idle: int) -> "Linear":
        """This operator on the first `active` channels, and zero on `idle` more."""
        modes = self.symbol.exact.shape[-self.grid.ndim :] if self.grid.ndim else ()
        symbol = self.symbol.exact.expand(active, *modes)
        return Linear(self.grid, torch.cat([symbol, symbol.new_zeros(idle, *modes)]))


class Stencil(Linear):
    """The operator u[i] -> sum of weights[j] * u[i + j - reach] along the last axis, centred on i."""

    def __init__(self, grid: Grid, weights: Sequence[float]) -> None:
        if len(weights) % 2 == 0:
            raise SetupError("A stencil needs an odd number of weights to have a centre: add a 0 at one end.")
        self.weights = tuple(weights)
        self.reach = len(weights) // 2
        cells = grid.shape[-1]
        angles = 2 * math.pi * torch.arange(cells // 2 + 1, dtype=torch.float64) / cells
        # Pairing the two sides keeps a symmetric stencil exactly real, and half-angles keep the
        # slowest modes accurate where the weights are large and cancel.
        symbol = torch.full_like(angles, math.fsum(weights), dtype=torch.complex128)
        for shift in range(1, self.reach + 1):
            left, right = weights[self.reach - shift], weights[self.reach + shift]
            symbol -= 2 * (left + right) * torch.sin(shift * angles / 2) ** 2
            symbol += 1j * (right - left) * torch.sin(shift * angles)
        super().__init__(grid, symbol.reshape(*[1] * (grid.ndim - 1), -1))

    def __call__(self, u: State) -> State:
        return weighted_sum(self.weights, self.grid.neighbours(u, self.reach, self.reach))

"""The stiff linear part of an equation, and functions of it."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from closure import conditions
from closure.errors import SetupError
from closure.grid import Grid
from closure.tensors import Constant, State, weighted_sum


class Linear:
    """A translation-invariant operator, given by its eigenvalue for each real Fourier mode.

    The symbol has the shape of `torch.fft.rfftn` of a field, with an optional channel axis in front. With no axis
    of space it is one real rate for each channel, and a state is its own modes.
    """

    varies = False  # whether it depends on conditions

    def __init__(self, grid: Grid, symbol: Tensor) -> None:
        self.grid = grid
        if not grid.ndim and (symbol.is_complex() or symbol.ndim > 1):
            raise SetupError("With no axis of space, the linear part is one real rate for each channel.")
        _require_symbol_shape(grid, symbol)
        self.symbol = Constant(self.arranged(symbol.to(torch.complex128 if grid.ndim else torch.float64)))
        self.is_zero = not symbol.any()

    @staticmethod
    def zero(grid: Grid) -> Linear:
        return Linear(grid, torch.zeros([1] * grid.ndim))

    def __call__(self, u: State) -> State:
        return self.from_modes(self.symbol.like(u) * self.to_modes(u))

    def arranged(self, modes: Tensor) -> Tensor:
        """Laid out in memory as `to_modes` leaves them. Arithmetic between unlike layouts is several times slower."""
        return modes.mT.contiguous().mT if self.grid.ndim == 2 and modes.ndim > 1 else modes

    def to_modes(self, u: State) -> Tensor:
        if self.grid.ndim == 2:
            return torch.fft.fft(torch.fft.rfft(u).mT).mT
        return torch.fft.rfftn(u, dim=self.grid.axes) if self.grid.ndim else u

    def from_modes(self, modes: Tensor) -> State:
        return torch.fft.irfftn(modes, s=self.grid.shape, dim=self.grid.axes) if self.grid.ndim else modes

    def symbol_for(self, u: State) -> Tensor:
        """In the precision of `u`. It has an axis for the samples if it `varies`."""
        return self.symbol.like(u)

    def times(self, condition: str) -> Linear:
        """This operator, multiplied by a condition that is one number for each trajectory."""
        return LinearSum([(condition, self)])

    def __add__(self, other: Linear) -> Linear:
        return LinearSum(
            [term for x in (self, other) for term in (x.terms if isinstance(x, LinearSum) else [(None, x)])]
        )

    def with_idle_channels(self, active: int, idle: int) -> Linear:
        """This operator on the first `active` channels, and zero on `idle` more."""
        ndim = self.grid.ndim
        modes = (self.symbol.exact.shape[-ndim:] or (1,) * ndim) if ndim else ()
        symbol = self.symbol.exact.expand(active, *modes)
        return Linear(self.grid, torch.cat([symbol, symbol.new_zeros(idle, *modes)]))


def _require_symbol_shape(grid: Grid, symbol: Tensor) -> None:
    """Broadcasting would let the symbol of one axis act along another, or along the last alone."""
    modes = (*grid.shape[:-1], grid.shape[-1] // 2 + 1) if grid.ndim > 1 else ()
    fits = symbol.ndim >= len(modes) and all(n in (1, m) for n, m in zip(symbol.shape[::-1], modes[::-1], strict=False))
    if symbol.ndim and not fits:
        raise SetupError(
            f"A symbol on this grid needs the shape {modes}, not {tuple(symbol.shape)}. Build it from "
            "grid.wavenumbers(axis=N) or grid.wavenumbers_squared()."
        )


class Stencil(Linear):
    """The operator u[i] -> sum of weights[j] * u[i + j - reach] along an axis, centred on i."""

    def __init__(self, grid: Grid, weights: Sequence[float], axis: int | None = None) -> None:
        if len(weights) % 2 == 0:
            raise SetupError("A stencil needs an odd number of weights to have a centre: add a 0 at one end.")
        self.weights = tuple(weights)
        self.reach, self.axis = len(weights) // 2, grid.axis(axis)
        angles = 2 * math.pi * grid.mode_numbers(self.axis) / grid.shape[self.axis]
        # Pairing the two sides keeps a symmetric stencil exactly real, and half-angles keep the
        # slowest modes accurate where the weights are large and cancel.
        symbol = torch.full_like(angles, math.fsum(weights), dtype=torch.complex128)
        for shift in range(1, self.reach + 1):
            left, right = weights[self.reach - shift], weights[self.reach + shift]
            symbol -= 2 * (left + right) * torch.sin(shift * angles / 2) ** 2
            symbol += 1j * (right - left) * torch.sin(shift * angles)
        super().__init__(grid, symbol)

    def __call__(self, u: State) -> State:
        return weighted_sum(self.weights, self.grid.neighbours(u, self.reach, self.reach, self.axis))


class LinearSum(Linear):
    """Operators on one grid, each times a condition or on its own. `symbol` is the sum of the latter."""

    def __init__(self, terms: Sequence[tuple[str | None, Linear]]) -> None:
        self.terms, self._first = tuple(terms), terms[0][1]
        steady = [part.symbol.exact for name, part in terms if name is None]
        self.grid = self._first.grid
        self.symbol = Constant(self.arranged(sum(steady, 0 * self._first.symbol.exact)))
        self.is_zero, self.varies = all(part.is_zero for _, part in terms), len(steady) < len(terms)
        # Real arithmetic is cheaper, and the kernels have its exponential.
        is_real = not any(part.grid.ndim and part.symbol.exact.imag.any() for _, part in terms)
        self._symbols = [Constant(part.symbol.exact.real if is_real else part.symbol.exact) for _, part in terms]

    def _sum(self, values: Sequence[Tensor], like: State) -> Tensor:
        pairs = zip(self.terms, values, strict=True)
        first, *rest = (conditions.scalar(name).to(like.dtype) * x if name else x for (name, _), x in pairs)
        return sum(rest, first)

    def __call__(self, u: State) -> State:
        return self._sum([part(u) for _, part in self.terms], u)

    def symbol_for(self, u: State) -> Tensor:
        return self._sum([symbol.like(u) for symbol in self._symbols], u)

    def to_modes(self, u: State) -> Tensor:
        return self._first.to_modes(u)

    def from_modes(self, modes: Tensor) -> State:
        return self._first.from_modes(modes)

    def times(self, condition: str) -> Linear:
        if self.varies:
            raise SetupError("A linear term can be multiplied by one condition. Give their product as a condition.")
        return LinearSum([(condition, part) for _, part in self.terms])

    def with_idle_channels(self, active: int, idle: int) -> Linear:
        return LinearSum([(name, part.with_idle_channels(active, idle)) for name, part in self.terms])

"""The stiff linear part between walls, in three pieces: even derivatives, the wall values' push, and advection."""

from collections.abc import Sequence

import torch
from torch import Tensor

from closure import conditions
from closure.errors import SetupError
from closure.linear import Linear, LinearSum
from closure.tensors import Constant, PerSample, State
from closure.walls.grids import WalledGrid, unfolded

FITTED_MODES = 4  # exact for derivatives up to the eighth


class WallLinear(Linear):
    """Even derivatives of fields whose wall values are 0. The real `symbol` is that on `grid.period` of a field."""

    grid: WalledGrid

    def __init__(self, grid: WalledGrid, symbol: Tensor, signs: list[Constant] | None = None) -> None:
        super().__init__(grid, symbol)
        self.signs = signs or grid.signs

    def to_modes(self, u: State) -> Tensor:
        return torch.fft.rfft(unfolded(u, self.signs, self.grid.images))

    def from_modes(self, modes: Tensor) -> State:
        (cells,) = self.grid.shape
        return torch.fft.irfft(modes, self.grid.images * cells)[..., :cells]

    def with_idle_channels(self, active: int, idle: int) -> WallLinear:
        signs = [Constant(torch.cat([x.exact.expand(active, 1), x.exact.new_ones(idle, 1)])) for x in self.signs]
        return WallLinear(self.grid, super().with_idle_channels(active, idle).symbol.exact, signs)


def terms_of(linear: Linear) -> Sequence[tuple[str | None, Linear]]:
    """Each operator in it, with the condition that multiplies it, if any."""
    return linear.terms if isinstance(linear, LinearSum) else [(None, linear)]


def meets_walls(linear: Linear | None) -> bool:
    return linear is not None and all(isinstance(part, WallLinear) for _, part in terms_of(linear))


class SplitTerm:
    """A linear term, from its complex `symbol` of (field, mode) and the `condition` that multiplies it."""

    def __init__(self, grid: WalledGrid, symbol: Tensor, condition: str | None) -> None:
        self.grid, self.condition, even = grid, condition, WallLinear(grid, symbol.real)
        self.stiff = even.times(condition) if condition else even
        speed, responses = _advection(grid, symbol), enumerate(_wall_responses(grid, symbol.real))
        self._advection = Constant(speed / (2 * grid.spacing[0])) if speed.any() else None
        self._responses = {end: Constant(x) for end, x in responses if any(grid.walls.values[end]) and x.any()}

    def explicit(self, t: PerSample, u: State) -> list[Tensor]:
        """The parts of the term that `stiff` lacks."""
        parts = [self.grid.walls.value(end, t) * response.like(u) for end, response in self._responses.items()]
        if self._advection:
            extended = self.grid.with_ghosts(t, u, 1)
            parts.append(self._advection.like(u) * (extended[..., 2:] - extended[..., :-2]))
        return [conditions.scalar(self.condition).to(u.dtype) * x for x in parts] if self.condition else parts


def _wall_responses(grid: WalledGrid, symbol: Tensor) -> Tensor:
    """What a wall value of 1 adds to the even derivatives, as (end, field, cell). `symbol` is real, and (field, mode).

    A field less the lift of its wall values has wall values of 0. The operator on the lift itself is known, since that
    is a polynomial of degree 2 at most.
    """
    lifts, curvatures = grid.lifts()
    numbers = torch.arange(1, FITTED_MODES + 1, dtype=torch.float64)
    first_wavenumber = 2 * torch.pi / (grid.images * grid.domain_extent[0])
    # The symbol is a0 - a2 k^2 + ..., so a polynomial in k^2 through the first modes gives a2.
    quotients = (symbol[:, :1] - symbol[:, 1 : FITTED_MODES + 1]) / (first_wavenumber * numbers) ** 2
    second_derivative = quotients @ torch.linalg.vander(numbers**2).inverse()[0, :, None]
    return symbol[:, :1] * lifts + second_derivative * curvatures - WallLinear(grid, symbol)(lifts)


def _advection(grid: WalledGrid, symbol: Tensor) -> Tensor:
    """The coefficient of du/dx in a complex `symbol` of (field, mode), as (field, 1). No other odd one may be there."""
    odd, spacing = symbol.imag[:, :-1], grid.spacing[0]
    rounding = 1e-13 * symbol.abs().amax(1, keepdim=True)
    if (odd.abs() <= rounding).all():
        return odd.new_zeros(len(odd), 1)
    angles = torch.pi * torch.arange(odd.shape[1], dtype=torch.float64) / odd.shape[1]
    for derivative in (angles / spacing, angles.sin() / spacing):  # spectral, or by centred differences
        coefficient = (odd * derivative).sum(1, keepdim=True) / derivative.square().sum()
        if ((odd - coefficient * derivative).abs() <= rounding).all():
            return coefficient
    raise SetupError(
        "The equation's linear part has an odd derivative above the first, or a first one on more than 3 cells. "
        "Dirichlet and Neumann walls do not determine such a term. Leave it out, or use pde.boundary=periodic."
    )

"""Walls for any local equation, which needs to know nothing of them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from closure.equations.base import Equation
from closure.errors import SetupError
from closure.grid import Grid
from closure.modules import seeded
from closure.tensors import Constant, PerSample, State, per_sample
from closure.walls import ExtendedGrid, WalledGrid, WallLinear
from closure.walls.linear import advection, wall_responses

MOST_GHOSTS = 7
EquationOn = Callable[[Grid], Equation]
NOT_LOCAL = (
    "Between walls, explicit(t, u) may look {reach} cells to each side at most, and must take positions from "
    "grid.centres() and sizes from grid.spacing. {name} {fault}. Use finite differences, or pde.boundary=periodic."
)


class Walled(Equation):
    """The equation that `equation_on` gives for a grid, between the walls of `grid`.

    Its explicit terms are taken on a grid with ghost cells, which the state is given before anything is computed from
    it. So a flux or a product has the right ghost values too. Its even linear terms stay the stiff part, on sines and
    cosines. What the wall values add to those, and a linear first derivative, join the explicit terms.
    """

    grid: WalledGrid

    def __init__(self, equation_on: EquationOn, grid: WalledGrid) -> None:
        bare = _built(equation_on, grid, 0, 0)
        grid.walls.require_fields(bare.channels)
        symbol = _symbol_on_period(equation_on, grid, bare)
        super().__init__(grid, WallLinear(grid, symbol.real))
        speed = advection(grid, symbol)
        self.channels, self.ghosts = bare.channels, max(_reach(equation_on, grid, bare), int(speed.any()))
        self.interior = _built(equation_on, grid, self.ghosts, self.ghosts)
        self._advection = Constant(speed / (2 * grid.spacing[0])) if speed.any() else None
        responses = enumerate(wall_responses(grid, symbol.real))
        self._responses = {end: Constant(x) for end, x in responses if any(grid.walls.values[end]) and x.any()}

    def explicit(self, t: PerSample, u: State) -> State:
        extended = self.grid.with_ghosts(t, u, self.ghosts)
        rate = self._inside(self.interior.explicit(t, extended))
        if self._advection:
            rate = rate + self._advection.like(u) * (self._inside(extended, 1) - self._inside(extended, -1))
        for end, response in self._responses.items():
            rate = rate + self.grid.walls.value(end, t) * response.like(u)
        return rate

    def _inside(self, extended: Tensor, shift: int = 0) -> Tensor:
        return extended.narrow(-1, self.ghosts + shift, self.grid.shape[0])

    def __getattr__(self, name: str) -> Any:
        """An initial condition may read the attributes of the user's class, such as a bottom profile."""
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or name == "interior":
                raise
        value = getattr(self.interior, name)
        is_field = isinstance(value, Tensor) and value.shape[-1:] == self.interior.grid.shape
        return self._inside(value) if is_field else value


def _built(equation_on: EquationOn, grid: Grid, before: int, after: int) -> Equation:
    with seeded(0):
        return equation_on(ExtendedGrid(grid, before, after))


def _symbol_on_period(equation_on: EquationOn, grid: WalledGrid, bare: Equation) -> Tensor:
    """As (field, mode). Some of those modes are the periodic ones of the `bare` equation, and must agree with it."""
    (cells,) = grid.shape
    shape = (bare.channels, grid.images * cells // 2 + 1)
    if bare.linear.is_zero:
        return torch.zeros(shape, dtype=torch.complex128)
    symbol = _built(equation_on, grid, 0, (grid.images - 1) * cells).linear.symbol.exact
    shared, periodic = symbol[..., :: grid.images], bare.linear.symbol.exact
    if shared.shape != periodic.shape or not (shared - periodic).abs().max() <= 1e-9 * periodic.abs().max():
        raise SetupError(
            f"Between walls, the linear part of {type(bare).__name__} must be a closure.Stencil with weights from "
            "grid.spacing, or a closure.Linear with a symbol from grid.wavenumbers()."
        )
    return symbol.expand(shape)


@torch.no_grad()
def _reach(equation_on: EquationOn, grid: WalledGrid, bare: Equation) -> int:
    """The fewest ghost cells with which the explicit terms are the same as with many."""
    (cells,), many = grid.shape, MOST_GHOSTS + 1
    generator = torch.Generator().manual_seed(0)
    noise = torch.rand(4, bare.channels, cells + 2 * many, generator=generator, dtype=torch.float64)
    # Each branch of an upwind scheme shows, also if a field must be positive or acts only when it is large.
    u = torch.cat([2 * noise - 1, 1 + noise, 1e3 * noise])
    t = per_sample(torch.logspace(-2, 2, len(u), dtype=u.dtype), u)

    def rate_with(ghosts: int) -> State:
        extended = u.narrow(-1, many - ghosts, cells + 2 * ghosts)
        rate = _built(equation_on, grid, ghosts, ghosts).explicit(t, extended)
        return rate.narrow(-1, ghosts, cells).nan_to_num(0, 0, 0)

    bare.explicit(t, u.narrow(-1, many, cells))  # an error that has nothing to do with walls keeps its traceback
    try:
        expected = rate_with(many)
        for ghosts in range(many):
            if ((rate_with(ghosts) - expected).abs() <= 1e-11 * expected.abs().amax(-1, keepdim=True)).all():
                return ghosts
        fault = "does not, as it takes an FFT or a sum over the domain, or reads the number of cells"
    except (RuntimeError, IndexError) as error:
        fault = f"fails on a grid with ghost cells: {str(error).splitlines()[0].rstrip('.')}"
    raise SetupError(NOT_LOCAL.format(reach=MOST_GHOSTS, name=type(bare).__name__, fault=fault))

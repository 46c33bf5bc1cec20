"""Walls for any local equation, which needs to know nothing of them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from closure import conditions
from closure.equations.base import Equation
from closure.equations.reach import EquationOn, ghosts_needed, on_extended_grid
from closure.errors import SetupError
from closure.tensors import PerSample, State
from closure.walls import WalledGrid
from closure.walls.grids import extrapolated
from closure.walls.linear import SplitTerm, terms_of


class Walled(Equation):
    """The equation that `equation_on` gives for a grid, between the walls of `grid`.

    Its explicit terms are taken on a grid with ghost cells, which the state is given before anything is computed from
    it. So a flux or a product has the right ghost values too. Its even linear terms stay the stiff part, on sines and
    cosines. What the wall values add to those, and a linear first derivative, join the explicit terms.
    """

    grid: WalledGrid

    def __init__(self, equation_on: EquationOn, grid: WalledGrid) -> None:
        bare = on_extended_grid(equation_on, grid, 0, 0)
        grid.walls.require_fields(bare.channels)
        terms = [SplitTerm(grid, symbol, name) for name, symbol in _symbols_on_period(equation_on, grid, bare)]
        first, *rest = (term.stiff for term in terms)
        super().__init__(grid, sum(rest, first))
        self.channels, self.ghosts, self._terms = bare.channels, ghosts_needed(equation_on, grid, bare), terms
        self.interior = on_extended_grid(equation_on, grid, self.ghosts, self.ghosts)

    def explicit(self, t: PerSample, u: State) -> State:
        extended = self.grid.with_ghosts(t, u, self.ghosts)
        with conditions.with_fields(lambda field: extrapolated(field, self.ghosts) if self.ghosts else field):
            rate = self._inside(self.interior.explicit(t, extended))
        return sum((part for term in self._terms for part in term.explicit(t, u)), rate)

    def wall_lift(self, t: PerSample) -> State | None:
        if self.linear.is_zero or not any(map(conditions.is_series, self.grid.walls.names)):
            return None
        return self.grid.lift(t).expand(t.shape[0], self.channels, -1)

    def _inside(self, extended: Tensor) -> Tensor:
        return extended.narrow(-1, self.ghosts, self.grid.shape[0])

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


def _symbols_on_period(
    equation_on: EquationOn, grid: WalledGrid, bare: Equation
) -> Iterator[tuple[str | None, Tensor]]:
    """Of each linear term, as (field, mode). Some modes are the periodic ones of `bare`, and must agree with it."""
    (cells,) = grid.shape
    shape = (bare.channels, grid.images * cells // 2 + 1)
    if bare.linear.is_zero:
        yield None, torch.zeros(shape, dtype=torch.complex128)
        return
    longer = on_extended_grid(equation_on, grid, 0, (grid.images - 1) * cells)
    for (name, part), (_, bare_part) in zip(terms_of(longer.linear), terms_of(bare.linear), strict=True):
        shared, periodic = part.symbol.exact[..., :: grid.images], bare_part.symbol.exact
        if shared.shape != periodic.shape or not (shared - periodic).abs().max() <= 1e-9 * periodic.abs().max():
            raise SetupError(
                f"Between walls, the linear part of {type(bare).__name__} must be a closure.Stencil with weights from "
                "grid.spacing, or a closure.Linear with a symbol from grid.wavenumbers()."
            )
        yield name, part.symbol.exact.expand(shape)

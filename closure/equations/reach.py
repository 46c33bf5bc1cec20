"""How many ghost cells an equation needs, found by trying it with more and more."""

from collections.abc import Callable
from contextlib import suppress

import torch

from closure import conditions
from closure.equations.base import Equation
from closure.errors import SetupError
from closure.grid import Grid
from closure.modules import seeded
from closure.tensors import State, per_sample
from closure.walls import ExtendedGrid

MANY_GHOSTS = 8
EquationOn = Callable[[Grid], Equation]


def on_extended_grid(equation_on: EquationOn, grid: Grid, before: int, after: int) -> Equation:
    with seeded(0):
        return equation_on(ExtendedGrid(grid, before, after))


@torch.no_grad()
def ghosts_needed(equation_on: EquationOn, grid: Grid, bare: Equation) -> int:
    """The fewest with which the explicit terms are the same as with many. `bare` is the equation with none."""
    (cells,), generator = grid.shape, torch.Generator().manual_seed(0)
    noise = torch.rand(4, bare.channels, cells + 2 * MANY_GHOSTS, generator=generator, dtype=torch.float64)
    # Each branch of an upwind scheme shows, also if a field must be positive or acts only when it is large.
    u = torch.cat([2 * noise - 1, 1 + noise, 1e3 * noise])
    t = per_sample(torch.logspace(-2, 2, len(u), dtype=u.dtype), u)
    equations = {0: bare}

    def rate(ghosts: int, given_fields: bool) -> State:
        if ghosts not in equations:
            equations[ghosts] = on_extended_grid(equation_on, grid, ghosts, ghosts)
        extended = u.narrow(-1, MANY_GHOSTS - ghosts, cells + 2 * ghosts)
        with conditions.ignored(1 + extended[:1, :1] / 2 if given_fields else u.new_full([1, 1, 1], 0.5)):
            found = equations[ghosts].explicit(t, extended)
        if getattr(found, "shape", None) != extended.shape:
            raise SetupError(f"{type(bare).__name__}.explicit must return a tensor shaped like u.")
        return found.narrow(-1, ghosts, cells).nan_to_num(0, 0, 0)

    def fewest(given_fields: bool) -> int:
        expected = rate(MANY_GHOSTS, given_fields)
        allowed = 1e-11 * expected.abs().amax(-1, keepdim=True)
        agreeing = (n for n in range(MANY_GHOSTS) if ((rate(n, given_fields) - expected).abs() <= allowed).all())
        return next(agreeing, MANY_GHOSTS)

    rate(0, given_fields=False)  # an error that has nothing to do with walls keeps its traceback
    try:
        ghosts = fewest(given_fields=False)
    except (RuntimeError, IndexError) as error:
        raise _not_local(bare, f"fails on a grid with ghost cells: {str(error).splitlines()[0].rstrip('.')}") from None
    with suppress(RuntimeError, SetupError):  # it may take its conditions for single numbers
        ghosts = max(ghosts, fewest(given_fields=True))
    if ghosts == MANY_GHOSTS:
        raise _not_local(bare, "does not, as it takes an FFT or a sum over the domain, or reads the number of cells")
    return ghosts


def _not_local(equation: Equation, fault: str) -> SetupError:
    return SetupError(
        f"Between walls, explicit(t, u) may look {MANY_GHOSTS - 1} cells to each side at most, and must take positions "
        f"from grid.centres() and sizes from grid.spacing. {type(equation).__name__} {fault}. Use finite differences, "
        "or pde.boundary=periodic."
    )

"""Whether states have the wall values that they are said to have."""

import torch
from torch import Tensor

from closure.conditions import Conditions
from closure.grid import Grid
from closure.tensors import State, per_sample
from closure.units import root_mean_square
from closure.walls.ends import LEFT, RIGHT
from closure.walls.grids import WalledGrid

# A wall that is half a cell off, or a slope that is left out, moves the ghost cell by one step between cells. Noise and
# a thin layer move it too, and show in the curvature.
SHARE_OF_STEP, SHARE_OF_CURVATURE, SHARE_OF_TYPICAL_STEP, ROUNDING = 0.7, 2.5, 0.05, 1e-6


def unmet_wall(grid: Grid, u: State, time: Tensor, given: Conditions) -> str | None:
    """Describes a wall whose ghost cells do not continue the states smoothly, if there is one."""
    if not isinstance(grid, WalledGrid):
        return None
    with given.at(time, u):
        extended = grid.with_ghosts(per_sample(time.to(u), u), u, 1)
    least = SHARE_OF_TYPICAL_STEP * root_mean_square(u.diff()) + ROUNDING * root_mean_square(u)
    for end, inwards in ((LEFT, extended[..., :4]), (RIGHT, extended[..., -4:].flip(-1))):
        step, curvature = (root_mean_square(inwards[..., 1 : 2 + order].diff(order)) for order in (1, 2))
        allowed = SHARE_OF_STEP * step + SHARE_OF_CURVATURE * curvature + least
        for field in torch.nonzero(root_mean_square(inwards.diff(3)) > allowed).flatten().tolist():
            kind, value = (given[end][field % grid.walls.fields] for given in (grid.walls.kinds, grid.walls.values))
            which = f" in field {field}" * (u.shape[1] > 1)
            return f"{'u' if kind == 'dirichlet' else 'du/dx'} = {value} at the {('left', 'right')[end]} wall{which}"
    return None

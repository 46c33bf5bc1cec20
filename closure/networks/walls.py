"""What a network is told of walls, and what it may send through them."""

import torch
from torch import Tensor

from closure.tensors import Constant, State
from closure.walls import WalledGrid
from closure.walls.ends import LEFT, RIGHT


class WallFeatures:
    """For a convolutional network with so many `outputs`, whose first ones are the fields."""

    MARKS = 2

    def __init__(self, grid: WalledGrid, outputs: int) -> None:
        (cells,), fields = grid.shape, min(grid.walls.fields, outputs)
        marks = torch.zeros(self.MARKS, cells, dtype=torch.float64, device="cpu")
        marks[LEFT, 0] = marks[RIGHT, -1] = 1
        is_dirichlet = grid.walls.is_dirichlet[:, torch.arange(outputs, device="cpu") % fields, 0]
        open_faces = marks.new_ones(outputs, cells + 1)
        open_faces[:, 0], open_faces[:, -1] = is_dirichlet
        self._marks, self._open_faces = Constant(marks), Constant(open_faces)

    def marked(self, x: State) -> State:
        """With a channel for each wall that is 1 in the cell beside it. A mirror image alone would hide the wall."""
        return torch.cat([x, torch.zeros_like(x[:, :1]) + self._marks.like(x)], 1)

    def difference(self, fluxes: Tensor) -> State:
        """Of `fluxes` on the cells + 1 faces. A Neumann wall sets the flux itself, so none is added there."""
        return (self._open_faces.like(fluxes) * fluxes).diff()

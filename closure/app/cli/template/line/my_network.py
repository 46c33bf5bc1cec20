"""Any nn.Module from (batch, inputs, cell) to (batch, outputs, cell) can be the learned term."""

import torch
from torch import nn

import closure


class FluxNetwork(nn.Module):
    """The difference of a learned flux, so it conserves the total of each field. Its values have size 1."""

    def __init__(self, grid: closure.Grid, inputs: int, outputs: int, features: int = 16) -> None:
        super().__init__()
        self.grid = grid
        self.first, self.last = nn.Conv1d(inputs, features, 4), nn.Conv1d(features, outputs, 1)
        nn.init.zeros_(self.last.weight)  # training starts from the coarse equation itself

    def forward(self, u: torch.Tensor) -> torch.Tensor:
        flux = self.last(torch.tanh(self.first(self.grid.pad(u, 2, 2))))
        return flux.diff()

"""Trained factors for the Fourier modes of a plane."""

import torch
from torch import Tensor, nn

from closure.grid import Grid
from closure.tensors import Constant

POINTS = 12  # along each axis, from the longest wave to the Nyquist mode


def _hats(grid: Grid, axis: int) -> Tensor:
    """For each mode, the weights with which it is interpolated between the points."""
    fractions = 2 * grid.mode_numbers(axis).flatten().abs() / grid.shape[axis]
    return (1 - (fractions[:, None] * (POINTS - 1) - torch.arange(POINTS, device="cpu")).abs()).relu()


class ModeTable(nn.Module):
    """Values that are interpolated between points, and so hold on any grid with cells of the same size."""

    def __init__(self, values: Tensor, along_x: Tensor, along_y: Tensor) -> None:
        super().__init__()
        self.values, self._axes = nn.Parameter(values), (Constant(along_x), Constant(along_y))

    def forward(self, like: Tensor) -> Tensor:
        """Laid out like `Linear.arranged`."""
        along_x, along_y = (places.like(like) for places in self._axes)
        return (along_y @ self.values.to(along_x.dtype).mT @ along_x.T).mT


def rising_table(grid: Grid, slope: float) -> ModeTable:
    """Real values, which start as `slope` times the distance beyond the Nyquist wavenumber, as a share of it."""
    points = torch.linspace(0, 1, POINTS)
    return ModeTable(slope * (torch.hypot(points[:, None], points) - 1), _hats(grid, 0), _hats(grid, 1))


def filter_bank(grid: Grid, count: int) -> ModeTable:
    """The symbols of `count` real convolutions of any reach. They start smooth, at random, and on the short waves."""
    points = torch.linspace(0, 1, POINTS)
    points, is_odd = torch.cat([points, points[1:]]), (torch.arange(2 * POINTS - 1) >= POINTS).long()
    steep, gentle = (points[:, None] ** torch.tensor(powers) for powers in ((2, 4, 8), (0, 1, 3)))
    first, second = (
        torch.einsum("nijab,ia,jb->nij", torch.randn(count, 2, 2, 3, 3)[:, is_odd][:, :, is_odd], *shapes)
        for shapes in ((steep, gentle), (gentle, steep))
    )
    return ModeTable((first + second) / 4, _even_and_odd(grid, 0), _even_and_odd(grid, 1))


def _even_and_odd(grid: Grid, axis: int) -> Tensor:
    numbers = grid.mode_numbers(axis).flatten()[:, None]
    hats = _hats(grid, axis) * (2 * numbers.abs() < grid.shape[axis])
    return torch.cat([hats + 0j, 1j * numbers.sign() * hats[:, 1:]], 1)

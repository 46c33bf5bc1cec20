"""The filters that work on Fourier modes, between walls."""

from collections.abc import Sequence

import torch
from torch import Tensor

from closure.data.filters import Filter, block_average
from closure.walls import WalledGrid


def values_at_walls(u: Tensor) -> Tensor:
    """From the parabola through the three cells beside each wall. The last axis is then (left, right)."""
    return torch.stack([u[..., :3], u[..., -3:].flip(-1)], -2) @ u.new_tensor([15, -10, 3]) / 8


def _line(grid: WalledGrid, ends: Tensor) -> Tensor:
    """Through the values that fields have at their Dirichlet `ends`."""
    left, right = (grid.lifts()[0] * grid.walls.is_dirichlet).to(ends)
    return ends[..., :1] * left + ends[..., 1:] * right


def between_walls(coarsen: Filter, grid: WalledGrid) -> Filter:
    """`coarsen` on sines and cosines, for fields of (..., field, cell). It gives values at the coarse cells' centres.

    A field keeps its value at a Dirichlet wall, which is read from the field so that the filter stays linear. It is
    mirrored in a Neumann wall, so between two of those a filter that keeps the mean of a periodic field keeps it too.
    """
    if coarsen is block_average:
        return coarsen

    def filtered(u: Tensor, shape: Sequence[int]) -> Tensor:
        (cells,), fine, ends = shape, u.shape[-1], values_at_walls(u)
        kinds = [end[: u.shape[-2]] for end in grid.walls.kinds]  # a condition is filtered like the first field
        fine_grid, coarse_grid = (WalledGrid(count, 1.0, boundary=kinds) for count in (fine, cells))
        period = fine_grid.period(u - _line(fine_grid, ends))
        # The periodic filters keep the first point, so the first coarse centre is moved there.
        modes, length = torch.fft.rfft(period), period.shape[-1]
        angles = torch.pi * (fine / cells - 1) / length * torch.arange(modes.shape[-1]).to(u)
        moved = torch.fft.irfft(modes * torch.exp(1j * angles), length)
        return coarsen(moved, [fine_grid.images * cells])[..., :cells] + _line(coarse_grid, ends)

    return filtered

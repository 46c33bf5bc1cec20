"""Latent channels that a flow carries along as it would carry waves that are too short for the grid."""

import math

import torch
from torch import Tensor

from closure.grid import Grid
from closure.tensors import Constant

ANGLE = 3.5  # per cell, of each carrier wave along its main axis: just beyond the Nyquist mode
REACH = 3  # in cells. A longer move is cut to half a cell less.


class WavePackets:
    """`count` complex fields, as all real parts and then all imaginary ones. Each is a slow amplitude times a carrier.

    The carriers point in evenly spaced directions. Moving a field interpolates its amplitude and turns its phase.
    """

    def __init__(self, grid: Grid, count: int) -> None:
        turns = (torch.arange(count, dtype=torch.float64, device="cpu") + 0.5) * math.pi / count
        directions = torch.stack([turns.cos(), turns.sin()]).view(2, count, 1, 1)
        self.grid, self.carriers = grid, Constant(ANGLE * directions / directions.abs().amax(0))

    def moved(self, fields: Tensor, flow: Tensor) -> Tensor:
        """After a steady `flow`, whose two channels are its velocity in cells per step."""
        (left, _, right), (below, _, above) = (self.grid.neighbours(flow, 1, 1, axis) for axis in self.grid.axes)
        along_x, along_y = flow[:, :1] * (right - left) / 4, flow[:, 1:] * (above - below) / 4
        # To second order, these two moves in turn follow the curved paths.
        moves = flow - along_x + torch.cat([along_y[:, :1], -along_y[:, 1:]], 1)
        parts = fields.chunk(2, 1)
        for axis, move, carrier in zip(self.grid.axes, moves.split(1, 1), self.carriers.like(fields), strict=True):
            parts = self._moved_along(axis, parts, move.clamp(0.5 - REACH, REACH - 0.5), carrier)
        return torch.cat(parts, 1)

    def _moved_along(self, axis: int, parts: tuple[Tensor, ...], move: Tensor, carrier: Tensor) -> tuple[Tensor, ...]:
        neighbours = zip(*(self.grid.neighbours(part, REACH, REACH, axis) for part in parts), strict=True)
        terms = [
            [_catmull_rom((move + offset).abs()) * part for part in _turned(real, imaginary, carrier * offset)]
            for offset, (real, imaginary) in enumerate(neighbours, -REACH)
        ]
        real, imaginary = (sum(rest, first) for first, *rest in zip(*terms, strict=True))
        return _turned(real, imaginary, carrier * move)


def _turned(real: Tensor, imaginary: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    """Times exp(-i angle)."""
    cosine, sine = angle.cos(), angle.sin()
    return cosine * real + sine * imaginary, cosine * imaginary - sine * real


def _catmull_rom(distance: Tensor) -> Tensor:
    near = (1.5 * distance - 2.5) * distance * distance + 1
    return torch.where(distance < 1, near, 0.5 * (1 - distance) * (2 - distance).relu().square())

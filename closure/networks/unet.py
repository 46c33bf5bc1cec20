"""The U-Net."""

from itertools import pairwise

import torch
from torch import nn

from closure.errors import SetupError
from closure.networks.on_grid import GridNetwork
from closure.tensors import State


class UNet(GridNetwork):
    """Each entry of `hidden` is a level with so many channels, on half the cells of the one before along each axis.

    On the way down, a level averages pairs of cells and applies two convolutions. On the way up, it repeats each cell,
    appends what it gave on the way down, and applies two more. Shifting the input shifts the output only if the shift
    is a whole number of the coarsest cells.
    """

    default_hidden = (8, 8, 16)

    def build(self, hidden: list[int]) -> list[int]:
        if not hidden:
            raise SetupError("hidden needs an entry for each level of the U-Net, such as [8,8,16].")
        coarsest = 2 ** (len(hidden) - 1)
        if any(cells % coarsest for cells in self.grid.shape):
            raise SetupError(
                f"hidden has {len(hidden)} levels, which need a multiple of {coarsest} cells along each axis, and not "
                f"{' x '.join(map(str, self.grid.shape))}. Give it fewer entries, or change pde.cells."
            )
        self.down = nn.ModuleList(self.convolutions([a, b, b]) for a, b in pairwise([self.features, *hidden]))
        self.up = nn.ModuleList(self.convolutions([a + b, b, b]) for a, b in pairwise(hidden[::-1]))
        return hidden[:1]

    def body(self, features: State) -> State:
        levels: list[State] = []
        for layers in self.down:
            levels.append(self.through(layers.children(), self._halved(levels[-1]) if levels else features))
        x = levels.pop()
        for layers in self.up:
            x = self.through(layers.children(), torch.cat([self._doubled(x), levels.pop()], 1))
        return x

    def _halved(self, x: State) -> State:
        for axis in self.grid.axes:
            left, right = x.unflatten(axis, (-1, 2)).unbind(axis)
            x = (left + right) / 2
        return x

    def _doubled(self, x: State) -> State:
        for axis in self.grid.axes:
            x = torch.stack([x, x], axis).flatten(axis - 1, axis)
        return x

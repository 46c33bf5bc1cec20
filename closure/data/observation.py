"""What a coarse model is shown of a fine state."""

from dataclasses import dataclass

import torch
from torch import Tensor

from closure.data.filters import Filter, block_average
from closure.data.subgrid import compress
from closure.tensors import State


@dataclass(frozen=True)
class Observation:
    """The first `channels` filtered to `shape`, then s if there is a `compression`. It is linear."""

    channels: int
    shape: tuple[int, ...]
    compression: Tensor | None = None
    coarsen: Filter = block_average

    def __call__(self, u: State) -> State:
        u = u[:, : self.channels]
        coarse = self.coarsen(u, self.shape)
        return coarse if self.compression is None else torch.cat([coarse, compress(u, self.compression)], 1)

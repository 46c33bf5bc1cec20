"""What a coarse model is shown of a fine state."""

from dataclasses import dataclass

import torch
from torch import Tensor

from closure.data.filters import Filter, block_average
from closure.data.subgrid import compress, mirror_factor
from closure.equations.inflow import MIRROR
from closure.tensors import State


@dataclass(frozen=True)
class Observation:
    """The first `channels` filtered to `shape`, then s if there is a `compression`. It is linear.

    With `inflow` the state has the channels of `InflowOutflow`: its forcing is treated like the field, and its boundary
    channel is carried over.
    """

    channels: int
    shape: tuple[int, ...]
    compression: Tensor | None = None
    inflow: bool = False
    coarsen: Filter = block_average

    def __call__(self, u: State) -> State:
        if not self.inflow:
            return self._fields(u[:, : self.channels])
        boundary = u.new_zeros(len(u), 1, *self.shape)
        boundary[..., : MIRROR + 1] = u[:, 2:, : MIRROR + 1]
        if self.compression is not None:
            boundary[..., MIRROR] *= mirror_factor(self.compression)
        return torch.cat([self._fields(u[:, :1]), self._fields(u[:, 1:2]), boundary], 1)

    def _fields(self, u: State) -> State:
        coarse = self.coarsen(u, self.shape)
        return coarse if self.compression is None else torch.cat([coarse, compress(u, self.compression)], 1)

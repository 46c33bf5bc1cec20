"""A convolutional gated recurrent unit."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import nn

from closure.errors import SetupError
from closure.grid import Grid
from closure.networks.convolutional import ConvNet
from closure.networks.dense import MLP
from closure.tensors import State


class ConvGRU(nn.Module):
    """Maps (x, h) to (a `ConvNet` of x and the next h, the next h), where h is the last `latent` channels.

    With no axis of space, its layers are dense.
    """

    def __init__(
        self,
        grid: Grid,
        inputs: int,
        outputs: int,
        latent: int,
        hidden: Sequence[int] = (16,),
        width: int = 3,
        activation: str = "tanh",
        input_shift: float = 0.0,
        input_scale: float = 1.0,
        last_layer_gain: float = 1.0,
    ) -> None:
        super().__init__()
        if not latent:
            raise SetupError("A recurrent network needs a model that keeps its state. Use model=recurrent.")
        self.latent, self.input_shift, self.input_scale = latent, input_shift, input_scale
        layers: Callable[..., nn.Module] = partial(ConvNet, width=width) if grid.ndim else MLP
        network = partial(layers, grid, inputs, activation=activation)
        self.gates, self.candidate = network(2 * latent, ()), network(latent, ())
        self.readout = network(outputs - latent, hidden, last_layer_gain=last_layer_gain)

    def forward(self, u: State) -> State:
        x, h = (u[:, : -self.latent] - self.input_shift) / self.input_scale, u[:, -self.latent :]
        update, reset = self.gates(torch.cat([x, h], 1)).sigmoid().chunk(2, 1)
        h = h + update * (self.candidate(torch.cat([x, reset * h], 1)).tanh() - h)
        return torch.cat([self.readout(torch.cat([x, h], 1)), h], 1)

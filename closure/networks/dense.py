"""The multilayer perceptron."""

import math
from collections.abc import Sequence

from torch import nn

from closure.grid import Grid
from closure.networks.layers import ACTIVATIONS, initialised, require_layer_settings
from closure.tensors import State


class MLP(nn.Module):
    """Dense layers with an activation after all but the last, on (u - input_shift) / input_scale.

    On a grid, all channels of all cells are one vector. Each output then depends on the whole state, and no weight is
    shared between cells. Weights start as those of a `ConvNet` do.
    """

    def __init__(
        self,
        grid: Grid,
        inputs: int = 1,
        outputs: int = 1,
        hidden: Sequence[int] = (64, 64),
        activation: str = "silu",
        input_shift: float = 0.0,
        input_scale: float = 1.0,
        output_scale: float = 1.0,
        last_layer_gain: float = 1.0,
    ) -> None:
        super().__init__()
        require_layer_settings(hidden, activation, input_shift, input_scale, output_scale, last_layer_gain)
        self.activation, self.output_shape = ACTIVATIONS[activation], (outputs, *grid.shape)
        self.input_shift, self.input_scale, self.output_scale = input_shift, input_scale, output_scale
        cells = math.prod(grid.shape)
        self.layers = initialised(nn.Linear, [inputs * cells, *hidden, outputs * cells], last_layer_gain)

    def forward(self, u: State) -> State:
        x = (u.flatten(1) - self.input_shift) / self.input_scale
        *hidden_layers, last_layer = self.layers
        for layer in hidden_layers:
            x = self.activation(layer(x))
        return (self.output_scale * last_layer(x)).unflatten(1, self.output_shape)

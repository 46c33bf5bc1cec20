"""The thesis's convolutional network."""

import torch
from torch.nn import functional

from closure.networks.on_grid import GridNetwork
from closure.tensors import State


class ConvNet(GridNetwork):
    """Convolutions to the `hidden` numbers of channels, with an activation after all but the last."""

    default_hidden = (4, 6, 6, 4, 2)

    def build(self, hidden: list[int]) -> list[int]:
        return [self.features, *hidden]

    def body(self, features: State) -> State:
        return self.through(list(self.layers)[:-1], features)

    def weights_only(self, u: State) -> State:
        """The linear map that is left without biases, activations and squares (thesis Theorem 5.2)."""
        x = torch.cat([u / self.input_scale, u.new_zeros(len(u), self.features - self.inputs, *u.shape[2:])], 1)
        convolve = getattr(functional, f"conv{self.grid.ndim}d")
        for layer in self.layers:
            x = convolve(self.padded(x), layer.weight)
        return self.finish(x)

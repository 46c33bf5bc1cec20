"""The residual network."""

from torch import nn

from closure.errors import SetupError
from closure.networks.on_grid import GridNetwork
from closure.tensors import State


class ResNet(GridNetwork):
    """A convolution to hidden[0] channels, a residual block for each entry of `hidden`, and a last convolution.

    A block adds to its input two convolutions, each after an activation. The entry gives the channels between them.
    """

    default_hidden = (8, 8)

    def build(self, hidden: list[int]) -> list[int]:
        if not hidden:
            raise SetupError("hidden needs an entry for each residual block, such as [8,8].")
        # With this gain, the blocks together start with the size of one.
        self.blocks = nn.ModuleList(self.convolutions([hidden[0], n, hidden[0]], len(hidden) ** -0.5) for n in hidden)
        return [self.features, hidden[0]]

    def body(self, features: State) -> State:
        x = self.layers[0](self.padded(features))
        for block in self.blocks:
            first, second = block.children()
            x = x + second(self.padded(self.through([first], self.activation(x))))
        return self.activation(x)

"""What all networks with weights that are shared between cells do before and after their hidden layers."""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import nn

from closure.conditions import start_time
from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive
from closure.grid import Grid
from closure.networks.layers import ACTIVATIONS, WITHOUT_SPACE, initialised, require_layer_settings
from closure.networks.walls import WallFeatures
from closure.tensors import State
from closure.walls import WalledGrid

CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}


class GridNetwork(nn.Module):
    """Hidden layers, which a subclass gives, between fixed input features and a last convolution.

    The input is (u - input_shift) / input_scale, followed by its square if `square`. With `difference` the
    last layer gives fluxes v and the output is v[i + 1] - v[i], not divided by the spacing, so it sums to
    zero. Weights start Glorot-uniform, the last layer's times `last_layer_gain`, and biases at zero.

    With a `rate_scale` it also reads f(u) / rate_scale, for the right-hand side f of `equation` and the first channels
    u. It is taken at t = 0 or, where there are conditions, at the start of the snapshot interval.

    Between walls it is told which cells lie beside them, and `difference` learns a flux through a Dirichlet wall.
    """

    default_hidden: Sequence[int]
    layers: nn.ModuleList  # which end in the last convolution

    def __init__(
        self,
        grid: Grid,
        inputs: int = 1,
        outputs: int = 1,
        hidden: Sequence[int] | None = None,
        width: int = 5,
        activation: str = "tanh",
        square: bool = False,
        difference: bool = False,
        input_shift: float = 0.0,
        input_scale: float = 1.0,
        output_scale: float = 1.0,
        last_layer_gain: float = 1.0,
        rate_scale: float | None = None,
        equation: Equation | None = None,
    ) -> None:
        super().__init__()
        hidden = self.default_hidden if hidden is None else hidden
        grid.require_space("A convolutional network", WITHOUT_SPACE)
        require_layer_settings(hidden, activation, input_shift, input_scale, output_scale, last_layer_gain)
        require_count("width", width)
        if width % 2 == 0:
            raise SetupError(f"width must be odd so that the kernel has a centre: try {width + 1}.")
        self.grid, self.width, self.activation = grid, width, ACTIVATIONS[activation]
        self.inputs, self.outputs, self.square, self.difference = inputs, outputs, square, difference
        self.input_shift, self.input_scale, self.output_scale = input_shift, input_scale, output_scale
        self.equation, self.rate_scale = None if rate_scale is None else equation, rate_scale
        if rate_scale is not None:
            require_positive("rate_scale", rate_scale)
            if equation is None:
                raise SetupError("rate_scale needs the equation whose right-hand side the network is to read.")
        self.features = inputs * (2 if square else 1) + (self.equation.channels if self.equation else 0)
        self.walls = WallFeatures(grid, outputs) if isinstance(grid, WalledGrid) else None
        self.features += WallFeatures.MARKS if self.walls else 0
        sizes = [*self.build(list(hidden)), outputs * (grid.ndim if difference else 1)]
        self.layers = self.convolutions(sizes, last_layer_gain)

    def build(self, hidden: list[int]) -> list[int]:
        """Makes any layers of the subclass's own, and gives the channels that go into each of `layers`."""
        raise NotImplementedError

    def body(self, features: State) -> State:
        """What the last convolution reads."""
        raise NotImplementedError

    def convolutions(self, sizes: Sequence[int], last_gain: float = 1.0, width: int | None = None) -> nn.ModuleList:
        return initialised(partial(CONVOLUTIONS[self.grid.ndim], kernel_size=width or self.width), sizes, last_gain)

    def through(self, layers: Iterable[nn.Module], x: State) -> State:
        for layer in layers:
            x = self.activation(layer(self.padded(x)))
        return x

    def padded(self, x: State) -> State:
        for axis in self.grid.axes if self.width > 1 else ():
            x = self.grid.pad(x, self.width // 2, self.width // 2, axis)
        return x

    def forward(self, u: State) -> State:
        x = u - self.input_shift if self.input_shift else u
        x = x / self.input_scale if self.input_scale != 1 else x
        x = torch.cat([x, x * x], 1) if self.square else x
        if self.equation:
            rate = self.equation(start_time(u), u[:, : self.equation.channels])
            x = torch.cat([x, rate / self.rate_scale], 1)
        x, last_layer = self.body(self.walls.marked(x) if self.walls else x), self.layers[-1]
        if self.walls and self.difference:  # the right wall's face needs one more value
            return self.finish(last_layer(self.grid.pad(x, self.width // 2, self.width // 2 + 1)))
        return self.finish(last_layer(self.padded(x)))

    def finish(self, x: State) -> State:
        if self.walls and self.difference:
            x = self.walls.difference(x)
        elif self.difference:
            fluxes = zip(self.grid.axes, x.chunk(self.grid.ndim, 1), strict=True)
            first, *rest = (self.grid.pad(flux, 0, 1, axis).diff(dim=axis) for axis, flux in fluxes)
            x = sum(rest, first)
        return x * self.output_scale if self.output_scale != 1 else x

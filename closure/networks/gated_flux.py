"""A conservative closure that does much with few parameters."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn

from closure.errors import SetupError, require_choice
from closure.grid import Grid
from closure.networks.layers import gated, require_face_stencil, require_layer_settings
from closure.tensors import State


class GatedFlux(nn.Module):
    """v[i + 1/2] - v[i - 1/2], where dense layers give each v from the `width` cells round that face.

    Each entry of `hidden` is a layer a * tanh(b), which is added to its input if it has as many channels. With
    `mirror`, v is the mean of itself and of its mirror image, so that the closure keeps the symmetry u -> -u(-x).
    """

    def __init__(
        self,
        grid: Grid,
        inputs: int = 1,
        outputs: int = 1,
        hidden: Sequence[int] = (8, 9, 9),
        width: int = 10,
        mirror: bool = False,
        input_scale: float = 1.0,
        output_scale: float = 1.0,
        last_layer_gain: float = 0.1,
    ) -> None:
        super().__init__()
        require_face_stencil("The gated flux", grid, width)
        require_layer_settings(hidden, "tanh", 0.0, input_scale, output_scale, last_layer_gain)
        require_choice("mirror", mirror, True, False)
        if not hidden:
            raise SetupError("The gated flux needs a hidden layer, such as network.hidden=[8].")
        if mirror and (inputs, outputs) != (1, 1):
            raise SetupError("network.mirror needs one field, with no memory or conditions. Set it to false.")
        self.grid, self.width, self.mirror = grid, width, mirror
        self.has_units = mirror  # standard units would mirror u about its mean, and not about 0
        self.input_scale, self.output_scale = input_scale, output_scale / (1 + mirror)
        sizes = enumerate(pairwise([inputs, *hidden]))
        self.layers = nn.ModuleList(nn.Conv1d(a, 2 * b, 1 if index else width) for index, (a, b) in sizes)
        for weight in self.layers.parameters():
            nn.init.xavier_uniform_(weight, 1.5) if weight.ndim > 1 else nn.init.uniform_(weight, -0.5, 0.5)
        self.last = nn.Conv1d(hidden[-1], outputs, 1, bias=False)
        self.last.weight.data *= last_layer_gain

    def forward(self, u: State) -> State:
        x = self.grid.pad(u / self.input_scale, self.width // 2, self.width // 2)
        flux = self._flux(x) + self._flux(-x.flip(-1)).flip(-1) if self.mirror else self._flux(x)
        return self.output_scale * flux.diff()

    def _flux(self, x: State) -> State:
        for layer in self.layers:
            y = gated(layer(x))
            x = x + y if y.shape == x.shape else y
        return self.last(x)

"""A network for two-dimensional turbulence, which gives a stress."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive
from closure.networks.flow_closures import flow_of
from closure.networks.layers import require_layer_settings
from closure.tensors import Constant, State

# In a turbulent flow, the stress is about this share of (cell size * vorticity)^2.
STRESS_SHARE = 0.03
FILTER_POINTS = 12  # along each axis of the modes, between which the damping is interpolated


class FlowNet(nn.Module):
    """Gated convolutions on the vorticity, strain, velocity and short waves of each flow that it reads.

    They give a stress, so the closure conserves momentum, and its errors fade towards the long waves. To that is added
    a trained damping of each mode of the last flow, at a rate of at most 1 / `dt`.

    Each entry of `hidden` is a layer a * tanh(b), where a and b are convolutions. It is added to its input if it has as
    many channels. `input_scale` is the size of the state. The last inputs are `conditions`, and then `latent` channels,
    whose next values, within -1 and 1, are the last outputs.
    """

    has_units = True  # its input is the flow itself

    def __init__(
        self,
        equation: Equation,
        inputs: int,
        outputs: int,
        dt: float,
        hidden: Sequence[int] = (16, 16, 16),
        width: int = 3,
        input_scale: float = 1.0,
        last_layer_gain: float = 0.1,
        conditions: int = 0,
    ) -> None:
        super().__init__()
        self.flow = flow = flow_of(equation, "FlowNet")
        require_layer_settings(hidden, "tanh", 0.0, input_scale, 1.0, last_layer_gain)
        require_count("width", width)
        require_positive("dt", dt)
        if width % 2 == 0:
            raise SetupError(f"width must be odd so that the kernel has a centre: try {width + 1}.")
        self.latent, self.dt = outputs - flow.channels, dt
        self.flows, self.others = (inputs - conditions - self.latent) // flow.channels, conditions + self.latent
        # The velocity is about the vorticity over this.
        wavenumber = math.pi / flow.cell_size / 12
        vorticity = input_scale * (1.0 if flow.channels == 1 else wavenumber)
        shortness = flow.grid.wavenumbers_squared() * (flow.cell_size / math.pi) ** 2
        scalars = torch.stack([torch.ones_like(shortness), 8 * shortness, 16 * shortness.clamp(max=1) ** 3])
        self.features = flow.symbols(
            torch.cat([scalars, 2 * flow.strain.exact, wavenumber * flow.velocity.exact]) / vorticity
        )
        self.stress_scale = STRESS_SHARE * (flow.cell_size * vorticity) ** 2
        sizes = [self.flows * len(self.features.exact) + self.others, *hidden]
        self.layers = nn.ModuleList(nn.Conv2d(a, 2 * b, width) for a, b in pairwise(sizes))
        self.last = nn.Conv2d(sizes[-1], 2 + self.latent, width)
        for weight in self.last.parameters():
            weight.data *= last_layer_gain
        self.reach = width // 2
        points = torch.linspace(0, 1, FILTER_POINTS)
        self.damping = nn.Parameter(3.0 * (torch.hypot(points[:, None], points) - 1.0))
        self._places = [
            Constant(_hats(2 * flow.grid.mode_numbers(a).flatten().abs() / flow.grid.shape[a])) for a in (0, 1)
        ]

    def forward(self, inputs: State) -> State:
        flow, count = self.flow, self.flows * self.flow.channels
        modes = flow.vorticity_modes(inputs[:, :count].reshape(-1, flow.channels, *inputs.shape[2:]))
        x = flow.fields(self.features, modes).view(inputs.shape[0], -1, *inputs.shape[2:])
        x = torch.cat([x, inputs[:, count:]], 1) if self.others else x
        # Padding once, for all layers, saves a copy in each.
        for axis in flow.grid.axes:
            x = flow.grid.pad(x, margin := self.reach * (len(self.layers) + 1), margin, axis)
        x = x.contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            value, gate = layer(x).chunk(2, 1)
            gated, inner = value * gate.tanh(), slice(self.reach, -self.reach or None)
            x = x[..., inner, inner] + gated if gated.shape[1] == x.shape[1] else gated
        output = self.last(x).contiguous()
        along_x, along_y = (places.like(inputs) for places in self._places)
        damping = (4 * along_x @ self.damping @ along_y.T).sigmoid() / self.dt
        last = modes.unflatten(0, (inputs.shape[0], -1))[:, -1]
        rate = flow.from_vorticity(flow.of_stress(self.stress_scale * output[:, :2]) - damping * last)
        return torch.cat([rate, output[:, 2:].tanh()], 1) if self.latent else rate


def _hats(fractions: Tensor) -> Tensor:
    """The weights with which the values at evenly spaced points from 0 to 1 are interpolated to these."""
    return (1 - (fractions[:, None] * (FILTER_POINTS - 1) - torch.arange(FILTER_POINTS, device="cpu")).abs()).relu()

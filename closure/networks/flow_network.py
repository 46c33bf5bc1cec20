"""A network for two-dimensional turbulence."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive
from closure.networks.flow_closures import TINY, flow_of
from closure.networks.layers import gated, require_layer_settings
from closure.networks.mode_filters import filter_bank, rising_table
from closure.networks.wave_packets import WavePackets
from closure.tensors import State, sample_mean

# In a turbulent flow, the stress is about this share of (cell size * vorticity)^2, and the short waves' rate of change
# this share of vorticity^2.
STRESS_SHARE, RATE_SHARE = 0.03, 0.3


class FlowNet(nn.Module):
    """Gated convolutions on the vorticity, strain and velocity of a flow, and on `filters` trained views of each input.

    They give a stress, and `output_filters` fields that pass through trained filters of their own. Both fade towards
    the long waves. To them is added a trained damping of each mode of the last flow, at a rate of at most 1 / `dt`.

    Each entry of `hidden` is a layer a * tanh(b), where a and b are convolutions. It is added to its input if it has as
    many channels. `input_scale` is the size of the state. If it is None, each flow is divided by its own size, and the
    term grows with the square of that. The layers of an ocean share all weights.

    The last inputs are `conditions`, and then latent channels, which the flow moves as `WavePackets`. Their next values
    are the last outputs. So many `defects` follow the past states and the present one, as in `DiscreteModel`.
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
        filters: int = 6,
        output_filters: int = 4,
        input_scale: float | None = 1.0,
        last_layer_gain: float = 0.1,
        conditions: int = 0,
        defects: int = 0,
    ) -> None:
        super().__init__()
        self.flow = flow = flow_of(equation, "FlowNet")
        require_layer_settings(hidden, "tanh", 0.0, 1.0 if input_scale is None else input_scale, 1.0, last_layer_gain)
        for name, count in (("width", width), ("filters", filters), ("output_filters", output_filters)):
            require_count(name, count)
        require_positive("dt", dt)
        if width % 2 == 0:
            raise SetupError(f"width must be odd so that the kernel has a centre: try {width + 1}.")
        self.latent, self.dt, self.reach, is_layered = outputs - flow.channels, dt, width // 2, len(flow.depths) > 1
        if self.latent % 2 or (self.latent and is_layered):
            raise SetupError("FlowNet's latent channels come in pairs, and need a flow of one layer. See model.latent.")
        self.flows, self.conditions = (inputs - conditions - self.latent) // flow.channels, conditions
        self.defects = slice(defects + 1, 2 * defects + 1)
        # The velocity is about the vorticity over this.
        wavenumber = math.pi / flow.cell_size / 12
        self.vorticity = input_scale and input_scale * (wavenumber if flow.channels > len(flow.depths) else 1.0)
        shortness = flow.grid.wavenumbers_squared().sqrt() * flow.cell_size / math.pi
        self.features = flow.symbols(
            torch.cat([torch.ones_like(shortness)[None], 2 * flow.strain.exact, wavenumber * flow.velocity.exact])
        )
        # Between layers there is also a flux of thickness, which fades more slowly than the term of a stress.
        self.fading = flow.symbols(RATE_SHARE * (2 * shortness).clamp(max=1) ** (1 if is_layered else 2))
        self.filters = nn.ModuleList(filter_bank(flow.grid, filters) for _ in range(self.flows))
        self.output_filters, self.damping = filter_bank(flow.grid, output_filters), rising_table(flow.grid, 3.0)
        self.packets = WavePackets(flow.grid, self.latent // 2) if self.latent else None
        sizes = [len(self.features.exact) + self.flows * filters + conditions + self.latent, *hidden]
        self.layers = nn.ModuleList(nn.Conv2d(a, 2 * b, width) for a, b in pairwise(sizes))
        self._outputs = [2, output_filters, self.latent, self.latent]
        self.last = nn.Conv2d(sizes[-1], sum(self._outputs), width)
        for weight in self.last.parameters():
            weight.data[: 2 + output_filters] *= last_layer_gain

    def forward(self, inputs: State) -> State:
        flow = self.flow
        *flows, given, latent = inputs.split([*[flow.channels] * self.flows, self.conditions, self.latent], 1)
        # A defect is a rate, and must not pass for the last flow.
        changes = [self.dt * rate for rate in flows[self.defects]]
        flows = [*changes, *flows[: self.defects.start], *flows[self.defects.stop :]]
        vorticity, carried = flow.vorticity_modes(flows[-1]), [flow.carried_modes(u) for u in flows]
        size, carried_size = self._size(vorticity), self._size(carried[-1])
        views = [flow.fields(self.features, vorticity) / size]
        for bank, modes in zip(self.filters, carried, strict=True):
            views.append(flow.linear.from_modes(8 * bank(modes) * modes) / carried_size)
        if self.conditions:
            views.append(given[:, None].expand(-1, len(flow.depths), -1, -1, -1).flatten(0, 1))
        if self.packets:
            latent = self.packets.moved(latent, self._cells_per_step(flows))
            views.append(latent)
        stress, fields, written, keeping = self._convolved(torch.cat(views, 1)).split(self._outputs, 1)
        scale = size * carried_size
        filtered = self.fading.like(inputs) * self.output_filters(inputs) * flow.linear.to_modes(scale * fields)
        rate = flow.of_stress(STRESS_SHARE * flow.cell_size**2 * scale * stress) + filtered.sum(1, keepdim=True)
        damping = 5 * size * (4 * self.damping(inputs)).exp()
        term = flow.from_vorticity(rate - damping / (1 + self.dt * damping) * carried[-1])
        if not self.latent:
            return term
        return torch.cat([term, written.tanh().lerp(latent, (keeping + 1).sigmoid()).clamp(-2, 2)], 1)

    def _size(self, modes: Tensor) -> Tensor | float:
        return self.vorticity or (sample_mean(self.flow.linear.from_modes(modes).square()) + TINY).sqrt()

    def _cells_per_step(self, flows: list[State]) -> Tensor:
        """Halfway through the step, if it reads the flow before and after."""
        flow = self.flow
        u, v = flow.fields(flow.velocity, flow.vorticity_modes((flows[-2:][0] + flows[-1]) / 2)).split(1, 1)
        return torch.cat([x * (self.dt / spacing) for x, spacing in zip((u, v), flow.grid.spacing, strict=True)], 1)

    def _convolved(self, x: Tensor) -> Tensor:
        # Padding once, for all layers, saves a copy in each.
        for axis in self.flow.grid.axes if self.reach else ():
            x = self.flow.grid.pad(x, margin := self.reach * (len(self.layers) + 1), margin, axis)
        x = x.contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            y, inner = gated(layer(x)), slice(self.reach, -self.reach or None)
            x = x[..., inner, inner] + y if y.shape[1] == x.shape[1] else y
        return self.last(x).contiguous()

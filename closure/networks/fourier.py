"""The Fourier neural operator of Li et al. (ICLR 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from closure.errors import SetupError, require_count
from closure.grid import Grid
from closure.networks.on_grid import GridNetwork
from closure.tensors import State

EXPANSION = 2  # of the channels, inside the layers that lift and project; they narrow by as much in the others


class SpectralConvolution(nn.Module):
    """Multiplies the channels of each of the longest waves by a complex matrix of its own, and drops the others.

    The weights are (*modes, input, real or imaginary, output). Along the last axis their modes are 0 to `modes` // 2,
    and along any other the `modes` from -(`modes` // 2) upwards. A grid that lacks some of them leaves those out.
    """

    def __init__(self, inputs: int, outputs: int, modes: int, ndim: int) -> None:
        super().__init__()
        shape = (*[modes] * (ndim - 1), modes // 2 + 1, inputs, 2, outputs)
        self.weight, self.axes = nn.Parameter(torch.randn(shape) / (inputs + outputs) ** 0.5), tuple(range(-ndim, 0))

    def forward(self, x: State) -> State:
        weight: Tensor = self.weight
        shape = x.shape[2:]
        # As (*modes, sample, real or imaginary, channel).
        modes = torch.view_as_real(torch.fft.rfftn(x, dim=self.axes)).movedim((0, 1), (-3, -1))
        held = modes.shape[: len(shape)]
        for axis, count in enumerate(held[:-1]):
            kept, centre = min(count, weight.shape[axis]), weight.shape[axis] // 2
            weight = weight.narrow(axis, centre - kept // 2, kept)
            negative = modes.narrow(axis, count - kept // 2, kept // 2)
            modes = torch.cat([negative, modes.narrow(axis, 0, kept - kept // 2)], axis)
        last, kept = len(shape) - 1, min(held[-1], weight.shape[-4])
        result = _complex_product(modes.narrow(last, 0, kept), weight.narrow(last, 0, kept))
        # The modes that were dropped get zeros, as pairs of real numbers, since ONNX cannot pad complex ones.
        spectrum = result.movedim((-3, -2), (0, 1))
        for axis, count in enumerate(held, 2):
            kept = spectrum.shape[axis]
            spectrum = functional.pad(spectrum, (0, 0) * (spectrum.ndim - 1 - axis) + (0, count - kept))
            spectrum = spectrum.roll(-(kept // 2), axis) if axis < x.ndim - 1 else spectrum
        return torch.fft.irfftn(torch.view_as_complex(spectrum.contiguous()), shape, self.axes)


def _complex_product(modes: Tensor, weight: Tensor) -> Tensor:
    """As (*modes, sample, output, real or imaginary), by one real matrix product for each mode."""
    *shape, samples, _, inputs = modes.shape
    parts = modes.reshape(-1, 2 * samples, inputs).bmm(weight.flatten(-2).flatten(0, -3))
    (real_real, real_imaginary), (imaginary_real, imaginary_imaginary) = (
        part.unbind(-2) for part in parts.view(*shape, samples, 2, 2, -1).unbind(-3)
    )
    return torch.stack([real_real - imaginary_imaginary, real_imaginary + imaginary_real], -1)


class FNO(GridNetwork):
    """Two pointwise layers lift the input, each entry of `hidden` is a Fourier layer, and two pointwise layers project.

    A Fourier layer adds a `SpectralConvolution` to a pointwise layer, passes that through two more, and adds its own
    input with a trained factor for each channel. It keeps the waves that fit up to `modes` / 2 times in the domain, and
    between walls they are cosines. These are the layers of the `neuraloperator` package, with no positional embedding.
    """

    default_hidden = (8, 8, 8)

    def __init__(
        self,
        grid: Grid,
        inputs: int = 1,
        outputs: int = 1,
        hidden: Sequence[int] | None = None,
        modes: int = 32,
        activation: str = "gelu",
        square: bool = False,
        difference: bool = False,
        input_shift: float = 0.0,
        input_scale: float = 1.0,
        output_scale: float = 1.0,
        last_layer_gain: float = 1.0,
    ) -> None:
        require_count("modes", modes, 2)
        self.modes = modes
        scales = input_shift, input_scale, output_scale, last_layer_gain
        super().__init__(grid, inputs, outputs, hidden, 1, activation, square, difference, *scales)

    def build(self, hidden: list[int]) -> list[int]:
        if len(set(hidden)) != 1:
            raise SetupError("hidden needs the same entry for each Fourier layer, such as [8,8,8].")
        channels, ndim, modes = hidden[0], self.grid.ndim, self.modes * (2 if self.walls else 1)
        self.lifting = self.convolutions([self.features, EXPANSION * channels, channels])
        self.spectral = nn.ModuleList(SpectralConvolution(channels, channels, modes, ndim) for _ in hidden)
        sizes = [channels, channels, max(1, round(channels / EXPANSION)), channels]
        self.pointwise = nn.ModuleList(self.convolutions(sizes) for _ in hidden)
        self.gates = nn.Parameter(torch.ones(len(hidden), channels, *[1] * ndim))
        return [channels, EXPANSION * channels]

    def body(self, features: State) -> State:
        x = self.lifting[1](self.activation(self.lifting[0](features)))
        for spectral, pointwise, gate in zip(self.spectral, self.pointwise, self.gates, strict=True):
            local, narrowing, widening = pointwise.children()
            activation = torch.positive if spectral is self.spectral[-1] else self.activation  # the last has none
            waves = spectral(torch.cat([x, x.flip(-1)], -1))[..., : x.shape[-1]] if self.walls else spectral(x)
            x = activation(widening(self.activation(narrowing(activation(waves + local(x))))) + gate * x)
        return self.activation(self.layers[0](x))

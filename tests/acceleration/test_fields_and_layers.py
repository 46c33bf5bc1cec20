"""Fourier transforms, common layers and 2D flow in the kernels, against plain PyTorch."""

import math

import pytest
import torch
from acceleration_support import DTYPES, compare, uncompiled
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import closure
from closure.acceleration.instructions import Op
from closure.loops import scan
from closure.rollout import rollout


def compare_layer(layer, shape, dtype=torch.float64, batch=2):
    torch.manual_seed(0)
    x = torch.randn(batch, 2, *shape, dtype=dtype, requires_grad=True)
    weights = [*layer.to(dtype).parameters()] if isinstance(layer, nn.Module) else []
    for weight in weights:
        weight.data.normal_(0, 0.3)

    def body(carry, inputs):
        return (carry[0].tanh(),), (layer(carry[0] * inputs[0]),)

    compare(lambda: scan(body, (x[:, 0],), (x,))[1][0], [x, *weights], dtype)


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 50), st.integers(2, 70)),
    size=st.tuples(st.integers(1, 40), st.integers(2, 80)),
    norm=st.sampled_from(["forward", "backward", "ortho"]),
    dtype=st.sampled_from(DTYPES),
    batch=st.integers(1, 5),
)
def test_transforms_of_any_size_with_padding_and_cropping(shape, size, norm, dtype, batch):
    def transforms(u):
        modes = torch.fft.rfft2(u, norm=norm) * (1 + 2j)
        whole = torch.view_as_real(torch.fft.ifft(torch.fft.fft(u, dim=2), size[1], norm=norm))
        return torch.cat([torch.fft.irfft2(modes, size, norm=norm).flatten(1), whole.flatten(1)], 1)

    compare_layer(transforms, shape, dtype, batch)


def layers(axes):
    def of(name, *arguments, **options):
        return getattr(nn, f"{name}{axes}d")(*arguments, **options)

    return {
        "strided": of("Conv", 4, 3, 3, 2, 1),
        "grouped": of("Conv", 4, 6, 3, 1, 2, 2, groups=2),
        "depthwise": of("Conv", 4, 4, 2, 3, groups=4, bias=False),
        "reflected": of("Conv", 4, 3, 3, padding=1, padding_mode="reflect"),
        "transposed": of("ConvTranspose", 4, 2, 3, 2, 1, 1, groups=2),
        "transposed with gaps": of("ConvTranspose", 4, 3, 2, 3, 0, 2),
        "average": of("AvgPool", 3, 2, 1, ceil_mode=True, count_include_pad=False),
        "adaptive": of("AdaptiveAvgPool", 7),
        "maximum with ties": nn.Sequential(nn.ReLU(), nn.Hardtanh(), of("MaxPool", 3, 2, 1, ceil_mode=True)),
        "nearest": nn.Upsample(scale_factor=2),
        "smooth": nn.Upsample(scale_factor=1.5, mode=("linear", "bicubic")[axes - 1]),
        "norms": nn.Sequential(
            nn.GroupNorm(2, 4), nn.LayerNorm(20), of("InstanceNorm", 4, affine=True), nn.RMSNorm(20)
        ),
        "batch norm": of("BatchNorm", 4).eval(),
        "gates": nn.Sequential(nn.Softmax(1), nn.GLU(1)),
    } | ({"shuffle": nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(4))} if axes == 2 else {})


@pytest.mark.parametrize(("axes", "name"), [(axes, name) for axes in (1, 2) for name in layers(axes)])
def test_common_layers(axes, name):
    compare_layer(layers(axes)[name], (4, 12, 20) if axes == 2 else (4, 20), batch=3)


@pytest.mark.parametrize("modes", [2, 4])
def test_complex_weights(modes):
    weight = nn.Parameter(torch.randn(3, 3, modes, modes, dtype=torch.complex128))
    x = torch.randn(2, 2, 3, 12, 20, dtype=torch.float64, requires_grad=True)

    def body(carry, inputs):
        given = torch.fft.rfft2(carry[0] * inputs[0])
        mixed = torch.zeros_like(given)
        for rows, factor in ((slice(modes), weight), (slice(-modes, None), weight.conj())):
            mixed[..., rows, :modes] = torch.einsum("bixy,ioxy->boxy", given[..., rows, :modes], factor)
        return (torch.fft.irfft2(mixed),), ()

    compare(lambda: scan(body, (x[:, 0],), (x,))[0][0], [x, weight], torch.float64)


@pytest.mark.parametrize(("width", "dilation", "rows"), [(3, 1, 31), (5, 1, 21), ((3, 5), (1, 2), 70)])
def test_winograds_method_gives_the_convolution(width, dilation, rows):
    layer = nn.Conv2d(16, 13, width, dilation=dilation)
    compare_layer(layer, (16, rows, 37))
    accelerator, x = closure.Accelerator(), torch.zeros(1, 1, 16, rows, 37, dtype=torch.float64)
    with uncompiled(accelerator):
        scan(lambda carry, inputs: (carry, (layer(inputs[0]),)), (x[:, 0],), (x,))
    assert {Op.WINOGRAD, Op.WINOGRAD_GRADIENT} <= set(accelerator.programs()[0].binary(1).rows["op"])


@pytest.mark.parametrize(
    ("form", "options", "network"),
    [
        (closure.NavierStokes, {}, closure.FNO),
        (closure.NavierStokes, {"dealiasing": 1.25}, closure.UNet),
        (closure.StaggeredFlow, {}, closure.ResNet),
    ],
)
def test_corrected_flow(form, options, network):
    torch.manual_seed(0)
    equation = form(closure.Grid((24, 32), 2 * math.pi), 0.01, 0.1, 1.0, **options)
    predictor = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(2), 0.01), 0.02)
    model = closure.DiscreteModel(network(equation.grid, *[equation.channels] * 2), 0.02, equation.channels, predictor)
    past = torch.randn(2, 1, equation.channels, 24, 32, requires_grad=True)
    compare(lambda: rollout(model, past, 2), [past, *model.parameters()], torch.float32)

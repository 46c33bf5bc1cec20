"""Fourier transforms, common layers and 2D flow in the kernels, against plain PyTorch."""

import copy
import math

import pytest
import torch
from acceleration_support import DTYPES, compare, uncompiled, values_and_gradients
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
        "transposed and dilated": of("ConvTranspose", 4, 3, 3, 2, 2, dilation=3),
        "average": of("AvgPool", 3, 2, 1, ceil_mode=True, count_include_pad=False),
        "adaptive": of("AdaptiveAvgPool", 7),
        "maximum with ties": nn.Sequential(nn.ReLU(), nn.Hardtanh(), of("MaxPool", 3, 2, 1, ceil_mode=True)),
        "nearest": nn.Sequential(nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=0.7, mode="nearest-exact")),
        "smooth": nn.Upsample(scale_factor=1.5, mode=("linear", "bicubic")[axes - 1]),
        "norms": nn.Sequential(
            nn.GroupNorm(2, 4), nn.LayerNorm(20), of("InstanceNorm", 4, affine=True), nn.RMSNorm(20)
        ),
        "batch norm": of("BatchNorm", 4).eval(),
        "gates": nn.Sequential(nn.PReLU(4), nn.Softmax(1), nn.Mish(), nn.LogSoftmax(-1), nn.GLU(1)),
    } | (
        {"shuffle": nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(4), nn.Unfold(3, padding=1))}
        if axes == 2
        else {}
    )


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


@pytest.mark.parametrize("has_layers", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_flow_network(has_layers):
    torch.manual_seed(0)
    grid = closure.Grid((16, 16), 2 * math.pi)
    flow = closure.TwoLayerFlow(grid, deformation_radius=0.5) if has_layers else closure.NavierStokes(grid)
    fields, latent, scale = (2, 0, None) if has_layers else (1, 2, 1.0)
    network = closure.FlowNet(flow, fields + latent, fields + latent, 0.1, [3], 3, 1, 1, scale)
    model = closure.DiscreteModel(network, 0.1, fields, latent=latent)
    past = torch.randn(2, 1, fields, 16, 16, requires_grad=True)
    compare(lambda: rollout(model, past, 2), [past, *model.parameters()], torch.float32)


def test_further_complex_operations():
    weight = torch.randn(11, 11, dtype=torch.complex128)

    def layer(u):
        modes = torch.fft.ihfft2(u.rot90(2, (2, 3))) @ weight
        return torch.fft.hfft2(torch.where(modes.conj().imag > 0, modes, modes.mean(1, keepdim=True)))

    compare_layer(layer, (2, 6, 20))


def unchecked(layer, x, monkeypatch):
    """Results and gradients from the kernels, which no check can turn away, and from plain PyTorch."""
    monkeypatch.setattr("closure.acceleration.planning._check", lambda *_, **__: None)
    leaves = [x.requires_grad_(), *(layer.parameters() if isinstance(layer, nn.Module) else ())]

    def run():
        return scan(lambda carry, inputs: (carry, (layer(inputs[0]),)), (x.new_zeros(len(x), 1),), (x[:, None],))[1][0]

    accelerator = closure.Accelerator()
    with uncompiled(accelerator):
        found = values_and_gradients(run, leaves)
    assert accelerator.tiers() == {"kernels"}
    return found, values_and_gradients(run, leaves)


@pytest.mark.parametrize("fill", [math.nan, math.inf, 1e20, 1e6])
def test_a_convolution_keeps_a_fill_value_from_the_cells_that_do_not_read_it(fill, monkeypatch):
    class Masked(nn.Conv2d):
        def forward(self, u):
            return torch.where(is_clear, super().forward(u), 0)

    torch.manual_seed(0)
    x, is_clear = torch.randn(1, 16, 32, 32), torch.ones(30, 30, dtype=torch.bool)
    x[0, 3, 13, 17], is_clear[11:14, 15:18] = fill, False
    found, expected = unchecked(Masked(16, 16, 3), x, monkeypatch)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("level", [0.0, 1.1])
def test_the_deviation_of_a_flat_field_has_no_gradient(level, monkeypatch):
    found, expected = unchecked(
        lambda u: u.std((2, 3), keepdim=True) + u, torch.full((2, 2, 17, 22), level), monkeypatch
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("layer", [nn.GroupNorm(1, 8), nn.Sequential(nn.Flatten(), nn.Softmax(1))])
def test_long_sums_of_nearly_equal_numbers_keep_their_digits(layer, monkeypatch):
    x = 1.1 + 0.1 * (torch.rand(1, 8, 64, 64, generator=torch.Generator().manual_seed(0)) < 0.01)
    (found, *_), _ = unchecked(layer, x, monkeypatch)
    exact = copy.deepcopy(layer).double()(x.double())
    assert (found[:, 0] - exact).norm() < 2e-6 * exact.norm()


def test_an_outlier_in_the_first_cell_costs_a_normalisation_no_digits(monkeypatch):
    x = torch.randn(1, 8, 64, 64, generator=torch.Generator().manual_seed(0))
    x[0, 0, 0, 0] = 1e3
    (found, *_), _ = unchecked(nn.GroupNorm(1, 8), x, monkeypatch)
    exact = nn.functional.group_norm(x.double(), 1)
    assert (found[:, 0] - exact).norm() < 1e-6 * exact.norm()


def test_a_special_case_of_pytorchs_is_declined_also_where_no_check_would_see_it():
    def body(carry, inputs):
        return (torch.where(carry[0] > 50, nn.functional.interpolate(carry[0], scale_factor=1.04), carry[0]),), ()

    accelerator, x = closure.Accelerator(), torch.randn(2, 1, 1, 17, 22)
    with uncompiled(accelerator):
        scan(body, (x[:, 0],), (x,))
    assert "upsample_nearest2d with these sizes" in accelerator.routes()["loop"].reason


@pytest.mark.parametrize("is_trained", [False, True])
def test_one_matrix_on_either_side_of_a_field(is_trained):
    class Matrices(nn.Module):
        def __init__(self):
            super().__init__()
            self.matrix = nn.Parameter(torch.randn(9, 12)) if is_trained else torch.randn(9, 12, dtype=torch.float64)

        def forward(self, u):
            return (self.matrix @ u).mT * (u.mT @ self.matrix.T)

    compare_layer(Matrices(), (3, 12, 20))

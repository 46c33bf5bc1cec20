import math
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from library_cases import assert_close, network, noise
from scipy.optimize import linear_sum_assignment

from closure.errors import SetupError
from closure.grid import Grid
from closure.networks import ConvNet, predicted_eigenvalues

CONFIGS = Path(__file__).parents[2] / "configs" / "network"


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(("name", "expected"), [("small", 57), ("large", 533), ("deep", 853)])
def test_parameter_counts_of_tables_4_2_and_4_3_and_5_2(name, expected):
    config = yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())
    options = {key: config[key] for key in ("hidden", "width", "square", "difference") if key in config}
    assert count(ConvNet(Grid(16, 1.0), **options)) == expected


@pytest.mark.parametrize(
    ("kind", "counts"),
    [
        ("discrete", {1: 757, 3: 2013, 7: 4753, 15: 18897}),
        ("continuous", {0: 769, 1: 746, 3: 3256, 7: 10500, 15: 41800}),
    ],
)
def test_parameter_counts_of_table_6_1(kind, counts):
    layers = yaml.safe_load((CONFIGS / "lorenz96.yaml").read_text())["layers"]
    for memory, expected in counts.items():
        outputs = 1 if kind == "discrete" else 1 + memory
        assert count(ConvNet(Grid(18, 18), 1 + memory, outputs, layers[f"{kind}_{memory}"])) == expected


def convolve_by_shifts(layer, x):
    """Entry j of the kernel multiplies the cell j - width // 2 further on."""
    axes, total = tuple(range(2, x.ndim)), layer.bias.view(-1, *[1] * (x.ndim - 2))
    for index in np.ndindex(*layer.kernel_size):
        shifted = x.roll([layer.kernel_size[0] // 2 - j for j in index], axes)
        total = total + torch.einsum("oi,bi...->bo...", layer.weight[(..., *index)], shifted)
    return total


@given(st.integers(1, 8), st.sampled_from([1, 3, 9]), st.booleans(), st.booleans())
def test_network_written_out_also_on_grids_narrower_than_its_kernel(cells, width, square, difference):
    scales = {"input_shift": 0.3, "input_scale": 2.0, "output_scale": 5.0}
    net = network(Grid(cells, 7.0), 2, 3, (4,), width, square=square, difference=difference, **scales)
    u = noise(2, 2, cells)
    x = (u - 0.3) / 2
    v = convolve_by_shifts(
        net.layers[1], convolve_by_shifts(net.layers[0], torch.cat([x, x**2], 1) if square else x).tanh()
    )
    assert_close(net(u), 5 * (v.roll(-1, -1) - v if difference else v))


@pytest.mark.parametrize("shape", [(4, 5), (1, 6)])
def test_two_dimensional_network_takes_the_divergence_of_a_flux_per_axis(shape):
    net, u = network(Grid(shape, 1.0), width=5, difference=True), noise(2, 1, *shape)
    down, across = convolve_by_shifts(net.layers[1], convolve_by_shifts(net.layers[0], u).tanh()).chunk(2, 1)
    assert_close(net(u), down.roll(-1, -2) - down + across.roll(-1, -1) - across)


def test_weights_start_glorot_uniform_and_biases_at_zero():
    torch.manual_seed(0)
    net = ConvNet(Grid(8, 1.0), 30, 20, (40,), last_layer_gain=0.1)
    for layer, bound in zip(net.layers, (math.sqrt(6 / 350), 0.1 * math.sqrt(6 / 300)), strict=True):
        assert 0.99 * bound < layer.weight.abs().max() <= bound
        assert not layer.bias.any()


@pytest.mark.parametrize("shape", [(8,), (7,), (3, 4)])
@pytest.mark.parametrize("options", [{}, {"difference": True, "square": True, "input_scale": 2, "output_scale": 3}])
def test_theorem_5_2_against_a_dense_jacobian(shape, options):
    net = network(Grid(shape, 1.0), hidden=(3, 2), **options)
    predicted = predicted_eigenvalues(net).detach()
    # Without biases, the network's Jacobian at 0 is that of its weights alone.
    for layer in net.layers:
        torch.nn.init.zeros_(layer.bias)
    matrix = torch.autograd.functional.jacobian(net, 0 * noise(1, 1, *shape)).view(len(predicted), -1)
    distances = (predicted[:, None] - torch.linalg.eigvals(matrix)).abs().numpy()
    assert distances[linear_sum_assignment(distances)].max() < 1e-10


@pytest.mark.parametrize("options", [{"width": 4}, {"hidden": 8}, {"hidden": [0]}, {"activation": "than"}])
def test_impossible_network_is_refused(options):
    with pytest.raises(SetupError, match=next(iter(options))):
        ConvNet(Grid(8, 1.0), **options)


def test_spectrum_of_a_network_with_memory_is_refused():
    with pytest.raises(SetupError, match="one channel to one"):
        predicted_eigenvalues(network(Grid(8, 1.0), inputs=2))

"""What each format makes of networks of several kinds."""

import json

import netCDF4
import numpy as np
import pytest
import torch
from torch import nn
from torch.jit._serialization import load as load_torchscript

import closure
from closure.export import Samples, Step, export, format_of
from closure.modules import in_precision, seeded

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit")
LINE, SQUARE = closure.Grid(8, 1.0), closure.Grid((8, 8), 1.0)
WALLED = closure.WalledGrid(8, 1.0, boundary=("dirichlet", "neumann"))


class Spectral(nn.Module):
    def __init__(self, grid):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, dtype=torch.complex64))

    def forward(self, u):
        modes = torch.fft.rfftn(u, dim=[-1])
        return torch.fft.irfftn(self.weight * modes[..., :3], u.shape[2:], dim=[-1])


def formula(function):
    class Formula(nn.Module):
        def __init__(self, grid):
            super().__init__()
            self.gain = nn.Parameter(torch.ones(1))

        def forward(self, u):
            return self.gain * function(u)

    return Formula


def convolutional(grid):
    return closure.ConvNet(grid, hidden=[2], square=True, difference=True, input_shift=0.1, output_scale=2.0)


def exported(path, network, grid=LINE, shift=3.0, dtype=torch.float32, batch=None):
    """The description, and the term."""
    with seeded(0):
        units = closure.Units([shift], [2.0], [0.5])
        model = in_precision(closure.DiscreteModel(network(grid), 0.1, units=units), dtype)
    samples = Samples(units.of_states(), {})
    return export(Step(model, grid, {}, 0.1), "closure", samples, {}, path, format_of(path), batch), model.apply_network


@pytest.mark.parametrize(
    ("network", "grid", "layout", "multiple"),
    [
        (convolutional, SQUARE, "convnet", 1),
        (convolutional, WALLED, "convnet", None),
        (closure.MLP, LINE, "named", None),
        (closure.MLP, closure.Grid((), ()), "named", None),
        (Spectral, LINE, "named", None),
        (formula(lambda u: u * torch.linspace(0, 1, u.shape[-1])), LINE, "named", None),
        (formula(lambda u: nn.functional.avg_pool1d(u, 2).repeat_interleave(2, -1)), LINE, "named", 2),
    ],
)
def test_the_cells_are_free_only_where_the_network_allows(tmp_path, network, grid, layout, multiple):
    about, _ = exported(tmp_path / "weights.nc", network, grid)
    assert (about["free_cells"], about["cells_multiple"]) == (bool(multiple), multiple)
    with netCDF4.Dataset(tmp_path / "weights.nc") as file:
        assert file.layout == layout and file.format == 1


def test_torchscript_takes_a_grid_of_other_sides(tmp_path):
    _, term = exported(tmp_path / "closure.pt", convolutional, SQUARE)
    u = torch.rand(3, 1, 5, 14)
    torch.testing.assert_close(load_torchscript(tmp_path / "closure.pt")(u), term(u))


def test_a_network_of_fourier_modes_refuses_another_grid(tmp_path):
    _, term = exported(tmp_path / "closure.pt", Spectral)
    loaded, u = load_torchscript(tmp_path / "closure.pt"), torch.rand(3, 1, 8)
    torch.testing.assert_close(loaded(u), term(u))
    with pytest.raises(RuntimeError, match="expanded size"):
        loaded(torch.rand(3, 1, 16))


def test_a_size_that_the_trace_has_kept_is_not_called_free(tmp_path):
    about, _ = exported(tmp_path / "closure.pt", formula(lambda u: u + torch.ones(int(u.shape[-1]))))
    assert not about["free_cells"] and about["checked_cells"] == [[8]]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda u: u if u.max() < 100 else -u, "TorchScript cannot hold"),
        (lambda u: u / len(u), "batch=N"),
        (lambda u: u + float(torch.jit.is_tracing()), "differs from the model"),
        (lambda u: u / 0, "NaN or infinity"),
    ],
)
def test_what_would_be_wrong_is_not_written(tmp_path, function, cause):
    with pytest.raises(closure.SetupError, match=cause):
        exported(tmp_path / "closure.pt", formula(function))
    assert not list(tmp_path.iterdir())


def test_a_fixed_batch_serves_a_network_that_uses_its_size(tmp_path):
    _, term = exported(tmp_path / "closure.pt", formula(lambda u: u / len(u)), batch=3)
    u = torch.rand(3, 1, 8)
    torch.testing.assert_close(load_torchscript(tmp_path / "closure.pt")(u), term(u))


def test_onnx_keeps_the_digits_of_a_float64_field_far_from_zero(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")

    def network(grid):
        return closure.ConvNet(grid, hidden=[], width=1)

    about, _ = exported(tmp_path / "closure.onnx", network, shift=1e9, dtype=torch.float64, batch=1)
    assert (about["dtype"], about["network_dtype"]) == ("float64", "float32")
    session = onnxruntime.InferenceSession(tmp_path / "closure.onnx")
    test = json.loads(session.get_modelmeta().custom_metadata_map["closure_test.json"])
    (output,) = session.run(None, {"inputs": np.array(test["inputs"]["inputs"])})
    assert np.abs(output - test["output"]).max() < 1e-5 * np.ptp(test["output"])

"""Updates on other devices than the CPU. Those on fake tensors need no GPU."""

from dataclasses import replace

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

import closure
from closure.training.batches import Batches
from closure.training.cuda_graph import GraphedUpdate
from closure.training.host_constants import HostConstants
from closure.training.update import Update

GRID = closure.Grid(16, 16.0)
RK4 = closure.FixedSolver(closure.RungeKutta("RK4"), 0.025)
STAGE = closure.Stage(unroll=3, updates=12, batch_size=4, optimiser="adam", learning_rate=1e-3, clip=1.0)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def continuous(equation, solver, hidden=0):
    network = closure.ConvNet(GRID, 1 + hidden, 1 + hidden, [3], square=True, difference=True)
    return closure.ContinuousModel(
        closure.ClosedEquation(equation, network, True, hidden, 1.0), solver, 0.05, 1 + hidden
    )


def ks(solver, scheme="finite_volume"):
    return continuous(closure.KuramotoSivashinsky(GRID, scheme), solver)


def delay():
    predictor = closure.ContinuousModel(closure.Burgers(GRID), RK4, 0.05)
    return closure.DiscreteModel(closure.ConvNet(GRID, 3, 1, [3]), 0.05, 1, predictor, memory=2)


CASES = {
    "etdrk4": (lambda: ks(closure.FixedSolver(closure.ETDRK(4)), "spectral"), {"loss_decay": 0.1}),
    "adjoint": (lambda: ks(closure.interpolating_adjoint(closure.FixedSolver(closure.KenCarp47()))), {}),
    "quadrature": (lambda: ks(closure.quadrature_adjoint(RK4)), {"penalty": "l2"}),
    "derivative": (lambda: ks(RK4), {"objective": "derivative", "penalty": "spectral_radius"}),
    "anode": (lambda: continuous(closure.Lorenz96(GRID), RK4, 2), {"input_noise": 0.1}),
    "delay": (delay, {"teacher_forcing": 3}),
}


def prepare(name, device, kind=Update, **changes):
    torch.manual_seed(0)
    build, options = CASES[name]
    model, stage = build().to(device), replace(STAGE, **options, **changes)
    values = 0.3 * torch.randn(5, 9, 1, 16)
    data = closure.Trajectories(values, 0.05, torch.zeros(5, dtype=torch.float64), values.flip(0)).to(
        device, values.dtype
    )
    return kind(model, stage), Batches(stage, model, data, [0])


@pytest.mark.parametrize("name", CASES)
def test_an_update_leaves_no_tensor_on_the_host_and_never_waits_for_the_device(name):
    """Fake tensors refuse to mix devices, and meta ones have no values that could be read back."""
    update, batches = prepare(name, "meta")
    batch = batches(0)
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert update.device_work(*batch).device.type == "meta"


def test_equal_values_are_copied_from_the_host_once():
    copies, state = [], torch.zeros(2, 1, 16, device="meta")

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            copies.extend([args[0]] if function is torch.ops.aten._to_copy.default and result.numel() else [])
            return result

    with Counting(), HostConstants():
        results = [(factor * GRID.centres()).to(state) for factor in (1, 1, 2, 1)]
    assert [float(x[0]) for x in copies] == [0.5, 1.0]
    assert {(x.shape, x.dtype, x.device.type) for x in results} == {((16,), torch.float32, "meta")}


@needs_gpu
@pytest.mark.parametrize("optimiser", ["adam", "soap"])
@pytest.mark.parametrize("kind", [Update, GraphedUpdate])
@pytest.mark.parametrize("name", CASES)
def test_cuda_updates_match_the_cpu(name, kind, optimiser):
    runs = []
    for update, batches in (
        prepare(name, "cpu", optimiser=optimiser),
        prepare(name, "cuda", kind, optimiser=optimiser),
    ):
        runs.append(torch.stack([update(*batches(i), STAGE.rate_at(i, 12)) for i in range(12)]).cpu())
    torch.testing.assert_close(*runs, rtol=1e-2 if optimiser == "soap" else 1e-4, atol=0)
    assert kind is Update or update.graphs

"""Any sound `nn.Module` trains. Each of these can represent the advection that made the data."""

import copy

import numpy as np
import pytest
import torch
from own_problems import WAVES, in_empty_folder, ratio, rmse, train_network, train_on
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

import closure
from closure.training.update import Update

pytestmark = in_empty_folder


class Complex(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.weights = nn.Parameter(torch.tensor(4.0)), nn.Parameter(torch.zeros(3, dtype=torch.cfloat))

    def multiplier(self):
        return self.weights

    def forward(self, u):
        return self.gain * torch.fft.irfft(torch.fft.rfft(u)[..., :3] * self.multiplier(), u.shape[-1])


class Pairs(Complex):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(3, 2))

    def multiplier(self):
        return torch.view_as_complex(self.weights)


class ComplexBuffer(Complex):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(3))
        self.register_buffer("derivative", 1j * torch.arange(3.0))

    def multiplier(self):
        return self.weights * self.derivative


class Lazy(nn.Module):
    def __init__(self, grid):
        super().__init__()
        self.grid, self.stencil = grid, nn.LazyConv1d(1, 5)

    def forward(self, u):
        return self.stencil(self.grid.pad(u, 2, 2))


class TiedFrozenAndUnused(nn.Module):
    def __init__(self, grid):
        super().__init__()
        self.grid, self.first, self.second = grid, nn.Conv1d(1, 1, 5), nn.Conv1d(1, 1, 5)
        self.second.weight = self.first.weight
        self.frozen = nn.Parameter(torch.full([5000], 1.5), requires_grad=False)
        self.unused = weight_norm(nn.Linear(2, 3))
        self.transposed = nn.Parameter(torch.ones(2, 3).T)

    def get_extra_state(self):
        return {"version": 2}

    def set_extra_state(self, state):
        assert state == {"version": 2}

    def forward(self, u):
        padded = self.grid.pad(u, 2, 2)
        return self.frozen[0] * self.first(padded) + self.transposed.mean() * self.second(padded)


NETWORKS = [Complex, Pairs, ComplexBuffer, Lazy, TiedFrozenAndUnused]


@pytest.mark.parametrize("optimiser", ["auto", "soap", "adam"])
@pytest.mark.parametrize("network", NETWORKS)
def test_it_trains_and_loads(network, optimiser):
    settings = {"training.optimiser": optimiser, "training.learning_rate": 0.1 if network is Lazy else 0.05}
    run = train_network(network, {"u": WAVES}, settings | {"training.penalty": "l2"}, updates=150)
    assert ratio(run) < 0.04
    found = run.model.equation.network
    if network is TiedFrozenAndUnused:
        assert found.first.weight is found.second.weight and (found.frozen == 1.5).all()
    error = run.forecast(WAVES[:, :1, None], 4)[:, :, 0] - torch.from_numpy(WAVES[:, 1:5])
    assert error.abs().max() < 0.04


def closed(network, solver):
    torch.manual_seed(0)
    grid = closure.Grid(32, 2 * torch.pi)
    term = network(grid) if network in (Lazy, TiedFrozenAndUnused) else network()
    return closure.ContinuousModel(closure.ClosedEquation(closure.NoEquation(grid), term), solver, 0.1)


DATA = closure.Trajectories(torch.from_numpy(WAVES[:, :3, None]).float(), 0.1, torch.zeros(6))
RK4 = closure.FixedSolver(closure.RungeKutta("RK4"))


@pytest.mark.parametrize("method", [closure.ForwardSensitivity, closure.quadrature_adjoint])
@pytest.mark.parametrize("network", [Complex, TiedFrozenAndUnused])
def test_other_gradient_methods_agree_with_backpropagation(network, method):
    gradients = []
    for solver in (RK4, method(RK4)):
        update = Update(closed(network, solver), closure.Stage(updates=1, optimiser="adam"))
        update(DATA)
        gradients.append(update.vector.grad)
    assert (gradients[1] - gradients[0]).norm() < 1e-3 * gradients[0].norm()


def test_a_trainer_initialises_lazy_layers():
    trainer = closure.Trainer(closed(Lazy, RK4), closure.Stage(unroll=2, updates=200, validate_every=10), DATA, DATA)
    trainer.fit()
    first, *_, last = (row["validation"] for row in trainer.progress.history if row["validation"])
    assert last < first / 2


@pytest.mark.parametrize("optimiser", ["adam", "full_soap"])
def test_a_checkpoint_whose_vector_has_no_gaps_resumes(optimiser):
    stage = closure.Stage(updates=1, optimiser=optimiser)
    stored, resumed = (Update(closed(TiedFrozenAndUnused, RK4), stage) for _ in range(2))
    stored._gather(aligned=False)
    assert len(stored.vector) < len(resumed.vector)
    for _ in range(3):
        stored(DATA)
    resumed.model.load_state_dict(stored.model.state_dict())
    resumed.load_optimiser_state(copy.deepcopy(stored.optimiser.state_dict()))
    assert [float(stored(DATA)) for _ in range(3)] == [float(resumed(DATA)) for _ in range(3)]


@pytest.mark.parametrize("optimiser", ["soap", "full_soap"])
@pytest.mark.parametrize("network", [Complex, Pairs, TiedFrozenAndUnused])
def test_the_same_batch_again_moves_no_weight_further_than_the_learning_rate_allows(network, optimiser):
    """In its own basis, each of SOAP's first steps is at most the learning rate long along each axis."""
    update = Update(closed(network, RK4), closure.Stage(updates=1, optimiser=optimiser, learning_rate=1e-3))
    start = update.vector.detach().clone()
    for _ in range(2):  # the first only finds the basis
        update(DATA)
    assert 0 < (update.vector - start).norm() <= 1e-3 * len(start) ** 0.5


class RandomFeatures(nn.Module):
    def __init__(self, grid, stream="global"):
        super().__init__()
        self.order = nn.Parameter(torch.arange(8), requires_grad=False)
        generator = np.random if stream == "global" else np.random.default_rng()
        self.features = torch.tensor(generator.normal(size=(8, 1, 3)), dtype=torch.float32)
        self.grid, self.readout = grid, nn.Conv1d(8, 1, 1)
        nn.init.zeros_(self.readout.weight)

    def forward(self, u):
        return self.readout(nn.functional.conv1d(self.grid.pad(u, 1, 1), self.features.to(u))[:, self.order])


def test_the_model_that_is_loaded_is_the_one_that_was_scored():
    run = train_on({"u": WAVES}, {"network": RandomFeatures})
    windows = run.data().windows(5, run.settings["evaluation"]["window_stride"]).snapshots
    error = run.forecast(windows[:, :1], 4) - windows[:, 1:]
    assert float(error.square().mean().sqrt()) == pytest.approx(rmse(run), rel=1e-4)
    with pytest.raises(closure.SetupError, match="differs each time"):
        train_on({"u": WAVES}, {"network": RandomFeatures, "+network.stream": "own"})

"""The accelerated scan against the plain one, in values and in every gradient."""

import pytest
import torch
from acceleration_support import DTYPES, compare
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import closure
from closure.acceleration import cost, program
from closure.loops import scan
from closure.rollout import rollout
from closure.training.objectives import Disturbance, TrajectoryLoss
from closure.training.update import Update


def compare_model(model, grid, batch, dtype, steps=3, **options):
    torch.manual_seed(1)
    model = model.to(dtype)
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    past = (0.3 * torch.randn(batch, model.warmup, model.observed, *grid.shape, dtype=dtype)).requires_grad_()
    compare(lambda: rollout(model, past, steps, **options), [past, *model.parameters()], dtype)


def closed(equation, solver, dt=0.1, **network):
    torch.manual_seed(0)
    term = closure.ConvNet(equation.grid, **({"hidden": [3], "square": True, "difference": True} | network))
    return closure.ContinuousModel(closure.ClosedEquation(equation, term), solver, dt)


@settings(max_examples=25)
@given(
    cells=st.integers(2, 70),
    batch=st.integers(1, 19),
    hidden=st.lists(st.integers(1, 13), max_size=2),
    width=st.sampled_from([1, 3, 5, 9]),
    activation=st.sampled_from(["tanh", "relu", "gelu", "silu"]),
    dtype=st.sampled_from(DTYPES),
)
def test_any_grid_batch_and_network(cells, batch, hidden, width, activation, dtype):
    grid = closure.Grid(cells, cells)
    equation, solver = closure.KuramotoSivashinsky(grid, "spectral"), closure.FixedSolver(closure.ETDRK(2))
    compare_model(closed(equation, solver, hidden=hidden, width=width, activation=activation), grid, batch, dtype)


@pytest.mark.parametrize("cells", [1, 2, 17, 96, 127, 128, 250, 255, 511, 578, 2048])
def test_fourier_transforms(cells, monkeypatch):
    monkeypatch.setattr(cost, "UNCERTAINTY", 100)  # a large prime factor is slow, but must be right
    torch.manual_seed(0)
    u = torch.randn(3, 1, 2, cells, dtype=torch.float64, requires_grad=True)
    symbol = torch.randn(2, cells // 2 + 1, dtype=torch.complex128)

    def body(_, inputs):
        return (), (torch.fft.irfft(symbol * torch.fft.rfft(inputs[0], norm="ortho"), cells),)

    compare(lambda: scan(body, (), (u,))[1][0], [u], torch.float64)


SOLVERS = {
    "etdrk4": closure.FixedSolver(closure.ETDRK(4)),
    "substeps": closure.FixedSolver(closure.RungeKutta("Midpoint"), 0.05),
    "many substeps": closure.FixedSolver(closure.RungeKutta("Euler"), 0.005),
    "adaptive": closure.AdaptiveSolver(closure.RungeKutta("Tsit5"), rtol=1e-5),
    "adaptive imex": closure.AdaptiveSolver(closure.KenCarp47(), rtol=1e-5),
    "interpolating": closure.interpolating_adjoint(closure.FixedSolver(closure.KenCarp47())),
    "quadrature": closure.quadrature_adjoint(closure.FixedSolver(closure.ETDRK(2))),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_solvers_and_gradient_methods(name):
    grid = closure.Grid(20, 20.0)
    compare_model(closed(closure.KuramotoSivashinsky(grid), SOLVERS[name]), grid, 5, torch.float64)


@pytest.mark.parametrize("name", ["substeps", "many substeps", "adaptive"])
def test_a_checkpoint_round_inner_scans(name):
    grid = closure.Grid(20, 20.0)
    compare_model(closed(closure.KuramotoSivashinsky(grid), SOLVERS[name]), grid, 5, torch.float64, checkpoint=True)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"checkpoint": True}, {"truncate": 2}, {"teacher": 0.3}])
def test_rollout_options(options, dtype):
    grid = closure.Grid(24, 1.0)
    if "teacher" in options:
        options = {"teacher": (torch.rand(7, 3, 1, 24, dtype=dtype), torch.tensor(options["teacher"]))}
    model = closed(closure.Burgers(grid), closure.FixedSolver(closure.RungeKutta("RK4")), 0.01)
    compare_model(model, grid, 7, dtype, **options)


def test_models_with_memory_and_the_two_scale_equation():
    grid, solver = closure.Grid(18, 18.0), closure.FixedSolver(closure.RungeKutta("RK4"))
    slow = closure.Lorenz96(grid)
    latent = closure.ClosedEquation(slow, closure.ConvNet(grid, 3, 3, [4]), hidden=2, decay=3.0)
    predictor = closure.ContinuousModel(slow, solver, 0.04)
    for model in (
        closure.ContinuousModel(latent, solver, 0.04, warmup=4),
        closure.DiscreteModel(closure.ConvNet(grid, 4, 1, [4]), 0.04, 1, predictor, memory=3),
        closure.ContinuousModel(closure.TwoScaleLorenz96(grid, fast_per_cell=4), solver, 0.01),
    ):
        compare_model(model, grid, 6, torch.float64)


FUNCTIONS = {
    "library": lambda x: x.exp() + x.sin() * x.cos() + (x * x + 1).log() + x.erf() + (x.abs() + 1).sqrt(),
    "powers": lambda x: x**3 + (x + 9) ** -2 + (x + 9) ** 0.7 + 1 / (x + 9) + (2 - x) / (x * x + 1),
    "choices": lambda x: torch.where(x > 0, x, x * x).clamp(-0.5, 0.7) + torch.maximum(x, -2 * x) + x.sign(),
    "activations": lambda x: x.sigmoid() + functional.elu(x) + functional.softplus(x) + functional.leaky_relu(x),
    "sums": lambda x: x * x.mean(-1, keepdim=True) + x.sum(1, keepdim=True) + x.square().sum((1, 2))[:, None, None],
    "moves": lambda x: x.roll(3, -1) * x.flip(-1) + x[:, [1, 0]] + torch.stack(x.unbind(1)[::-1], 1),
    "padding": lambda x: sum(functional.pad(x, (2, 1), mode)[..., :-3] for mode in ("constant", "circular", "reflect")),
    "in place": lambda x: (2 * x).add_(x.square()).relu_(),
    "detach": lambda x: x * x.detach() + torch.zeros_like(x),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_operations(name, dtype):
    torch.manual_seed(0)
    x = torch.randn(5, 2, 2, 19, dtype=dtype, requires_grad=True)
    compare(lambda: scan(lambda _, inputs: ((), (FUNCTIONS[name](inputs[0]),)), (), (x,))[1][0], [x], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_tanh_is_accurate_to_a_few_roundings_everywhere(dtype):
    sizes = torch.cat(
        [torch.logspace(-30, 30, 2000), torch.linspace(0, 22, 4000), torch.tensor([torch.inf, torch.nan])]
    )
    x = torch.cat([sizes, -sizes]).to(dtype).view(1, 1, -1)
    accelerator = closure.Accelerator(True)
    with accelerator.active():
        _, (found,) = scan(lambda _, inputs: ((), (inputs[0].tanh(),)), (), (x,))
    assert accelerator.tiers() == {"kernels"}
    torch.testing.assert_close(
        found.double(), x.double().tanh(), rtol=4 * torch.finfo(dtype).eps, atol=0, equal_nan=True
    )


class UsersNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.spread = nn.Conv1d(1, 5, 3, padding=2, dilation=2, padding_mode="circular")
        self.mix = nn.Sequential(nn.Linear(5, 7), nn.ReLU(inplace=True), nn.Linear(7, 1, bias=False))
        self.kernel = nn.Parameter(torch.randn(1, 1, 3))
        self.strength = nn.Parameter(torch.tensor(0.3))
        self.register_buffer("profile", torch.linspace(0, 1, 16))

    def forward(self, u):
        local = self.mix(self.spread(u).transpose(1, 2)).transpose(1, 2)
        return self.strength**2 * local + self.profile * functional.conv1d(
            u, self.kernel - self.kernel.mean(), padding=1
        )


def users_model():
    torch.manual_seed(0)
    equation = closure.ClosedEquation(closure.Lorenz96(closure.Grid(16, 1.0)), UsersNetwork())
    return closure.ContinuousModel(equation, closure.FixedSolver(closure.RungeKutta("Midpoint")), 0.04)


def test_a_network_of_the_users_own():
    model = users_model()
    compare_model(model, model.equation.grid, 4, torch.float64)


def test_changed_parameters_and_buffers_are_seen():
    model, past, accelerator = users_model(), torch.randn(2, 1, 1, 16), closure.Accelerator(True)
    with torch.no_grad():
        for tensor in (model.equation.network.kernel, model.equation.network.profile):
            with accelerator.active():
                rollout(model, past, 2)
                tensor.mul_(3)
                found = rollout(model, past, 2)
            torch.testing.assert_close(found, rollout(model, past, 2))
    assert accelerator.tiers() == {"kernels"}


def test_recomputing_past_the_storage_limit_changes_nothing(monkeypatch):
    monkeypatch.setattr(program, "STORAGE_BYTES", 0)
    model = users_model()
    compare_model(model, model.equation.grid, 4, torch.float64)


def test_two_graphs_alive_at_once_keep_their_own_intermediates():
    model = users_model().double()
    first, second = torch.randn(2, 3, 1, 1, 16, dtype=torch.float64)
    compare(lambda: rollout(model, first, 3) * rollout(model, second, 3), list(model.parameters()), torch.float64)


def test_results_depend_neither_on_threads_nor_on_the_other_samples():
    grid = closure.Grid(32, 16.0)
    model = closed(closure.KuramotoSivashinsky(grid, "spectral"), closure.FixedSolver(closure.ETDRK(4)))
    past, threads, gradients = torch.randn(21, 1, 1, 32), torch.get_num_threads(), []
    accelerator = closure.Accelerator(True)
    with accelerator.active():
        for count in (2, threads):
            torch.set_num_threads(count)
            gradients.append(torch.autograd.grad(rollout(model, past, 4).square().mean(), list(model.parameters())))
        alone = rollout(model, past[5:6], 4)
        past[4], past[6] = torch.nan, 1e30
        assert torch.equal(rollout(model, past, 4)[5:6], alone)
    assert accelerator.tiers() == {"kernels"}
    assert all(torch.equal(a, b) for a, b in zip(*gradients, strict=True))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"checkpoint": True}, {"truncate": 2}, {"decay": 4.0}])
@pytest.mark.parametrize("batch", [1, 21])
def test_a_loss_taken_forwards_and_backwards_in_one_call(batch, options, dtype):
    torch.manual_seed(0)
    grid = closure.Grid(18, 18.0)
    latent = closure.ClosedEquation(closure.Lorenz96(grid), closure.ConvNet(grid, 2, 2, [4]), hidden=1)
    model = closure.ContinuousModel(latent, closure.FixedSolver(closure.RungeKutta("Midpoint")), 0.04, 3).to(dtype)
    snapshots, rate = torch.randn(batch, 8, 1, 18, dtype=dtype, requires_grad=batch == 1), torch.tensor(0.2)
    data, loss = closure.Trajectories(snapshots, 0.04, torch.zeros(batch)), TrajectoryLoss(3, **options)
    leaves = [*model.parameters(), *[snapshots] * snapshots.requires_grad]
    compare(lambda: 3 * loss(model, data, Disturbance(teacher_rate=rate)), leaves, dtype)


@pytest.mark.parametrize(
    "build", [users_model, lambda: closed(closure.Burgers(closure.Grid(16, 4.0)), SOLVERS["adaptive"])]
)
def test_updates_with_a_penalty_match_plain_ones(build):
    """Here parameters get gradients both through their common vector and on their own."""
    torch.manual_seed(0)
    snapshots, weights = torch.randn(5, 4, 1, 16, dtype=torch.float64) / 4, []
    stage = closure.Stage(updates=1, optimiser="adam", penalty="l2", penalty_weight=0.1)
    for mode in (True, False):
        model = build().double()
        for parameter in model.parameters():
            parameter.data += 0.01  # from exactly 0, Adam would amplify the rounding in a bias that has no effect
        accelerator = closure.Accelerator(mode)
        with accelerator.active():
            for update in (Update(model, stage) for _ in range(2)):
                for _ in range(2):
                    update(closure.Trajectories(snapshots, model.dt, torch.zeros(5)))
        assert accelerator.routes()["loop"].tier == ("kernels" if mode else "plain")
        weights.append((update.vector, update.vector.grad))
    torch.testing.assert_close(*weights)


def test_erf_is_accurate_to_single_precision():
    x = torch.cat([torch.linspace(-6, 6, 4001), torch.tensor([1e-20, -1e30, torch.inf, torch.nan])]).view(1, 1, -1)
    accelerator = closure.Accelerator(True)
    with torch.no_grad(), accelerator.active():
        _, (found,) = scan(lambda carry, inputs: ((), (inputs[0].erf(),)), (), (x,))
    assert accelerator.tiers() == {"kernels"}
    torch.testing.assert_close(found, x.double().erf().float(), rtol=5e-7, atol=0, equal_nan=True)

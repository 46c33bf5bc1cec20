"""The benchmark cases built from this package, accelerated and as plain PyTorch."""

from dataclasses import dataclass

import numpy as np
import torch
import torchdiffeq
from torch import Tensor

import closure
from benchmarks import cases
from benchmarks.cases import Case
from closure.data import Trajectories
from closure.models import Model
from closure.solvers import Solver, Step, Work
from closure.training.cuda_graph import UPDATES_BEFORE_CAPTURE, GraphedUpdate
from closure.training.update import Update

# Small enough that every timed update sees the same weights.
LEARNING_RATE = 1e-9


class BatchedDopri5(Solver):
    """torchdiffeq as it is usually called: on the whole batch, with shared steps."""

    def bind(self, equation: closure.Equation, dt: float, work: Work | None = None) -> Step:
        def step(t: Tensor, u: Tensor) -> Tensor:
            tolerances = {"rtol": cases.RELATIVE_TOLERANCE, "atol": cases.ABSOLUTE_TOLERANCE}
            times, options = u.new_tensor([0, dt]), {"first_step": dt, "step_t": u.new_tensor([dt])}
            return torchdiffeq.odeint(lambda _, x: equation(t, x), u, times, options=options, **tolerances)[1]

        return step


def build_equation(case: Case) -> closure.Equation:
    grid = closure.Grid(case.shape, case.domain_extent)
    if case.equation == "navier_stokes":
        return closure.NavierStokes(grid, **cases.FLOW | ({"forcing": "f"} if case.has_conditions else {}))
    if case.equation == "burgers":
        return closure.Burgers(grid, cases.BURGERS_VISCOSITY)
    if case.equation == "lorenz96":
        return closure.Lorenz96(grid, cases.LORENZ96_FORCING)
    return closure.KuramotoSivashinsky(grid, case.equation.removeprefix("ks_"))


def _solver(case: Case) -> Solver:
    if case.method == "corrector":
        return closure.FixedSolver(closure.ETDRK(4), case.dt / cases.FLOW_STEPS_PER_SNAPSHOT)
    if case.method == "adjoint":
        step = case.dt / cases.ADJOINT_STEPS_PER_SNAPSHOT
        return closure.interpolating_adjoint(closure.FixedSolver(closure.KenCarp47(), step))
    if case.method == "tsit5_adaptive":
        return closure.AdaptiveSolver(
            closure.RungeKutta("Tsit5"), None, cases.RELATIVE_TOLERANCE, cases.ABSOLUTE_TOLERANCE
        )
    tableau = {"euler": "Euler", "tsit5": "Tsit5", "delay": "RK4", "anode": "RK4"}.get(case.method)
    return closure.FixedSolver(closure.RungeKutta(tableau) if tableau else closure.ETDRK(4))


def build_model(case: Case, solver: Solver | None = None) -> Model:
    torch.manual_seed(0)
    base, solver = build_equation(case), solver or _solver(case)
    (inputs, *hidden, outputs), is_flux = case.channels, case.equation not in ("lorenz96", "navier_stokes")
    kind = {"convolutional": closure.ConvNet, "fno": closure.FNO, "unet": closure.UNet, "resnet": closure.ResNet}
    network = kind[case.network](
        base.grid, 1 if is_flux else inputs, outputs, hidden, cases.FNO_MODES if case.network == "fno" else case.width,
        case.activation, square=is_flux, difference=is_flux, last_layer_gain=0.1,
    )  # fmt: skip
    model: Model
    if case.method == "corrector":
        predictor, read = (
            closure.ContinuousModel(base, solver, case.dt),
            {"f": (0.0, 1.0)} if case.has_conditions else None,
        )
        model = closure.DiscreteModel(network, case.dt, 1, predictor, conditions=read)
    elif case.method == "delay":
        model = closure.DiscreteModel(network, case.dt, 1, closure.ContinuousModel(base, solver, case.dt), case.memory)
    else:
        closed = closure.ClosedEquation(base, network, hidden=case.memory, decay=cases.ANODE_DECAY)
        model = closure.ContinuousModel(closed, solver, case.dt, case.warmup)
    return model.to(getattr(torch, case.dtype))


def snapshots(case: Case) -> np.ndarray:
    """Random waves. Forward Euler needs gentle ones; adaptive steps are only tested by the thesis's shocks."""
    peak = 0.8 if case.equation == "burgers" and case.method != "tsit5_adaptive" else 2.0
    waves = closure.RandomWaves(modes=min(10, case.cells // 6), peak=peak)
    waves = closure.RandomFlow(wavenumber=2.0) if case.equation == "navier_stokes" else waves
    equation, generator, length = build_equation(case), np.random.default_rng(0), case.warmup + case.steps
    states = np.stack([waves(equation, generator) for _ in range(case.batch * length)])
    return states.reshape(case.batch, length, 1, *case.shape).astype(case.dtype)


def weights(case: Case) -> list[np.ndarray]:
    return [parameter.detach().numpy() for parameter in build_model(case).parameters()]


@dataclass
class TorchForm:
    """One update as the training loop takes it: loss, gradient and Adam step."""

    case: Case
    accelerate: bool
    solver: Solver | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        case = self.case
        objective = "derivative" if case.method == "derivative" else "trajectory"
        stage = closure.Stage(objective, case.steps, updates=1, optimiser="adam", learning_rate=LEARNING_RATE)
        data = torch.from_numpy(snapshots(case)).to(self.device)
        derivatives = data[:, 1:] if objective == "derivative" else None
        times = data.new_zeros(case.batch)
        given = closure.Conditions({"f": data[:, :1]} if case.has_conditions else {}, times.double())
        self.batch = Trajectories(data, case.dt, times, derivatives, conditions=given)
        kind = GraphedUpdate if self.accelerate and data.is_cuda else Update
        self.step = kind(build_model(case, self.solver).to(self.device), stage)
        self.accelerator = closure.Accelerator(self.accelerate)
        for _ in range(UPDATES_BEFORE_CAPTURE if kind is GraphedUpdate else 0):
            self.update()  # the check of the gradient then captures the graph, before any timing

    def update(self) -> float:
        with self.accelerator.active():
            return float(self.step(self.batch))

    def loss_and_gradient(self) -> tuple[float, np.ndarray]:
        loss, gradient = self.update(), self.step.vector.grad
        assert gradient is not None
        return loss, gradient.cpu().numpy().copy()

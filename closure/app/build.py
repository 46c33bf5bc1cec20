"""From settings to library objects."""

import math
from collections.abc import Callable
from dataclasses import fields
from functools import partial

import torch
from torch import nn

from closure.app.settings import Settings, call, instantiate, section
from closure.equations import ClosedEquation, Equation
from closure.errors import SetupError, require_choice, require_count, require_positive
from closure.evaluation import Evaluation
from closure.gradients import BacksolveAdjoint, ForwardSensitivity, interpolating_adjoint, quadrature_adjoint
from closure.grid import Grid
from closure.models import ContinuousModel, DiscreteModel, Model
from closure.solvers import (
    ETDRK,
    AdaptiveSolver,
    FixedSolver,
    KenCarp47,
    Rodas4P,
    RungeKutta,
    Scheme,
    Solver,
    TorchdiffeqSolver,
)
from closure.solvers.external import METHODS
from closure.solvers.runge_kutta import EXPLICIT_TABLEAUS
from closure.training import Stage

SCHEMES: dict[str, Callable[[], Scheme]] = {
    **{name.lower(): partial(RungeKutta, name) for name in EXPLICIT_TABLEAUS},
    **{f"etdrk{order}": partial(ETDRK, order) for order in (1, 2, 3, 4)},
    "kencarp47": KenCarp47,
    "kencarp47_newton": partial(KenCarp47, "newton"),
    "kencarp47_anderson": partial(KenCarp47, "anderson"),
    "rodas4p": Rodas4P,
}
GRADIENTS: dict[str, Callable[[Solver], Solver]] = {
    "backprop": lambda solver: solver,
    "backsolve_adjoint": BacksolveAdjoint,
    "interpolating_adjoint": interpolating_adjoint,
    "quadrature_adjoint": quadrature_adjoint,
    "forward_sensitivity": ForwardSensitivity,
}


def device(name: object) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = str(name).partition(":")
    require_choice("device", name if index and not index.isdigit() else kind, "auto", "cpu", "cuda")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise SetupError(
            f"device={name} was asked for, but PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Use device=cpu, or install a CUDA build of PyTorch on a machine with a GPU."
        )
    return torch.device(str(name))


def dtype(name: object, key: str = "dtype") -> torch.dtype:
    require_choice(key, name, "float32", "float64")
    return getattr(torch, str(name))


def grid(spec: Settings, name: str = "pde") -> Grid:
    return call(name, Grid, {key: spec[key] for key in ("cells", "domain_extent") if key in spec})


def equation(spec: Settings, name: str = "pde") -> Equation:
    options = {key: value for key, value in spec.items() if key not in ("cells", "domain_extent")}
    return instantiate(name, options, grid=grid(spec, name))


def solver(spec: Settings, name: str = "solver") -> Solver:
    with section(name, spec):
        method, step = spec["method"], spec["step"]
        require_choice("method", method, *SCHEMES, *METHODS)
        require_choice("adaptive", spec["adaptive"], True, False)
        tolerances = {key: spec[key] for key in ("rtol", "atol", "max_steps")}
        if method in METHODS:
            return TorchdiffeqSolver(method, step, **tolerances)
        scheme = SCHEMES[method]()
        return AdaptiveSolver(scheme, step, **tolerances) if spec["adaptive"] else FixedSolver(scheme, step)


def snapshot_interval(settings: Settings) -> float:
    require_positive("data.dt", settings["data"]["dt"])
    require_count("data.stride", settings["data"]["stride"])
    return settings["data"]["dt"] * settings["data"]["stride"]


def baseline(settings: Settings) -> ContinuousModel:
    """The same coarse equation and solver with no network."""
    return ContinuousModel(equation(settings["pde"]), solver(settings["solver"]), snapshot_interval(settings))


def model(settings: Settings) -> Model:
    """In the run's dtype on the CPU, with the initial weights of its seed."""
    spec, gradient = settings["model"], settings["gradient"]["method"]
    require_choice("model.kind", spec["kind"], "continuous", "discrete", "direct")
    require_choice("model.physics", spec["physics"], True, False)
    require_choice("gradient.method", gradient, *GRADIENTS)
    require_count("model.memory", spec["memory"], 0)
    base, dt, memory = equation(settings["pde"]), snapshot_interval(settings), spec["memory"]
    result: Model
    with section("model", spec):
        if spec["kind"] == "continuous":
            size = base.channels + memory
            closed = ClosedEquation(base, _network(settings, base, size, size), spec["physics"], memory, spec["decay"])
            wrapped = GRADIENTS[gradient](solver(settings["solver"]))
            result = ContinuousModel(closed, wrapped, dt, spec["warmup"] if memory else 1)
        else:
            if gradient != "backprop":
                raise SetupError(
                    f"gradient={gradient} differentiates an ODE, and a {spec['kind']} model's network is not part "
                    "of one. Use gradient=backprop, or model=closure."
                )
            direct = spec["kind"] == "direct"
            predictor = baseline(settings) if spec["physics"] and not direct else None
            network = _network(settings, base, base.channels * (memory + 1), base.channels)
            result = DiscreteModel(network, dt, base.channels, predictor, memory, direct)
    return result.to(dtype(settings["dtype"])).eval()


def _network(settings: Settings, base: Equation, inputs: int, outputs: int) -> nn.Module:
    require_count("seed", settings["seed"], 0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings["seed"] % 2**64)
        return instantiate("network", settings["network"], grid=base.grid, inputs=inputs, outputs=outputs)


def parameter_count(settings: Settings) -> int:
    """About the size of the network, found without allocating it."""
    base = equation(settings["pde"])
    with torch.device("meta"):
        network = _network(settings, base, base.channels, base.channels)
    return sum(math.prod(parameter.shape) for parameter in network.parameters())


def evaluation(settings: Settings) -> Evaluation:
    options = {field.name: settings["evaluation"][field.name] for field in fields(Evaluation)}
    return call("evaluation", Evaluation, options)


def stages(settings: Settings) -> list[Stage]:
    """One stage for each entry of training.stages, which overrides the other training settings."""
    training, gradient = settings["training"], settings["gradient"]
    if training["max_updates"] is not None:
        require_count("training.max_updates", training["max_updates"], 0)
    require_choice("training.keep", training["keep"], "best", "last")
    common = {field.name: (gradient | training)[field.name] for field in fields(Stage)}
    overlays = training["stages"] or {"only": {}}
    if not isinstance(overlays, dict) or not all(isinstance(overlay, dict) for overlay in overlays.values()):
        raise SetupError("training.stages must map each stage's name to the training settings that it changes.")
    return [call("training", Stage, common | overlay) for overlay in overlays.values()]

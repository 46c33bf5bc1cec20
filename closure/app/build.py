"""From settings to library objects."""

import inspect
import math
from collections.abc import Callable
from dataclasses import fields
from functools import partial

import torch
from torch import nn

from closure.app.settings import Settings, call, instantiate, section, target
from closure.data.filters import FILTERS, Filter, gaussian
from closure.data.initial_conditions import InitialCondition
from closure.data.subgrid import COMPRESSIONS
from closure.equations import ClosedEquation, Equation, InflowOutflow, WithSubgrid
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
    "krogstad": partial(ETDRK, krogstad=True),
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


def physics(spec: Settings, name: str = "pde") -> Equation:
    """The class that the section names: periodic, and with no subgrid variable."""
    options = {
        key: value for key, value in spec.items() if key not in ("cells", "domain_extent", "boundary", "subgrid")
    }
    result = instantiate(name, options, grid=grid(spec, name))
    if not isinstance(result, Equation):
        raise SetupError(f"{name}._target_ must name a subclass of closure.Equation, not {spec['_target_']}.")
    return result


def has_inflow(spec: Settings, name: str = "pde") -> bool:
    require_choice(f"{name}.boundary", spec.get("boundary", "periodic"), "periodic", "inflow")
    return spec.get("boundary") == "inflow"


def _interior(spec: Settings, name: str = "pde") -> Equation:
    require_choice(f"{name}.subgrid", spec.get("subgrid"), None, *COMPRESSIONS)
    resolved = physics(spec, name)
    if has_inflow(spec, name) and resolved.channels > 1:
        raise SetupError(f"Inflow needs an equation of one field. Use {name}.boundary=periodic.")
    return WithSubgrid(resolved) if spec.get("subgrid") else resolved


def equation(spec: Settings, name: str = "pde") -> Equation:
    interior = _interior(spec, name)
    return InflowOutflow(interior) if has_inflow(spec, name) else interior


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


def initial_condition(settings: Settings) -> InitialCondition:
    """The section names a function of (equation, generator), or a class whose instances are such functions."""
    name, spec = "data.initial_condition", settings["data"]["initial_condition"]
    if "generator" in inspect.signature(target(name, spec)).parameters:
        return lambda equation, generator: instantiate(name, spec, equation=equation, generator=generator)
    return instantiate(name, spec)


def coarsening(settings: Settings) -> Filter:
    name, width, pde = settings["data"]["filter"], settings["data"]["filter_width"], settings["pde"]
    require_choice("data.filter", name, *FILTERS)
    require_positive("data.filter_width", width)
    if name != "block_average" and (pde.get("subgrid") or has_inflow(pde)):
        raise SetupError("pde.subgrid and pde.boundary=inflow need data.filter=block_average.")
    if name != "gaussian" and width != 1:
        raise SetupError("data.filter_width belongs to data.filter=gaussian. The other filters are one cell wide.")
    return partial(gaussian, width=width) if name == "gaussian" else FILTERS[name]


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
    base, dt, memory = _interior(settings["pde"]), snapshot_interval(settings), spec["memory"]
    result: Model
    with section("model", spec):
        if spec["kind"] == "continuous":
            if spec["defects"] or spec["latent"]:
                raise SetupError("defects and model.latent belong to discrete models. Use model=defects or recurrent.")
            size = base.channels + memory
            closed = ClosedEquation(base, _network(settings, size, size), spec["physics"], memory, spec["decay"])
            bounded = InflowOutflow(closed) if has_inflow(settings["pde"]) else closed
            wrapped = GRADIENTS[gradient](solver(settings["solver"]))
            result = ContinuousModel(bounded, wrapped, dt, spec["warmup"] if memory else 1)
        else:
            result = _discrete_model(settings, base.channels)
    return result.to(dtype(settings["dtype"])).eval()


def _discrete_model(settings: Settings, channels: int) -> DiscreteModel:
    spec, gradient = settings["model"], settings["gradient"]["method"]
    if gradient != "backprop":
        raise SetupError(
            f"gradient={gradient} differentiates an ODE, and a {spec['kind']} model's network is not part "
            "of one. Use gradient=backprop, or model=closure."
        )
    if has_inflow(settings["pde"]):
        raise SetupError("Inflow needs a continuous model: model=closure, model=neural_ode or model=anode.")
    direct, memory, defects, latent = spec["kind"] == "direct", spec["memory"], spec["defects"], spec["latent"]
    predictor = baseline(settings) if spec["physics"] and not direct else None
    network = _network(settings, *DiscreteModel.network_channels(channels, memory, defects, latent), latent)
    warmup = spec["warmup"] if latent else 1
    return DiscreteModel(
        network, snapshot_interval(settings), channels, predictor, memory, direct, defects, latent, warmup
    )


def _network(settings: Settings, inputs: int, outputs: int, latent: int = 0, place: str = "cpu") -> nn.Module:
    require_count("seed", settings["seed"], 0)
    resolved = physics(settings["pde"])
    context = {"grid": resolved.grid, "equation": resolved, "inputs": inputs, "outputs": outputs, "latent": latent}
    with torch.random.fork_rng(devices=[]), torch.device(place):
        torch.manual_seed(settings["seed"] % 2**64)
        return instantiate("network", settings["network"], **context)


def network_of(model: Model) -> nn.Module:
    return next(module for name, module in model.named_modules() if name.endswith("network"))


def parameter_count(settings: Settings) -> int:
    """About the size of the network, found without allocating it."""
    spec, channels = settings["model"], _interior(settings["pde"]).channels
    with section("model", spec):
        inputs, outputs = DiscreteModel.network_channels(channels, spec["memory"], spec["defects"], spec["latent"])
    network = _network(settings, inputs, inputs if spec["kind"] == "continuous" else outputs, spec["latent"], "meta")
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

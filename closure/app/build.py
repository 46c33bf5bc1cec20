"""From settings to library objects."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import partial

import numpy as np
import torch
from torch import nn

from closure.app import user_code
from closure.app.settings import Settings, call, instantiate, one_or_all, section, target
from closure.data.filters import FILTERS, Filter, filtered_grid, gaussian
from closure.data.initial_conditions import InitialCondition
from closure.data.subgrid import COMPRESSIONS
from closure.equations import ClosedEquation, Equation, InflowOutflow, WithSubgrid
from closure.equations.standardised import Standardised
from closure.errors import SetupError, require_choice, require_count, require_positive
from closure.evaluation import Evaluation
from closure.gradients import BacksolveAdjoint, ForwardSensitivity, interpolating_adjoint, quadrature_adjoint
from closure.grid import Grid
from closure.models import ContinuousModel, DiscreteModel, Model
from closure.modules import count_numbers, in_precision, initialise_lazy_layers, seeded, trainable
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
from closure.solvers.standardised import InUnits
from closure.training import Stage
from closure.units import Units

GRID_KEYS = ("cells", "domain_extent", "origin")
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
    return call(name, Grid, {key: spec[key] for key in GRID_KEYS if key in spec})


def grid_keys(source: Grid) -> Settings:
    return dict(zip(GRID_KEYS, map(one_or_all, (source.shape, source.domain_extent, source.origin)), strict=True))


def physics(spec: Settings, name: str = "pde") -> Equation:
    """The class that the section names: periodic, and with no subgrid variable."""
    options = {key: value for key, value in spec.items() if key not in (*GRID_KEYS, "boundary", "subgrid")}
    with seeded(0):  # the fine and the coarse equation then draw the same forcing, each time that they are built
        result = instantiate(name, options, grid=grid(spec, name))
    if not isinstance(result, Equation):
        raise SetupError(f"{name}._target_ must name a subclass of closure.Equation, not {spec['_target_']}.")
    return result


def has_inflow(spec: Settings, name: str = "pde") -> bool:
    require_choice(f"{name}.boundary", spec.get("boundary", "periodic"), "periodic", "inflow")
    return spec.get("boundary") == "inflow"


def interior(spec: Settings, name: str = "pde") -> Equation:
    require_choice(f"{name}.subgrid", spec.get("subgrid"), None, *COMPRESSIONS)
    resolved = physics(spec, name)
    if has_inflow(spec, name) and resolved.channels > 1:
        raise SetupError(f"Inflow needs an equation of one field. Use {name}.boundary=periodic.")
    return WithSubgrid(resolved) if spec.get("subgrid") else resolved


def equation(spec: Settings, name: str = "pde") -> Equation:
    inner = interior(spec, name)
    return InflowOutflow(inner) if has_inflow(spec, name) else inner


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


def locate(settings: Settings, fine: Grid) -> None:
    """Sets the origin of the coarse grid, so that its centres are the points at which the filter gives values."""
    pde = settings["pde"]
    require_choice("data.locate", settings["data"]["locate"], True, False)
    if settings["data"]["locate"]:
        origin = filtered_grid(fine, grid(pde).shape, coarsening(settings)).origin
        pde.pop("origin", None)
        pde |= {"origin": one_or_all(origin)} if any(origin) else {}


def snapshot_interval(settings: Settings) -> float:
    require_positive("data.dt", settings["data"]["dt"])
    require_count("data.stride", settings["data"]["stride"])
    return settings["data"]["dt"] * settings["data"]["stride"]


def units(settings: Settings) -> Units | None:
    spec = settings["units"]
    require_choice("units.network", spec["network"], True, False)
    if spec["scale"] is None:
        return None
    result = call("units", Units, {key: spec[key] for key in ("shift", "scale", "term")})
    result.require_fields(equation(settings["pde"]).channels)
    return result


def _network_units(settings: Settings, fields: int) -> Units | None:
    measured = units(settings)
    return measured.first(fields) if measured and settings["units"]["network"] else None


def _with_tolerances_in(measured: Units | None, wrapped: Solver, spec: Settings) -> Solver:
    has_tolerances = spec["adaptive"] or spec["method"] in (*METHODS, "kencarp47_newton", "kencarp47_anderson")
    return InUnits(wrapped, measured) if measured and has_tolerances else wrapped


def baseline(settings: Settings, measured: Units | None = None) -> ContinuousModel:
    """The same coarse equation and solver with no network. `measured` stands in for units that are not settled."""
    spec = settings["solver"]
    stepper = _with_tolerances_in(measured or units(settings), solver(spec), spec)
    return ContinuousModel(equation(settings["pde"]), stepper, snapshot_interval(settings))


def model(settings: Settings) -> Model:
    """In the run's dtype on the CPU, with the initial weights of its seed."""
    spec, gradient = settings["model"], settings["gradient"]["method"]
    require_choice("model.kind", spec["kind"], "continuous", "discrete", "direct")
    require_choice("model.physics", spec["physics"], True, False)
    require_choice("gradient.method", gradient, *GRADIENTS)
    require_count("model.memory", spec["memory"], 0)
    base, dt, memory = interior(settings["pde"]), snapshot_interval(settings), spec["memory"]
    result: Model
    with section("model", spec):
        if spec["kind"] == "continuous":
            if spec["defects"] or spec["latent"]:
                raise SetupError("defects and model.latent belong to discrete models. Use model=defects or recurrent.")
            size = base.channels + memory
            network, network_units = _network(settings, size, size), _network_units(settings, base.channels)
            closed = ClosedEquation(base, network, spec["physics"], memory, spec["decay"], network_units)
            bounded = InflowOutflow(closed) if has_inflow(settings["pde"]) else closed
            wrapped = GRADIENTS[gradient](solver(settings["solver"]))
            wrapped = _with_tolerances_in(units(settings), wrapped, settings["solver"])
            result = ContinuousModel(bounded, wrapped, dt, spec["warmup"] if memory else 1)
        else:
            result = _discrete_model(settings, base.channels)
    return in_precision(result, dtype(settings["dtype"])).eval()


def fresh_weights(settings: Settings, number: int) -> dict[str, torch.Tensor]:
    """Other initial weights, which no run of a nearby seed shares."""
    seed = int(np.random.SeedSequence([settings["seed"], number]).generate_state(1)[0])
    return model(settings | {"seed": seed}).state_dict()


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
    warmup, dt = spec["warmup"] if latent else 1, snapshot_interval(settings)
    return DiscreteModel(
        network, dt, channels, predictor, memory, direct, defects, latent, warmup, _network_units(settings, channels)
    )


def _network(settings: Settings, inputs: int, outputs: int, latent: int = 0, place: str = "cpu") -> nn.Module:
    require_count("seed", settings["seed"], 0)
    resolved = physics(settings["pde"])
    if network_units := _network_units(settings, resolved.channels):
        resolved = Standardised(resolved, network_units)
    context = {"grid": resolved.grid, "equation": resolved, "inputs": inputs, "outputs": outputs, "latent": latent}
    with seeded(settings["seed"]), torch.device(place):
        network = instantiate("network", settings["network"], **context)
        if not isinstance(network, nn.Module):
            raise SetupError(f"network._target_ must give a torch.nn.Module, not a {type(network).__name__}.")
        example = torch.zeros(2, inputs, *resolved.grid.shape, dtype=dtype(settings["dtype"]))
        initialise_lazy_layers(network, lambda: in_precision(network, example.dtype)(example))
    return network


def parameter_count(settings: Settings) -> int:
    """About the number of trained weights. Those of a built-in network are counted without allocating them."""
    spec, channels = settings["model"], interior(settings["pde"]).channels
    with section("model", spec):
        inputs, outputs = DiscreteModel.network_channels(channels, spec["memory"], spec["defects"], spec["latent"])
    outputs = inputs if spec["kind"] == "continuous" else outputs
    place = "cpu" if user_code.own_sections(settings, ("network",)) else "meta"
    return count_numbers(trainable(_network(settings, inputs, outputs, spec["latent"], place)))


def evaluation(settings: Settings) -> Evaluation:
    spec, names = settings["evaluation"], settings["data"]["variable"]
    options = {field.name: spec[field.name] for field in fields(Evaluation) if field.name in spec}
    names = names if isinstance(names, list) and len(names) == physics(settings["pde"]).channels else []
    return call("evaluation", Evaluation, options, units=units(settings), names=tuple(map(str, names)))


def stages(settings: Settings) -> list[Stage]:
    """One stage for each entry of training.stages, which overrides the other training settings."""
    training, gradient = settings["training"], settings["gradient"]
    if training["max_updates"] is not None:
        require_count("training.max_updates", training["max_updates"], 0)
    require_choice("training.keep", training["keep"], "best", "last")
    given = gradient | training | {"units": units(settings)}
    common = {field.name: given[field.name] for field in fields(Stage)}
    overlays = training["stages"] or {"only": {}}
    if not isinstance(overlays, dict) or not all(isinstance(overlay, dict) for overlay in overlays.values()):
        raise SetupError("training.stages must map each stage's name to the training settings that it changes.")
    return [call("training", Stage, common | overlay) for overlay in overlays.values()]

"""The settings of the coarse model and its training that follow from the equation and the training data."""

from dataclasses import asdict

import torch
from torch import nn

from closure.acceleration import Accelerator
from closure.app.build import checks, datasets, equations, models
from closure.app.build.targets import target
from closure.app.config.schema import AUTO, SPLITS, Config
from closure.app.resolve.pending import NEUTRAL, pending, provisional, wanted
from closure.app.resolve.simulation import describe_solver, with_method
from closure.calibration.coarse import Sizes, coarse_step, condition_units, rounded, typical_pairs
from closure.data import Trajectories
from closure.data.precision import need_for_double
from closure.data.readers.splits import FEWEST_TO_HOLD_OUT
from closure.equations import Flow
from closure.errors import SetupError
from closure.keys import Plain
from closure.modules import count_numbers, trainable
from closure.networks import EnergyConservingClosure
from closure.signatures import signature
from closure.solvers.by_name import SCHEMES
from closure.tensors import per_sample
from closure.units import Units

SMALL_NETWORK = 1000  # parameters; the cost of full_soap grows with their square
FORMULA_PARAMETERS = 100
LONGEST_FORECAST, LONGEST_UNROLL = 32, 8  # snapshots
DECAY_PER_SNAPSHOT = 0.12  # of latent channels, as in the thesis
# With this much more rounding than `auto` accepts, float32 would spoil the result.
RUINOUS_SLACK = 32.0


def _filled(config: Config, values: Plain) -> Config:
    """With those of the values whose keys are pending."""
    return config.replacing({key: values[key] for key in pending(config) if key in values})


def _with_conditions(config: Config) -> Config:
    """A network reads all conditions, unless it has a fixed number of inputs or is a formula."""
    network = target(config, config.network, "network")
    reads = "inputs" in signature(network).parameters and getattr(network, "reads_conditions", True)
    config = _filled(config, {"model.conditions": list(config.data.condition_axes) if reads else []})
    if config.model.conditions and not reads:
        raise SetupError("This network reads no conditions. Leave out model.conditions, or let it take `inputs`.")
    is_known = config.units.conditions != AUTO and set(config.model.conditions) <= set(config.units.conditions)
    return config if is_known else config.replacing({"units.conditions": AUTO})


def outline(config: Config) -> Config:
    config = _with_conditions(config)
    config = with_method(config, "solver", equations.equation(provisional(config)))
    settings = provisional(
        config := _filled(config, {"model.decay": rounded(DECAY_PER_SNAPSHOT / provisional(config).interval)})
    )
    checks.require_room_for_network(settings)
    if not any(key.startswith(("training.", "evaluation.")) for key in pending(config)):
        return config
    warmup, scoring = models.model(settings).warmup, config.evaluation
    if scoring.context == AUTO and config.pde.subgrid:  # its channel is not the flow
        config = config.replacing({"evaluation.channels": scoring.channels or equations.physics(settings).channels})
    train, validation, test = (datasets.length(settings, split) for split in SPLITS)
    room = min(validation, test) - (warmup if scoring.context == AUTO else settings.evaluation.context)
    # Few trajectories must each give several forecasts.
    is_scarce = settings.data.test.trajectories < FEWEST_TO_HOLD_OUT
    steps = max(1, min(LONGEST_FORECAST, room // 2 if is_scarce else room))
    steps = steps if scoring.steps == AUTO else settings.evaluation.steps
    values = {
        "evaluation.context": warmup,
        "evaluation.steps": steps,
        "evaluation.window_stride": max(1, steps // (4 if is_scarce else 1)),
        "training.unroll": max(1, min(LONGEST_UNROLL, min(train, validation) - warmup)),
        "training.optimiser": "full_soap" if models.parameter_count(settings) <= SMALL_NETWORK else "soap",
    }
    return _filled(config, values)


def with_precision(config: Config, pairs: Trajectories, last_time: float, notes: list[str]) -> Config:
    """Chooses the dtype that is `auto`, and refuses a float32 that would ruin a new run. `pairs` are coarse."""
    equation = equations.equation(provisional(config.replacing({"reduction.modes": None})))
    if config.dtype == AUTO:
        reason = need_for_double(equation, pairs, last_time)
        notes += [f"Precision    float64, because {reason}"] * bool(reason)
        return config.replacing({"dtype": "float64" if reason else "float32"})
    is_new_and_single = config.dtype == "float32" and AUTO in config.units.plain().values()
    if is_new_and_single and (reason := need_for_double(equation, pairs, last_time, RUINOUS_SLACK)):
        raise SetupError(f"float32 cannot hold this problem, because {reason}. Set dtype=float64.")
    return config


def from_training_data(config: Config, notes: list[str], accelerator: Accelerator | None) -> Config:
    checks.check_data(settings := provisional(config))
    # Scales are measured on the training data alone, but a fault in the others is found now.
    train, *others = (datasets.load(settings, split, accelerator) for split in SPLITS)
    pairs = typical_pairs(train)
    if not config.data.path:
        last = max(float(data.start_times.max()) + data.length * data.dt for data in (train, *others))
        on_grid = typical_pairs(datasets.on_grid(settings, "train")) if config.reduction.modes else pairs
        config = with_precision(config, on_grid, last, notes)
    if config.solver.step == AUTO:
        # Other conditions can need a shorter step, whose error would pass for the closure's.
        splits = zip(SPLITS, (settings, settings, settings.on_test_domain()), (train, *others), strict=True)
        limiting = [(own, data) for x, own, data in splits if x == "train" or getattr(config.data, x).conditions]
        scheme = SCHEMES[str(config.solver.method)]()
        step = min(coarse_step(scheme, equations.equation(own), data) for own, data in limiting)
        config = config.replacing({"solver.step": step})
    notes.append(describe_solver("Coarse model", config.solver.method, config.solver.step))
    config = _filled(
        config, {"units.conditions": {name: condition_units(train, name) for name in settings.model.conditions}}
    )
    with pairs.conditions.at(pairs.start_times, pairs.snapshots[:, 0], pairs.dt):
        return _with_scales(config, pairs, models.network(settings), notes)


def _expects_standard_units(config: Config, network: nn.Module) -> bool:
    """PyTorch's layers start with weights for values of size 1. A formula, or a network given scales, has units."""
    given, named = config.network.arguments, signature(target(config, config.network, "network")).parameters
    waiting = [key.removeprefix("network.") for key, name in wanted(config).items() if name in NEUTRAL]
    if getattr(network, "has_units", False):
        return False
    if any(given.get(key) is not None and key not in waiting for key in NEUTRAL):
        return False
    if any(kind.__module__.startswith("closure.") for kind in type(network).__mro__):
        return bool(waiting)
    if any(key in named for key in (*waiting, "equation")):
        return False
    has_layers = any(hasattr(module, "reset_parameters") and trainable(module) for module in network.modules())
    return has_layers or count_numbers(trainable(network)) > FORMULA_PARAMETERS


@torch.no_grad()
def _with_scales(config: Config, pairs: Trajectories, network: nn.Module, notes: list[str]) -> Config:
    """With `units`, `scaling` and the network's arguments that wait for them."""
    settings, has_units, is_direct = provisional(config), config.units.scale is not None, config.model.kind == "direct"
    (before, after), dt = pairs.snapshots.unbind(1), pairs.dt
    t = per_sample(pairs.start_times, before)
    # The baseline's adaptive steps would otherwise wait for the units that are measured here.
    rough = Units.of(before, before, dt) if has_units else None
    predicted = models.baseline(settings, rough)(t, before) if config.model.physics else before
    missing = (after if is_direct else (after - predicted) / dt).nan_to_num(0, 0, 0)
    sizes = Sizes(before, equations.equation(settings)(t, before), missing, dt)
    interior = equations.interior(settings)
    # A network that conserves a sum of squares, or takes a flow's derivatives, needs its fields on one scale.
    has_one_scale = isinstance(network, EnergyConservingClosure) or isinstance(interior, Flow)
    on_one_scale = sizes.of_each_field(interior.channels * has_one_scale)
    measured = on_one_scale if config.pde.subgrid else sizes.of_each_field()
    if on_one_scale != measured and config.units.scale == AUTO and not config.source:
        config = config.replacing({"units.of_network": asdict(on_one_scale)})
    measured = sizes.of_coefficients() if config.reduction.modes else measured
    values: Plain = {f"units.{key}": numbers if has_units else None for key, numbers in asdict(measured).items()}
    values |= {f"scaling.{key}": value for key, value in sizes.pooled().items()}
    config = _filled(config, values | {"units.network": has_units and _expects_standard_units(config, network)})
    scales: Plain = sizes.pooled()
    if units := models.network_units(provisional(config), interior.channels):
        scales = NEUTRAL | {"rate_scale": sizes.standard_rate(units)}
        notes.append(
            f"Network      {type(network).__name__} reads and gives each field in units in which it has size 1"
        )
    # A direct network in standard units gives the state less its shift.
    scales["difference"] = sizes.conserves_means(is_direct, measured if is_direct and config.units.network else None)
    return config.replacing({key: scales[name] for key, name in wanted(config).items()})

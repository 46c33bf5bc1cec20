"""The coarse step, the precision and the scales that are `auto`, measured on the training data."""

import inspect
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from closure.app import build
from closure.app.settings import AUTO, Settings, target
from closure.data import Trajectories
from closure.data.precision import need_for_double
from closure.equations import Equation
from closure.errors import SetupError, require_choice
from closure.modules import count_numbers, trainable
from closure.networks import EnergyConservingClosure
from closure.solvers.automatic import NoStableStep, longest_step, steps_for_forcing, suitable_scheme
from closure.tensors import per_sample
from closure.units import Units, along_fields, deviation, root_mean_square

# The time error that the coarse solver may make, as a share of the change between two snapshots.
COARSE_TOLERANCE = 3e-3
SAMPLES, LARGEST_SAMPLES = 60, 4
MOST_INTERVALS = 2000  # over which a forcing is followed
# Independent errors in 10,000 cells would have a larger mean.
CONSERVED_SHARE = 5e-3
# With this much more rounding than `auto` accepts, float32 would spoil the result.
RUINOUS_SLACK = 32.0
# The scales that a network can ask for, with the values that leave it as it is.
NEUTRAL_SCALES = {"input_shift": 0.0, "input_scale": 1.0, "output_scale": 1.0, "rate_scale": 1.0}
FORMULA_PARAMETERS = 100


def rounded(value: float | Tensor, digits: int = 6) -> float:
    """Few digits, so that a repeated command settles on the same config."""
    return float(f"{float(value):.{digits}g}")


def _rounded_shift(shift: float, scale: float) -> float:
    return round(shift, 5 - math.floor(math.log10(scale))) + 0.0


def settle_method(spec: Settings, equation: Equation) -> None:
    if spec["method"] == AUTO:
        spec["method"] = suitable_scheme(equation).name.lower()


def settle_precision(settings: Settings, pairs: Trajectories, last_time: float) -> list[str]:
    """Chooses the dtype that is `auto`, and refuses a float32 that would ruin a new run. `pairs` are coarse."""
    equation = build.equation(settings["pde"])
    if settings["dtype"] == AUTO:
        reason = need_for_double(equation, pairs, last_time)
        settings["dtype"] = "float64" if reason else "float32"
        return [f"Precision    float64, because {reason}"] * bool(reason)
    is_new = AUTO in settings["units"].values()
    is_single = settings["dtype"] == "float32"
    if is_new and is_single and (reason := need_for_double(equation, pairs, last_time, RUINOUS_SLACK)):
        raise SetupError(f"float32 cannot hold this problem, because {reason}. Set dtype=float64, or leave it out.")
    return []


def typical_pairs(data: Trajectories) -> Trajectories:
    """Random pairs of consecutive snapshots."""
    count = len(data) * (data.length - 1)
    return _pairs_at(data, torch.from_numpy(np.random.default_rng(0).integers(count, size=SAMPLES)))


def _pairs_at(data: Trajectories, places: Tensor) -> Trajectories:
    return data.take(places // (data.length - 1), places % (data.length - 1), 2).to("cpu", torch.float64)


@torch.no_grad()
def settle_step(settings: Settings, train: Trajectories) -> None:
    """The coarse solver's, from typical snapshots and those with the largest values, which limit it."""
    spec = settings["solver"]
    if spec["step"] != AUTO or spec["adaptive"] or spec["method"] not in build.SCHEMES:
        spec["step"] = None if spec["step"] == AUTO else spec["step"]
        return
    peaks = train.snapshots[:, :-1].flatten(3).norm(math.inf, 3).flatten(0, 1)
    peaks = (peaks / peaks.amax(0)).nan_to_num().amax(1)
    samples = typical_pairs(train), _pairs_at(train, peaks.topk(min(LARGEST_SAMPLES, len(peaks))).indices)
    u, times = torch.cat([x.snapshots[:, 0] for x in samples]), torch.cat([x.start_times for x in samples])
    scheme, equation = build.SCHEMES[spec["method"]](), build.equation(settings["pde"])
    starts = (train.start_times.unique()[:, None] + train.dt * torch.arange(train.length - 1)).flatten()
    fewest = steps_for_forcing(equation, train.dt, starts[:: math.ceil(len(starts) / MOST_INTERVALS)], u[:1])
    try:
        spec["step"] = longest_step(scheme, equation, train.dt, per_sample(times, u), u, COARSE_TOLERANCE, fewest)
    except NoStableStep as reason:
        raise SetupError(f"On the coarse grid: {reason} Or set solver.step.") from None


def wanted_scale(key: str, value: Any) -> str | None:
    """The measured value that a network's argument waits for, if any."""
    if isinstance(value, str) and value.startswith(f"{AUTO} "):
        return value.removeprefix(f"{AUTO} ")
    return key if value == AUTO and key in (*NEUTRAL_SCALES, "difference") else None


def fill(spec: Settings, values: Settings) -> None:
    spec |= {key: values[name] for key, value in spec.items() if (name := wanted_scale(key, value))}


def _expects_standard_units(settings: Settings, network: nn.Module) -> bool:
    """PyTorch's layers start with weights for values of size 1. A formula, or a network given scales, has units."""
    spec, named = settings["network"], inspect.signature(target("network", settings["network"])).parameters
    waiting = [key for key, value in spec.items() if wanted_scale(key, value) in NEUTRAL_SCALES]
    if any(spec.get(key) is not None and key not in waiting for key in NEUTRAL_SCALES):
        return False
    if any(kind.__module__.startswith("closure.") for kind in type(network).__mro__):
        return bool(waiting)
    if any(key in named for key in (*waiting, "equation")):
        return False
    has_layers = any(hasattr(module, "reset_parameters") and trainable(module) for module in network.modules())
    return has_layers or count_numbers(trainable(network)) > FORMULA_PARAMETERS


@torch.no_grad()
def settle_scales(settings: Settings, pairs: Trajectories, network: nn.Module) -> list[str]:
    """Fills in `units`, `scaling` and the network's arguments that wait for them."""
    (before, after), dt, model, spec = pairs.snapshots.unbind(1), pairs.dt, settings["model"], settings["units"]
    t, equation = per_sample(pairs.start_times, before), build.equation(settings["pde"])
    require_choice("units.network", spec["network"], AUTO, True, False)
    if spec["network"] == AUTO:
        spec["network"] = spec["scale"] is not None and _expects_standard_units(settings, network)
    # The baseline's adaptive steps would otherwise wait for the units that are measured here.
    provisional = Units.of(before, before, dt) if spec["scale"] else None
    predicted = build.baseline(settings, provisional)(t, before) if model["physics"] else before
    missing = (after if model["kind"] == "direct" else (after - predicted) / dt).nan_to_num(0, 0, 0)
    measured = Units.of(before, missing, dt)
    if isinstance(network, EnergyConservingClosure):
        measured = _with_common_scale(measured, before, build.interior(settings["pde"]).channels)
    values = {"scale": [*map(rounded, measured.scale)], "term": [*map(rounded, measured.term)]}
    values["shift"] = [*map(_rounded_shift, measured.shift, measured.scale)]
    spec |= {key: spec["scale"] and found for key, found in values.items() if spec[key] == AUTO}

    size, rate = float(deviation(before.flatten()[None, None])), equation(t, before)

    def magnitude(u: Tensor, least: float = 1e-9 * size / dt) -> float:
        return rounded(max(float(u.nan_to_num(0, 0, 0).square().mean().sqrt()), least))

    is_centred = model["kind"] == "direct" and spec["network"]  # the network then gives the state less its shift
    output = missing - along_fields(missing.new_tensor(measured.shift), missing) if is_centred else missing
    conserves = {"difference": _conserves_means(output, before, 1.0 if model["kind"] == "direct" else dt)}
    pooled = {"input_shift": _rounded_shift(float(before.mean()), size), "input_scale": rounded(size)}
    pooled |= {"output_scale": magnitude(missing), "rate_scale": magnitude(rate)}
    fill(settings["scaling"], pooled)
    if not (spec["network"] and (units := build.units(settings))):
        fill(settings["network"], pooled | conserves)
        return []
    standard_rate = magnitude(units.of_changes().standard(rate), 1e-9 / dt)
    fill(settings["network"], NEUTRAL_SCALES | {"rate_scale": standard_rate} | conserves)
    return [f"Network      {type(network).__name__} reads and gives each field in units in which it has size 1"]


def _with_common_scale(units: Units, states: Tensor, fields: int) -> Units:
    """The energy that a closure conserves is the plain sum of squares of its fields, so they must be scaled alike."""
    scale, term = float(root_mean_square(states)[:fields].norm()) or 1.0, math.hypot(*units.term[:fields])
    common = {"shift": 0.0, "scale": scale, "term": term}
    return replace(units, **{key: [value] * fields + [*getattr(units, key)[fields:]] for key, value in common.items()})


def _conserves_means(missing: Tensor, states: Tensor, dt: float) -> bool:
    """Whether the missing term has no mean in any field where it is more than the rounding of stored data."""
    size, means = root_mean_square(missing), root_mean_square(missing.flatten(2).mean(2))
    return bool(((means <= CONSERVED_SHARE * size) | (size * dt < 1e-6 * deviation(states))).all())

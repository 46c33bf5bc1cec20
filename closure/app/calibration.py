"""Solvers, steps and scales for the settings that are `auto`, measured on states of the problem itself."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure.app import build, datasets
from closure.app.settings import AUTO, Settings
from closure.data import Trajectories
from closure.data.initial_conditions import draw_states
from closure.equations import Equation
from closure.errors import SetupError, require_count
from closure.models import ContinuousModel
from closure.rollout import rollout
from closure.solvers.automatic import NoStableStep, longest_step, suitable_scheme
from closure.tensors import per_sample

# The time error that each may make, as a share of the change between two snapshots.
FINE_TOLERANCE, COARSE_TOLERANCE = 1e-4, 3e-3
CHANGE_PER_SNAPSHOT = 0.1
PILOT_TRAJECTORIES, PILOT_STRETCHES, PILOT_STRETCH = 4, 4, 12
SAMPLES, LARGEST_SAMPLES = 60, 4
# Independent errors in 10,000 cells would have a larger mean.
CONSERVED_SHARE = 5e-3


def rounded(value: float | Tensor, digits: int = 3) -> float:
    """Few digits, so that a repeated command settles on the same config."""
    return float(f"{float(value):.{digits}g}")


def settle_method(spec: Settings, equation: Equation) -> None:
    if spec["method"] == AUTO:
        spec["method"] = suitable_scheme(equation).name.lower()


def _step(spec: Settings, equation: Equation, dt: float, times: Tensor, u: Tensor, tolerance: float) -> float | None:
    """None for a solver that chooses its own steps."""
    if spec["adaptive"] or spec["method"] not in build.SCHEMES:
        return None
    return longest_step(build.SCHEMES[spec["method"]](), equation, dt, per_sample(times, u), u, tolerance)


def initial_states(settings: Settings, equation: Equation) -> Tensor:
    """Those of the first training trajectories."""
    require_count("data.seed", settings["data"]["seed"], 0)
    start, seed = build.initial_condition(settings), datasets.seed(settings, "train")
    states = torch.from_numpy(draw_states(start, equation, seed, PILOT_TRAJECTORIES)).double()
    if states.shape[1:] != (expected := (equation.channels, *equation.grid.shape)):
        raise SetupError(f"data.initial_condition must give the shape {expected}, not {tuple(states.shape[1:])}.")
    return states


@torch.no_grad()
def settle_simulation(settings: Settings, equation: Equation, u: Tensor) -> None:
    """The snapshot interval and the solver of the fine simulation that starts from `u`."""
    data, spec = settings["data"], settings["data"]["solver"]
    settle_method(spec, equation)
    times = u.new_zeros(len(u))
    if data["dt"] == AUTO:
        interval = CHANGE_PER_SNAPSHOT * u.std() / equation(per_sample(times, u), u).square().mean().sqrt()
        if not 0 < interval < math.inf:
            raise SetupError("The initial states give no time scale. Set data.dt, the time between snapshots.")
        data["dt"] = rounded(interval, 1)
    if spec["step"] != AUTO:
        return
    dt, steps = build.snapshot_interval(settings) / data["stride"], []
    # Shocks and solitons that form later need shorter steps than the start does.
    try:
        for stretch in range(PILOT_STRETCHES + 1):
            steps.append(_step(spec, equation, dt, times, u, FINE_TOLERANCE) or math.inf)
            spec["step"] = None if min(steps) == math.inf else min(steps)
            if stretch == PILOT_STRETCHES or spec["step"] is None:
                break
            model = ContinuousModel(equation, build.solver(spec, "data.solver"), dt)
            u, times = rollout(model, u[:, None], PILOT_STRETCH, times)[:, -1], times + PILOT_STRETCH * dt
    except NoStableStep as reason:
        raise SetupError(
            f"In the fine simulation, near t = {float(times[0]):g}: {reason} Or set data.dt or data.solver.step."
        ) from None


def _pairs(data: Trajectories) -> Trajectories:
    """Random pairs of consecutive snapshots, and those with the largest values, which limit the step."""
    peaks = data.snapshots[:, :-1].flatten(2).norm(math.inf, 2).flatten()
    random = torch.from_numpy(np.random.default_rng(0).integers(len(peaks), size=SAMPLES))
    places = torch.cat([random, peaks.topk(min(LARGEST_SAMPLES, len(peaks))).indices])
    return data.take(places // (data.length - 1), places % (data.length - 1), 2).to("cpu", torch.float64)


@torch.no_grad()
def measure(settings: Settings, train: Trajectories) -> dict[str, Any]:
    """Settles the coarse solver's step, and gives the value of each network argument that can be `auto`."""
    pairs, equation, spec = _pairs(train), build.equation(settings["pde"]), settings["solver"]
    (before, after), dt = pairs.snapshots.unbind(1), pairs.dt
    if spec["step"] == AUTO:
        try:
            spec["step"] = _step(spec, equation, dt, pairs.start_times, before, COARSE_TOLERANCE)
        except NoStableStep as reason:
            raise SetupError(f"On the coarse grid: {reason} Or set solver.step.") from None
    t, model = per_sample(pairs.start_times, before), settings["model"]
    predicted = build.baseline(settings)(t, before) if model["physics"] else before
    missing = after if model["kind"] == "direct" else (after - predicted) / dt
    size = float(before.std()) or 1.0

    def magnitude(u: Tensor) -> float:
        return max(float(u.nan_to_num(0, 0, 0).square().mean().sqrt()), 1e-9 * size / dt)

    return {
        "input_shift": round(float(before.mean()), 2 - math.floor(math.log10(size))) + 0.0,
        "input_scale": rounded(size),
        "output_scale": rounded(magnitude(missing)),
        "rate_scale": rounded(magnitude(equation(t, before))),
        "difference": magnitude(missing.flatten(2).mean(2)) < CONSERVED_SHARE * magnitude(missing),
    }

"""The time step and the scales of a coarse model, measured on its training data."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from closure.conditions import placeholders
from closure.data import Trajectories
from closure.equations import Equation
from closure.errors import SetupError
from closure.solvers import Scheme
from closure.solvers.automatic import NoStableStep, longest_step, steps_for_forcing
from closure.tensors import flat_space, per_sample
from closure.units import Units, along_fields, deviation, root_mean_square

# The time error that the coarse solver may make, as a share of the change between two snapshots.
COARSE_TOLERANCE = 3e-3
SAMPLES, LARGEST_SAMPLES = 60, 4
MOST_INTERVALS = 2000  # over which a forcing is followed
# Independent errors in 10,000 cells would have a larger mean.
CONSERVED_SHARE = 5e-3


def rounded(value: float | Tensor, digits: int = 6) -> float:
    """Few digits, so that a repeated command finds the same settings."""
    return float(f"{float(value):.{digits}g}")


def _rounded_shift(shift: float, scale: float) -> float:
    return round(shift, 5 - math.floor(math.log10(scale))) + 0.0


def _magnitude(u: Tensor, least: float) -> float:
    return rounded(max(float(u.nan_to_num(0, 0, 0).square().mean().sqrt()), least))


def typical_pairs(data: Trajectories) -> Trajectories:
    """Random pairs of consecutive snapshots."""
    return _pairs_at(data, _typical_places(data))


def _typical_places(data: Trajectories) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).integers(len(data) * (data.length - 1), size=SAMPLES))


def condition_units(data: Trajectories, name: str) -> list[float]:
    values = data.conditions[name].flatten()[None, None]
    return [_rounded_shift(float(values.double().mean()), scale := float(deviation(values))), rounded(scale)]


def _pairs_at(data: Trajectories, places: Tensor) -> Trajectories:
    return data.take(places // (data.length - 1), places % (data.length - 1), 2).to("cpu", torch.float64)


@torch.no_grad()
def coarse_step(scheme: Scheme, equation: Equation, train: Trajectories) -> float:
    """From typical snapshots and those with the largest values, which limit it."""
    peaks = flat_space(train.snapshots[:, :-1], 3).norm(math.inf, 3).flatten(0, 1)
    peaks = (peaks / peaks.amax(0)).nan_to_num().amax(1)
    pairs = _pairs_at(train, torch.cat([_typical_places(train), peaks.topk(min(LARGEST_SAMPLES, len(peaks))).indices]))
    u, times = pairs.snapshots[:, 0], pairs.start_times
    starts = (train.start_times.unique()[:, None] + train.dt * torch.arange(train.length - 1)).flatten()
    with placeholders(train.conditions.axes, equation.grid.shape):
        fewest = steps_for_forcing(equation, train.dt, starts[:: math.ceil(len(starts) / MOST_INTERVALS)], u[:1])
    try:
        with pairs.conditions.at(times, u, train.dt):
            return longest_step(scheme, equation, train.dt, per_sample(times, u), u, COARSE_TOLERANCE, fewest)
    except NoStableStep as reason:
        raise SetupError(f"On the coarse grid: {reason} Or set solver.step.") from None


@dataclass(frozen=True)
class Sizes:
    """Typical `states`, the coarse equation's `rates` there, and what is `missing`, which a network must give."""

    states: Tensor
    rates: Tensor
    missing: Tensor
    dt: float

    def of_each_field(self, alike: int = 0) -> Units:
        """The first `alike` fields share one scale, as they must where a closure conserves their sum of squares."""
        units = Units.of(self.states, self.missing, self.dt)
        if alike:
            scale = float(root_mean_square(self.states)[:alike].norm()) or 1.0
            common = {"shift": 0.0, "scale": scale, "term": math.hypot(*units.term[:alike])}
            units = replace(units, **{key: [x] * alike + [*getattr(units, key)[alike:]] for key, x in common.items()})
        shift = [*map(_rounded_shift, units.shift, units.scale, strict=True)]
        return Units(shift, [*map(rounded, units.scale)], [*map(rounded, units.term)])

    def of_coefficients(self) -> Units:
        """Those of an orthonormal basis share one scale, so that their error is measured as that of the field is."""
        count, scale = self.states.shape[1], _magnitude(self.states, 0) or 1.0
        return Units([0.0] * count, [scale] * count, self.of_each_field().term)

    def pooled(self) -> dict[str, float]:
        """Over all fields, by the names of a network's arguments."""
        size = float(deviation(self.states.flatten()[None, None]))
        inputs = {"input_shift": _rounded_shift(float(self.states.mean()), size), "input_scale": rounded(size)}
        least = 1e-9 * size / self.dt
        return inputs | {"output_scale": _magnitude(self.missing, least), "rate_scale": _magnitude(self.rates, least)}

    def standard_rate(self, units: Units) -> float:
        return _magnitude(units.of_changes().standard(self.rates), 1e-9 / self.dt)

    def conserves_means(self, is_state: bool, centre: Units | None = None) -> bool:
        """Whether what is missing has no mean, in any field where it is more than the rounding of stored data."""
        term = (
            self.missing - along_fields(self.missing.new_tensor(centre.shift), self.missing) if centre else self.missing
        )
        size, means = root_mean_square(term), root_mean_square(flat_space(term, 2).mean(2))
        is_rounding = size * (1.0 if is_state else self.dt) < 1e-6 * deviation(self.states)
        return bool(((means <= CONSERVED_SHARE * size) | is_rounding).all())

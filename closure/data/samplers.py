"""Random conditions. A sampler is called with whichever of `generator`, `grid` and `times` it takes."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from closure.conditions import NONE, Conditions
from closure.data.initial_conditions import InitialCondition
from closure.equations import Equation
from closure.errors import SetupError, require_count, require_positive, require_range
from closure.grid import Grid
from closure.modules import seeded
from closure.signatures import signature

Sampler = Callable[..., Any]
Array = NDArray[np.float64]
Trajectory = tuple[Sequence[int], int]  # the seed of its split, and its number


@dataclass(frozen=True)
class Uniform:
    """One number from `low` to `high`. With `log`, its logarithm is uniform."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        require_positive("low", self.low) if self.log else require_range("low", self.low, -math.inf)
        require_range("high", self.high, self.low)

    def __call__(self, generator: np.random.Generator) -> float:
        share = generator.uniform()
        return self.low * (self.high / self.low) ** share if self.log else self.low + share * (self.high - self.low)


@dataclass(frozen=True)
class RandomForcing:
    """A sum of travelling waves sin(k x + w t + phase), with the root mean square `size` and no mean in space.

    Each k is one that the domain holds within the range of `wavenumbers`, and each |w| is at most `frequency`. There
    are `waves` for each such k, so that a longer domain gets the same forcing in each part.
    """

    size: float = 1.0
    wavenumbers: Sequence[float] = (1.0, 3.0)
    frequency: float = 1.0
    waves: int = 4

    def __post_init__(self) -> None:
        require_range("size", self.size)
        require_range("frequency", self.frequency)
        require_count("waves", self.waves)

    def __call__(self, generator: np.random.Generator, grid: Grid, times: Array) -> Array:
        grid.require_space("RandomForcing", "Draw the condition with a function of your own.")
        lowest, highest = self.wavenumbers
        unit = 2 * math.pi / grid.domain_extent[-1]
        modes = np.arange(max(1, math.ceil(lowest / unit - 1e-6)), math.floor(highest / unit + 1e-6) + 1)
        if not len(modes) or grid.ndim != 1:
            raise SetupError(
                f"RandomForcing needs one axis, and wavenumbers that include a multiple of {unit:.4g}, which is 2 pi "
                "over the length of the domain."
            )
        k = unit * np.repeat(modes, self.waves)
        frequencies, phases = generator.uniform(-1, 1, (2, len(k))) * [[self.frequency], [math.pi]]
        in_time, in_space = (
            np.exp(1j * (np.outer(times, frequencies) + phases)),
            np.exp(1j * np.outer(k, grid.centres())),
        )
        return self.size * math.sqrt(2 / len(k)) * np.einsum("tk,kx->tx", in_time, in_space).imag


@dataclass(frozen=True)
class RandomSignal:
    """`mean` plus `waves` sines of time, with the root mean square `size` and angular frequencies up to `frequency`."""

    mean: float = 0.0
    size: float = 1.0
    frequency: float = 1.0
    waves: int = 4

    def __post_init__(self) -> None:
        require_range("mean", self.mean, -math.inf)
        require_range("size", self.size)
        require_range("frequency", self.frequency)
        require_count("waves", self.waves)

    def __call__(self, generator: np.random.Generator, times: Array) -> Array:
        frequencies, phases = generator.uniform(0, 1, (2, self.waves)) * [[self.frequency], [2 * math.pi]]
        return self.mean + self.size * math.sqrt(2 / self.waves) * np.sin(np.outer(times, frequencies) + phases).sum(1)


def _draw(name: str, sampler: Sampler, grid: Grid, times: Array, seed: list[int]) -> Array:
    offered = {"generator": np.random.default_rng(seed), "grid": grid, "times": times}
    wanted = {key: x for key, x in offered.items() if key in signature(sampler).parameters}
    with seeded(int(np.random.SeedSequence(seed).generate_state(1)[0])):
        return _in_layout(name, sampler(**wanted), grid, len(times) if "times" in wanted else None)


def _in_layout(name: str, drawn: Any, grid: Grid, length: int | None) -> Array:
    """As (time, 1, *space). What is drawn for some times has an axis for them."""
    array, first = np.asarray(drawn, np.float64), () if length is None else (length,)
    if array.shape not in (first, (*first, *grid.shape)) or not np.isfinite(array).all():
        raise SetupError(
            f"The condition {name} must be finite numbers of the shape {first} or {(*first, *grid.shape)}, not "
            f"{array.shape}. It has an axis for time if its function takes times."
        )
    return array.reshape(length or 1, 1, *(array.shape[len(first) :] or [1] * grid.ndim))


def draw_conditions(
    samplers: Mapping[str, Sampler],
    start: InitialCondition,
    equation: Equation,
    trajectories: Sequence[Trajectory],
    dt: float,
    snapshots: int,
) -> Conditions:
    """From time 0. Each depends on its name and its trajectory alone. An initial condition may bring its own."""
    times, own, drawn = dt * np.arange(max(2, snapshots), dtype=np.float64), getattr(start, "conditions", None), []
    if not (samplers or own):
        return NONE
    for seed, index in trajectories:
        # With the generator of the initial state, which depends on them.
        brought = own(equation, np.random.default_rng([*seed, index])) if own else {}
        seeds = {name: [*seed, index, zlib.crc32(name.encode())] for name in (*brought, *samplers)}
        drawn.append(
            {x: _draw(x, sampler, equation.grid, times, seeds[x]) for x, sampler in {**brought, **samplers}.items()}
        )
    arrays = {name: torch.from_numpy(np.stack([each[name] for each in drawn])) for name in drawn[0]}
    return Conditions(arrays, torch.zeros(len(drawn), dtype=torch.float64), dt)

"""Random initial states. Each is called with (equation, generator) and gives one state, without a batch axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from closure.conditions import NONE, Conditions
from closure.equations import Equation
from closure.equations.flow import ForcedFlow
from closure.equations.inflow import InflowOutflow
from closure.errors import SetupError, require_count, require_positive, require_range
from closure.grid import Grid
from closure.modules import seeded
from closure.walls import WalledGrid
from closure.walls.waves import random_waves

HARMONICS = 8
InitialCondition = Callable[[Equation, np.random.Generator], NDArray[np.float64]]
WITHOUT_SPACE = "Set data.initial_condition._target_ to closure.WhiteNoise, or to a function of your own."


def draw_state(
    start: InitialCondition, equation: Equation, seed: Sequence[int], index: int, given: Conditions = NONE
) -> NDArray[np.float64]:
    """It depends on `seed` and `index` alone, also if `start` draws from a global stream.

    The conditions that its trajectory is `given` are present meanwhile, so that it can meet wall values.
    """
    blank = torch.zeros(1, 1, *equation.grid.shape, dtype=torch.float64)
    with seeded(int(np.random.SeedSequence([*seed, index]).generate_state(1)[0])), given.at(blank.new_zeros(1), blank):
        return start(equation, np.random.default_rng([*seed, index]))


def draw_states(
    start: InitialCondition, equation: Equation, seed: Sequence[int], count: int, given: Conditions = NONE
) -> NDArray[np.float64]:
    return np.stack([draw_state(start, equation, seed, i, given.select(slice(i, i + 1))) for i in range(count)])


@dataclass(frozen=True)
class RandomWaves:
    """Thesis (4.10): the modes +-1 to +-`modes` with complex normal amplitudes, scaled to max |u| = `peak`.

    Between walls they are the sines and cosines up to that wavenumber, on top of what the wall values ask for. With
    several axes they are all waves of up to `modes` along each. `repeats` multiplies `modes`, for a longer domain.
    """

    modes: int = 10
    peak: float = 2.0
    repeats: int = 1

    def __post_init__(self) -> None:
        require_count("modes", self.modes)
        require_count("repeats", self.repeats)
        require_positive("peak", self.peak)

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        modes = self.modes * self.repeats
        if isinstance(equation.grid, WalledGrid):
            return random_waves(equation.grid, equation.channels, modes, self.peak, generator)
        equation.grid.require_space("RandomWaves", WITHOUT_SPACE)
        if equation.grid.ndim > 1:
            shape = (equation.channels, *[2 * modes + 1] * equation.grid.ndim)
            amplitudes = generator.standard_normal(shape) + 1j * generator.standard_normal(shape)
            amplitudes.reshape(equation.channels, -1)[:, amplitudes[0].size // 2] = 0  # the mean
            u = equation.constrained(sum_of_waves(amplitudes, equation.grid)[None])[0].numpy()
            return self.peak * u / np.abs(u).max()
        (cells,) = equation.grid.shape
        wavenumbers = np.concatenate([np.arange(1, modes + 1), -np.arange(1, modes + 1)])
        real, imaginary = generator.standard_normal((2, equation.channels, len(wavenumbers)))
        waves = np.exp(2j * np.pi * np.outer(wavenumbers, np.arange(1, cells + 1)) / cells)
        u = np.einsum("ck,kx->cx", real + 1j * imaginary, waves).real
        return self.peak * u / np.abs(u).max(-1, keepdims=True)


def sum_of_waves(amplitudes: NDArray[np.complex128], grid: Grid) -> torch.Tensor:
    """At the cell centres, for (channel, *modes) amplitudes of the modes -n to n along each axis."""
    field = torch.from_numpy(amplitudes)
    for axis in grid.axes:
        numbers = torch.arange(field.shape[axis]).double() - field.shape[axis] // 2
        angles = 2 * torch.pi / grid.domain_extent[axis] * torch.outer(numbers, grid.centres(axis).flatten())
        field = (field.movedim(axis, -1) @ torch.exp(1j * angles)).movedim(-1, axis)
    return field.real


@dataclass(frozen=True)
class RandomFlow:
    """A flow of this root mean square `speed`, whose energy spectrum k^4 exp(-2 (k / wavenumber)^2) peaks there."""

    wavenumber: float = 4.0
    speed: float = 2.0

    def __post_init__(self) -> None:
        require_positive("wavenumber", self.wavenumber)
        require_positive("speed", self.speed)

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        if not isinstance(equation, ForcedFlow):
            raise SetupError("RandomFlow needs closure.NavierStokes or StaggeredFlow. Use closure.RandomWaves.")
        units = [2 * np.pi / extent for extent in equation.grid.domain_extent]
        counts = [int(np.ceil(3 * self.wavenumber / unit)) for unit in units]
        k = np.hypot(*np.ix_(*(unit * np.arange(-n, n + 1) for unit, n in zip(units, counts, strict=True))))
        noise = generator.standard_normal(k.shape) + 1j * generator.standard_normal(k.shape)
        vorticity = sum_of_waves((k**2.5 * np.exp(-((k / self.wavenumber) ** 2)) * noise)[None], equation.grid)
        u = equation.from_vorticity(torch.fft.rfft2(vorticity[None]))
        return (self.speed * u / (u * equation.quadratics(u)["energy"]).mean().sqrt())[0].numpy()


@dataclass(frozen=True)
class WhiteNoise:
    """Independent normal values in every channel and cell."""

    deviation: float = 1.0

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        return self.deviation * generator.standard_normal((equation.channels, *equation.grid.shape))


def _random_amplitudes(mean: float, size: float, generator: np.random.Generator) -> NDArray[np.float64]:
    """The mean, then the sine and cosine amplitudes of 2 to 8 harmonics, each of size 1/2 to 1 before scaling."""
    count = generator.integers(2, HARMONICS, endpoint=True)
    amplitudes = generator.choice([-1, 1], (2, HARMONICS)) * generator.uniform(0.5, 1, (2, HARMONICS))
    amplitudes[:, count:] = 0
    return np.concatenate([[mean], size / np.sqrt(count) * amplitudes.flatten()])


def _series(amplitudes: NDArray[np.float64], fractions: NDArray[np.float64]) -> NDArray[np.float64]:
    """The Fourier series at these fractions of its period."""
    angles = 2 * np.pi * np.outer(np.arange(1, HARMONICS + 1), fractions)
    return amplitudes[0] + amplitudes[1:] @ np.concatenate([np.sin(angles), np.cos(angles)])


def _fractions(equation: Equation) -> NDArray[np.float64]:
    equation.grid.require_space("A random series", WITHOUT_SPACE)
    if equation.grid.ndim > 1:
        raise SetupError("A random series has one axis of space. Use closure.RandomWaves.")
    return equation.grid.centres().numpy() / equation.grid.domain_extent[-1]


@dataclass(frozen=True)
class RandomSeries:
    """The random Fourier series of Sanderse et al. (2022) over the domain, in every channel."""

    mean: float = 0.0
    size: float = 0.6

    def __post_init__(self) -> None:
        require_range("mean", self.mean, -np.inf)
        require_positive("size", self.size)

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        if isinstance(equation.grid, WalledGrid):
            raise SetupError("RandomSeries is periodic, and does not meet the walls. Use closure.RandomWaves.")
        draws = (_random_amplitudes(self.mean, self.size, generator) for _ in range(equation.channels))
        return np.stack([_series(amplitudes, _fractions(equation)) for amplitudes in draws])


@dataclass(frozen=True)
class RandomInflow(RandomSeries):
    """Such a series in time as the `inflow`, where u also starts, and another as a steady `forcing` of mean 0."""

    forcing: float = 0.5

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        if not isinstance(equation, InflowOutflow):
            raise SetupError("RandomInflow needs pde.boundary=inflow. For a periodic domain use closure.RandomSeries.")
        return np.full((1, *equation.grid.shape), self.conditions(equation, generator)["inflow"](np.zeros(1)))

    def conditions(
        self, equation: Equation, generator: np.random.Generator
    ) -> dict[str, Callable[..., NDArray[np.float64]]]:
        inflow = _random_amplitudes(self.mean, self.size, generator)
        forcing = _series(_random_amplitudes(0, self.forcing * self.size, generator), _fractions(equation))
        return {"inflow": lambda times: _series(inflow, times / (2 * np.pi)), "forcing": lambda: forcing}

"""Random initial states. Each is called with (equation, generator) and gives one state, without a batch axis."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from closure.equations import Equation
from closure.errors import require_count, require_positive

InitialCondition = Callable[[Equation, np.random.Generator], NDArray[np.float64]]


@dataclass(frozen=True)
class RandomWaves:
    """Thesis (4.10): the modes +-1 to +-`modes` with complex normal amplitudes, scaled to max |u| = `peak`."""

    modes: int = 10
    peak: float = 2.0

    def __post_init__(self) -> None:
        require_count("modes", self.modes)
        require_positive("peak", self.peak)

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        (cells,) = equation.grid.shape
        wavenumbers = np.concatenate([np.arange(1, self.modes + 1), -np.arange(1, self.modes + 1)])
        real, imaginary = generator.standard_normal((2, equation.channels, len(wavenumbers)))
        waves = np.exp(2j * np.pi * np.outer(wavenumbers, np.arange(1, cells + 1)) / cells)
        u = np.einsum("ck,kx->cx", real + 1j * imaginary, waves).real
        return self.peak * u / np.abs(u).max(-1, keepdims=True)


@dataclass(frozen=True)
class WhiteNoise:
    """Independent normal values in every channel and cell."""

    deviation: float = 1.0

    def __call__(self, equation: Equation, generator: np.random.Generator) -> NDArray[np.float64]:
        return self.deviation * generator.standard_normal((equation.channels, *equation.grid.shape))

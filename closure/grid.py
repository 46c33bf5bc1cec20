"""Uniform grids: the only source of ghost cells, for stencils and convolutions alike."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from closure.errors import SetupError, require_count, require_positive, require_range


def one_or_all(values: Sequence[Any]) -> Any:
    """As a grid is given a number for each axis."""
    return values[0] if len(values) == 1 else list(values)


class Grid:
    """A periodic box of equal cells. Give one number for one dimension, or one per axis.

    The first cell begins at the position `origin`. A grid with no axes is that of a system of ODEs.
    """

    def __init__(
        self, cells: int | Sequence[int], domain_extent: float | Sequence[float], origin: float | Sequence[float] = 0.0
    ) -> None:
        self.shape = tuple(cells) if isinstance(cells, Sequence) else (cells,)
        self.ndim = len(self.shape)
        self.domain_extent, self.origin = (
            self._per_axis("domain_extent", domain_extent),
            self._per_axis("origin", origin),
        )
        for count, extent, start in zip(self.shape, self.domain_extent, self.origin, strict=True):
            require_count("cells", count)
            require_positive("domain_extent", extent)
            require_range("origin", start, -math.inf)
        self.spacing = tuple(x / n for x, n in zip(self.domain_extent, self.shape, strict=True))
        self.axes = tuple(range(-self.ndim, 0))

    def _per_axis(self, name: str, given: float | Sequence[float]) -> tuple[float, ...]:
        values = tuple(given) if isinstance(given, Sequence) else (given,) * self.ndim
        if len(values) != self.ndim:
            raise SetupError(f"{name} needs one length for each of the {self.ndim} axes of cells.")
        return values

    def __repr__(self) -> str:
        origin = f", origin={self.origin}" if any(self.origin) else ""
        return f"Grid(cells={self.shape}, domain_extent={self.domain_extent}{origin})"

    def require_space(self, user: str, remedy: str) -> None:
        if not self.ndim:
            raise SetupError(f"{user} needs an axis of space, and this system has none. {remedy}")

    def centres(self, axis: int = -1) -> Tensor:
        return self.origin[axis] + (torch.arange(self.shape[axis], dtype=torch.float64) + 0.5) * self.spacing[axis]

    def wavenumbers(self, nyquist: bool = False) -> Tensor:
        """Angular wavenumbers of the real Fourier modes of the last axis.

        The Nyquist mode of an even grid gets wavenumber 0, so every derivative of a real field is real. Even
        derivatives are real anyway, and may ask for its true wavenumber with `nyquist`.
        """
        return self._wavenumbers(-1, nyquist).flatten()

    def _wavenumbers(self, axis: int, nyquist: bool) -> Tensor:
        cells = self.shape[axis]
        modes = torch.arange(cells // 2 + 1 if axis == -1 else cells, dtype=torch.float64)
        modes = torch.where(2 * modes > cells, modes - cells, modes) * ((2 * modes != cells) | nyquist)
        return (2 * math.pi / self.domain_extent[axis] * modes).view(-1, *[1] * (-1 - axis))

    def wavenumbers_squared(self) -> Tensor:
        """|k|^2 for each mode of `torch.fft.rfftn`."""
        return sum((self._wavenumbers(axis, nyquist=True) ** 2 for axis in self.axes), torch.zeros(()).double())

    def pad(self, u: Tensor, before: int, after: int, axis: int = -1) -> Tensor:
        """`u` with ghost cells added along one space axis, counted from the end."""
        cells = u.shape[axis]
        laps = math.ceil(max(before, after) / cells)
        ring = torch.cat([u] * laps, axis) if laps > 1 else u
        start = ring.shape[axis] - before
        return torch.cat([ring.narrow(axis, start, before), u, ring.narrow(axis, 0, after)], axis)

    def pad_open(self, u: Tensor, ghosts: int, inflow: Tensor | None = None, mirror: Tensor | None = None) -> Tensor:
        """`u` with ghost cells along the last axis for the value `inflow` (or 0) at the left and outflow at the right.

        `mirror` is the factor that a field gains when space is mirrored, if not 1.
        """
        left, right = u[..., :ghosts].flip(-1), u[..., -ghosts:].flip(-1)
        left, right = (left, right) if mirror is None else (mirror * left, mirror * right)
        return torch.cat([-left if inflow is None else 2 * inflow - left, u, right], -1)

    def neighbours(self, u: Tensor, before: int, after: int, axis: int = -1) -> list[Tensor]:
        """The fields u[i - before], ..., u[i + after]."""
        padded = self.pad(u, before, after, axis)
        return [padded.narrow(axis, shift, u.shape[axis]) for shift in range(before + after + 1)]

    def face_values(self, u: Tensor) -> tuple[Tensor, Tensor]:
        """The cells left and right of each of the cells + 1 faces of the last axis."""
        padded = self.pad(u, 1, 1)
        return padded[..., :-1], padded[..., 1:]

    def divergence(self, face_flux: Tensor) -> Tensor:
        return (face_flux[..., 1:] - face_flux[..., :-1]) / self.spacing[-1]


NO_SPACE = Grid((), ())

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

    The first cell begins at the position `origin`. A grid with no axes is that of a system of ODEs. An `axis` is 0
    for x and 1 for y, or is counted from the end. It may be left out only where there is just one.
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

    def axis(self, given: int | None) -> int:
        """Counted from the end, as it is in any tensor whose last axes are space."""
        if given is None and self.ndim > 1:
            raise SetupError(f"This grid has {self.ndim} axes, so say which one is meant: axis=0 for x, or 1 for y.")
        if given is not None and given not in range(-self.ndim, self.ndim):
            raise SetupError(f"axis must be from 0 to {self.ndim - 1} on this grid, not {given!r}.")
        return -1 if given is None else given % self.ndim - self.ndim

    def along(self, axis: int, values: Tensor) -> Tensor:
        """Shaped to broadcast against a field, or its modes."""
        return values.view([-1 if other == self.axis(axis) else 1 for other in self.axes])

    def centres(self, axis: int | None = None) -> Tensor:
        """The positions along an axis, shaped to broadcast against a field."""
        axis = self.axis(axis)
        numbers = torch.arange(self.shape[axis], dtype=torch.float64, device="cpu")
        return self.along(axis, self.origin[axis] + (numbers + 0.5) * self.spacing[axis])

    def mode_numbers(self, axis: int | None = None) -> Tensor:
        """How many waves fit along an axis, for each mode of `torch.fft.rfftn`, shaped to broadcast against those."""
        cells = self.shape[axis := self.axis(axis)]
        numbers = torch.arange(cells // 2 + 1 if axis == -1 else cells, dtype=torch.float64, device="cpu")
        return self.along(axis, torch.where(2 * numbers > cells, numbers - cells, numbers))

    def wavenumbers(self, nyquist: bool = False, axis: int | None = None) -> Tensor:
        """The angular wavenumber along an axis of each real Fourier mode, shaped like `mode_numbers`.

        The Nyquist mode of an even grid gets wavenumber 0, so every derivative of a real field is real. Even
        derivatives are real anyway, and may ask for its true wavenumber with `nyquist`.
        """
        numbers = self.mode_numbers(axis := self.axis(axis))
        return 2 * math.pi / self.domain_extent[axis] * numbers * ((2 * numbers != self.shape[axis]) | nyquist)

    def wavenumbers_squared(self) -> Tensor:
        """|k|^2 of each real Fourier mode, so that the Laplacian multiplies it by -|k|^2."""
        first, *rest = (self.wavenumbers(nyquist=True, axis=axis) ** 2 for axis in self.axes)
        return sum(rest, first)

    def dealiasing_mask(self, fraction: float = 2 / 3) -> Tensor:
        """1 for the modes below that fraction of the Nyquist mode along every axis, and 0 for the others."""
        kept = (2 * self.mode_numbers(axis).abs() < fraction * self.shape[axis] - 1e-9 for axis in self.axes)
        return math.prod(kept, start=torch.ones((), dtype=torch.float64, device="cpu"))

    def pad(self, u: Tensor, before: int, after: int, axis: int | None = None) -> Tensor:
        """`u` with ghost cells added along one axis."""
        cells = u.shape[axis := self.axis(axis)]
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

    def neighbours(self, u: Tensor, before: int, after: int, axis: int | None = None) -> list[Tensor]:
        """The fields u[i - before], ..., u[i + after]."""
        padded = self.pad(u, before, after, axis := self.axis(axis))
        return [padded.narrow(axis, shift, u.shape[axis]) for shift in range(before + after + 1)]

    def face_values(self, u: Tensor, axis: int | None = None) -> tuple[Tensor, Tensor]:
        """The cells before and after each of the cells + 1 faces along an axis."""
        return _but_last_and_first(self.pad(u, 1, 1, axis), self.axis(axis))

    def divergence(self, face_flux: Tensor, axis: int | None = None) -> Tensor:
        """The part that comes from the flux along one axis, which is given on its cells + 1 faces."""
        before, after = _but_last_and_first(face_flux, axis := self.axis(axis))
        return (after - before) / self.spacing[axis]


def _but_last_and_first(u: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    faces = u.shape[axis] - 1
    return u.narrow(axis, 0, faces), u.narrow(axis, 1, faces)


NO_SPACE = Grid((), ())

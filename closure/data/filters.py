"""From the fine grid to the coarse one. Each filter gives the last axes of `u` the `shape`, at any ratio."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from closure.errors import SetupError, require_positive
from closure.grid import Grid
from closure.walls import WalledGrid

Filter = Callable[[Tensor, Sequence[int]], Tensor]


def block_average(u: Tensor, shape: Sequence[int]) -> Tensor:
    """The mean over each coarse cell. A fine cell that straddles a face is shared, so the total is conserved."""
    for axis, fine, cells in _axes(u, shape):
        if fine % cells == 0:
            u = u.unflatten(axis, (cells, -1)).mean(axis)
            continue
        # Lengths are in units of 1 / (fine * cells) of the domain, where every face is a whole number.
        left = fine * torch.arange(cells, device=u.device)[:, None]
        index = left // cells + torch.arange(fine // cells + 2, device=u.device)
        overlap = (torch.minimum((index + 1) * cells, left + fine) - torch.maximum(index * cells, left)).clamp(min=0)
        u = ((u.movedim(axis, -1)[..., index % fine] * overlap).sum(-1) / fine).movedim(-1, axis)
    return u


def spectral_cutoff(u: Tensor, shape: Sequence[int]) -> Tensor:
    """The Fourier modes below the coarse grid's Nyquist mode, and no others. For periodic fields."""
    for axis, _, cells in _axes(u, shape):
        modes = torch.fft.rfft(u, dim=axis, norm="forward").narrow(axis, 0, (cells + 1) // 2)
        u = torch.fft.irfft(modes, cells, dim=axis, norm="forward")
    return u


def spectral_centred(u: Tensor, shape: Sequence[int]) -> Tensor:
    """As `spectral_cutoff`, with its values at the coarse cell centres."""
    return resampled(u, [cells for _, _, cells in _axes(u, shape)])


def resampled(u: Tensor, shape: Sequence[int]) -> Tensor:
    """From the cell centres of one grid to those of another, by the Fourier modes that both have."""
    for axis, cells in enumerate(shape, -len(shape)):
        given = u.shape[axis]
        modes = torch.fft.rfft(u.movedim(axis, -1), norm="forward")[..., : (min(cells, given) + 1) // 2]
        angles = math.pi * (1 / cells - 1 / given) * torch.arange(modes.shape[-1], dtype=u.dtype, device=u.device)
        u = torch.fft.irfft(modes * torch.exp(1j * angles), cells, norm="forward").movedim(-1, axis)
    return u


def face_average(u: Tensor, shape: Sequence[int], domain_extent: Sequence[float] = (1.0, 1.0)) -> Tensor:
    """The mean velocity over each coarse face of a staggered grid, which has no divergence there.

    `u` is (..., 1, x, y) for the vorticity at the cell centres, or (..., 2, x, y) for a staggered velocity.
    """
    ratios = [fine // cells for _, fine, cells in _axes(u, shape) if fine % cells == 0]
    if len(ratios) != 2 or u.shape[-3] > 2:
        raise SetupError("face_average needs a 2D flow, with a whole number of fine cells along each coarse one.")
    last_x, last_y = (slice(ratio - 1, None, ratio) for ratio in ratios)
    if u.shape[-3] == 2:
        along_x, along_y = u.split(1, -3)
        return torch.cat(
            [block_average(along_x[..., last_x, :], shape), block_average(along_y[..., last_y], shape)], -3
        )
    # It is the difference of the stream function between the ends of the face.
    fine = Grid(u.shape[-2:], domain_extent)
    squared = fine.wavenumbers_squared()
    to_corners = math.prod(torch.exp(0.5j * fine.spacing[axis] * fine.wavenumbers(axis=axis)) for axis in fine.axes)
    symbol = (fine.dealiasing_mask(1.0) * to_corners * torch.where(squared > 0, 1 / squared, 0)).to(u.device)
    stream = torch.fft.irfft2(symbol.to(u.dtype.to_complex()) * torch.fft.rfft2(u), fine.shape)[..., last_x, last_y]
    width, height = Grid(shape, domain_extent).spacing
    return torch.cat([(stream - stream.roll(1, -1)) / height, (stream.roll(1, -2) - stream) / width], -3)


def gaussian(u: Tensor, shape: Sequence[int], width: float = 1.0) -> Tensor:
    """Smoothing by exp(-(k D)^2 / 24), where D is `width` coarse cells, then `subsample`. For periodic fields.

    This Gaussian has the variance of a block average over D.
    """
    require_positive("the filter's width", width)
    for axis, fine, cells in _axes(u, shape):
        modes = torch.fft.rfft(u.movedim(axis, -1))
        angles = 2 * math.pi * width / cells * torch.arange(modes.shape[-1], dtype=u.dtype, device=u.device)
        u = torch.fft.irfft(modes * torch.exp(-(angles**2) / 24), fine).movedim(-1, axis)
    return subsample(u, shape)


def subsample(u: Tensor, shape: Sequence[int]) -> Tensor:
    """Values at evenly spaced points from the first. Between fine points they are those of the Fourier series."""
    for axis, fine, cells in _axes(u, shape):
        u = u.movedim(axis, -1)
        if fine % cells == 0:
            u = u[..., :: fine // cells]
        else:
            numbers = (torch.arange(fine, device=u.device) + fine // 2) % fine - fine // 2
            modes = torch.fft.fft(u, norm="forward")
            aliased = modes.new_zeros(*u.shape[:-1], cells).index_add(-1, numbers % cells, modes)
            u = torch.fft.ifft(aliased, norm="forward").real
        u = u.movedim(-1, axis)
    return u


def shifted(u: Tensor, cells: int) -> Tensor:
    """A state moved by so many cells along every axis."""
    return u.roll([cells] * (u.ndim - 2), list(range(2, u.ndim))) if cells else u


def filtered_grid(fine: Grid, shape: Sequence[int], coarsen: Filter) -> Grid:
    """The grid whose centres are the points at which `coarsen` gives its values."""
    if getattr(coarsen, "func", coarsen) in (block_average, spectral_centred, face_average) or isinstance(
        fine, WalledGrid
    ):
        return Grid(shape, fine.domain_extent, fine.origin)
    # The others keep the first fine point.
    sizes = zip(fine.origin, fine.spacing, fine.domain_extent, shape, strict=True)
    return Grid(shape, fine.domain_extent, [start + (h - extent / cells) / 2 for start, h, extent, cells in sizes])


def _axes(u: Tensor, shape: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each axis to coarsen, with its number of fine and of coarse cells."""
    for axis, cells in enumerate(shape, -len(shape)):
        if cells > u.shape[axis]:
            raise SetupError(f"{u.shape[axis]} fine cells cannot be coarsened to {cells}. Lower pde.cells.")
        yield axis, u.shape[axis], cells


FILTERS: dict[str, Filter] = {
    "block_average": block_average,
    "face_average": face_average,
    "gaussian": gaussian,
    "spectral_centred": spectral_centred,
    "spectral_cutoff": spectral_cutoff,
    "subsample": subsample,
}

"""Products of two fields, split by wavenumber."""

import math

import torch
from torch import Tensor

from closure.errors import require_positive
from closure.grid import Grid
from closure.tensors import Snapshots
from closure.walls import WalledGrid

FLOOR = 1e-8  # of a spectrum's peak, below which its bias does not count


def cross_spectrum(a: Snapshots, b: Snapshots, grid: Grid | None = None) -> Tensor:
    """(batch, time, shell), which sums over the shells to the mean of a * b over channels and space.

    Shell n holds the waves whose wavenumber is nearest to n times the domain's lowest. Between walls it is the cosine
    of n half waves, since the jump from one end to the other is no wave. With no axis of space it is a channel.
    Without a `grid`, the domain is periodic and equally long along each axis.
    """
    if a.ndim == 3:
        return a * b / a.shape[2]
    if isinstance(grid, WalledGrid):
        return cross_spectrum(torch.cat([a, a.flip(-1)], -1), torch.cat([b, b.flip(-1)], -1))[..., :-1]
    shape, axes = a.shape[3:], tuple(range(3, a.ndim))
    # Cells that were averaged for scoring lie in the same domain.
    box = Grid(shape, grid.domain_extent if grid else 1.0)
    size = box.wavenumbers_squared().sqrt().to(a.device)
    shells = (size * max(box.domain_extent) / (2 * math.pi)).round().long().flatten()
    first, second = (torch.fft.rfftn(u, dim=axes, norm="forward") for u in (a, b))
    is_unpaired = 2 * torch.arange(first.shape[-1], device=a.device) % shape[-1] == 0
    products = ((first.conj() * second).real.mean(2) * torch.where(is_unpaired, 1, 2)).flatten(2)
    return products.new_zeros(*a.shape[:2], int(shells.max()) + 1).index_add(2, shells, products)


def nyquist_shell(grid: Grid) -> float:
    """Beyond it, the grid lacks the waves of some directions."""
    return max(grid.domain_extent) / (2 * max(grid.spacing))


class SpectrumBias:
    """A term of the loss: the mean over fields and shells of |log(forecast's spectrum / reference's)|.

    A squared error rewards a model for damping what it cannot predict, which drains a long run. This term does not, as
    each spectrum is summed over all windows and steps first. The shells end at that `share` of the Nyquist mode.
    """

    def __init__(self, grid: Grid, share: float = 1.0) -> None:
        grid.require_space("SpectrumBias", "Leave it out.")
        require_positive("share", share)
        self.grid, self.shells = grid, slice(1, max(2, round(share * nyquist_shell(grid))))

    def __call__(self, prediction: Snapshots, reference: Snapshots) -> Tensor:
        by_field = (u.flatten(0, 1).transpose(0, 1).unsqueeze(2) for u in (prediction, reference))
        ours, theirs = (cross_spectrum(u, u, self.grid).sum(1)[:, self.shells] for u in by_field)
        floor = FLOOR * theirs.amax(1, keepdim=True) + torch.finfo(theirs.dtype).tiny
        return ((ours + floor) / (theirs + floor)).log().abs().mean()


def shell_label(grid: Grid) -> str:
    return (
        "variable"
        if not grid.ndim
        else "half waves in the domain"
        if isinstance(grid, WalledGrid)
        else "waves in the domain"
    )

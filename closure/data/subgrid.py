"""The part of a fine field that a block average loses, and its compression to one number in each coarse cell."""

import torch
from torch import Tensor

from closure.data.filters import block_average
from closure.errors import SetupError, require_choice

COMPRESSIONS = ("singular_vector", "energy_fit")


def block_size(fine_cells: int, cells: int) -> int:
    if fine_cells % cells or fine_cells == cells:
        raise SetupError(
            f"A subgrid variable needs the {fine_cells} fine cells to split into {cells} equal blocks of two or more. "
            "Change pde.cells, or set pde.subgrid=null."
        )
    return fine_cells // cells


def reconstruct(coarse: Tensor, fine_cells: int) -> Tensor:
    """The piecewise constant fine field whose block average is `coarse`."""
    return coarse.repeat_interleave(block_size(fine_cells, coarse.shape[-1]), -1)


def subgrid_blocks(u: Tensor, cells: int) -> Tensor:
    """u less its reconstructed average, with the last axis split into (coarse cell, fine cell within it)."""
    return (u - reconstruct(block_average(u, (cells,)), u.shape[-1])).unflatten(-1, (cells, -1))


def energy_split(u: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """The resolved and the subgrid energy, which sum to the mean of u^2 / 2 over the last axis."""
    return block_average(u, (cells,)).square().mean(-1) / 2, subgrid_blocks(u, cells).square().mean((-2, -1)) / 2


def compress(u: Tensor, compression: Tensor) -> Tensor:
    """s: the product of `compression` with the subgrid part of each block."""
    return subgrid_blocks(u, u.shape[-1] // len(compression)) @ compression.to(u)


def mirror_factor(compression: Tensor) -> Tensor:
    """What s is multiplied by when the fine field is mirrored: -1 for an odd vector, 1 for an even one."""
    return len(compression) * compression @ compression.flip(0)


def fit_compression(u: Tensor, cells: int, method: str = "singular_vector") -> Tensor:
    """A vector for which s^2 is near the mean square of each block of the fine fields `u`.

    `singular_vector` keeps the most energy that a projection can. `energy_fit` goes on from there by gradient descent
    on the mean squared difference of the two energies, as in Sanderse et al. (2022).
    """
    require_choice("method", method, *COMPRESSIONS)
    blocks = subgrid_blocks(u.double(), cells).flatten(0, -2)
    size = blocks.shape[1]
    vector = torch.linalg.eigh(blocks.T @ blocks).eigenvectors[:, -1] / size**0.5
    # The sign is free; this one makes s positive where the field rises.
    vector = -vector if vector @ torch.arange(size, dtype=vector.dtype) < 0 else vector.contiguous()
    energies = blocks.square().mean(1)
    if method == "energy_fit" and energies.any():
        optimiser = torch.optim.LBFGS([vector.requires_grad_()], max_iter=200, line_search_fn="strong_wolfe")

        def misfit() -> Tensor:
            optimiser.zero_grad()
            loss = ((blocks @ vector).square() - energies).square().sum() / energies.square().sum()
            loss.backward()
            return loss

        optimiser.step(misfit)
    return vector.detach()

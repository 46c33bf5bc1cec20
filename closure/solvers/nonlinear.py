"""Jacobians, and the iterations that solve an implicit stage. Each sample is its own problem."""

from collections.abc import Callable

import torch
from torch import Tensor

from closure.loops import forbid_recording
from closure.tensors import State, StepSize, sample_mean

Field = Callable[[State], State]
MAX_ITERATIONS = 30
ANDERSON_MEMORY = 8


def jacobian(f: Field, u: State) -> Tensor:
    """df/du for each sample, as (batch, size, size)."""
    forbid_recording()

    def shifted(shift: Tensor) -> Tensor:
        # Samples are independent, so one shift applied to all of them gives every sample's Jacobian.
        return f(u + shift.view(u.shape[1:])).flatten(1)

    return torch.func.jacfwd(shifted)(u.new_zeros(u[0].numel()))


def inverse_of_identity_minus(scale: StepSize, matrices: Tensor) -> Field:
    """The map r -> (I - scale * matrix)^-1 r. A singular matrix gives non-finite values."""
    scale = scale.reshape(-1, 1, 1) if isinstance(scale, Tensor) else scale
    identity = torch.eye(matrices.shape[-1], dtype=matrices.dtype, device=matrices.device)
    # One sample at a time: MKL's threaded batch factorisation is not reliable.
    factors = [torch.linalg.lu_factor_ex(matrix)[:2] for matrix in identity - scale * matrices]
    lu, pivots = (torch.stack(parts) for parts in zip(*factors, strict=True))
    return lambda r: torch.linalg.lu_solve(lu, pivots, r.reshape(len(r), -1, 1)).reshape(r.shape)


def fixed_point(improve: Field, guess: State, memory: int = 0) -> State:
    """The x with improve(x) = x, by Anderson acceleration over `memory` past iterates.

    A sample that does not converge comes back as NaN.
    """
    forbid_recording()
    tolerance = torch.finfo(guess.dtype).eps ** 0.7
    x, solution = guess, torch.full_like(guess, torch.nan)
    pending = sample_mean(guess).isfinite()
    images: list[Tensor] = []
    residuals: list[Tensor] = []
    for _ in range(MAX_ITERATIONS):
        image = improve(x)
        converged = pending & (sample_mean((image - x) ** 2) <= tolerance**2 * sample_mean(image**2))
        solution = torch.where(converged, image, solution)
        pending = pending & ~converged & sample_mean(image**2).isfinite()
        if not pending.any():
            break
        images = [*images, image.flatten(1)][-memory - 1 :]
        residuals = [*residuals, (image - x).flatten(1)][-memory - 1 :]
        x = _extrapolate(images, residuals).view_as(x) if len(images) > 1 else image
    return solution


def _extrapolate(images: list[Tensor], residuals: list[Tensor]) -> Tensor:
    """The combination of past images whose residuals cancel best."""
    changes = torch.stack(residuals, -1).double().diff(dim=-1)
    lengths = changes.norm(dim=1, keepdim=True).clamp_min(1e-150)
    directions = changes / lengths
    ridge = 1e-12 * torch.eye(changes.shape[-1], dtype=changes.dtype, device=changes.device)
    target = directions.mT @ residuals[-1].double()[..., None]
    weights = torch.linalg.solve_ex(directions.mT @ directions + ridge, target).result / lengths.mT
    return images[-1] - (torch.stack(images, -1).diff(dim=-1) @ weights.to(images[-1].dtype))[..., 0]

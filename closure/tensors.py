"""Tensor layouts, and the few helpers that keep code independent of the number of space dimensions."""

from collections.abc import Iterable
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

State: TypeAlias = Float[Tensor, "batch channel *space"]
Snapshots: TypeAlias = Float[Tensor, "batch time channel *space"]
# One number per sample, with axes of length 1 so that it broadcasts against a state.
PerSample: TypeAlias = Float[Tensor, "batch 1 *ones"]
StepSize: TypeAlias = float | Tensor


def per_sample(values: Tensor, like: State) -> PerSample:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def sample_mean(u: State) -> PerSample:
    return u.mean(dim=tuple(range(1, u.ndim)), keepdim=True)


def weighted_sum(weights: Iterable[float], terms: Iterable[Tensor]) -> Tensor:
    """The sum of weight * term over the shorter of the two, skipping weights that are zero."""
    (weight, term), *rest = [(w, term) for w, term in zip(weights, terms, strict=False) if w]
    total = term if weight == 1 else weight * term
    for weight, term in rest:
        total = torch.add(total, term, alpha=weight)
    return total


class Constant:
    """Coefficients held in double precision and rounded once for each dtype and device that asks."""

    def __init__(self, exact: Tensor) -> None:
        self.exact = exact
        self._rounded: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def like(self, other: Tensor) -> Tensor:
        key = (other.dtype, other.device)
        if key not in self._rounded:
            dtype = other.dtype.to_complex() if self.exact.is_complex() else other.dtype.to_real()
            self._rounded[key] = self.exact.to(other.device, dtype)
        return self._rounded[key]

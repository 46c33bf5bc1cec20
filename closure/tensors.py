"""Tensor layouts, and the few helpers that keep code independent of the number of space dimensions."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from jaxtyping import Float
from torch import Tensor

type State = Float[Tensor, "batch channel *space"]
type Snapshots = Float[Tensor, "batch time channel *space"]
# One number per sample, with axes of length 1 so that it broadcasts against a state.
type PerSample = Float[Tensor, "batch 1 *ones"]
type StepSize = float | Tensor


def per_sample(values: Tensor, like: State) -> PerSample:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def sample_mean(u: State) -> PerSample:
    return u.mean(dim=tuple(range(1, u.ndim)), keepdim=True)


def flat_space(u: Tensor, first_axis: int) -> Tensor:
    """With the axes from `first_axis` on as one, which has length 1 if there are none."""
    return u[..., None].flatten(first_axis)


def weighted_sum(weights: Iterable[float], terms: Iterable[Tensor]) -> Tensor:
    """The sum of weight * term over the shorter of the two, skipping weights that are zero."""
    pairs = list(zip(weights, terms, strict=False))
    (weight, term), *rest = [pair for pair in pairs if pair[0]] or pairs[:1]
    total = term if weight == 1 else weight * term
    for weight, term in rest:
        total = torch.add(total, term, alpha=weight)
    return total


@contextmanager
def one_thread() -> Iterator[None]:
    """Threaded matrix routines round differently for each number of threads, and training amplifies that."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _without_tf32() -> Iterator[None]:
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32, cudnn.deterministic
    cudnn.allow_tf32, matmul.allow_tf32, cudnn.deterministic = False, False, True
    try:
        yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32, cudnn.deterministic = before


def full_precision(like: Tensor) -> AbstractContextManager[None]:
    """On a GPU, convolutions default to TF32, which keeps three digits, and to algorithms that are not repeatable."""
    return _without_tf32() if like.is_cuda else nullcontext()


class Constant:
    """Coefficients held in double precision and rounded once for each dtype and device that asks."""

    def __init__(self, exact: Tensor) -> None:
        self.exact = exact
        self._rounded: dict[tuple[torch.dtype, torch.device], Tensor] = {}

    def like(self, other: Tensor) -> Tensor:
        key = (other.dtype, other.device)
        if key in self._rounded:
            return self._rounded[key]
        dtype = other.dtype.to_complex() if self.exact.is_complex() else other.dtype.to_real()
        # A tensor made in inference mode cannot be saved for a backward pass, so none is kept or passed on.
        rounded = self.exact.to(other.device, dtype, copy=self.exact.is_inference())
        if not rounded.is_inference():
            self._rounded[key] = rounded
        return rounded

"""Common layers, written in plain PyTorch with the operations that the kernels have."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.nn import functional

from closure.acceleration.graph import Kind, Node, aten


def rule_for(node: Node) -> Callable[..., Tensor] | None:
    if node.kind != Kind.PER_SAMPLE:
        return None
    if node.name == "convolution":
        stride, _, _, transposed, _, groups = node.args[3:]
        return _grouped if groups > 1 else _transposed if transposed else _strided if max(stride) > 1 else None
    if node.name in ("mm", "addmm") and node.dtype.is_complex:
        return _complex_product
    if node.name == "bmm" and (repeated := [is_repeated(x) for x in node.args]) != [False, False]:
        return _times_one_matrix if repeated[1] else lambda x, y: _times_one_matrix(y.mT, x.mT).mT
    if node.name in _BY_PYTORCH:
        return decomposition_table.get(node.function)
    return _RULES.get(node.name)


def is_repeated(factor: Node) -> bool:
    """Whether it is one matrix many times, as `@` makes it for a batch."""
    if factor.kind == Kind.PER_SAMPLE or factor.shape[0] == 1:
        return False
    if factor.kind == Kind.CONSTANT:
        return factor.tensor is not None and bool((factor.tensor == factor.tensor[0]).all())
    source = factor.parents[0] if factor.name == "reshape" else factor
    is_of_one = source.name == "expand" and math.prod(source.parents[0].shape[:-2]) == 1
    return is_of_one and source.shape[-2:] == factor.shape[1:]


def _times_one_matrix(x: Tensor, matrices: Tensor) -> Tensor:
    return x.flatten(0, 1).mm(matrices[0]).unflatten(0, x.shape[:2])


def _windows(
    x: Tensor, cells: Sequence[int], size: Any, stride: Any, padding: Any, dilation: Any = (1,), fill: float = 0.0
) -> list[Tensor]:
    """For each tap, the entries that it reads for the `cells` of the result."""
    options = [[*option] * (len(cells) // len(option)) for option in (size, stride or size, padding, dilation)]
    axes = list(zip(x.shape[-len(cells) :], cells, *options, strict=True))
    widths = [(p, max(0, s * (m - 1) + d * (k - 1) + 1 - n - p)) for n, m, k, s, p, d in axes]
    x = functional.pad(x, [width for pair in widths[::-1] for width in pair], value=fill)
    taps = ([slice(d * tap, d * tap + s * (m - 1) + 1, s) for tap in range(k)] for _, m, k, s, _, d in axes)
    return [x[(slice(None),) * (x.ndim - len(cells)) + window] for window in itertools.product(*taps)]


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return getattr(functional, f"conv{x.ndim - 2}d")(x, weight, bias)


def _grouped(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
    *options, groups = options  # type: ignore[assignment]
    biases = [None] * groups if bias is None else bias.chunk(groups)
    parts = zip(x.chunk(groups, 1), weight.chunk(groups), biases, strict=True)
    return torch.cat([aten.convolution(*part, *options, 1) for part in parts], 1)


def _strided(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Any, dilation: Any, *rest: Any
) -> Any:
    """The taps become channels of a pointwise convolution."""
    cells = aten.convolution(x, weight, bias, stride, padding, dilation, *rest).shape[2:]
    taps = torch.stack(_windows(x, cells, weight.shape[2:], stride, padding, dilation), 2)
    return _convolve(taps.flatten(1, 2), weight.reshape(len(weight), -1, *[1] * len(cells)), bias)


def _transposed(x: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, *rest: Any) -> Any:
    """Each place within a stride is a channel of a plain convolution, so that no zeros are multiplied."""
    cells = aten.convolution(x, weight, bias, stride, padding, dilation, *rest).shape[2:]
    stride, padding, dilation = ([*option] * (len(cells) // len(option)) for option in (stride, padding, dilation))
    weight, axes = weight.transpose(0, 1), range(2, x.ndim)
    for axis, n, s, p, d in zip(axes, cells, stride, padding, dilation, strict=True):
        spaced = torch.stack([weight, *[torch.zeros_like(weight)] * (d - 1)], axis + 1).flatten(axis, axis + 1)
        taps, later = math.ceil((spaced.shape[axis] - d + 1) / s), (0, 0) * (x.ndim - 1 - axis)
        weight = functional.pad(spaced, (*later, 0, taps * s - spaced.shape[axis])).unflatten(axis, (taps, s))
        weight = weight.flip(axis).movedim(axis + 1, 1).flatten(0, 1)
        x = functional.pad(x, (*later, taps - 1, math.ceil((n + p) / s) - x.shape[axis]))
    x = _convolve(x, weight, None if bias is None else bias.repeat_interleave(math.prod(stride)))
    for axis, n, s, p in reversed(list(zip(axes, cells, stride, padding, strict=True))):
        x = x.unflatten(1, (-1, s)).movedim(2, axis + 1).flatten(axis, axis + 1).narrow(axis, p, n)
    return x


def _average_pool(x: Tensor, size: Any, stride: Any = (), padding: Any = (0,), *rest: Any) -> Tensor:
    ones = torch.ones(1, *x.shape[-2:], dtype=x.dtype)
    means = aten.avg_pool2d(ones, size, stride, padding, *rest)[0]
    total, counts = (torch.stack(_windows(y, means.shape, size, stride, padding)).sum(0) for y in (x, ones[0]))
    return total * (means / counts)


def _maximum_pool(x: Tensor, size: Any, stride: Any = (), padding: Any = (0,), dilation: Any = (1,), *rest: Any) -> Any:
    """One axis after the other. At a tie, the first gets the gradient."""
    cells = aten.max_pool2d_with_indices(x, size, stride, padding, dilation, *rest)[0].shape[-2:]
    for axis in (-1, -2):
        k, s, p, d = ([option[axis % len(option)]] for option in (size, stride or size, padding, dilation))
        largest, *others = _windows(x.transpose(axis, -1), [cells[axis]], k, s, p, d, -math.inf)
        for other in others:
            largest = torch.where((other > largest) | other.isnan(), other, largest)
        x = largest.transpose(axis, -1)
    return x


def _complex_product(*operands: Tensor) -> Tensor:
    *added, x, y = operands
    return sum(added, x[None].bmm(y[None])[0])


def _centred(x: Tensor, axes: Any) -> Tensor:
    """A first mean, taken about one entry, is exact for a flat field. A second mends it if that entry is an outlier."""
    first = fixed = x.detach()
    for axis in axes or range(x.ndim):
        first = first.narrow(axis, 0, 1)
    shifted = x - (first + (fixed - first).mean(axes, keepdim=True))
    return shifted - shifted.mean(axes, keepdim=True)


def _variance(x: Tensor, dim: Any = None, *, correction: float | None = None, keepdim: bool = False) -> Tensor:
    squares = _centred(x, dim).square().sum(dim, keepdim=keepdim)
    return squares / max(0, x.numel() // squares.numel() - (1 if correction is None else correction))


def _deviation(*args: Any, **options: Any) -> Tensor:
    """Where it is 0, so is its gradient."""
    is_flat = (variance := _variance(*args, **options)) == 0
    return variance.masked_fill(is_flat, 1).sqrt().masked_fill(is_flat, 0)


def _normalised(x: Tensor, axes: tuple[int, ...], weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    centred = _centred(x, axes)
    return _affine(centred * (centred.square().mean(axes, keepdim=True) + eps).rsqrt(), weight, bias)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _of_channels(x: Tensor, *vectors: Tensor | None) -> list[Any]:
    return [None if vector is None else vector.view(-1, *[1] * (x.ndim - 2)) for vector in vectors]


def _layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    return _normalised(x, tuple(range(-len(shape), 0)), weight, bias, eps)


def _group_norm(
    x: Tensor, weight: Any, bias: Any, _batch: int, _channels: int, _cells: int, count: int, eps: float
) -> Any:
    standard = _normalised(x.unflatten(1, (count, -1)), tuple(range(2, x.ndim + 1)), None, None, eps)
    return _affine(standard.flatten(1, 2), *_of_channels(x, weight, bias))


def _batch_norm(
    x: Tensor, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, _: float, eps: float
) -> Any:
    """Instance normalisation is this too, with the samples among the channels."""
    weight, bias, mean, variance = _of_channels(x, weight, bias, mean, variance)
    if training:
        return _normalised(x, (0, *range(2, x.ndim)), weight, bias, eps)
    return _affine((x - mean) * (variance + eps).rsqrt(), weight, bias)


def _less_largest(x: Tensor, axis: int) -> Tensor:
    largest = x.detach()
    while (count := largest.shape[axis]) > 1:
        half = (count + 1) // 2
        largest = largest.narrow(axis, 0, half).maximum(largest.narrow(axis, count - half, half))
    return x - largest


def _softmax(x: Tensor, axis: int, _: bool) -> Tensor:
    growth = _less_largest(x, axis).exp()
    return growth / growth.sum(axis, keepdim=True)


def _log_softmax(x: Tensor, axis: int, _: bool) -> Tensor:
    lowered = _less_largest(x, axis)
    return lowered - lowered.exp().sum(axis, keepdim=True).log()


_RULES: dict[str, Callable[..., Tensor]] = {
    "avg_pool2d": _average_pool,
    "max_pool2d_with_indices": _maximum_pool,
    "var": _variance,
    "std": _deviation,
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    "native_batch_norm": _batch_norm,
    "_softmax": _softmax,
    "_log_softmax": _log_softmax,
    "_unsafe_index": aten.index.Tensor,
}
_BY_PYTORCH = {
    "_adaptive_avg_pool2d", "pixel_shuffle", "pixel_unshuffle", "glu", "_prelu_kernel", "mish", "im2col", "rot90",
    "_upsample_nearest_exact1d", "_upsample_nearest_exact2d",
    *(f"upsample_{kind}" for kind in ("nearest1d", "nearest2d", "linear1d", "bilinear2d", "bicubic2d")),
}  # fmt: skip

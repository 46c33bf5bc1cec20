"""Between tensors and the flat arrays that the kernels read and write."""

from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.acceleration.recording import Recording
from closure.loops import Tensors

Array = NDArray[Any]
_HOOKS = attrgetter("_backward_hooks", "_post_accumulate_grad_hooks")


def _numbers(tensor: Tensor) -> Array:
    try:
        return (tensor.detach() if tensor.requires_grad else tensor).numpy()  # forcing takes longer
    except RuntimeError:  # a view that stands for the negative of its memory
        return tensor.numpy(force=True)


class Packing:
    """Tensors of some shapes, side by side along the last axis of one array."""

    def __init__(self, shapes: list[torch.Size], dtype: np.dtype[Any]) -> None:
        edges = [0, *accumulate(shape.numel() for shape in shapes)]
        self.size, self.dtype = edges[-1], dtype
        self._parts = [(slice(*edges[i : i + 2]), tuple(shape)) for i, shape in enumerate(shapes)]

    def __len__(self) -> int:
        return len(self._parts)

    def empty(self, batch: int, steps: int) -> Array:
        return np.empty((batch, steps, self.size), self.dtype)

    def pack(self, tensors: Tensors, batch: int, steps: int) -> Array:
        array = self.empty(batch, steps)
        for (columns, _), tensor in zip(self._parts, tensors, strict=True):
            array[..., columns] = _numbers(tensor).reshape(batch, steps, columns.stop - columns.start)
        return array

    def unpack(self, array: Array) -> list[Tensor]:
        lead = array.shape[:-1]
        return [torch.from_numpy(array[..., columns].reshape(lead + shape)) for columns, shape in self._parts]


class SeparateValues:
    """The values that samples share, each as its own argument of the differentiable operation."""

    def __init__(self, recording: Recording, dtype: np.dtype[Any]) -> None:
        self.arguments, self._packing = recording.shared_values, Packing(recording.shapes.shared, dtype)
        self._has_gradient = recording.has_gradient

    def read(self, arguments: Tensors) -> list[Array]:
        return [_numbers(x) for x in arguments]

    def gradients(self, packed: Array) -> list[Tensor | None]:
        return [
            x if wanted else None for x, wanted in zip(self._packing.unpack(packed), self._has_gradient, strict=True)
        ]


class VectorOfValues:
    """The same as `positions` in one vector of parameters."""

    def __init__(self, vector: Tensor, parameters: list[Tensor], positions: Array) -> None:
        self._vector, self._parameters, self._count = _numbers(vector), parameters, len(positions)
        is_whole = np.array_equal(positions, np.arange(len(vector)))
        self._positions = slice(None) if is_whole else positions

    @staticmethod
    def locate(values: list[Tensor], vector: Tensor) -> VectorOfValues | None:
        """None unless every value is a parameter with a place of its own in the vector, and so is its gradient."""
        starts = [_start_within(x, vector) if x.is_leaf and x.requires_grad else None for x in values]
        if not values or None in starts or starts != [_start_within(x.grad, vector.grad) for x in values]:
            return None
        positions = np.concatenate([np.arange(x.numel()) + (i or 0) for x, i in zip(values, starts, strict=True)])
        return VectorOfValues(vector, values, positions) if len(np.unique(positions)) == len(positions) else None

    def bypasses_hooks(self) -> bool:
        return any(chain.from_iterable(map(_HOOKS, self._parameters)))

    def read(self, arguments: Tensors) -> list[Array]:
        return [self._vector[self._positions]]

    def gradients(self, packed: Array) -> list[Tensor | None]:
        gradient = np.zeros(self._vector.shape, packed.dtype)
        gradient[self._positions] = packed[: self._count]
        return [torch.from_numpy(gradient)]


def _start_within(part: Tensor | None, vector: Tensor | None) -> int | None:
    if part is None or vector is None or part.dtype != vector.dtype:
        return None
    start = (part.data_ptr() - vector.data_ptr()) // vector.element_size()
    inside = part.is_contiguous() and vector.is_contiguous() and 0 <= start <= vector.numel() - part.numel()
    return start if inside else None


SharedValues = SeparateValues | VectorOfValues

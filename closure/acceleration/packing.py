"""Between tensors and the flat arrays that the kernels read and write."""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.acceleration.recording import Recording
from closure.loops import Tensors

Array = NDArray[Any]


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
            array[..., columns] = tensor.numpy(force=True).reshape(batch, steps, -1)
        return array

    def unpack(self, array: Array) -> list[Tensor]:
        lead = array.shape[:-1]
        return [torch.from_numpy(array[..., columns].reshape(lead + shape)) for columns, shape in self._parts]


class SeparateValues:
    """The values that samples share, each as its own argument of the differentiable operation."""

    def __init__(self, recording: Recording, dtype: np.dtype[Any]) -> None:
        self.arguments, self._packing = recording.shared_values, Packing(recording.shapes.shared, dtype)

    def read(self, arguments: Tensors) -> list[Array]:
        return [x.numpy(force=True) for x in arguments]

    def gradients(self, packed: Array) -> list[Tensor]:
        return self._packing.unpack(packed)


class VectorOfValues:
    """The same as `positions` in one vector of parameters."""

    def __init__(self, vector: Tensor, positions: Array) -> None:
        self._vector, self._positions = vector, positions

    @staticmethod
    def locate(values: list[Tensor], vector: Tensor) -> "VectorOfValues | None":
        """None unless every value is a parameter that lies in the vector."""
        address = vector.untyped_storage().data_ptr()
        if not values or not all(
            x.is_leaf and x.requires_grad and x.is_contiguous() and x.untyped_storage().data_ptr() == address
            for x in values
        ):
            return None
        return VectorOfValues(vector, np.concatenate([x.storage_offset() + np.arange(x.numel()) for x in values]))

    def arguments(self) -> list[Tensor]:
        return [self._vector]

    def read(self, arguments: Tensors) -> list[Array]:
        return [arguments[0].numpy(force=True)[self._positions]]

    def gradients(self, packed: Array) -> list[Tensor]:
        gradient = np.zeros(self._vector.shape, packed.dtype)
        gradient[self._positions] = packed[: len(self._positions)]
        return [torch.from_numpy(gradient)]


SharedValues = SeparateValues | VectorOfValues

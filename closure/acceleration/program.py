"""Runs a recording over a batch and all its time steps, as one differentiable operation."""

import math
import weakref
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.acceleration.assembly import Assembly, Binary
from closure.acceleration.kernels.driver import CACHE_LINE, run
from closure.acceleration.kernels.vectors import REGISTER_BITS, SLACK
from closure.acceleration.recording import Recording
from closure.loops import Tensors

# What one group of samples touches in a step should stay in cache.
CACHE_BYTES = 2 * 1024**2
# Past this much, the backward pass recomputes each step instead of reading stored intermediates.
STORAGE_BYTES = 256 * 1024**2


class Program:
    def __init__(self, recording: Recording, dtype: torch.dtype, backward: bool, input_cotangents: bool) -> None:
        self.recording, self.backward, self.input_cotangents = recording, backward, input_cotangents
        self._assembly = Assembly(recording, backward, input_cotangents)
        self._constants = torch.cat([torch.empty(0), *recording.tape.constants]).to(dtype).numpy()
        self.dtype = self._constants.dtype
        self._binaries: dict[int, Binary] = {}
        self._spare_storage = np.empty(0, self.dtype)

    def is_current(self) -> bool:
        return all(tensor._version == version for tensor, version in self.recording.constants)

    def __call__(self, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
        arguments = (*carry, *inputs, *self.recording.shared_values())
        if self.backward:
            results = _Scan.apply(self, len(carry), len(inputs), checkpoint, *arguments)
        else:
            results = _Pass(self, len(carry), len(inputs), True, arguments).forward()
        return results[: len(carry)], results[len(carry) :]

    def binary(self, batch: int) -> Binary:
        """The code for groups of as many samples as fit in a register and in cache.

        The choice ignores the number of threads, so that results do not depend on it.
        """
        itemsize = self._constants.itemsize
        most = min(REGISTER_BITS // 8 // itemsize, max(1, CACHE_BYTES // (self._assembly.slots * itemsize)))
        most = 2 ** int(math.log2(most))
        lanes = math.ceil(batch / (2 * math.ceil(batch / (2 * most))))
        if lanes not in self._binaries:
            binary = self._assembly.encode(lanes)
            self._binaries[lanes] = binary._replace(scalars=binary.scalars.astype(self.dtype))
        return self._binaries[lanes]

    def pack_shared(self, values: Tensors) -> NDArray[Any]:
        return np.concatenate([*[value.numpy(force=True) for value in values], self._constants], None)

    def lend_storage(self, count: int, borrower: object) -> NDArray[Any]:
        """Memory for frames. Fresh pages cost more than the step that fills them, so it is used again."""
        storage, self._spare_storage = self._spare_storage, np.empty(0, self.dtype)
        if len(storage) < count + CACHE_LINE + SLACK:
            storage = np.empty(count + CACHE_LINE + SLACK, self.dtype)
        weakref.finalize(borrower, setattr, self, "_spare_storage", storage)
        return storage[-storage.ctypes.data % CACHE_LINE // storage.itemsize :][:count]


class _Pass:
    """One call of a program, with what its backward pass needs."""

    def __init__(self, program: Program, carried: int, scanned: int, recompute: bool, arguments: Tensors) -> None:
        self.program = program
        carry, inputs, shared = arguments[:carried], arguments[carried:][:scanned], arguments[carried + scanned :]
        self.carry_shapes = [x.shape[1:] for x in carry]
        self.input_shapes = [x.shape[2:] for x in inputs]
        self.shared_shapes = [x.shape for x in shared]
        self.batch, self.steps = inputs[0].shape[:2]
        self.dtype = program.dtype
        self.carry, self.inputs = self._pack(carry, 1), self._pack(inputs, self.steps)
        self.shared = program.pack_shared(shared)
        self.binary = program.binary(self.batch)
        lanes, frame_size = int(self.binary.layout[0]), self.binary.frame_size
        self.groups = math.ceil(self.batch / lanes)
        kept_steps = self.steps if program.backward else 0
        self.history = np.empty((self.groups, kept_steps, self.carry.shape[2] * lanes), self.dtype)
        count = self.groups * self.steps * frame_size
        if recompute or count * self.dtype.itemsize > STORAGE_BYTES:
            self.frames = np.empty((self.groups, 0, frame_size), self.dtype)
        else:
            self.frames = program.lend_storage(count, self).reshape(self.groups, self.steps, frame_size)

    def forward(self) -> Tensors:
        output_shapes = self.program.recording.output_shapes
        outputs, result = self._empty(self.steps, output_shapes), np.empty_like(self.carry)
        nothing = self._empty(0, [])
        self._run(self.carry, outputs, result, nothing, nothing, False)
        return *_unpack(result[:, 0], self.carry_shapes), *_unpack(outputs, output_shapes)

    def backward(self, cotangents: Tensors) -> list[Tensor | None]:
        carried = len(self.carry_shapes)
        result, outputs = self._pack(cotangents[:carried], 1), self._pack(cotangents[carried:], self.steps)
        carry = np.empty_like(self.carry)
        inputs = self._empty(self.steps, self.input_shapes if self.program.input_cotangents else [])
        gradients = np.zeros((self.groups, 1, len(self.shared)), self.dtype)
        self._run(carry, outputs, result, inputs, gradients, True)
        return [
            *_unpack(carry[:, 0], self.carry_shapes),
            *(_unpack(inputs, self.input_shapes) if inputs.size else [None] * len(self.input_shapes)),
            *_unpack(gradients.sum((0, 1)), self.shared_shapes),
        ]

    def _run(self, *arrays: Any) -> None:
        threads = torch.get_num_threads()
        workers = min(threads, self.groups, numba.config.NUMBA_NUM_THREADS)
        numba.set_num_threads(workers)
        rows, scalars, tables, layout, _ = self.binary
        run(rows, scalars, tables, self.shared, layout, self.inputs, self.history, self.frames, *arrays, workers)
        if torch.get_num_threads() != threads:  # numba's first call resets OpenMP, which torch shares
            torch.set_num_threads(threads)

    def _empty(self, steps: int, shapes: list[torch.Size]) -> NDArray[Any]:
        return np.empty((self.batch, steps, sum(shape.numel() for shape in shapes)), self.dtype)

    def _pack(self, tensors: Tensors, steps: int) -> NDArray[Any]:
        arrays = [x.numpy(force=True).reshape(self.batch, steps, -1) for x in tensors]
        return np.ascontiguousarray(np.concatenate(arrays, 2)) if arrays else self._empty(steps, [])


def _unpack(array: NDArray[Any], shapes: list[torch.Size]) -> list[Tensor]:
    tensors, start = [], 0
    for shape in shapes:
        stop = start + shape.numel()
        tensors.append(torch.from_numpy(array[..., start:stop].reshape(array.shape[:-1] + tuple(shape))))
        start = stop
    return tensors


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, program: Program, carried: int, scanned: int, checkpoint: bool, *arguments: Tensor
    ) -> Tensors:
        ctx.call = _Pass(program, carried, scanned, checkpoint, arguments)
        return ctx.call.forward()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, None, *ctx.call.backward(cotangents)

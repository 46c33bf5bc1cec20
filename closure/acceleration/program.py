"""Runs a recording over a batch and all its time steps, as one differentiable operation."""

import math
import threading
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from closure.acceleration.assembly import Assembly, Binary
from closure.acceleration.kernels.driver import CACHE_LINE, RUN_BACKWARD, RUN_FORWARD, RUN_MEAN, run
from closure.acceleration.kernels.vectors import REGISTER_BITS, SLACK
from closure.acceleration.packing import Array, Packing, SeparateValues, SharedValues, VectorOfValues
from closure.acceleration.recording import Recording
from closure.loops import Tensors, parameter_vector

# What one group of samples touches in a step should stay in cache.
CACHE_BYTES = 2 * 1024**2
# Past this much, the backward pass recomputes each step instead of reading stored intermediates.
STORAGE_BYTES = 256 * 1024**2
_this_thread = threading.local()


class Program:
    def __init__(self, recording: Recording, dtype: torch.dtype, backward: bool, input_cotangents: bool) -> None:
        self.recording, self.backward, self.input_cotangents = recording, backward, input_cotangents
        self._assembly = Assembly(recording, backward, input_cotangents)
        self.constants = torch.cat([torch.empty(0), *recording.tape.constants]).to(dtype).numpy()
        self.dtype = self.constants.dtype
        self.carry, self.inputs, self.outputs = (Packing(part, self.dtype) for part in recording.shapes[:3])
        self._vector: Tensor | None = None
        self._separate = SeparateValues(recording, self.dtype)
        self._shared: SharedValues = self._separate
        # Memory for frames. Fresh pages cost more than the step that fills them, so it is used again.
        self.spare_storage: list[Array] = []
        self.binary = cache(self._binary)

    def is_current(self) -> bool:
        return all(tensor._version == version for tensor, version in self.recording.constants)

    def __call__(self, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
        call, arguments = self._start(carry, inputs, checkpoint or not self.backward, for_mean=False)
        results = _Scan.apply(call, *arguments) if self.backward else call.forward()
        return results[: len(carry)], results[len(carry) :]

    def mean(self, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
        """For `scan_mean`. Each group of samples goes backwards while its intermediates are still in cache."""
        call, arguments = self._start(carry, inputs, checkpoint, for_mean=True)
        results = _Mean.apply(call, *arguments)
        return results[:-1], results[-1:]

    def _start(self, carry: Tensors, inputs: Tensors, recompute: bool, for_mean: bool) -> tuple["_Pass", Tensors]:
        """The call, and the tensors that it depends on."""
        if (vector := parameter_vector.get()) is not self._vector:
            found = None if vector is None else VectorOfValues.locate(self.recording.shared_values(), vector)
            self._vector, self._shared = vector, found or self._separate
        arguments = (*carry, *inputs, *self._shared.arguments())
        return _Pass(self, self._shared, arguments, recompute, for_mean), arguments

    def _binary(self, batch: int) -> Binary:
        """The code for an even number of groups, of as many samples as fit in a register and in cache.

        The choice ignores the number of threads, so that results do not depend on it.
        """
        itemsize = self.dtype.itemsize
        most = min(REGISTER_BITS // 8 // itemsize, max(1, CACHE_BYTES // (self._assembly.slots * itemsize)))
        most = 2 ** int(math.log2(most))
        binary = self._assembly.encode(math.ceil(batch / (2 * math.ceil(batch / (2 * most)))))
        return binary._replace(scalars=binary.scalars.astype(self.dtype))


class _Pass:
    """One call of a program, with what its backward pass needs."""

    _storage: Array | None = None

    def __init__(
        self, program: Program, shared: SharedValues, arguments: Tensors, recompute: bool, for_mean: bool
    ) -> None:
        carried, given = len(program.carry), len(program.carry) + len(program.inputs)
        self.program, (self.batch, self.steps) = program, arguments[carried].shape[:2]
        self.carry = program.carry.pack(arguments[:carried], self.batch, 1)
        self.inputs = program.inputs.pack(arguments[carried:given], self.batch, self.steps)
        self.source, self.shared = shared, np.concatenate([*shared.read(arguments[given:]), program.constants], None)
        self.binary = program.binary(self.batch)
        lanes, frame_size = int(self.binary.layout[0]), self.binary.frame_size
        self.groups = math.ceil(self.batch / lanes)
        self.workers = min(torch.get_num_threads(), self.groups, numba.config.NUMBA_NUM_THREADS)
        stores, dtype = self.workers if for_mean else self.groups, program.dtype
        self.nothing = np.empty((self.batch, 0, 0), dtype)
        self.history = np.empty((stores, self.steps * program.backward, program.carry.size * lanes), dtype)
        count = stores * self.steps * frame_size
        if recompute or count * dtype.itemsize > STORAGE_BYTES:
            self.frames = np.empty((stores, 0, frame_size), dtype)
        else:
            self.frames = self._borrow(count).reshape(stores, self.steps, frame_size)

    def _borrow(self, count: int) -> Array:
        spares = self.program.spare_storage
        self._storage = spares.pop() if spares else None
        if self._storage is None or len(self._storage) < count + SLACK:
            fresh = np.empty(count + CACHE_LINE + SLACK, self.program.dtype)
            self._storage = fresh[-fresh.ctypes.data % CACHE_LINE // fresh.itemsize :]
        return self._storage[:count]

    def __del__(self) -> None:
        if self._storage is not None:
            self.program.spare_storage.append(self._storage)

    def forward(self) -> Tensors:
        program = self.program
        outputs, result = program.outputs.empty(self.batch, self.steps), np.empty_like(self.carry)
        self._run(self.carry, outputs, result, self.nothing, self.nothing, RUN_FORWARD)
        return *program.carry.unpack(result[:, 0]), *program.outputs.unpack(outputs)

    def backward(self, cotangents: Tensors) -> list[Tensor | None]:
        program, carried = self.program, len(self.program.carry)
        result = program.carry.pack(cotangents[:carried], self.batch, 1)
        outputs = program.outputs.pack(cotangents[carried:], self.batch, self.steps)
        return self.as_tensors(*self._gradients(np.empty_like(self.carry), outputs, result, RUN_BACKWARD))

    def mean(self) -> tuple[Tensors, tuple[Array, Array, Array]]:
        """The last carry and the mean, and the cotangents of that mean."""
        result = np.empty_like(self.carry)
        cotangents = self._gradients(self.carry, self.nothing, result, RUN_MEAN)
        return (*self.program.carry.unpack(result[:, 0]), torch.from_numpy(np.array(cotangents[2][-1]))), cotangents

    def as_tensors(self, carry: Array, inputs: Array, shared: Array) -> list[Tensor | None]:
        program = self.program
        of_inputs = program.inputs.unpack(inputs) if program.input_cotangents else [None] * len(program.inputs)
        return [*program.carry.unpack(carry[:, 0]), *of_inputs, *self.source.gradients(shared)]

    def _gradients(self, carry: Array, outputs: Array, result: Array, task: int) -> tuple[Array, Array, Array]:
        inputs = np.empty_like(self.inputs) if self.program.input_cotangents else self.nothing
        # A row for each group: their sum is then the same on any number of threads. Spare columns keep
        # the threads off each other's cache lines.
        gradients = np.zeros((self.groups, 1, len(self.shared) + CACHE_LINE), self.program.dtype)
        self._run(carry, outputs, result, inputs, gradients, task)
        return carry, inputs, np.add.reduce(gradients[:, 0])

    def _run(self, *arrays: Any) -> None:
        if getattr(_this_thread, "workers", None) != self.workers:
            threads, _this_thread.workers = torch.get_num_threads(), self.workers
            numba.set_num_threads(self.workers)
            if torch.get_num_threads() != threads:  # numba's start resets OpenMP, which torch shares
                torch.set_num_threads(threads)
        rows, scalars, tables, layout, _ = self.binary
        run(rows, scalars, tables, self.shared, layout, self.inputs, self.history, self.frames, *arrays, self.workers)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Pass, *arguments: Tensor) -> Tensors:
        ctx.call = call
        return ctx.call.forward()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.call.backward(cotangents)


class _Mean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Pass, *arguments: Tensor) -> Tensors:
        ctx.call = call
        results, ctx.cotangents = ctx.call.mean()
        ctx.mark_non_differentiable(*results[:-1])
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        factor = cotangents[-1].item()
        return None, *ctx.call.as_tensors(*(factor * array for array in ctx.cotangents))

"""Runs a recording over a batch and all its time steps, as one differentiable operation."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from closure.acceleration import listing, reference
from closure.acceleration.assembly import Assembly, Binary
from closure.acceleration.cost import count_lanes
from closure.acceleration.graph import Graph, Substitutes
from closure.acceleration.kernels.driver import CACHE_LINE, RUN_BACKWARD, RUN_FORWARD, RUN_MEAN
from closure.acceleration.kernels.vectors import SLACK
from closure.acceleration.packing import Array, Packing, SeparateValues, SharedValues, VectorOfValues
from closure.acceleration.recording import record
from closure.acceleration.workers import count_workers, launch
from closure.errors import SetupError
from closure.loops import Tensors, parameter_vector

# Past this much, the backward pass recomputes each step instead of reading stored intermediates.
STORAGE_BYTES = 256 * 1024**2


class Program:
    """Calling it is a scan. `str` lists its instructions."""

    def __init__(self, graph: Graph, carried: int, backward: bool, input_cotangents: bool) -> None:
        """`graph` is of one sample, and its first `carried` inputs and results are the carry."""
        recording, tape, ports = record(graph, carried, dtype := graph.inputs[0].dtype)
        self.recording, self.backward, self.input_cotangents = recording, backward, input_cotangents
        self._assembly = Assembly(tape, ports, backward, input_cotangents)
        self.coefficients = torch.cat([torch.empty(0), *tape.coefficients]).to(dtype).numpy()
        self.dtype, self.gradient_count = self.coefficients.dtype, tape.gradient_count
        self.carry, self.inputs, self.outputs = (Packing(part, self.dtype) for part in recording.shapes[:3])
        self.launch: Callable[[tuple[Any, ...], int], None] = partial(launch, self.dtype)
        self._separate = SeparateValues(recording, self.dtype)
        self._in_vector: tuple[Tensor | None, VectorOfValues | None] = (None, None)
        # Memory for frames. Fresh pages cost more than the step that fills them, so it is used again.
        self.spare_storage: list[Array] = []
        self._spare_scratches: dict[tuple[int, int], list[Array]] = defaultdict(list)
        self.binary, self._encoded = cache(self._binary), cache(self._assembly.encode)

    def __str__(self) -> str:
        return listing.describe(self._assembly.encode(1, self.dtype))

    def interpreted(self) -> Program:
        """The same instructions, run by the slow interpreter that checks every read and write."""
        twin = copy.copy(self)
        twin.launch = lambda arguments, _: reference.run(self._assembly.blocks, *arguments)
        return twin

    def __call__(
        self, carry: Tensors, inputs: Tensors, checkpoint: bool = False, substitutes: Substitutes | None = None
    ) -> tuple[Tensors, Tensors]:
        call, arguments = self._start(carry, inputs, checkpoint or not self.backward, False, substitutes)
        results = _apply_scan(call, *arguments) if self.backward else call.forward()
        return results[: len(carry)], results[len(carry) :]

    def mean(self, carry: Tensors, inputs: Tensors, checkpoint: bool = False) -> tuple[Tensors, Tensors]:
        """For `scan_mean`. Each group of samples goes backwards while its intermediates are still in cache."""
        call, arguments = self._start(carry, inputs, checkpoint, True, None)
        results = _apply_mean(call, *arguments)
        return results[:-1], results[-1:]

    def forget_vector(self) -> None:
        """To be called when parameters may have moved in memory."""
        self._in_vector = (None, None)

    def _start(
        self, carry: Tensors, inputs: Tensors, recompute: bool, for_mean: bool, substitutes: Substitutes | None
    ) -> tuple[_Pass, Tensors]:
        """The call, and the tensors that it depends on."""
        vector, (known, found) = parameter_vector.get() if substitutes is None else None, self._in_vector
        if vector is not None and vector is not known:
            found = VectorOfValues.locate(self.recording.shared_values(), vector)
            self._in_vector = (vector, found)
        shared: SharedValues = self._separate
        if vector is None or found is None or found.bypasses_hooks():
            arguments = (*carry, *inputs, *self._separate.arguments(substitutes))
        else:
            shared, arguments = found, (*carry, *inputs, vector)
        return _Pass(self, shared, arguments, recompute, for_mean), arguments

    def _binary(self, batch: int) -> Binary:
        assembly = self._assembly
        lanes = count_lanes(batch, assembly.slots, self.dtype.itemsize, assembly.is_narrow, assembly.transposes)
        return self._encoded(lanes, self.dtype)

    def run(self, binary: Binary, shared: Array, arrays: tuple[Any, ...], workers: int) -> None:
        """Scratch areas are used again, so that the constants in them are written once."""
        spare = self._spare_scratches[binary.layout.lanes, workers]
        try:
            scratches = spare.pop()
        except IndexError:
            scratches = _new_scratches(binary, workers, self.dtype)
        self.launch((binary.rows, binary.tables, shared, binary.layouts, scratches, *arrays), workers)
        spare.append(scratches)


def _aligned(count: int, dtype: np.dtype[Any]) -> Array:
    """At least so many numbers and the slack, from the start of a cache line."""
    fresh = np.zeros(count + CACHE_LINE + SLACK, dtype)
    return fresh[-fresh.ctypes.data % CACHE_LINE // fresh.itemsize :]


def _new_scratches(binary: Binary, workers: int, dtype: np.dtype[Any]) -> Array:
    """Each has room for one frame, for a backward pass that recomputes its steps."""
    lanes, size = binary.layout.lanes, binary.layout.scratch_size + binary.layout.frame_size + SLACK
    scratches = _aligned(workers * size, dtype)[: workers * size].reshape(workers, size)
    with np.errstate(over="ignore"):
        for start, values in binary.constants:
            scratches[:, start : start + len(values) * lanes] = values.repeat(lanes)
    return scratches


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
        self.source = shared
        self.shared = np.concatenate([*shared.read(arguments[given:]), program.coefficients], None, dtype=program.dtype)
        self.binary = program.binary(self.batch)
        lanes, frame_size = self.binary.layout.lanes, self.binary.layout.frame_size
        self.groups = math.ceil(self.batch / lanes)
        self.workers = count_workers(self.groups)
        stores, dtype = self.workers if for_mean else self.groups, program.dtype
        self.nothing = np.empty((self.batch, 0, 0), dtype)
        self.history = np.empty((stores, self.steps * program.backward, program.carry.size * lanes), dtype)
        count = stores * self.steps * frame_size
        if recompute or count * dtype.itemsize > STORAGE_BYTES:
            self.frames = np.empty((stores, 0, frame_size), dtype)
        else:
            self.frames = self._borrow(count).reshape(stores, self.steps, frame_size)

    def _borrow(self, count: int) -> Array:
        with suppress(IndexError):
            self._storage = self.program.spare_storage.pop()
        if self._storage is None or len(self._storage) < count + SLACK:
            self._storage = _aligned(count, self.program.dtype)
        return self._storage[:count]

    def __del__(self) -> None:
        if self._storage is not None:
            self.program.spare_storage.append(self._storage)

    def forward(self) -> Tensors:
        program = self.program
        outputs, result = program.outputs.empty(self.batch, self.steps), np.empty_like(self.carry)
        self._run(self.carry, outputs, result, self.nothing, self.nothing, RUN_FORWARD)
        return *program.carry.unpack(result[:, 0]), *program.outputs.unpack(outputs)

    def backward(self, wanted: tuple[bool, ...], cotangents: Tensors) -> list[Tensor | None]:
        program, carried = self.program, len(self.program.carry)
        result = program.carry.pack(cotangents[:carried], self.batch, 1)
        outputs = program.outputs.pack(cotangents[carried:], self.batch, self.steps)
        return self.as_tensors(wanted, *self._gradients(np.empty_like(self.carry), outputs, result, RUN_BACKWARD))

    def mean(self) -> tuple[Tensors, tuple[Array, Array, Array]]:
        """The last carry and the mean, and the cotangents of that mean."""
        result = np.empty_like(self.carry)
        cotangents = self._gradients(self.carry, self.nothing, result, RUN_MEAN)
        return (*self.program.carry.unpack(result[:, 0]), torch.from_numpy(np.array(cotangents[2][-1]))), cotangents

    def as_tensors(self, wanted: tuple[bool, ...], carry: Array, inputs: Array, shared: Array) -> list[Tensor | None]:
        """`wanted` says which arguments need a gradient."""
        program, carried = self.program, len(self.program.carry)
        of_carry = program.carry.unpack(carry[:, 0]) if any(wanted[:carried]) else [None] * carried
        of_inputs = program.inputs.unpack(inputs) if program.input_cotangents else [None] * len(program.inputs)
        return [*of_carry, *of_inputs, *self.source.gradients(shared)]

    def _gradients(self, carry: Array, outputs: Array, result: Array, task: int) -> tuple[Array, Array, Array]:
        inputs = np.empty_like(self.inputs) if self.program.input_cotangents else self.nothing
        # A row for each group: their sum is then the same on any number of threads. Spare columns keep
        # the threads off each other's cache lines.
        gradients = np.zeros((self.groups, 1, self.program.gradient_count + CACHE_LINE), self.program.dtype)
        self._run(carry, outputs, result, inputs, gradients, task)
        return carry, inputs, np.add.reduce(gradients[:, 0])

    def _run(self, *arrays: Any) -> None:
        self.program.run(self.binary, self.shared, (self.inputs, self.history, self.frames, *arrays), self.workers)


def _require_first_derivative(cotangents: Tensors) -> None:
    """Autograd turns gradients on in a backward pass only to differentiate it."""
    if torch.is_grad_enabled() or not all(map(torch._C._has_storage, cotangents)):
        raise SetupError(
            "The fast kernels give one first derivative at a time. For create_graph=True or batched gradients, run "
            "the rollout inside closure.Accelerator(False).active(), or set accelerate=false."
        )


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Pass, *arguments: Tensor) -> Tensors:
        ctx.call = call
        return ctx.call.forward()

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        _require_first_derivative(cotangents)
        return None, *ctx.call.backward(ctx.needs_input_grad[1:], cotangents)


class _Mean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Pass, *arguments: Tensor) -> Tensors:
        ctx.call = call
        results, ctx.cotangents = ctx.call.mean()
        ctx.mark_non_differentiable(*results[:-1])
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        _require_first_derivative(cotangents[-1:])
        factor = cotangents[-1].item()
        return None, *ctx.call.as_tensors(ctx.needs_input_grad[1:], *[factor * array for array in ctx.cotangents])


# These skip `Function.apply`, which prepares for torch.func. Under its transforms no program runs.
_apply_scan, _apply_mean = (super(torch.autograd.Function, kind).apply for kind in (_Scan, _Mean))  # type: ignore[misc]

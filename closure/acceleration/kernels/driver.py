"""The loops over time steps and over groups of samples."""

from typing import Any

import numpy as np
from numba import prange

from closure.acceleration.kernels.interpreter import execute
from closure.acceleration.kernels.vectors import SLACK, inlined, kernel, pointer, shifted

# What a call does. MEAN takes each group forwards and at once backwards, for the mean of its outputs.
RUN_FORWARD, RUN_BACKWARD, RUN_MEAN = range(3)
CACHE_LINE = 64


@kernel
def _interleave(slots: Any, array: Any, step: int, first: int, lanes: int, repeat: bool) -> None:
    """Copy samples into lanes. Lanes past the end of the batch repeat its last sample, or are zero."""
    batch, steps, count = array.shape
    for lane in range(lanes):
        sample = shifted(pointer(array), (min(first + lane, batch - 1) * steps + step) * count)
        for i in range(count):
            slots[i * lanes + lane] = sample[i] if repeat or first + lane < batch else 0


@kernel
def _separate(array: Any, step: int, slots: Any, first: int, lanes: int) -> None:
    batch, steps, count = array.shape
    for lane in range(min(lanes, batch - first)):
        sample = shifted(pointer(array), ((first + lane) * steps + step) * count)
        for i in range(count):
            sample[i] = slots[i * lanes + lane]


@inlined
def _copy(target: Any, source: Any, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@kernel
def _forward(code: Any, layout: Any, arrays: Any, scratch: Any, group: int, store: int, mean: bool) -> None:
    """`store` is the row of `history` and `frames` that this group uses."""
    inputs, history, frames, carry, outputs, result, _, gradients = arrays
    lanes, output = layout.lanes, shifted(scratch, layout.outputs)
    first, count, state = group * lanes, carry.shape[2] * lanes, shifted(scratch, layout.carry)
    sums = np.zeros(layout.output_slots * lanes * mean, inputs.dtype)
    _interleave(state, carry, 0, first, lanes, True)
    for step in range(inputs.shape[1]):
        if history.shape[1]:
            _copy(shifted(pointer(history), (store * history.shape[1] + step) * count), state, count)
        _interleave(shifted(scratch, layout.inputs), inputs, step, first, lanes, True)
        frame = _frame(frames, store, step, shifted(scratch, layout.scratch_size))
        execute(code, layout.forward, layout.backward, lanes, scratch, frame, pointer(gradients))
        _separate(outputs, step, output, first, lanes)
        for i in range(len(sums)):
            sums[i] += output[i]
        _copy(state, shifted(scratch, layout.result), count)
    _separate(result, 0, state, first, lanes)
    if mean:
        total = 0.0
        for lane in range(min(lanes, len(inputs) - first)):
            for i in range(lane, len(sums), lanes):
                total += sums[i]
        gradients[group, 0, -1] = total * _share(layout, inputs)


@inlined
def _share(layout: Any, inputs: Any) -> float:
    """The weight of one output in the mean of all."""
    return 1 / (inputs.shape[0] * inputs.shape[1] * layout.output_slots)


@kernel
def _backward(code: Any, layout: Any, arrays: Any, scratch: Any, group: int, store: int, mean: bool) -> None:
    inputs, history, frames, carry, outputs, result, input_cotangents, gradients = arrays
    lanes, output = layout.lanes, shifted(scratch, layout.outputs_cotangent)
    first, count, cotangent = group * lanes, carry.shape[2] * lanes, shifted(scratch, layout.result_cotangent)
    gradient, recompute = shifted(pointer(gradients), group * gradients.shape[2]), not frames.shape[1]
    start = layout.forward if recompute else layout.backward
    if mean:
        for i in range(count):
            cotangent[i] = 0
        for lane in range(lanes):
            share = _share(layout, inputs) if first + lane < len(inputs) else 0
            for slot in range(layout.output_slots):
                output[slot * lanes + lane] = share
    else:
        _interleave(cotangent, result, 0, first, lanes, False)
    for step in range(inputs.shape[1] - 1, -1, -1):
        state = shifted(pointer(history), (store * history.shape[1] + step) * count)
        _copy(shifted(scratch, layout.carry), state, count)
        if recompute or layout.backward_reads_inputs:
            _interleave(shifted(scratch, layout.inputs), inputs, step, first, lanes, True)
        _interleave(output, outputs, step, first, lanes, False)
        frame = _frame(frames, store, step, shifted(scratch, layout.scratch_size))
        execute(code, start, layout.end, lanes, scratch, frame, gradient)
        _separate(input_cotangents, step, shifted(scratch, layout.inputs_cotangent), first, lanes)
        _copy(cotangent, shifted(scratch, layout.carry_cotangent), count)
    _separate(carry, 0, cotangent, first, lanes)


@inlined
def _frame(frames: Any, store: int, step: int, spare: Any) -> Any:
    """Where a step keeps what its backward pass reads. With no frames stored, that pass recomputes it."""
    _, steps, count = frames.shape
    return shifted(pointer(frames), (store * steps + step) * count) if steps else spare


@kernel
def _work(tables: Any, layouts: Any, arrays: Any, task: int, worker: int, workers: int) -> Any:
    layout, frames, gradients = layouts[0], arrays[2], arrays[7]
    memory = np.empty(layout.scratch_size + frames.shape[2] + 2 * SLACK, frames.dtype)
    scratch = shifted(pointer(memory), -np.int64(memory.ctypes.data) % CACHE_LINE // memory.itemsize)
    code = (tables[0], pointer(tables[1]), pointer(tables[2]), pointer(tables[3]))
    execute(code, np.int64(0), layout.forward, layout.lanes, scratch, scratch, pointer(gradients))
    mean = task == RUN_MEAN
    for group in range(worker, -(-len(arrays[0]) // layout.lanes), workers):
        store = worker if mean else group
        if task != RUN_BACKWARD:
            _forward(code, layout, arrays, scratch, group, store, mean)
        if task != RUN_FORWARD:
            _backward(code, layout, arrays, scratch, group, store, mean)
    return memory  # numba would free it after its last use, while the pointers into it are still needed


def run(
    rows: Any, scalars: Any, pairs: Any, shared: Any, layouts: Any, inputs: Any, history: Any, frames: Any,
    carry: Any, outputs: Any, result: Any, input_cotangents: Any, gradients: Any, task: int, workers: int,
) -> None:  # fmt: skip
    """Run every group of samples. Backwards, `carry`, `outputs` and `result` hold cotangents.

    RUN_MEAN replaces `carry` by its cotangent, and leaves the mean in the last column of `gradients`.
    `loading.compiled_driver` compiles this function.
    """
    if workers == 1:  # stays clear of numba's threads, which a forked process may not use
        arrays = (inputs, history, frames, carry, outputs, result, input_cotangents, gradients)
        _work((rows, scalars, pairs, shared), layouts, arrays, task, np.int64(0), workers)
        return
    for worker in prange(workers):
        own = (inputs, history, frames, carry, outputs, result, input_cotangents, gradients)
        _work((rows, scalars, pairs, shared), layouts, own, task, np.int64(worker), workers)

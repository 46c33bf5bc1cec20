"""The loops over instructions, over time steps and over groups of samples."""

from typing import Any

import numpy as np
from numba import prange

from closure.acceleration.instructions import Op
from closure.acceleration.kernels.vectors import call_kernel, copy, inlined, kernel, pointer, shifted

# What a call does. MEAN takes each group forwards and at once backwards, for the mean of its outputs.
RUN_FORWARD, RUN_BACKWARD, RUN_MEAN = range(3)
CACHE_LINE = 64


@inlined
def _locate(address: int, scratch: Any, frame: Any) -> Any:
    return shifted(frame, ~address) if address < 0 else shifted(scratch, address)


@kernel
def _execute(code: Any, first: int, last: int, scratch: Any, frame: Any, gradient: Any) -> None:
    """`code` is (rows, tables, shared numbers). Negative addresses are in `frame`."""
    rows, tables, shared = code
    for index in range(first, last):
        row = rows[index]
        out, a, b = _locate(row.out, scratch, frame), _locate(row.a, scratch, frame), _locate(row.b, scratch, frame)
        numbers = shared if row.op < Op.LOAD_GRADIENT else gradient
        call_kernel(row.kernel, (row, out, a, b, shifted(tables, row.table), numbers))


@inlined
def _copy_strided(target: Any, pitch: int, source: Any, stride: int, count: int) -> None:
    if pitch == 1 and stride == 1:
        copy(target, source, count)
    else:
        for i in range(count):
            target[i * pitch] = source[i * stride]


@kernel
def _interleave(slots: Any, array: Any, step: int, first: int, lanes: int, repeat: bool) -> None:
    """Copy samples into lanes. Lanes past the end of the batch repeat its last sample, or are zero."""
    batch, steps, count = array.shape
    for lane in range(lanes):
        sample = shifted(pointer(array), (min(first + lane, batch - 1) * steps + step) * count)
        if repeat or first + lane < batch:
            _copy_strided(shifted(slots, lane), lanes, sample, np.int64(1), count)
        else:
            for i in range(count):
                slots[i * lanes + lane] = 0


@kernel
def _separate(array: Any, step: int, slots: Any, first: int, lanes: int) -> None:
    batch, steps, count = array.shape
    for lane in range(min(lanes, batch - first)):
        sample = shifted(pointer(array), ((first + lane) * steps + step) * count)
        _copy_strided(sample, np.int64(1), shifted(slots, lane), lanes, count)


@inlined
def _forward(code: Any, layout: Any, arrays: Any, scratch: Any, group: int, store: int, mean: bool) -> None:
    """`store` is the row of `history` and `frames` that this group uses."""
    inputs, history, frames, carry, outputs, result, _, gradients = arrays
    lanes, output = layout.lanes, shifted(scratch, layout.outputs)
    first, count, state = group * lanes, carry.shape[2] * lanes, shifted(scratch, layout.carry)
    sums = np.zeros(layout.output_slots * lanes * mean, inputs.dtype)
    _interleave(state, carry, 0, first, lanes, True)
    for step in range(inputs.shape[1]):
        if history.shape[1]:
            copy(shifted(pointer(history), (store * history.shape[1] + step) * count), state, count)
        _interleave(shifted(scratch, layout.inputs), inputs, step, first, lanes, True)
        frame = _frame(frames, store, step, shifted(scratch, layout.scratch_size))
        _execute(code, np.int64(0), layout.backward, scratch, frame, pointer(gradients))
        _separate(outputs, step, output, first, lanes)
        for i in range(len(sums)):
            sums[i] += output[i]
        copy(state, shifted(scratch, layout.result), count)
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


@inlined
def _backward(code: Any, layout: Any, arrays: Any, scratch: Any, group: int, store: int, mean: bool) -> None:
    inputs, history, frames, carry, outputs, result, input_cotangents, gradients = arrays
    lanes, output = layout.lanes, shifted(scratch, layout.outputs_cotangent)
    first, count, cotangent = group * lanes, carry.shape[2] * lanes, shifted(scratch, layout.result_cotangent)
    gradient, recompute = shifted(pointer(gradients), group * gradients.shape[2]), not frames.shape[1]
    start = 0 if recompute else layout.backward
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
        copy(shifted(scratch, layout.carry), state, count)
        if recompute or layout.backward_reads_inputs:
            _interleave(shifted(scratch, layout.inputs), inputs, step, first, lanes, True)
        _interleave(output, outputs, step, first, lanes, False)
        frame = _frame(frames, store, step, shifted(scratch, layout.scratch_size))
        _execute(code, start, layout.end, scratch, frame, gradient)
        _separate(input_cotangents, step, shifted(scratch, layout.inputs_cotangent), first, lanes)
        copy(cotangent, shifted(scratch, layout.carry_cotangent), count)
    _separate(carry, 0, cotangent, first, lanes)


@inlined
def _frame(frames: Any, store: int, step: int, spare: Any) -> Any:
    """Where a step keeps what its backward pass reads. With no frames stored, that pass recomputes it."""
    _, steps, count = frames.shape
    return shifted(pointer(frames), (store * steps + step) * count) if steps else spare


def work(
    rows: Any, tables: Any, shared: Any, layouts: Any, scratches: Any, inputs: Any, history: Any, frames: Any,
    carry: Any, outputs: Any, result: Any, input_cotangents: Any, gradients: Any, task: int, worker: int,
) -> None:  # fmt: skip
    """Run one worker's groups of samples. Each worker has one of the `scratches`, which hold the program's constants.

    Backwards, `carry`, `outputs` and `result` hold cotangents. RUN_MEAN replaces `carry` by its cotangent, and leaves
    the mean in the last column of `gradients`.
    """
    layout, workers, scratch = layouts[0], len(scratches), shifted(pointer(scratches), worker * scratches.shape[1])
    code = (rows, pointer(tables), pointer(shared))
    arrays = (inputs, history, frames, carry, outputs, result, input_cotangents, gradients)
    mean = task == RUN_MEAN
    for group in range(worker, -(-len(arrays[0]) // layout.lanes), workers):
        store = worker if mean else group
        if task != RUN_BACKWARD:
            _forward(code, layout, arrays, scratch, group, store, mean)
        if task != RUN_FORWARD:
            _backward(code, layout, arrays, scratch, group, store, mean)


def work_on_threads(
    rows: Any, tables: Any, shared: Any, layouts: Any, scratches: Any, inputs: Any, history: Any, frames: Any,
    carry: Any, outputs: Any, result: Any, input_cotangents: Any, gradients: Any, task: int, address: int,
) -> None:  # fmt: skip
    """`address` is that of the compiled `work`."""
    for worker in prange(len(scratches)):
        call_kernel(address, (
            rows, tables, shared, layouts, scratches, inputs, history, frames, carry, outputs, result, input_cotangents,
            gradients, task, np.int64(worker),
        ))  # fmt: skip

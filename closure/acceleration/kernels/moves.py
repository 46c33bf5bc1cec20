"""Instructions that only move numbers."""

from typing import Any

import numpy as np

from closure.acceleration.kernels.vectors import copy, inlined, load, shifted, size, store, transpose_square


@inlined
def _transfer_slots(out: Any, a: Any, table: Any, pairs: int, lanes: int, accumulate: bool) -> None:
    for pair in range(pairs):
        target, source = shifted(out, table[2 * pair]), shifted(a, table[2 * pair + 1])
        for lane in range(lanes):
            target[lane] = target[lane] + source[lane] if accumulate else source[lane]


def _transfer_vectors(registers: int) -> Any:
    @inlined
    def run(out: Any, a: Any, table: Any, pairs: int, accumulate: bool) -> None:
        for pair in range(pairs):
            target, value = table[2 * pair], load(a, table[2 * pair + 1], registers)
            store(out, target, value + load(out, target, registers) if accumulate else value)

    return run


_transfer_whole, _transfer_half = _transfer_vectors(1), _transfer_vectors(0)


@inlined
def _transfer_overlapping(out: Any, a: Any, table: Any, pairs: int, lanes: int, accumulate: bool) -> None:
    """Slots of between a half and a whole register, as two halves that overlap."""
    back = lanes - size(load(a, 0, 0))
    for pair in range(pairs):
        target, source = shifted(out, table[2 * pair]), shifted(a, table[2 * pair + 1])
        low, high = load(source, 0, 0), load(source, back, 0)
        if accumulate:
            low, high = low + load(target, 0, 0), high + load(target, back, 0)
        store(target, 0, low)
        store(target, back, high)


def transfer(row: Any, out: Any, a: Any, b: Any, table: Any, _: Any) -> None:
    pairs, lanes, accumulate = np.int64(row.entries), np.int64(row.lanes), row.accumulate != 0
    if lanes == size(load(a, 0, 1)):
        _transfer_whole(out, a, table, pairs, accumulate)
    elif lanes == size(load(a, 0, 0)):
        _transfer_half(out, a, table, pairs, accumulate)
    elif lanes > size(load(a, 0, 0)):
        _transfer_overlapping(out, a, table, pairs, lanes, accumulate)
    elif lanes == 1:
        _transfer_slots(out, a, table, pairs, 1, accumulate)
    elif lanes == 2:
        _transfer_slots(out, a, table, pairs, 2, accumulate)
    else:
        _transfer_slots(out, a, table, pairs, 3, accumulate)


def transpose(row: Any, out: Any, a: Any, b: Any, table: Any, _: Any) -> None:
    """Both sides are at least a register wide. Two squares at a time use whole cache lines of `a`."""
    step, rows, length = size(load(a, 0, 1)), np.int64(row.rows), np.int64(row.length)
    pitch, stride = np.int64(row.pitch), np.int64(row.stride)
    # The last squares overlap those before them, unless that would add twice.
    most_rows, most = (rows - rows % step, length - length % step) if row.accumulate else (rows, length)
    for first in range(0, most_rows, 2 * step):
        for column in range(0, most, step):
            for square in range(first, min(first + 2 * step, most_rows), step):
                r, i = min(square, rows - step), min(column, length - step)
                if row.accumulate:
                    transpose_square(shifted(out, r * pitch + i), pitch, shifted(a, i * stride + r), stride, True)
                else:
                    transpose_square(shifted(out, r * pitch + i), pitch, shifted(a, i * stride + r), stride, False)
    for r in range(rows if row.accumulate else 0):
        for i in range(most if r < most_rows else 0, length):
            out[r * pitch + i] += a[i * stride + r]


def load_shared(row: Any, out: Any, a: Any, b: Any, table: Any, shared: Any) -> None:
    lanes, length = np.int64(row.lanes), np.int64(row.length)
    for pair in range(row.entries):
        slots, numbers = shifted(out, table[2 * pair]), shifted(shared, table[2 * pair + 1])
        if lanes == 1:
            copy(slots, numbers, length)
        for i in range(length // lanes if lanes > 1 else 0):
            for lane in range(lanes):
                slots[i * lanes + lane] = numbers[i]


def add_to_gradient(row: Any, out: Any, a: Any, b: Any, table: Any, gradient: Any) -> None:
    lanes, length = np.int64(row.lanes), np.int64(row.length)
    for pair in range(row.entries):
        slots, numbers = shifted(a, table[2 * pair]), shifted(gradient, table[2 * pair + 1])
        for i in range(length if lanes == 1 else 0):
            numbers[i] += slots[i]
        for i in range(length // lanes if lanes > 1 else 0):
            total = numbers[i]
            for lane in range(lanes):
                total += slots[i * lanes + lane]
            numbers[i] = total

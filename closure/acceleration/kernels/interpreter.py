"""Executes a list of instructions for one group of samples."""

from typing import Any

from closure.acceleration.instructions import Op
from closure.acceleration.kernels.convolution import correlate, correlate_gradient
from closure.acceleration.kernels.elementwise import elementwise
from closure.acceleration.kernels.vectors import inlined, kernel, load, shifted, size, store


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


@kernel
def _transfer(out: Any, a: Any, table: Any, pairs: int, lanes: int, accumulate: bool) -> None:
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


@inlined
def _locate(address: int, scratch: Any, frame: Any) -> Any:
    return shifted(frame, ~address) if address < 0 else shifted(scratch, address)


@kernel
def execute(code: Any, first: int, last: int, lanes: int, scratch: Any, frame: Any, gradient: Any) -> None:
    """`code` is (rows, their scalars, tables, shared values). Negative addresses are in `frame`."""
    rows, scalars, tables, shared = code
    for index in range(first, last):
        row = rows[index]
        op, length, accumulate = row.op, row.length, row.accumulate != 0
        out = _locate(row.out, scratch, frame)
        a, b = _locate(row.a, scratch, frame), _locate(row.b, scratch, frame)
        if op < Op.TRANSFER:
            elementwise(op, out, a, b, length, accumulate, scalars[2 * index], scalars[2 * index + 1])
            continue
        table, pairs = shifted(tables, row.table), row.pairs
        count, pitch, stride, bias = row.rows, row.pitch, row.stride, row.bias
        if op == Op.TRANSFER:
            _transfer(out, a, table, pairs, lanes, accumulate)
        elif op == Op.CORRELATE:
            correlate(out, count, pitch, a, length, table, pairs, shared, stride, bias, accumulate)
        elif op == Op.CORRELATE_GRADIENT:
            correlate_gradient(b, count, pitch, a, length, table, pairs, gradient, stride, bias)
        else:
            for pair in range(pairs):
                slot, position = table[2 * pair], table[2 * pair + 1]
                for lane in range(slot, slot + lanes):
                    if op == Op.LOAD:
                        out[lane] = shared[position]
                    else:
                        gradient[position] += a[lane]

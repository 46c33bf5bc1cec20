"""A slow interpreter of encoded programs, in NumPy, against which the kernels are tested.

It raises where the kernels would touch memory outside an operand's block, or read what was never written there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from closure.acceleration.addresses import Sheet
from closure.acceleration.assembly import Blocks
from closure.acceleration.instructions import Addresses, Layout, Op, Row
from closure.acceleration.kernels.driver import RUN_BACKWARD, RUN_FORWARD, RUN_MEAN
from closure.acceleration.kernels.fourier import HEADER
from closure.acceleration.kernels.vectors import REGISTER_BITS
from closure.acceleration.packing import Array

UNARY: dict[Op, Callable[..., Any]] = {
    Op.ABS: np.abs, Op.RELU: lambda a: np.maximum(a, 0), Op.TANH: np.tanh, Op.SIGMOID: special.expit,
    Op.SQRT: np.sqrt, Op.EXP: np.exp, Op.EXPM1: np.expm1, Op.LOG: np.log, Op.LOG1P: np.log1p, Op.SIN: np.sin,
    Op.COS: np.cos, Op.SINH: np.sinh, Op.COSH: np.cosh, Op.ERF: special.erf, Op.GELU: lambda a: a * special.ndtr(a),
}  # fmt: skip
BINARY: dict[Op, Callable[..., Any]] = {
    Op.COMBINE: lambda a, b, alpha, beta: alpha * a + beta * b,
    Op.PRODUCT: lambda a, b, alpha, beta: alpha * a * b,
    Op.QUOTIENT: lambda a, b, alpha, beta: alpha * a / b,
    Op.MASK: lambda a, b, alpha, beta: np.where(b == 0, -0.0, alpha * a),
    Op.GATE: lambda a, b, alpha, beta: np.where(b == 0, 0.0, alpha * a * b),
    Op.SIGNED: lambda a, b, alpha, beta: a * (alpha * (b > 0) - alpha * (b < 0)),
    Op.TANH_SLOPE: lambda a, b, alpha, beta: a * (1 - b * b),
    Op.SIGMOID_SLOPE: lambda a, b, alpha, beta: a * (1 - b) * b,
    Op.LESS: lambda a, b, alpha, beta: a < b,
    Op.LESS_EQUAL: lambda a, b, alpha, beta: a <= b,
    Op.EQUAL: lambda a, b, alpha, beta: a == b,
    Op.MAXIMUM: lambda a, b, alpha, beta: np.maximum(a, b),
    Op.GELU_SLOPE: lambda a, b, alpha, beta: a * (special.ndtr(b) + b * np.exp(-b * b / 2) / np.sqrt(2 * np.pi)),
}


class BadAccess(Exception):
    """An instruction left its block, or read a number that was not written to it."""


class _Area:
    """The scratch area or a frame. `owners` has the block that each number was last written for."""

    def __init__(self, size: int, dtype: Any) -> None:
        self.numbers, self.owners = np.zeros(size, dtype), np.full(size, -1)


class _Operand:
    def __init__(self, machine: _Machine, block: int, address: int) -> None:
        self._area, self._block = machine.frame if address < 0 else machine.scratch, block
        self._start, place = ~address if address < 0 else address, int(machine.blocks.places[block])
        self._first = ~place if place < 0 else place
        self._size = machine.blocks.sizes[block] if block >= 0 and (place < 0) == (address < 0) else 0

    def read(self, offsets: Addresses) -> Array:
        positions = self._positions(offsets)
        if (self._area.owners[positions] != self._block).any():
            raise BadAccess(f"Block {self._block} is read before it is written.")
        return self._area.numbers[positions]

    def write(self, offsets: Addresses, values: Any, accumulate: bool = False) -> None:
        positions = self._positions(offsets)
        if accumulate:
            self.read(offsets)
            np.add.at(self._area.numbers, positions, np.asarray(values, self._area.numbers.dtype))
        else:
            self._area.numbers[positions], self._area.owners[positions] = values, self._block

    def _positions(self, offsets: Addresses) -> Addresses:
        positions = self._start + offsets
        if ((positions < self._first) | (positions >= self._first + self._size)).any():
            raise BadAccess(f"An access leaves block {self._block}.")
        return positions


class _Machine:
    """The memory of one group of samples."""

    def __init__(self, blocks: Blocks, code: tuple[Array, ...], layout: Layout, gradient: Array) -> None:
        self.blocks, self.layout, self.gradient = blocks, layout, gradient
        self.rows, self.tables, self.shared, scratch = code
        self.scratch, self.frame = _Area(layout.scratch_size, self.shared.dtype), _Area(0, self.shared.dtype)
        for block in blocks.of_constants:
            span = slice(blocks.places[block], blocks.places[block] + blocks.sizes[block])
            self.scratch.numbers[span], self.scratch.owners[span] = scratch[span], block
        self._constant_owners = self.scratch.owners.copy()

    def forget(self, but: tuple[str, ...] = ()) -> None:
        """Of the scratch area, only the constants and these ports last from one section of code to the next."""
        kept = np.isin(self.scratch.owners, [self.blocks.of_ports[name] for name in but])
        self.scratch.owners = np.where(kept, self.scratch.owners, self._constant_owners)

    def give(self, port: str, samples: Array) -> None:
        self._port(port).write(np.arange(samples.size), samples.T.ravel())

    def take(self, port: str, slots: int) -> Array:
        return self._port(port).read(np.arange(slots * self.layout.lanes)).reshape(slots, self.layout.lanes).T

    def _port(self, name: str) -> _Operand:
        return _Operand(self, self.blocks.of_ports[name], getattr(self.layout, name))

    def execute(self, first: int, last: int) -> None:
        for index in range(first, last):
            row = Row(*self.rows[index].tolist())
            places = zip(self.blocks.of_operands[index].tolist(), (row.out, row.a, row.b), strict=True)
            out, a, b = (_Operand(self, *place) for place in places)
            if row.op < Op.TRANSPOSE:
                starts = self.tables[row.table : row.table + 3 * row.entries].reshape(-1, 3).T[..., None]
                to, *spans = starts + np.arange(row.length)
                out.write(to, _elementwise(row, a, b, spans), bool(row.accumulate))
            elif row.op == Op.TRANSPOSE:
                targets, sources = Sheet(0, 0, row.rows, row.length, row.pitch, row.stride).pairs()
                out.write(targets, a.read(sources), bool(row.accumulate))
            elif row.op == Op.FOURIER:
                self._transform(row, out, a)
            else:
                self._with_table(row, out, a, b)

    def _transform(self, row: Row, out: _Operand, a: _Operand) -> None:
        n, stages, loads, stores, mixes_loads, mixes_stores = self.tables[row.table : row.table + HEADER].tolist()
        radices, table = np.split(self.tables[row.table + HEADER :], [stages])
        weights, lines = self.shared[row.bias + 2 * n :], np.arange(row.length)
        load_rows, sources, of_sources = _sparse(table, weights, loads, mixes_loads)
        table, weights = table[loads * (6 if mixes_loads else 2) :], weights[8 * loads * mixes_loads :]
        store_rows, points, of_points = _sparse(table, weights, stores, mixes_stores)
        register = REGISTER_BITS // 8 // self.shared.itemsize
        for item in range(row.rows):
            work = np.zeros((2 * n, row.length))
            work[load_rows // register] = (of_sources * a.read(item * row.stride + sources[..., None] + lines)).sum(1)
            modes = np.fft.fft((work[::2] + 1j * work[1::2])[np.arange(n).reshape(radices[::-1]).T.ravel()], axis=0)
            work[::2], work[1::2] = modes.real, modes.imag
            to = item * row.pitch + store_rows[:, None] + lines
            out.write(to, (of_points * work[points // register]).sum(1), bool(row.accumulate))

    def _with_table(self, row: Row, out: _Operand, a: _Operand, b: _Operand) -> None:
        i, j = self.tables[row.table : row.table + 2 * row.entries].reshape(-1, 2).T[..., None]
        lanes, cells, rows = np.arange(self.layout.lanes), np.arange(row.length), np.arange(row.rows)[:, None]
        if row.op == Op.TRANSFER:
            out.write(i + lanes, a.read(j + lanes), bool(row.accumulate))
        elif row.op == Op.LOAD:
            out.write(i + cells, self.shared[self._shared(j + cells // row.lanes)])
        elif row.op == Op.LOAD_GRADIENT:
            np.add.at(self.gradient, self._shared(j + cells // row.lanes), a.read(i + cells))
        elif row.op in (Op.CORRELATE, Op.WINOGRAD):
            sums = _product(self.shared[self._shared(j.T + rows * row.stride)], a.read(i + cells))
            sums += self.shared[self._shared(row.bias + rows)] if row.bias >= 0 else 0
            out.write(rows * row.pitch + cells, sums, bool(row.accumulate))
        else:
            cotangent = b.read(rows * row.pitch + cells)
            np.add.at(self.gradient, self._shared(j.T + rows * row.stride), _product(cotangent, a.read(i + cells).T))
            if row.bias >= 0:
                np.add.at(self.gradient, self._shared(row.bias + rows[:, 0]), cotangent.sum(1))

    def _shared(self, positions: Addresses) -> Addresses:
        if ((positions < 0) | (positions >= len(self.shared))).any():
            raise BadAccess("An access leaves the shared numbers.")
        return positions


def _product(left: Array, right: Array) -> Array:
    """Without BLAS, which may skip a 0 that multiplies infinity."""
    return np.einsum("ij,jk->ik", left, right)


def _sparse(table: Array, weights: Array, entries: int, mixes: int) -> tuple[Array, Array, Array]:
    """One side of a Fourier transform: its targets, and the sources and weights of each."""
    if mixes:
        rows = table[: 6 * entries].reshape(-1, 6)
        return rows[:, :2].ravel(), rows[:, 2:].repeat(2, 0), weights[: 8 * entries].reshape(-1, 4, 1)
    targets, sources = table[: 2 * entries].reshape(-1, 2).T
    return targets, sources[:, None], np.ones(1)


def _elementwise(row: Row, a: _Operand, b: _Operand, spans: list[Addresses]) -> Any:
    op = Op(row.op)
    if op == Op.ZERO:
        return 0.0
    x = a.read(spans[0])
    alpha, beta = np.array([row.alpha, row.beta]).astype(x.dtype)
    if op in BINARY:
        return BINARY[op](x, b.read(spans[1]), alpha, beta)
    return alpha * x + beta if op == Op.AFFINE else x**beta if op == Op.POWER else UNARY[op](x)


@np.errstate(all="ignore")
def run(
    blocks_for: Callable[[int], Blocks], rows: Array, tables: Array, shared: Array, layouts: Array, scratches: Array,
    inputs: Array, history: Array, frames: Array, carry: Array, outputs: Array, result: Array, input_cotangents: Array,
    gradients: Array, task: int,
) -> None:  # fmt: skip
    """Does what `kernels.driver.work` does. The backward pass always recomputes its frame."""
    layout, (batch, steps, _) = Layout(*layouts[0].tolist()), inputs.shape
    lanes, slots, blocks = layout.lanes, carry.shape[2], blocks_for(layout.lanes)
    share = 1 / (batch * steps * layout.output_slots) if task == RUN_MEAN else 0.0
    for group, first in enumerate(range(0, batch, lanes)):
        # Lanes past the end of the batch repeat its last sample, with cotangents of 0.
        samples, real = np.minimum(first + np.arange(lanes), batch - 1), slice(first, first + lanes)
        count, is_real = min(lanes, batch - first), (first + np.arange(lanes) < batch)[:, None]
        gradient = gradients[group, 0] if task != RUN_FORWARD else np.empty(0)
        machine = _Machine(blocks, (rows, tables, shared, scratches[0]), layout, gradient)
        states = history[0 if task == RUN_MEAN else group]

        def forwards(state: Array, step: int, machine: _Machine = machine, samples: Addresses = samples) -> None:
            machine.forget()
            machine.frame = _Area(layout.frame_size, shared.dtype)
            machine.give("carry", state)
            machine.give("inputs", inputs[samples, step])
            machine.execute(0, layout.backward)

        if task != RUN_BACKWARD:
            state = carry[samples, 0]
            for step in range(steps):
                states[step : step + 1] = state.ravel()
                forwards(state, step)
                state, output = machine.take("result", slots), machine.take("outputs", layout.output_slots)[:count]
                if task == RUN_MEAN:
                    gradient[-1] += share * output.sum()
                else:
                    outputs[real, step] = output
            result[real, 0] = state[:count]
        if task != RUN_FORWARD:
            cotangent = np.where(is_real & (task == RUN_BACKWARD), result[samples, 0], 0)
            for step in reversed(range(steps)):
                forwards(states[step].reshape(lanes, slots), step)
                of_output = np.full(layout.output_slots, share) if task == RUN_MEAN else outputs[samples, step]
                machine.forget(but=("carry", "inputs") if layout.backward_reads_inputs else ("carry",))
                machine.give("result_cotangent", cotangent)
                machine.give("outputs_cotangent", np.where(is_real, of_output, 0))
                machine.execute(layout.backward, layout.end)
                cotangent = machine.take("carry_cotangent", slots)
                if input_cotangents.size:
                    input_cotangents[real, step] = machine.take("inputs_cotangent", inputs.shape[2])[:count]
            carry[real, 0] = cotangent[:count]

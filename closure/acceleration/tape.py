"""A record of one sample's computation, in terms of the addresses of single numbers.

A `Value` is a tensor of addresses, so slicing, padding and transposing it cost nothing at run time. A result lies in
memory along the same axis as its operands.
"""

import hashlib
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closure.acceleration.addresses import SHORT_RUN, Compressed, flat, inner_axis, runs
from closure.acceleration.fourier_plans import Kind, Side, plans
from closure.acceleration.instructions import Addresses, Op
from closure.acceleration.tape_nodes import (
    Correlation,
    Elementwise,
    Load,
    Node,
    Pass,
    Products,
    Transfer,
    Transformation,
)

# A row of at least this length is stored once, however often it is broadcast.
LONG_ROW = 32


@dataclass(frozen=True)
class Value:
    """Numbers that differ between samples: `scale` times those stored at `addresses`."""

    addresses: Tensor
    scale: float = 1.0

    def at(self, addresses: Tensor) -> Value:
        return Value(addresses, self.scale)


class Shared(NamedTuple):
    """Numbers that all samples share, by their positions in the flat array of such numbers."""

    positions: Tensor
    differentiable: bool


class Tape:
    def __init__(self, trained_count: int) -> None:
        self.nodes: list[Node] = []
        self.coefficients: list[Tensor] = []  # the shared numbers after the trained ones
        self.constants: dict[int, NDArray[np.float64]] = {}  # the blocks that never change, by their starts
        self.block_starts: list[int] = []
        # The gradient has so many of the shared numbers.
        self.size, self.shared_count, self.gradient_count = 0, trained_count, trained_count
        # How far each number has moved. An elementwise result moves into the block that needs it contiguous.
        self._shifts = np.zeros(0, np.int32)
        self._movable = np.zeros(0, bool)
        self._known: dict[tuple[object, bytes], int] = {}
        self.zero = int(self.constant(torch.zeros(())).addresses)

    def allocate(self, count: int, movable: bool = False) -> int:
        """The start of a new block. One address is left free after it, so that no run spans two blocks."""
        start, self.size = self.size, self.size + count + 1
        if self.size > len(self._shifts):
            for array in (self._shifts, self._movable):
                array.resize(self.size * 5 // 4, refcheck=False)
        self._movable[start : start + count] = movable
        self.block_starts.append(start)
        return start

    def home(self, addresses: Addresses) -> Addresses:
        """Where the numbers really live."""
        return addresses + self._shifts[addresses]

    def coefficient(self, values: Tensor) -> Shared:
        numbers = values.double().flatten()
        if (key := _key("coefficient", numbers.numpy())) not in self._known:
            self._known[key] = self.shared_count
            self.coefficients.append(numbers)
            self.shared_count += len(numbers)
        return Shared(_counted(self._known[key], values.shape), False)

    def constant(self, values: Tensor, inner: int = -1) -> Value:
        """A copy in every lane, which is made once."""
        stored = _stored_once(_last(values, inner))
        numbers = stored.double().numpy().ravel()
        if (key := _key("constant", numbers)) not in self._known:
            self._known[key] = self.allocate(len(numbers))
            self.constants[self._known[key]] = numbers
        return Value(_back(_counted(self._known[key], stored.shape), inner).expand(values.shape))

    def load(self, shared: Shared, inner: int = -1) -> Value:
        """A copy of trained numbers in every lane, which is made in every step."""
        stored = _stored_once(_last(shared.positions, inner))
        if (key := _key(shared.differentiable, positions := flat(stored))) not in self._known:
            self._known[key] = self.allocate(len(positions))
            self.nodes += [Load(self._known[key], Compressed(positions), shared.differentiable)] * bool(len(positions))
        return Value(_back(_counted(self._known[key], stored.shape), inner).expand(shared.positions.shape))

    def elementwise(
        self, op: Op, a: Value, b: Value | None = None, alpha: float = 1.0, beta: float = 0.0
    ) -> tuple[Value, Elementwise]:
        """Applies `op` to the stored numbers of one shape, without their scales. The caller adds the partials."""
        inner = inner_axis(*(x.addresses for x in (a, b) if x is not None))
        first = self.in_long_runs(a, inner)
        second = None if b is None else first if b is a else self.in_long_runs(b, inner)
        out = _counted(self.allocate(a.addresses.numel(), movable=True), _last(a.addresses, inner).shape)
        node = Elementwise(op, Compressed(flat(out)), first, second, alpha, beta, inner)
        self.nodes += [node] * bool(out.numel())
        return Value(_back(out, inner)), node

    def transfer(self, targets: Addresses, sources: Addresses) -> None:
        self.nodes += [Transfer(Compressed(targets), Compressed(sources))] * bool(len(targets))

    def sum_rows(self, value: Value) -> Value:
        """The sum over axis 0."""
        inner = inner_axis(value.addresses[0])
        terms = _last(value.addresses, inner)
        targets = _counted(self.allocate(terms[0].numel()), terms.shape[1:])
        self.transfer(flat(targets.expand(terms.shape)), flat(terms))
        return value.at(_back(targets, inner))

    def correlate(
        self, x: Value, weights: Shared, bias: Shared | None = None, dilations: tuple[int, ...] = (1,)
    ) -> Value:
        """(inputs, *cells) and (outputs, inputs, *taps) give (outputs, *fewer cells). A bias needs scale 1.

        All cells of a channel are one row, so the ends of the lines of a field give a few sums that are never read.
        """
        inner = max(inner_axis(x.addresses[0]), -len(dilations))
        source, (outputs, inputs, *widths) = _last(x.addresses, inner), weights.positions.shape
        cells = _back(_counted(0, source.shape[1:]), inner)
        taps = flat(cells[tuple(slice(0, d * w, d) for d, w in zip(dilations, widths, strict=True))])
        differentiable = weights.differentiable or (bias is not None and bias.differentiable)
        first_bias, pitch = -1 if bias is None else int(bias.positions[0]), cells.numel()
        if differentiable:
            self.gradient_count = max(self.gradient_count, int(weights.positions.max()) + 1, first_bias + outputs)
        start, out = self.contiguous(flat(source)), self.allocate(outputs * pitch + int(taps.max()))
        positions, line = weights.positions.numpy().reshape(outputs, inputs, -1), pitch // source.shape[1]
        self.nodes.append(node := Correlation(out, start, pitch, line, positions, taps, first_bias, differentiable))
        sums = _back(_counted(out + node.margin, (outputs, *source.shape[1:])), inner)
        return x.at(sums[:, *(slice(n - d * (w - 1)) for n, d, w in zip(cells.shape, dilations, widths, strict=True))])

    def matrix_products(self, x: Value, y: Value) -> Value:
        """(count, rows, terms) and (count, terms, columns), without their scales. Vectors run along the count."""
        (count, rows, terms), columns = x.addresses.shape, y.addresses.shape[2]
        a, b = (self.contiguous(flat(factor.addresses.movedim(0, -1))) for factor in (x, y))
        out, (row, column, term) = self.allocate(rows * columns * count), np.indices((rows, columns, terms))
        offsets = np.stack([row * columns + column, row * terms + term, term * columns + column], -1).swapaxes(0, 1)
        self.nodes.append(Products(count * offsets.reshape(-1, 3) + [out, a, b], count))
        return Value(_counted(out, (rows, columns, count)).movedim(-1, 0))

    def transform(
        self, source: Tensor, kind: Kind, cells: int, present: tuple[int, ...], out: tuple[int, int]
    ) -> Tensor:
        """From addresses (parts, items, points, lines) to others, with the parts and points of `out`."""
        (parts, items, points, lines), listed = source.shape, flat(source)
        # Rows start on a register, and are never so far apart that they all fall in a few sets of the cache.
        pitch = lines if lines < 2 * SHORT_RUN else -(-lines // SHORT_RUN) * SHORT_RUN
        pitch += 2 * SHORT_RUN * (pitch % 128 == 0)
        if pitch == lines or (len(runs(self.home(listed))[0]) == 1 and not self._movable[listed[0]]):
            start, source_side = self.contiguous(listed), Side(parts, items, points, lines)
        else:
            source_side = Side(parts, items, points, pitch)
            start = self.allocate(math.prod(source_side))
            self._gather(flat(_counted(start, source_side)[..., :lines]), listed)
        out_side, passes = Side(out[0], items, out[1], pitch), []
        for plan in plans(kind, cells, present, source_side, out_side):
            numbers = int(self.coefficient(torch.from_numpy(plan.numbers)).positions[0])
            passes.append(Pass(plan, numbers, self.allocate(SHORT_RUN * plan.workspace)))
        node = Transformation(self.allocate(math.prod(out_side)), start, out_side, source_side, lines, *passes)
        self.nodes.append(node)
        return _counted(node.out, out_side)[..., :lines]

    def in_long_runs(self, x: Value, inner: int) -> Compressed:
        """The addresses of `x`, or of a copy of it, with that axis last."""
        addresses = _last(x.addresses, inner)
        stored = _stored_once(addresses)
        listed = flat(stored)
        if len(listed) and len(runs(listed)[0]) > max(2, len(listed) // SHORT_RUN):
            stored = _counted(self.contiguous(listed), stored.shape)
        elif stored is addresses:
            return Compressed(listed)
        return Compressed(flat(stored.expand(addresses.shape)))

    def contiguous(self, addresses: Addresses) -> int:
        """The start of a run that holds these numbers."""
        if len(runs(home := self.home(addresses))[0]) == 1:
            self._movable[addresses] = False
            return int(home[0])
        block = self.allocate(len(addresses))
        self._gather(np.arange(block, block + len(addresses)), addresses)
        return block

    def _gather(self, targets: Addresses, sources: Addresses) -> None:
        """What can move does, the longest runs first, and the rest is copied."""
        (starts, lengths), missing = runs(targets, sources), np.ones(len(sources), bool)
        (long,) = (lengths >= SHORT_RUN).nonzero()
        for index in long[np.argsort(-lengths[long], kind="stable")].tolist():
            start, length, first = int(starts[index]), int(lengths[index]), int(sources[starts[index]])
            if self._movable[first : first + length].all():
                self._shifts[first : first + length] = targets[start] - first
                self._movable[first : first + length] = missing[start : start + length] = False
        self.transfer(targets[missing], sources[missing])


def _counted(start: int, shape: tuple[int, ...]) -> Tensor:
    return torch.from_numpy(np.arange(start, start + math.prod(shape)).reshape(shape))


def _last(x: Tensor, inner: int) -> Tensor:
    return x if inner == -1 else x.movedim(inner, -1)


def _back(x: Tensor, inner: int) -> Tensor:
    return x if inner == -1 else x.movedim(-1, inner)


def _stored_once(x: Tensor) -> Tensor:
    """Without the copies that broadcasting has made of long rows."""
    if x.ndim < 2 or x.shape[-1] < LONG_ROW or all(x.stride()[:-1]):
        return x
    return x[*(slice(None if stride else 1) for stride in x.stride()[:-1])]


def _key(kind: object, array: np.ndarray) -> tuple[object, bytes]:
    return kind, hashlib.sha256(np.ascontiguousarray(array).data).digest()

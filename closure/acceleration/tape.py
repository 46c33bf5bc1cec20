"""A record of one sample's computation, in terms of the addresses of single numbers.

A `Value` is a tensor of addresses, so slicing, padding and transposing it cost nothing at run time.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from closure.acceleration.instructions import Addresses, Op

# Below this length, a loop over a table of addresses beats one instruction per run.
SHORT_RUN = 12


@dataclass(frozen=True)
class Value:
    """Numbers that differ between samples: `scale` times those stored at `addresses`."""

    addresses: Tensor
    scale: float = 1.0

    def at(self, addresses: Tensor) -> "Value":
        return Value(addresses, self.scale)


class Shared(NamedTuple):
    """Numbers that all samples share, by their positions in the flat array of such numbers."""

    positions: Tensor
    differentiable: bool


class Partial(NamedTuple):
    """The cotangent of `target` grows by op(cotangent of the result, `other`, alpha)."""

    target: Addresses
    op: Op
    other: Addresses | None = None
    alpha: float = 1.0


@dataclass
class Elementwise:
    op: Op
    out: Addresses
    a: Addresses
    b: Addresses | None
    alpha: float
    beta: float
    partials: list[Partial] = field(default_factory=list)


class Transfer(NamedTuple):
    """Each target becomes the sum of the sources that are paired with it."""

    targets: Addresses
    sources: Addresses


class Load(NamedTuple):
    targets: Addresses
    positions: Addresses
    differentiable: bool


class Correlation(NamedTuple):
    """`source` is (inputs, cells + margin). Each row of `out` is `margin` spare slots, then its cells."""

    out: Addresses
    source: Addresses
    weights: Addresses
    dilation: int
    bias: int
    differentiable: bool

    @property
    def margin(self) -> int:
        return self.dilation * (self.weights.shape[2] - 1)


Node = Elementwise | Transfer | Load | Correlation


def flat(addresses: Tensor) -> Addresses:
    return addresses.numpy().ravel()


def runs(*columns: Addresses) -> tuple[Addresses, Addresses]:
    """Starts and lengths of the stretches over which every column counts up by one, longest first."""
    breaks = np.zeros(len(columns[0]) + 1, bool)
    breaks[0] = breaks[-1] = True
    for column in columns:
        breaks[1:-1] |= column[1:] != column[:-1] + 1
    (edges,) = breaks.nonzero()
    if len(edges) == 2:  # by far the commonest case
        return edges[:1], edges[1:]
    order = np.argsort(edges[:-1] - edges[1:], kind="stable")
    return edges[order], (edges[1:] - edges[:-1])[order]


class Tape:
    def __init__(self, shared_count: int) -> None:
        self.nodes: list[Node] = []
        self.constant_loads: list[Load] = []
        self.constants: list[Tensor] = []
        self.block_starts: list[int] = []
        self.size, self.shared_count = 0, shared_count
        # Where each number really lives. An elementwise result moves into the block that needs it contiguous.
        self.home = np.empty(0, np.int64)
        self._movable = np.empty(0, bool)
        self._known_constants: dict[bytes, int] = {}
        self._loaded: dict[tuple[bytes, bool], Addresses] = {}

    def allocate(self, count: int, movable: bool = False) -> Addresses:
        """A new block. One address is left free after it, so that no run spans two blocks."""
        start, self.size = self.size, self.size + count + 1
        if self.size > len(self.home):
            self.home = np.concatenate([self.home, np.arange(len(self.home), 2 * self.size)])
            self._movable = np.concatenate([self._movable, np.zeros(2 * self.size - len(self._movable), bool)])
        self._movable[start : start + count] = movable
        self.block_starts.append(start)
        return np.arange(start, start + count)

    def constant(self, values: Tensor) -> Shared:
        numbers = values.double().flatten()
        key = numbers.numpy().tobytes()
        if key not in self._known_constants:
            self._known_constants[key] = self.shared_count
            self.constants.append(numbers)
            self.shared_count += len(numbers)
        return Shared(self._known_constants[key] + torch.arange(len(numbers)).view(values.shape), False)

    def load(self, shared: Shared, is_constant: bool) -> Value:
        """A copy of shared numbers in every lane."""
        positions = flat(shared.positions)
        key = (positions.tobytes(), shared.differentiable)
        if key not in self._loaded:
            node = Load(self.allocate(len(positions)), positions, shared.differentiable)
            (self.constant_loads if is_constant else self.nodes).extend([node] * bool(len(positions)))
            self._loaded[key] = node.targets
        return Value(torch.from_numpy(self._loaded[key]).view(shared.positions.shape))

    def elementwise(
        self, op: Op, a: Value, b: Value | None = None, alpha: float = 1.0, beta: float = 0.0
    ) -> tuple[Value, Elementwise]:
        """Applies `op` to the stored numbers, without their scales. The caller adds the partials."""
        shape = a.addresses.shape if b is None else np.broadcast_shapes(a.addresses.shape, b.addresses.shape)
        first = self.in_long_runs(flat(a.addresses.expand(shape)))
        second = None if b is None else first if b is a else self.in_long_runs(flat(b.addresses.expand(shape)))
        node = Elementwise(op, self.allocate(len(first), movable=True), first, second, alpha, beta)
        self.nodes.append(node)
        return Value(torch.from_numpy(node.out).view(shape)), node

    def sum_rows(self, value: Value) -> Value:
        """The sum over axis 0."""
        targets = self.allocate(value.addresses[0].numel())
        self.nodes.append(Transfer(np.tile(targets, len(value.addresses)), flat(value.addresses)))
        return value.at(torch.from_numpy(targets).view(value.addresses.shape[1:]))

    def correlate(self, x: Value, weights: Shared, bias: Shared | None = None, dilation: int = 1) -> Value:
        """(inputs, cells) and (outputs, inputs, taps) give (outputs, cells - margin). A bias needs scale 1."""
        (rows, _, taps), pitch = weights.positions.shape, x.addresses.shape[1]
        source = self._contiguous(flat(x.addresses)).reshape(-1, pitch)
        margin = dilation * (taps - 1)
        out = self.allocate(rows * pitch + margin)
        first_bias = -1 if bias is None else int(bias.positions[0])
        differentiable = weights.differentiable or (bias is not None and bias.differentiable)
        self.nodes.append(Correlation(out, source, weights.positions.numpy(), dilation, first_bias, differentiable))
        return x.at(torch.from_numpy(out[: rows * pitch]).view(rows, pitch)[:, margin:])

    def in_long_runs(self, addresses: Addresses) -> Addresses:
        count = len(runs(addresses)[0])
        return addresses if count <= max(2, len(addresses) // SHORT_RUN) else self._contiguous(addresses)

    def _contiguous(self, addresses: Addresses) -> Addresses:
        if len(runs(self.home[addresses])[0]) == 1:
            self._movable[addresses] = False
            return self.home[addresses]
        block, missing = self.allocate(len(addresses)), np.ones(len(addresses), bool)
        for start, length in zip(*runs(addresses), strict=True):
            if length < SHORT_RUN:
                break
            run = slice(start, start + length)
            if self._movable[addresses[run]].all():
                self.home[addresses[run]] = block[run]
                self._movable[addresses[run]] = missing[run] = False
        if missing.any():
            self.nodes.append(Transfer(block[missing], addresses[missing]))
        return block

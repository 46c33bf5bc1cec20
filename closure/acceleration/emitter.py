"""Turns a tape into instructions, forwards and in reverse.

The cotangent of the number at address a is at a + tape.size. The first write to an address overwrites it and
later ones add to it; a cotangent that was never written is zero, and nothing is emitted for it.
"""

import numpy as np

from closure.acceleration.instructions import Addresses, Instruction, Op
from closure.acceleration.tape import SHORT_RUN, Correlation, Elementwise, Load, Node, Tape, Transfer, runs


class Emitter:
    def __init__(self, tape: Tape) -> None:
        self.home, self.shadow = tape.home, tape.size
        self.block_starts = np.concatenate([tape.block_starts, np.add(tape.block_starts, tape.size)])
        self.written = np.zeros(2 * tape.size, bool)
        self.code: list[Instruction] = []

    def block_of(self, addresses: Addresses) -> Addresses:
        return np.searchsorted(self.block_starts, addresses, "right") - 1

    def take(self) -> list[Instruction]:
        code, self.code = self.code, []
        return code

    def forward(self, node: Node) -> None:
        home = self.home
        if isinstance(node, Elementwise):
            b = None if node.b is None else home[node.b]
            self._elementwise(node.op, home[node.out], home[node.a], b, node.alpha, node.beta)
        elif isinstance(node, Transfer):
            self._transfer(node.targets, home[node.sources])
        elif isinstance(node, Load):
            self.code.append(Instruction(Op.LOAD, int(node.targets[0]), table=_load_table(node)))
        else:
            self.code.append(_correlation(Op.CORRELATE, node, int(node.out[node.margin]), None))

    def backward(self, node: Node) -> None:
        home, shadow = self.home, self.shadow
        if isinstance(node, Elementwise):
            cotangent = home[node.out] + shadow
            if any(partial.other is not None for partial in node.partials):
                self._complete(cotangent)  # as in PyTorch, an unused entry whose slope is infinite gives NaN
            live = self.written[cotangent]
            for target, op, other, alpha in node.partials if live.any() else ():
                b = None if other is None else home[other[live]]
                self._elementwise(op, home[target[live]] + shadow, cotangent[live], b, alpha, 0.0)
        elif isinstance(node, Transfer):
            live = self.written[node.targets + shadow]
            if live.any():
                self._transfer(home[node.sources[live]] + shadow, node.targets[live] + shadow)
        elif isinstance(node, Load):
            if node.differentiable and self._complete(node.targets + shadow):
                start = int(node.targets[0]) + shadow
                self.code.append(Instruction(Op.LOAD_GRADIENT, None, start, table=_load_table(node)))
        elif self._complete(node.out + shadow):
            self._correlation_backward(node)

    def fill_with_zeros(self, addresses: Addresses) -> None:
        """Zero those of `addresses` that hold nothing yet."""
        blank = np.unique(addresses[~self.written[addresses]])
        if len(blank):
            for start, length in zip(*runs(blank), strict=True):
                self.code.append(Instruction(Op.ZERO, int(blank[start]), length=int(length)))
            self.written[blank] = True

    def _complete(self, addresses: Addresses) -> bool:
        """Whether any of `addresses` was written. If so, the others are zeroed."""
        started = bool(self.written[addresses].any())
        if started and not self.written[addresses].all():
            self.fill_with_zeros(addresses)
        return started

    def _begin_write(self, addresses: Addresses) -> bool:
        """Whether a write to `addresses` must add to them."""
        accumulate = self._complete(addresses)
        self.written[addresses] = True
        return accumulate

    def _elementwise(
        self, op: Op, out: Addresses, a: Addresses, b: Addresses | None, alpha: float, beta: float
    ) -> None:
        starts, lengths = runs(out, a) if b is None else runs(out, a, b)
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
            accumulate = self._begin_write(out[start : start + length])
            second = None if b is None else int(b[start])
            self.code.append(Instruction(op, int(out[start]), int(a[start]), second, length, accumulate, alpha, beta))

    def _transfer(self, targets: Addresses, sources: Addresses) -> None:
        starts, lengths = runs(targets, sources)
        scattered = np.ones(len(targets), bool)
        for start, length in zip(starts[lengths >= SHORT_RUN], lengths, strict=False):
            scattered[start : start + length] = False
        if not scattered.all():
            self._elementwise(Op.AFFINE, targets[~scattered], sources[~scattered], None, 1.0, -0.0)
        targets, sources = targets[scattered], sources[scattered]
        block_pairs = self.block_of(targets) * len(self.block_starts) + self.block_of(sources)
        for block_pair in np.unique(block_pairs):
            out, a = targets[block_pairs == block_pair], sources[block_pairs == block_pair]
            if len(np.unique(out)) < len(out):
                self.fill_with_zeros(out)
            accumulate = self._begin_write(out)
            table = np.stack([out - out[0], a - a[0]], 1)
            self.code.append(Instruction(Op.TRANSFER, int(out[0]), int(a[0]), accumulate=accumulate, table=table))

    def _correlation_backward(self, node: Correlation) -> None:
        cotangent = int(node.out[node.margin]) + self.shadow
        if node.differentiable:
            self.code.append(_correlation(Op.CORRELATE_GRADIENT, node, None, cotangent))
        # The transpose is a correlation with flipped taps; the zeros in the margins pad its input.
        rows, pitch = node.source.shape
        weights, target = node.weights.swapaxes(0, 1), node.source.ravel() + self.shadow
        accumulate = self._begin_write(target)
        self.code.append(
            Instruction(
                Op.CORRELATE, int(target[0]), cotangent, None, pitch, accumulate,
                table=_tap_table(weights, pitch, -node.dilation), rows=rows, pitch=pitch, stride=_stride(weights),
            )
        )  # fmt: skip


def _load_table(node: Load) -> Addresses:
    return np.stack([node.targets - node.targets[0], node.positions], 1)


def _tap_table(weights: Addresses, pitch: int, dilation: int) -> Addresses:
    row, tap = np.indices(weights.shape[1:])
    return np.stack([row * pitch + tap * dilation, weights[0]], -1).reshape(-1, 2)


def _stride(weights: Addresses) -> int:
    return int(weights[1, 0, 0] - weights[0, 0, 0]) if len(weights) > 1 else 0


def _correlation(op: Op, node: Correlation, out: int | None, cotangent: int | None) -> Instruction:
    pitch = node.source.shape[1]
    return Instruction(
        op, out, int(node.source[0, 0]), cotangent, pitch - node.margin,
        table=_tap_table(node.weights, pitch, node.dilation), rows=len(node.weights), pitch=pitch,
        stride=_stride(node.weights), bias=node.bias,
    )  # fmt: skip

"""Turns a tape into instructions, forwards and in reverse.

The cotangent of the number at address a is at a + tape.size. The first write to an address overwrites it and
later ones add to it; a cotangent that was never written is zero, and nothing is emitted for it.
"""

import math

import numpy as np

from closure.acceleration.addresses import SHORT_RUN, Compressed, groups, runs, sheets, spread
from closure.acceleration.bands import Bands
from closure.acceleration.fourier_plans import Side
from closure.acceleration.instructions import Addresses, Instruction, Op
from closure.acceleration.tape import Tape
from closure.acceleration.tape_nodes import Correlation, Elementwise, Load, Node, Products, Transfer, Transformation


class Emitter:
    def __init__(self, tape: Tape) -> None:
        self._tape, self.shadow = tape, tape.size
        self.block_starts = np.concatenate([tape.block_starts, np.add(tape.block_starts, tape.size)])
        self.written = np.zeros(2 * tape.size, bool)
        self.code: list[Instruction] = []

    def block_of(self, addresses: Addresses) -> Addresses:
        return np.searchsorted(self.block_starts, addresses, "right") - 1

    def take(self) -> list[Instruction]:
        code, self.code = self.code, []
        return code

    def forward(self, node: Node) -> None:
        home = self._home
        match node:
            case Elementwise(op, out, a, b, alpha, beta):
                self._elementwise(op, [home(x) for x in (out, a, b) if x], alpha, beta, may_add=False)
            case Transfer():
                targets, sources = node.targets.whole(), home(node.sources)
                is_zero = sources == self._tape.zero
                self._transfer(targets[~is_zero], sources[~is_zero])
                self.fill_with_zeros(targets[is_zero])
            case Load():
                self._load(Op.LOAD, node.start, node.positions.whole())
            case Correlation():
                self.code.append(
                    _correlation(node, node.out + node.margin, node.source, None, node.pitch - node.margin)
                )
            case Products():
                self._products(node.starts, node.length)
            case Transformation(out, source, out_side, source_side, lines, (plan, numbers, workspace)):
                self.code.append(
                    Instruction(
                        Op.FOURIER, out, source, workspace, lines, plan=plan, rows=out_side.items,
                        pitch=math.prod(out_side[2:]), stride=math.prod(source_side[2:]), bias=numbers,
                    )
                )  # fmt: skip

    def backward(self, node: Node) -> None:
        home, shadow = self._home, self.shadow
        match node:
            case Elementwise():
                self._elementwise_backward(node)
            case Transfer():
                targets, sources = node.targets.whole() + shadow, home(node.sources)
                live = self.written[targets] & (sources != self._tape.zero)
                self._transfer(sources[live] + shadow, targets[live])
            case Load():
                positions = node.positions.whole()
                if node.differentiable and self._complete(_span(node.start + shadow, len(positions))):
                    self._load(Op.LOAD_GRADIENT, node.start + shadow, positions)
            case Correlation():
                if self._complete(_span(node.out + shadow, len(node.weights) * node.pitch + node.margin)):
                    self._correlation_backward(node)
            case Products():
                out, a, b = node.starts.T
                if self._complete(spread(np.unique(out) + shadow, node.length)):
                    for target, other in ((a, b), (b, a)):
                        starts = np.stack([target + shadow, out + shadow, other], 1)
                        self._products(starts[np.argsort(b, kind="stable")], node.length)
            case Transformation(out, source, out_side, source_side, lines, _, back):
                if self._complete(_lines(out + shadow, out_side, lines)):
                    transposed = Transformation(source + shadow, out + shadow, source_side, out_side, lines, back, back)
                    accumulate = self._begin_write(_lines(source + shadow, source_side, lines))
                    self.forward(transposed)
                    self.code[-1].accumulate = accumulate

    def fill_with_zeros(self, addresses: Addresses) -> None:
        """Zero those of `addresses` that hold nothing yet."""
        if len(blank := addresses[~self.written[addresses]]):
            blank = blank if (np.diff(blank) > 0).all() else np.unique(blank)
            self._elementwise(Op.ZERO, [blank], may_add=False)
            self.written[blank] = True

    def _home(self, addresses: Compressed) -> Addresses:
        return self._tape.home(addresses.whole())

    def _complete(self, addresses: Addresses) -> bool:
        """Whether any of `addresses` was written. If so, the others are zeroed."""
        written = self.written[addresses]
        started = bool(written.any())
        if started and not written.all():
            self.fill_with_zeros(addresses)
        return started

    def _begin_write(self, addresses: Addresses, repeats: bool = False) -> bool:
        """Whether a write to `addresses` must add to them."""
        if repeats:
            self.fill_with_zeros(addresses)
            return True
        accumulate = self._complete(addresses)
        self.written[addresses] = True
        return accumulate

    def _elementwise(
        self, op: Op, operands: list[Addresses], alpha: float = 1.0, beta: float = 0.0, may_add: bool = True
    ) -> None:
        """`operands` are out, and a and b if it has them. Runs of one length in the same blocks are one instruction."""
        indices, lengths = runs(*operands)
        starts = np.stack([x[indices] for x in operands], 1)
        for group in groups(lengths, self.written[starts[:, 0]].astype(np.int64), *self.block_of(starts).T):
            first, length, targets = starts[group[0]], int(lengths[group[0]]), starts[group, 0]
            repeats = len(group) > 1 and bool((np.diff(np.sort(targets)) < length).any())
            accumulate = may_add and self._begin_write(spread(targets, length), repeats)
            table = np.zeros((len(group), 3), np.int64)
            table[:, : len(operands)] = starts[group] - first
            out, a, b = [*first.tolist(), None, None][:3]
            self.code.append(Instruction(op, out, a, b, length, accumulate, alpha, beta, table))

    def _elementwise_backward(self, node: Elementwise) -> None:
        if not node.partials:
            return
        cotangent = self._home(node.out) + self.shadow
        if any(partial.other for partial in node.partials):
            self._complete(cotangent)  # as in PyTorch, an unused entry whose slope is infinite gives NaN
        live = self.written[cotangent]
        for target, op, other, alpha in node.partials if live.any() else ():
            operands = [self._home(target) + self.shadow, cotangent, *([self._home(other)] if other else [])]
            self._elementwise(op, operands if live.all() else [x[live] for x in operands], alpha)

    def _transfer(self, targets: Addresses, sources: Addresses) -> None:
        if not len(targets):
            return
        _, lengths = runs(targets, sources)
        scattered = (lengths < SHORT_RUN).repeat(lengths)
        if not scattered.all():
            self._elementwise(Op.AFFINE, [targets[~scattered], sources[~scattered]], 1.0, -0.0)
        targets, sources = targets[scattered], sources[scattered]
        scattered = np.ones(len(targets), bool)
        for sheet, indices in sheets(targets, sources):
            corners = self.block_of(np.stack([x[indices[[0, -1]]] for x in (targets, sources)]))
            if (corners[:, 0] == corners[:, 1]).all():
                out, a, rows, length, pitch, stride = sheet
                accumulate, scattered[indices] = self._begin_write(targets[indices]), False
                self.code.append(
                    Instruction(Op.TRANSPOSE, out, a, None, length, accumulate, rows=rows, pitch=pitch, stride=stride)
                )
        targets, sources = targets[scattered], sources[scattered]
        for group in groups(self.block_of(targets), self.block_of(sources)) if len(targets) else ():
            pairs = np.stack([targets[group], sources[group]], 1)
            accumulate = self._begin_write(pairs[:, 0], repeats=len(np.unique(pairs[:, 0])) < len(pairs))
            out, a = pairs[0].tolist()
            self.code.append(Instruction(Op.TRANSFER, out, a, accumulate=accumulate, table=pairs - pairs[0]))

    def _load(self, op: Op, start: int, positions: Addresses) -> None:
        offsets, lengths = runs(positions)
        for group in groups(lengths):
            table = np.stack([offsets[group], positions[offsets[group]]], 1)
            out, a = (start, None) if op == Op.LOAD else (None, start)
            self.code.append(Instruction(op, out, a, length=int(lengths[group[0]]), table=table))

    def _products(self, starts: Addresses, length: int) -> None:
        self.fill_with_zeros(spread(np.unique(starts[:, 0]), length))
        out, a, b = starts[0].tolist()
        self.code.append(Instruction(Op.PRODUCT, out, a, b, length, True, table=starts - starts[0]))

    def _correlation_backward(self, node: Correlation) -> None:
        cotangent, target = node.out + node.margin + self.shadow, node.source + self.shadow
        if node.differentiable:
            self.code.append(_correlation(node, None, node.source, cotangent, node.pitch - node.margin))
        # The transpose is a correlation with flipped taps; the zeros in the margins pad its input.
        flipped = node._replace(weights=node.weights.swapaxes(0, 1), taps=-node.taps, bias=-1)
        accumulate = self._begin_write(_span(target, len(flipped.weights) * node.pitch))
        self.code.append(_correlation(flipped, target, cotangent, None, node.pitch, accumulate))


def _lines(start: int, side: Side, lines: int) -> Addresses:
    return spread(start + side.pitch * np.arange(math.prod(side[:3])), lines)


def _span(start: int, count: int) -> Addresses:
    return np.arange(start, start + count)


def _correlation(
    node: Correlation, out: int | None, a: int, cotangent: int | None, length: int, accumulate: bool = False
) -> Instruction:
    """With no `out`, the gradient of the weights."""
    weights, bands = node.weights, Bands.of(node.weights, node.taps, node.line, length)
    forward, gradient = (Op.WINOGRAD, Op.WINOGRAD_GRADIENT) if bands else (Op.CORRELATE, Op.CORRELATE_GRADIENT)
    table = np.stack([np.arange(weights.shape[1])[:, None] * node.pitch + node.taps, weights[0]], -1).reshape(-1, 2)
    stride = int(weights[1, 0, 0] - weights[0, 0, 0]) if len(weights) > 1 else 0
    return Instruction(
        gradient if out is None else forward, out, a, cotangent, length, accumulate, table=table, rows=len(weights),
        pitch=node.pitch, stride=stride, bias=node.bias, plan=bands,
    )  # fmt: skip

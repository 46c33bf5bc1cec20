"""A loop that stays in Python, with the scans inside its steps passed on to the accelerator."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from closure.loops import Body, Scan, Tensors, plain_scan, scanning_with

# An inner scan up to this long is written out in the recording of the step. A longer one is accelerated on its own.
LONGEST_INLINED_SCAN = 8


def saved_tensor_hooks() -> tuple[Callable[..., object], Callable[..., object]] | None:
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


class _Step:
    """A step `opens` when it decides something or starts a long scan. The scans before that run plainly.

    Every step then takes the same route as the first, during which this was not yet known.
    """

    def __init__(self, loop: "PythonLoop", on_opening: Callable[[], None] | None) -> None:
        self._loop, self._on_opening, self._is_open = loop, on_opening, loop.always_open

    def open(self) -> None:
        if not self._is_open and self._on_opening:
            self._on_opening()
        self._is_open = True

    def scan(self, body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
        loop = self._loop
        if inputs[0].shape[1] > LONGEST_INLINED_SCAN:
            self.open()
        if not self._is_open:
            return plain_scan(body, carry, inputs, checkpoint)
        loop.has_passed_on = True
        if not loop.checkpoint or not (hooks := saved_tensor_hooks()):
            return loop.accelerated(body, carry, inputs, checkpoint)
        # What an accelerated scan saves differs from call to call, which the loop's checkpoint would refuse.
        torch._C._autograd._pop_saved_tensors_default_hooks()
        try:
            return loop.accelerated(body, carry, inputs, True)
        finally:
            torch._C._autograd._push_saved_tensors_default_hooks(*hooks)


@dataclass
class PythonLoop:
    """One scan, which can be taken a few steps at a time."""

    body: Body
    carry: Tensors
    inputs: Tensors
    checkpoint: bool
    accelerated: Scan
    always_open: bool = False
    has_passed_on: bool = False
    steps_done: int = 0
    pieces: list[Tensors] = field(default_factory=list)

    @property
    def steps_left(self) -> int:
        return self.inputs[0].shape[1] - self.steps_done

    def take_step(self, watched: Body, on_opening: Callable[[], None]) -> None:
        """`watched` stands for the body once. A checkpoint's recomputation calls the body itself."""
        pending = [(watched, on_opening)]
        self._advance(1, lambda *arguments: self._step(*(pending.pop() if pending else (self.body, None)), *arguments))

    def finish(self) -> tuple[Tensors, Tensors]:
        if self.steps_left:
            self._advance(self.steps_left, lambda *arguments: self._step(self.body, None, *arguments))
        first, *rest = self.pieces
        return self.carry, tuple(torch.cat(parts, 1) for parts in zip(first, *rest, strict=True)) if rest else first

    def _advance(self, steps: int, step: Body) -> None:
        whole = steps == self.inputs[0].shape[1]
        inputs = self.inputs if whole else tuple(x.narrow(1, self.steps_done, steps) for x in self.inputs)
        self.carry, outputs = plain_scan(step, self.carry, inputs, self.checkpoint)
        self.pieces.append(outputs)
        self.steps_done += steps

    def _step(
        self, body: Body, on_opening: Callable[[], None] | None, carry: Tensors, inputs: Tensors
    ) -> tuple[Tensors, Tensors]:
        step = _Step(self, on_opening)
        with scanning_with(step.scan, on_decision=step.open):
            return body(carry, inputs)

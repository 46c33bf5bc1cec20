"""A loop that stays in Python, with the scans inside its steps passed on to the accelerator."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from closure.loops import Body, Scan, Tensors, plain_scan, plain_step, scanning_with, stacked, unstacked

# An inner scan up to this long is written out in the recording of the step. A longer one is accelerated on its own.
LONGEST_INLINED_SCAN = 8


def saved_tensor_hooks() -> tuple[Any, Any] | None:
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


class _Step:
    """A step `opens` when it decides something or starts a long scan. The scans before that run plainly.

    Every step then takes the same route as the first, during which this was not yet known.
    """

    def __init__(self, loop: PythonLoop, on_opening: Callable[[], None] | None) -> None:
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
    outputs: list[Tensors] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.pending = deque(unstacked(self.inputs))

    def take_step(self, watched: Body, on_opening: Callable[[], None]) -> None:
        """`watched` stands for the body once. A checkpoint's recomputation calls the body itself."""
        once = [(watched, on_opening)]
        self._advance(lambda *arguments: self._step(*(once.pop() if once else (self.body, None)), *arguments))

    def finish(self) -> tuple[Tensors, Tensors]:
        while self.pending:
            self._advance(partial(self._step, self.body, None))
        return self.carry, stacked(self.outputs)

    def _advance(self, step: Body) -> None:
        self.carry, outputs = plain_step(step, self.carry, self.pending.popleft(), self.checkpoint)
        self.outputs.append(outputs)

    def _step(
        self, body: Body, on_opening: Callable[[], None] | None, carry: Tensors, inputs: Tensors
    ) -> tuple[Tensors, Tensors]:
        step = _Step(self, on_opening)
        with scanning_with(step.scan, on_decision=step.open):
            return body(carry, inputs)

"""`scan`, the one loop over time steps, and the hook through which it is accelerated."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

Tensors = tuple[Tensor, ...]
# (carry, this step's inputs) -> (carry, this step's outputs). Every tensor has the batch axis first.
Body = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]
Scan = Callable[[Body, Tensors, Tensors, bool], tuple[Tensors, Tensors]]


def plain_step(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
    if checkpoint and torch.is_grad_enabled():
        from torch.utils.checkpoint import checkpoint as recompute

        return recompute(body, carry, inputs, use_reentrant=False)
    return body(carry, inputs)


def unstacked(inputs: Tensors) -> Iterator[Tensors]:
    return zip(*(sequence.unbind(1) for sequence in inputs), strict=True)


def stacked(outputs: list[Tensors]) -> Tensors:
    return tuple(torch.stack(sequence, 1) for sequence in zip(*outputs, strict=True))


def plain_scan(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
    outputs = []
    for step_inputs in unstacked(inputs):
        carry, step_outputs = plain_step(body, carry, step_inputs, checkpoint)
        outputs.append(step_outputs)
    return carry, stacked(outputs)


_implementation: ContextVar[Scan] = ContextVar("scan", default=plain_scan)
_on_decision: ContextVar[Callable[[], None] | None] = ContextVar("on_decision", default=None)


class Surroundings(NamedTuple):
    """Tensors for each sample that code can read without being handed them, and a `layout` that says what they are."""

    layout: Any
    tensors: Tensors


surroundings: ContextVar[Surroundings | None] = ContextVar("surroundings", default=None)


def surrounded_by(present: Surroundings | None) -> AbstractContextManager[None]:
    return _Setting((surroundings, present))


@dataclass(frozen=True)
class Surrounded:
    """A body whose surroundings are the last `count` tensors of its carry, or of its inputs."""

    body: Body
    layout: Hashable
    count: int
    in_inputs: bool = False

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        tensors = (inputs if self.in_inputs else carry)[-self.count :]
        with surrounded_by(Surroundings(self.layout, tensors)):
            if self.in_inputs:
                return self.body(carry, inputs[: -self.count])
            carry, outputs = self.body(carry[: -self.count], inputs)
        return (*carry, *tensors), outputs


def _scan(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool, averaged: bool) -> tuple[Tensors, Tensors]:
    """The surroundings become arguments, since an accelerator would take anything else for a constant."""
    if (present := surroundings.get()) is None:
        return _implementation.get()(Averaged(body) if averaged else body, carry, inputs, checkpoint)
    tensors = tuple(x.to(inputs[0].dtype).expand(inputs[0].shape[0], *x.shape[1:]) for x in present.tensors)
    with surrounded_by(None):
        result, outputs = _scan(
            Surrounded(body, present.layout, len(tensors)), (*carry, *tensors), inputs, checkpoint, averaged
        )
    return result[: len(carry)], outputs


def scan(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool = False) -> tuple[Tensors, Tensors]:
    """Apply `body` along axis 1 of `inputs`; return the last carry and the outputs stacked on axis 1.

    Any body gives the same results under an accelerator. It is fast if it is equal from one call to the next, treats
    samples independently, and gets all that changes between calls through its arguments or from parameters.
    With `checkpoint`, the backward pass recomputes each step instead of storing its intermediates.
    """
    return _scan(body, carry, inputs, checkpoint, averaged=False)


@dataclass(frozen=True)
class Averaged:
    """Marks a body of whose one output only the mean is wanted. An accelerator may return that mean itself."""

    body: Body

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        return self.body(carry, inputs)


def scan_mean(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool = False) -> tuple[Tensors, Tensor]:
    """`scan` for a loss: the last carry, through which no gradient may be taken, and the mean of the output."""
    carry, (output,) = _scan(body, carry, inputs, checkpoint, averaged=True)
    return carry, output.mean() if output.ndim else output


class NotRecordable(Exception):
    """The code that is being recorded is no short, fixed sequence of operations."""


def _refuse() -> None:
    raise NotRecordable


class _Setting:
    """Sets context variables inside a `with` block. It is entered on every update, for which a generator is slow."""

    def __init__(self, *pairs: tuple[ContextVar[Any], Any]) -> None:
        self._pairs = pairs

    def __enter__(self) -> None:
        self._tokens = [variable.set(value) for variable, value in self._pairs]

    def __exit__(self, *_: object) -> None:
        for token in self._tokens:
            token.var.reset(token)


def scanning_with(
    implementation: Scan, recording: bool = False, on_decision: Callable[[], None] | None = None
) -> AbstractContextManager[None]:
    """Inside the block, `forbid_recording` raises `NotRecordable` if `recording`, and else calls `on_decision`."""
    return _Setting((_implementation, implementation), (_on_decision, _refuse if recording else on_decision))


def forbid_recording() -> None:
    """Call this from code that decides as it goes. Its caller then runs as plain Python."""
    if on_decision := _on_decision.get():
        on_decision()


parameter_vector: ContextVar[Tensor | None] = ContextVar("parameter_vector", default=None)


def differentiating_through(vector: Tensor | None) -> AbstractContextManager[None]:
    """Declares that the parameters and their gradients are views of the leaf `vector` and of its gradient.

    An accelerator may then hand autograd this one tensor in place of each parameter, which is much cheaper.
    """
    return _Setting((parameter_vector, vector))

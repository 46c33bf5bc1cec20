"""Chooses, for each body that is scanned, the fastest implementation that agrees with the plain one."""

import logging
import math
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from closure.errors import require_choice
from closure.loops import Averaged, Body, NotRecordable, Tensors, differentiating_through, plain_scan, scanning_with

logger = logging.getLogger(__name__)
BoundScan = Callable[[Tensors, Tensors, bool], tuple[Tensors, Tensors]]

# Under "auto", the planned steps from which each kind of preparation repays its cost. The choice rests on the
# plan and not on a clock, so that a run gives the same numbers every time.
STEPS_WORTH_RECORDING = 64
STEPS_WORTH_COMPILING = 20_000
SAMPLES_PER_STEP = 32  # a plain step takes about as long for this many samples as for one


@dataclass
class _Route:
    tier: str
    run: BoundScan
    is_current: Callable[[], bool] = lambda: True


class Accelerator:
    """`with accelerator.active():` speeds up every rollout inside the block, and keeps what it prepared.

    `mode` is True, False or "auto". A recording holds a model's settings as they were and its parameters by
    reference: after changing anything but the values of tensors, use a new accelerator. Only first derivatives
    in reverse mode pass through it.
    """

    def __init__(self, mode: bool | str = "auto") -> None:
        require_choice("accelerate", mode, "auto", True, False)
        self.mode = mode
        self.preparation_seconds = 0.0
        self._routes: dict[Hashable, _Route] = {}

    def active(self, steps: float = math.inf, batch: int = 1) -> AbstractContextManager[None]:
        """`steps` and `batch` say how much work is planned, which matters under "auto"."""
        work = steps * max(1, batch / SAMPLES_PER_STEP) if self.mode == "auto" else math.inf
        if not self.mode or work < STEPS_WORTH_RECORDING:
            return scanning_with(plain_scan)
        return scanning_with(partial(self._scan, may_compile=work >= STEPS_WORTH_COMPILING))

    def tiers(self) -> set[str]:
        """How the bodies seen so far are run: "kernels", "torch.compile" or "plain"."""
        return {route.tier for route in self._routes.values()}

    def _scan(
        self, body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool, may_compile: bool
    ) -> tuple[Tensors, Tensors]:
        if not inputs[0].is_cpu or not len(inputs[0]):
            return plain_scan(body, carry, inputs, checkpoint)
        differentiate = torch.is_grad_enabled()
        input_cotangents = differentiate and any(x.requires_grad for x in inputs)
        shapes = (*((x.shape[1:], x.dtype) for x in carry), *((x.shape[2:], x.dtype) for x in inputs))
        key = (body, shapes, differentiate, input_cotangents, may_compile)
        route = self._routes.get(key)
        if route is None or not route.is_current():
            started = time.perf_counter()
            route = self._routes[key] = _prepare(body, carry, tuple(x[:, :1] for x in inputs), may_compile)
            self.preparation_seconds += time.perf_counter() - started
        return route.run(carry, inputs, checkpoint)


def _prepare(body: Body, carry: Tensors, inputs: Tensors, may_compile: bool) -> _Route:
    from closure.acceleration.program import Program
    from closure.acceleration.recording import record
    from closure.acceleration.tape import Unsupported

    plain = _Route("plain", partial(plain_scan, body))
    try:
        dtype, *others = {x.dtype for x in (*carry, *inputs)}
        if others or dtype not in (torch.float32, torch.float64):
            raise Unsupported("tensors that are not all float32 or all float64")
        recording = record(body, carry, tuple(x[:, 0] for x in inputs))
        differentiate = torch.is_grad_enabled()
        program = Program(recording, dtype, differentiate, differentiate and any(x.requires_grad for x in inputs))
        if _agrees(program, plain.run, tuple(x[:3] for x in carry), tuple(x[:3] for x in inputs)):
            return _Route(
                "kernels", program.mean if differentiate and isinstance(body, Averaged) else program, program.is_current
            )
        raise Unsupported("code whose recording gives other results, such as a custom backward pass")
    except NotRecordable:
        return plain
    except Unsupported as reason:
        if not may_compile:
            return plain
        logger.info("The fast kernels do not cover %s; using torch.compile.", reason)
    compiled = partial(_compiled_scan, torch.compile(_Call(body), dynamic=False))
    try:
        _results(compiled, carry, inputs)
    except Exception as error:  # most often there is no C++ compiler; each backend has its own errors
        logger.warning("torch.compile failed, so the run goes on uncompiled: %s", str(error).strip().split("\n")[0])
        return plain
    return _Route("torch.compile", compiled)


@dataclass(frozen=True)
class _Call:
    body: Body

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        return self.body(carry, inputs)


def _compiled_scan(body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool) -> tuple[Tensors, Tensors]:
    # Equal strides and flags on every step keep it to one compilation.
    def step(state: Tensors, step_inputs: Tensors) -> tuple[Tensors, Tensors]:
        return body(tuple(x.contiguous() for x in state), tuple(x.contiguous() for x in step_inputs))

    if torch.is_grad_enabled():
        carry = tuple(x if x.requires_grad else x.detach().requires_grad_() for x in carry)
    with scanning_with(plain_scan):
        return plain_scan(step, carry, inputs, checkpoint)


def _results(run: BoundScan, carry: Tensors, inputs: Tensors) -> list[Tensor]:
    """What one step gives and, where gradients are on, the gradients of a fixed functional of that."""
    carry = tuple(x.detach().requires_grad_(torch.is_grad_enabled()) for x in carry)
    with scanning_with(plain_scan), differentiating_through(None):
        result, outputs = run(carry, tuple(x.detach() for x in inputs), False)
    values = torch.cat([x.flatten() for x in (*result, *outputs)])
    if not values.requires_grad:
        return [values]
    functional = values @ torch.arange(len(values), dtype=values.dtype).sin()
    leaves = sorted(_leaves(functional) - set(carry), key=id)
    gradients = torch.autograd.grad(functional, [*carry, *leaves], materialize_grads=True)
    by_group = (gradients[: len(carry)], gradients[len(carry) :])
    return [values.detach(), *(torch.cat([g.flatten() for g in group]) for group in by_group if group)]


def _leaves(root: Tensor) -> set[Tensor]:
    seen, pending = set(), [root.grad_fn]
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [parent for parent, _ in node.next_functions]
    return {node.variable for node in seen if hasattr(node, "variable")}


def _agrees(fast: BoundScan, plain: BoundScan, carry: Tensors, inputs: Tensors) -> bool:
    """Catches what a recording cannot see: samples that interact, and gradients defined by hand."""
    for ours, theirs in zip(_results(fast, carry, inputs), _results(plain, carry, inputs), strict=False):
        if ours.shape != theirs.shape or (ours - theirs).norm() > 1e-2 * theirs.norm():
            return False
    return True

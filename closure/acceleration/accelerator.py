"""Runs each scan by the fastest route that gives plain PyTorch's results, and says which that was."""

import logging
import math
import time
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from operator import attrgetter, call
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from closure.acceleration.concurrency import preparing
from closure.acceleration.planning import DECIDES, Plan, Planner
from closure.acceleration.routes import FASTEST_FIRST, KERNELS, Route
from closure.acceleration.stepping import PythonLoop, saved_tensor_hooks
from closure.errors import require_choice
from closure.loops import Averaged, Body, Tensors, plain_scan, scanning_with

if TYPE_CHECKING:
    from closure.acceleration.program import Program

logger = logging.getLogger(__name__)

# Under "auto", the planned steps from which each kind of preparation repays its cost. The choice rests on the
# plan and not on a clock, so that a run gives the same numbers every time.
STEPS_WORTH_RECORDING = 64
STEPS_WORTH_COMPILING = 20_000
SAMPLES_PER_STEP = 32  # a plain step takes about as long for this many samples as for one
BODIES_KEPT = 64
_FORM = attrgetter("__class__", "shape", "dtype", "is_cpu", "requires_grad")
_MODES = (
    torch.is_grad_enabled,
    torch.is_inference_mode_enabled,
    torch.get_default_dtype,
    torch._C._len_torch_function_stack,
)

SHORT = Route("plain", f"The work is too short to repay a recording: under {STEPS_WORTH_RECORDING} steps.")
SWITCHED_OFF = Route("plain", "accelerate=false")
UNDER_TRANSFORM = Route(
    "plain", "The rollout runs under torch.func, forward mode, autocast or another of torch's modes."
)
ODD_ARGUMENTS = Route("plain", "The scan has no steps or samples, a body without a hash, or other than float tensors.")


class Accelerator:
    """`with accelerator.active():` speeds up every rollout inside the block, and keeps what it prepared.

    `mode` is True, False or "auto". Values and gradients are plain PyTorch's, to rounding: code that cannot be
    recorded faithfully runs plainly, and a recording is dropped when anything that it read has changed.
    """

    def __init__(self, mode: bool | str = "auto") -> None:
        require_choice("accelerate", mode, "auto", True, False)
        self.mode = mode
        self.preparation_seconds = 0.0
        self._planners: dict[Hashable, Planner] = {}
        self._by_call: dict[Hashable, Planner] = {}  # the same, under a key that is quicker to make
        self._routes: dict[str, Route] = {}
        self._taken: set[Route] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, starts with nothing prepared."""
        return Accelerator, (self.mode,)

    def active(self, steps: float = math.inf, batch: int = 1, label: str = "loop") -> AbstractContextManager[None]:
        """`steps` and `batch` say how much work is planned, which matters under "auto". `label` is for `routes`."""
        work = steps * max(1, batch / SAMPLES_PER_STEP) if self.mode == "auto" else math.inf
        if not self.mode or work < STEPS_WORTH_RECORDING:
            return scanning_with(partial(self._plain_scan, label, SHORT if self.mode else SWITCHED_OFF))
        return scanning_with(partial(self._scan, label, work >= STEPS_WORTH_COMPILING))

    def routes(self) -> dict[str, Route]:
        """For each label under which a scan has run, the slowest route that one took."""
        return dict(self._routes)

    def tiers(self) -> set[str]:
        """How the bodies that were examined have run: "kernels", "torch.compile" or "plain"."""
        return {route.tier for route in self._taken}

    def programs(self) -> list[Program]:
        """What the kernels run. `print` lists a program's instructions."""
        plans = (plan for planner in self._planners.values() for plan in planner.plans if plan.route.tier == "kernels")
        return list(dict.fromkeys(plan.fast for plan in plans))

    def _plain_scan(self, label: str, route: Route, *arguments: Any) -> tuple[Tensors, Tensors]:
        self._note(label, route)
        return plain_scan(*arguments)

    def _scan(
        self, label: str, may_compile: bool, body: Body, carry: Tensors, inputs: Tensors, checkpoint: bool
    ) -> tuple[Tensors, Tensors]:
        planner = self._planner(body, carry, inputs, may_compile)
        if isinstance(planner, Route):
            with scanning_with(plain_scan):
                return self._plain_scan(label, planner, body, carry, inputs, checkpoint)

        def start(always_open: bool = False) -> PythonLoop:
            return PythonLoop(body, carry, inputs, checkpoint, partial(self._scan, label, may_compile), always_open)

        plan, begun = planner.current(*inputs[0].shape[:2]), None
        if plan is None:
            with self._preparing():
                plan, repeatable = planner.make(begun := start())
            begun = None if repeatable else begun
        if plan.checker and not begun:
            fast = plan.fast
            averaged = type(body) is Averaged and plan.route is KERNELS and fast.backward
            results: tuple[Tensors, Tensors] = (fast.mean if averaged else fast)(carry, inputs, checkpoint)
            plan.calls += 1
            if plan.calls.bit_count() == 1:
                with self._preparing():
                    plan = planner.spot_check(plan, body, carry, results[0], inputs)
            if plan.checker:
                self._report(label, plan)
                return results
        loop = begun or start(always_open=plan.always_open)
        if not plan.mere_loop:
            self._report(label, plan)
        results = loop.finish()
        if plan.mere_loop and not loop.has_passed_on:
            self._report(label, plan)
        return results

    def _planner(self, body: Body, carry: Tensors, inputs: Tensors, may_compile: bool) -> Planner | Route:
        """Or the route of a scan that is not even examined."""
        if _is_transformed():
            return UNDER_TRANSFORM
        modes = (may_compile, *map(call, _MODES))
        key = (body, modes, *map(_FORM, carry), None, *map(_FORM, inputs))
        try:
            return self._by_call[key]
        except TypeError:
            return ODD_ARGUMENTS
        except KeyError:
            pass
        if route := _unfit(carry, inputs):
            return route
        input_cotangents = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
        shapes = (*((x.shape[1:], x.dtype) for x in carry), None, *((x.shape[2:], x.dtype) for x in inputs))
        with preparing:
            planner = self._planners.setdefault(
                (body, modes, input_cotangents, shapes), Planner(may_compile, input_cotangents)
            )
            if len(self._planners) > BODIES_KEPT:
                del self._planners[next(iter(self._planners))]
                self._by_call.clear()
            self._by_call[key] = planner
        return planner

    @contextmanager
    def _preparing(self) -> Iterator[None]:
        with preparing:
            before, started = self.preparation_seconds, time.perf_counter()
            try:
                yield
            finally:  # this includes what inner scans have added
                self.preparation_seconds = before + time.perf_counter() - started

    def _report(self, label: str, plan: Plan) -> None:
        route = plan.route
        if not plan.reported and route not in self._taken:
            self._taken.add(route)
            if route.reason:
                logger.log(logging.INFO if route is DECIDES else logging.WARNING, "%s", route.reason)
        plan.reported = True
        self._note(label, route)

    def _note(self, label: str, route: Route) -> None:
        known = self._routes.setdefault(label, route)
        if known is not route and FASTEST_FIRST.index(route.tier) > FASTEST_FIRST.index(known.tier):
            self._routes[label] = route


def _unfit(carry: Tensors, inputs: Tensors) -> Route | None:
    tensors, size = (*carry, *inputs), inputs[0].shape[:2]
    if device := next((x.device.type for x in tensors if not x.is_cpu), None):
        return Route("plain", f"The state is on a {device.upper()} device, and the kernels run on the CPU.")
    regular = 0 not in size and all(x.shape[:1] == size[:1] for x in carry) and all(x.shape[:2] == size for x in inputs)
    dense = all(type(x) in (Tensor, nn.Parameter) and x.is_floating_point() and not x.is_sparse for x in tensors)
    return None if regular and dense else ODD_ARGUMENTS


def _is_transformed() -> bool:
    """Whether something outside the scan expects to see, or to change, each of its operations."""
    return bool(
        torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or torch._C._len_torch_dispatch_stack()
        or torch.is_autocast_enabled("cpu")
        or torch._C._is_tracing()
        or torch.compiler.is_compiling()
        or saved_tensor_hooks()
    )
